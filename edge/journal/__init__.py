"""A door's record of its decisions."""
