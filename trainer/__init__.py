"""Learning from photos, on the workstation."""
