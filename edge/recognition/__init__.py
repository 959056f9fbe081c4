"""From a face's features to a name. `classifier.py` is the place to start reading."""
