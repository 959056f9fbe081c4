"""Rigs that tests and benchmarks share."""
