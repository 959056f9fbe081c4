"""Everything between a frame and a decision. `watcher.py` is the place to start reading."""
