"""The jobs behind `demo`, `evaluate` and `forget`."""
