"""Both papers' experiments, on their protocols: `python -m benchmarks.papers [TABLE]...`."""
