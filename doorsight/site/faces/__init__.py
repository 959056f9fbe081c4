"""Whose each face is: people's photos, the gate that every new face passes, and answers about sightings."""
