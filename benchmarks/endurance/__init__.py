"""How a door holds up: kills, faults, lost cameras, a long run, and what it costs. See `__main__.py`."""
