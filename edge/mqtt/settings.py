"""The `[mqtt]` section of the settings file."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

Prefix = Annotated[str, Meta(pattern=r"^[^#+$/\x00-\x1f]+(/[^#+/\x00-\x1f]+)*\Z", max_length=200)]


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    endpoints: tuple[str, ...] = ()
    """The doors, as for the relay."""
    keys: Path | None = None
    """The bridge's file from `doorsight keys`."""
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    """The broker."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """By default 8883 with TLS, and 1883 without."""
    tls: bool | None = None
    """On by default, unless the broker is on this machine. Without it, names and the password can be overheard."""
    ca_file: Path | None = None
    """The CA of the broker's certificate. It turns TLS on."""
    username: str | None = None
    """For the broker."""
    password: str | None = None
    """For the broker."""
    password_file: Path | None = None
    """In place of `password`."""
    prefix: Prefix = "doorsight"
    """Of the topics. Two bridges for one door need different ones."""
    discovery_prefix: Prefix = "homeassistant"
    """Home Assistant's."""
    recordings: bool = False
    """Also pass on events from a video file or from aiming. They never count as an allowed face."""
    pictures: bool = False
    """Send a picture of each visitor. It must be set for the door as well as for the bridge."""
    max_age_seconds: Annotated[float, Meta(gt=0, le=10)] = 2
    """An older event is late."""
