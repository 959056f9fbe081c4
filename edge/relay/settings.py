"""The `[relay]` section of the settings file."""

from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from doorsight.edge.relay.rules import Rule
from doorsight.edge.schedule import time_zone


class RelaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    endpoints: tuple[str, ...] = ()
    keys: Path | None = None
    allow: tuple[Rule, ...] = ()

    pin: Annotated[int, Meta(ge=0)] | None = None  # the GPIO (BCM) number on a Pi, the header pin on a Jetson
    active_high: bool | None = None  # no default: the wrong one would hold the door open
    board: Literal["pi", "jetson"] = "pi"
    command: tuple[str, ...] = ()
    lock_command: tuple[str, ...] = ()
    pulse_seconds: Annotated[float, Meta(gt=0, le=60)] = 3

    max_age_seconds: Annotated[float, Meta(gt=0, le=10)] = 2
    recordings: bool = False  # whether to open for events that are marked as from a recording
    timezone: str | None = None  # by default the system's
    trust_clock: bool = False

    def __post_init__(self) -> None:
        self.zone()

    def zone(self) -> tzinfo | None:
        return time_zone(self.timezone)
