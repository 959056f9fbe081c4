"""doorsight's public Python API."""

from edge.errors import DoorsightError

__all__ = ["DoorsightError"]
