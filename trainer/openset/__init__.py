"""Learning from sightings, some of which are of strangers."""
