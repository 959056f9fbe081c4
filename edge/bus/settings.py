"""The `[bus]` and `[mqtt]` sections of the settings file."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

Prefix = Annotated[str, Meta(pattern=r"^[^#+$/\x00-\x1f]+(/[^#+/\x00-\x1f]+)*\Z", max_length=200)]


class BusSettings(Struct, frozen=True, forbid_unknown_fields=True):
    keys: Path | None = None  # the door's file from `doorsight keys`
    keep_days: Annotated[float, Meta(gt=0)] = 30
    catchup_port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # by default any free one


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    endpoints: tuple[str, ...] = ()
    keys: Path | None = None
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # 8883 with TLS, 1883 without
    tls: bool | None = None  # by default on, unless the broker is on this machine and there is no ca_file
    ca_file: Path | None = None
    username: str | None = None
    password: str | None = None
    password_file: Path | None = None
    prefix: Prefix = "doorsight"
    discovery_prefix: Prefix = "homeassistant"
    recordings: bool = False  # whether to pass on events that are marked as from a recording
    max_age_seconds: Annotated[float, Meta(gt=0, le=10)] = 2
