"""The one settings file that `run`, `relay`, `mqtt` and `doctor` share."""

import os
import re
from pathlib import Path
from typing import Annotated, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct, field

from doorsight.edge.bus.settings import BusSettings
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR, DEFAULT_ENDPOINT
from doorsight.edge.mqtt.settings import MqttSettings
from doorsight.edge.panel.settings import OsdpSettings
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.system.files import optional_path
from doorsight.edge.text import printable
from doorsight.edge.watch.settings import CollectSettings, WatchSettings

MAX_BYTES = 4 << 20
MAX_THREADS = 64

Section = TypeVar("Section", bound=Struct)


class SettingsError(DoorsightError):
    """A setting is unknown, or has a value that it can't have."""


class Collecting(CollectSettings, frozen=True):
    enabled: bool = False
    """Keep a few crops of each approach, to train on."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    door: str | None = None
    """Its name in events; by default the name in its keys, or `front`."""
    bind: str = DEFAULT_ENDPOINT
    """Where events are published. Beyond loopback or `ipc://`, it needs keys."""
    state: Path | None = None
    """The folder for the journal and sightings."""
    threads: Annotated[int, Meta(ge=1, le=MAX_THREADS)] = 1
    """Cores for decoding and for the models. Leave one for the camera."""
    trusted_key: Path | None = None
    """Refuse bundles that this key did not sign, and older ones."""
    trust_clock: bool = False
    """Believe the clock without systemd-timesyncd, as with a clock battery or chrony."""
    metrics: str | None = None
    """"HOST:PORT" for Prometheus; a port alone means loopback."""

    camera: CameraSettings = field(default_factory=CameraSettings)
    watch: WatchSettings = field(default_factory=WatchSettings)
    collect: Collecting = field(default_factory=Collecting)
    bus: BusSettings = field(default_factory=BusSettings)
    relay: RelaySettings = field(default_factory=RelaySettings)
    mqtt: MqttSettings = field(default_factory=MqttSettings)
    osdp: OsdpSettings = field(default_factory=OsdpSettings)

    @property
    def is_clock_trusted(self) -> bool:
        return self.trust_clock or self.relay.trust_clock

    @property
    def state_folder(self) -> Path | None:
        """Where the door keeps its journal. Trying out a recording keeps nothing, unless a setting needs it to."""
        if self.state or not (self.camera.is_live or self.collect.enabled or self.trusted_key):
            return self.state
        door = self.door
        if not door and self.bus.keys:
            from doorsight.edge.bus.keys import load_keys

            door = load_keys(self.bus.keys, "door").name
        return state_home() / quote(door or DEFAULT_DOOR, safe="", errors="replace").replace(".", "%2E")


def state_home() -> Path:
    """Holds the state folders of the doors that name none."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "doorsight"


def load_settings(path: Path | None) -> Settings:
    """The defaults if there is no file. Relative paths in a file count from its folder."""
    if path is None:
        return Settings()

    def to_path(kind: type, text: object) -> Path:
        if not isinstance(text, str) or not text or "\0" in text:
            raise ValueError("Expected a path in quotes")
        return path.parent / (Path.home() / text[2:] if text.startswith("~/") else text)

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise SettingsError(f"{path} is over {MAX_BYTES >> 20} MB: name the settings file instead.")
        settings = msgspec.toml.decode(text, type=Settings, dec_hook=to_path)
    except OSError as error:
        raise SettingsError(f"Can't read the settings file {path} ({error.strerror}): check the path.") from error
    except UnicodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text: save it with that encoding.") from error
    except msgspec.ValidationError as error:
        raise SettingsError(f"{path}: {_located(error)}; docs/reference/settings.md lists what is allowed.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML ({printable(str(error))}): correct it there.") from error
    source = settings.camera.source
    if isinstance(source, str) and source and not settings.camera.is_live:
        return overridden(settings, camera=overridden(settings.camera, source=str(to_path(Path, source))))
    return settings


def door_settings(
    config: Path | str | Settings | None,
    *,
    camera: str | None = None,
    bind: str | None = None,
    door: str | None = None,
    keys: Path | str | None = None,
    state: Path | str | None = None,
    trusted_key: Path | str | None = None,
    threads: int | None = None,
    metrics: str | None = None,
    collect: bool | None = None,
) -> Settings:
    """The settings in `config`, with the flags of `doorsight run` in the place of those that they name."""
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise SettingsError(f"{threads} threads can't be used: ask for 1 to {MAX_THREADS}.")
    file = config if isinstance(config, Settings) else load_settings(optional_path(config))
    return overridden(
        file,
        bind=bind,
        door=door,
        state=optional_path(state),
        threads=threads,
        trusted_key=optional_path(trusted_key),
        metrics=metrics,
        camera=overridden(file.camera, source=camera),
        bus=overridden(file.bus, keys=optional_path(keys)),
        collect=overridden(file.collect, enabled=collect),
    )


def overridden(section: Section, **values: object) -> Section:
    """A copy in which the values that were given, so not `None` or `()`, replace the file's."""
    return msgspec.structs.replace(
        section, **{name: value for name, value in values.items() if value not in (None, ())}
    )


def _located(error: msgspec.ValidationError) -> str:
    """msgspec's complaint, such as "Expected `int` - at `$.camera.fps`", in TOML's words."""
    complaint, _, place = str(error).partition(" - at `$.")
    place = place.rstrip("`")
    unknown = re.fullmatch(r"Object contains unknown field `(.*)`", complaint, re.DOTALL)
    if unknown:
        return printable(f"there is no setting {place + '.' if place else ''}{unknown[1]}")
    return printable(f"{place} is wrong ({complaint.replace(' | null', '')})")
