"""Turning the site of release 0.1.0 or 0.2.0 into a record. It needs no models, and none of training's libraries."""

from doorsight.site.migration.steps import migrate

__all__ = ["migrate"]
