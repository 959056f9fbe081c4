"""Everything between a frame and a decision. `pipeline.py` is the place to start reading."""
