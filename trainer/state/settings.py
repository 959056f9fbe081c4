"""What holds for a whole site: its usual files, its time zone, and how long its history is kept."""

import os
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.schedule import time_zone
from doorsight.edge.system.files import AnyPath, write_private
from doorsight.edge.system.versioned import Versioned, read_versioned

VERSION = 1
FILE_NAME = "doorsight-site.json"
BUNDLE, PEOPLE, SIGHTINGS, SIGNING_KEY = "door.bundle", "people", "sightings", "keys/signing.key"
DOORS = "doors"  # what is known of each door
SCRATCH = ".doorsight-scratch-"  # the start of the folder in which a backup or a restore works
MAX_HISTORY_DAYS = 36500


class SiteSettings(Versioned, frozen=True):
    timezone: str | None = None  # noted at the first training, so that a laptop can travel
    history_days: Annotated[int, msgspec.Meta(ge=1, le=MAX_HISTORY_DAYS)] = 365

    def __post_init__(self) -> None:
        time_zone(self.timezone)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or local_zone())


def bundle_at(path: AnyPath) -> Path:
    """The bundle that is named, or that of a site's folder. A linked one belongs to the site that has the link."""
    place = Path(os.path.abspath(path))  # noqa: PTH100 (it follows no link)
    return place / BUNDLE if place.is_dir() else place


def read_settings(site: Path) -> SiteSettings:
    path = site / FILE_NAME
    remedy = "correct it, or delete it and set the time zone and the days of history again"
    return read_versioned(path, SiteSettings, VERSION, remedy) if path.exists() else SiteSettings(VERSION)


def change_settings(site: Path, **values: object) -> None:
    before = read_settings(site)
    try:
        settings = msgspec.convert(msgspec.structs.asdict(before) | values, SiteSettings)
    except msgspec.ValidationError as error:
        raise DoorsightError(f"{error}.") from error
    if settings != before:
        write_private(site / FILE_NAME, msgspec.json.encode(settings))


def local_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(get_localzone_name() or "UTC").key
    except (LookupError, ValueError) as error:
        raise DoorsightError(
            "This computer's time zone has no name: set the site's, as in `doorsight access --timezone Europe/Berlin`."
        ) from error
