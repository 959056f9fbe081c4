"""Telling a live face from a print or a screen. `fusion.py` is the place to start reading."""
