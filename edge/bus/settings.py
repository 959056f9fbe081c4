"""The `[bus]` section of the settings file."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct


class BusSettings(Struct, frozen=True, forbid_unknown_fields=True):
    keys: Path | None = None
    """The door's file from `doorsight keys`."""
    keep_days: Annotated[float, Meta(gt=0)] = 30
    """How long the journal keeps an event."""
    catchup_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """The port for requests; by default any free one. Fix it where there is a firewall."""
