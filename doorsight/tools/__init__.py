"""The jobs behind `demo` and `evaluate`."""
