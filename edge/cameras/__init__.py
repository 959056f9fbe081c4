"""Sources of frames. `sources.py` is the place to start reading."""
