"""Erasing a person: finding them, deleting what was found, and looking for what is left."""
