"""The `[osdp]` section of the settings file."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from doorsight.edge.events import DEFAULT_ENDPOINT
from doorsight.edge.panel.wiegand import FormatName


class OsdpSettings(Struct, frozen=True, forbid_unknown_fields=True):
    endpoint: str = DEFAULT_ENDPOINT
    """The door."""
    keys: Path | None = None
    """The file of the client `osdp@DOOR`."""
    port: str | None = None
    """The RS-485 adapter."""
    baud_rate: Literal[9600, 19200, 38400, 57600, 115200, 230400] = 9600
    """As at the panel."""
    address: Annotated[int, Meta(ge=0, le=126)] = 0
    """The reader's."""
    panel_key: Path | None = None
    """The file of the secure channel's key."""
    secure: bool = True
    """Without it, anyone on the cable can read and send card numbers."""
    format: FormatName = "H10301"
    """Of the cards."""
    facility_code: Annotated[int, Meta(ge=0)] | None = None
    """For a card number that has none."""
    max_age_seconds: Annotated[float, Meta(gt=0, le=10)] = 2
    """No card is sent later."""
