"""The `[relay]` section of the settings file."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from doorsight.edge.relay.rules import AllowRule


class RelaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    endpoints: tuple[str, ...] = ()
    """The doors for which this lock opens, as DOOR=ENDPOINT; by default `tcp://127.0.0.1:5556`."""
    keys: Path | None = None
    """The relay's file from `doorsight keys`."""
    allow: tuple[AllowRule, ...] = ()

    pin: Annotated[int, Meta(ge=0)] | None = None
    """The GPIO (BCM) number on a Pi, the header pin's number on a Jetson."""
    active_high: bool | None = None
    """Whether a high level unlocks. It has no default, as the wrong one would hold the door open."""
    board: Literal["pi", "jetson"] = "pi"
    """Whose pin it is."""
    command: tuple[str, ...] = ()
    """A program and its arguments, to unlock in place of a pin."""
    lock_command: tuple[str, ...] = ()
    """The same, to lock again."""
    pulse_seconds: Annotated[float, Meta(gt=0, le=60)] = 3
    """How long it stays unlocked after the latest grant."""

    max_age_seconds: Annotated[float, Meta(gt=0, le=10)] = 2
    """An older event opens nothing."""
    recordings: bool = False
    """Also open for a door that plays a file or is being aimed."""
    timezone: str | None = None
    """No longer used."""
    trust_clock: bool = False
    """The same as at the top."""

    @property
    def has_lock(self) -> bool:
        return self.pin is not None or bool(self.command)
