"""The files in which releases 0.1.0 and 0.2.0 kept a site, with the fields that a migration reads."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from doorsight.edge.system.versioned import read_versioned
from doorsight.site.findings import Photo
from doorsight.site.recipe import BUILT_IN_FEATURES, Recipe
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.spot import Spot, content_of
from doorsight.trainer.types import LookAlike, Question

RECORD_SUFFIX = ".record.json"
LOG = "doorsight-changes.json"
SETTINGS = "doorsight-site.json"
HISTORY = "history.sqlite"
DOORS = "doors"
ANSWERS = "answers.json"


class Identity(Struct, frozen=True):
    """Someone who has or had a key."""

    id: str
    name: str
    former_names: dict[str, datetime] = {}  # and until when they had each
    merged_ids: list[str] = []
    faces: list[str] = []  # the ids of the faces that were last enrolled as theirs
    erasing: list[str] | None = None  # set once an erasure has begun

    @property
    def ids(self) -> list[str]:
        return [self.id, *self.merged_ids]


class Enrolled(Struct, frozen=True):
    name: str
    photos: list[Photo]
    learned: list[str]
    expected_misses: float | None

    @property
    def spots(self) -> dict[Path, Spot]:
        """The first in each file, in the order of the identity's faces. A video gives several."""
        spots: dict[Path, Spot] = {}
        for photo in self.photos:
            spots.setdefault(photo.spot.file, photo.spot)
        return spots


class Record(Struct, frozen=True):
    """What the last training of one bundle was given, and what it found. It refers to people by name."""

    bundle: str  # its id
    created: datetime
    recipe: Recipe
    calibration: str
    people: list[Enrolled]
    questions: list[Question[str]]
    unknown: list[list[str]]
    look_alikes: list[LookAlike[str]]
    problems: list[str]
    sightings: dict[str, Spot]
    tracks: dict[str, int]
    # Release 0.1.0 had none of these.
    identities: list[Identity] = []
    earlier_sightings: list[Path] = []
    folder: str = ""  # where the site was

    @property
    def ids(self) -> dict[str, str]:
        """By name. Of two namesakes, the first is the one who has a key."""
        return {identity.name: identity.id for identity in reversed(self.identities)}

    def trained_files(self) -> dict[str, dict[str, Path]]:
        """For the id of each who has a key: where each photo lay, by its content."""
        identities = {identity.name: identity for identity in reversed(self.identities)}
        files = {}
        for person in self.people:
            identity = identities[person.name]
            files[identity.id] = dict(zip(map(content_of, identity.faces), person.spots, strict=False))
        return files


class Change(Struct, frozen=True):
    action: str
    person: str | None
    time: datetime
    person_id: str | None = None
    was: str | None = None
    detail: str | None = None


class PendingErasure(Struct, frozen=True):
    ids: list[str]
    doors: list[str]  # the file stems of those that have yet to carry it out


class Log(Struct, frozen=True):
    changes: list[Change] = []  # the oldest first
    erasures: list[PendingErasure] = []


class Settings(Struct, frozen=True):
    timezone: str | None = None
    history_days: int | None = None


class Answer(Struct, frozen=True):
    """Faces that are and are not `person`. With no person, those in `no` were dismissed."""

    person: str | None
    yes: list[str] = []
    no: list[str] = []
    photos: list[str] = []  # faces in the person's own files that the operator has picked
    ignore: list[str] = []


class Answers(Struct, frozen=True):
    answers: list[Answer]  # the oldest first


class Issued(Struct, frozen=True):
    revision: int
    id: str
    base: str | None = None  # the bundle that it took the place of


class Signed(Struct, frozen=True):
    bundles: list[Issued]


class Address(Struct, frozen=True):
    endpoint: str


class Bundles(Struct, frozen=True):
    """Those that a door runs or may have taken. People's ids stand in for their names."""

    manifests: dict[str, Any]


class Fetched(Struct, frozen=True):
    names: set[str] = set()  # of approaches


@dataclass(frozen=True)
class OlderSite:
    """The bundles of a folder that were trained from the same people."""

    folder: Path
    records: dict[str, Record]  # by the bundle's name, the latest training first
    log: Log
    settings: Settings
    foreign_ids: set[str]  # of other bundles' people, who share the folder's log and history

    @property
    def latest(self) -> Record:
        return next(iter(self.records.values()))

    @property
    def people_folder(self) -> Path:
        return self.latest.recipe.people


def read_record(path: Path) -> Record:
    """With absolute paths, and with an identity for everyone."""
    folder = path.parent
    remedy = "restore it, or delete it and run `doorsight train` with the flags that you used"
    origin = Path(read_versioned(path, Record, 2, remedy, lambda _, text: Path(text)).folder or folder)

    @cache
    def placed(stored: str) -> Path:
        """What lay outside a site that was moved may have come along, or stayed where it was."""
        before = Path(os.path.normpath(origin / stored))
        if before.drive != origin.drive:
            return before
        after = Path(os.path.normpath(folder / os.path.relpath(before, origin)))
        has_stayed = not after.is_relative_to(folder) and before.exists() and not after.exists()
        return before if has_stayed else after

    record = read_versioned(path, Record, 2, remedy, lambda _, text: placed(text))
    recipe = replace(record.recipe, earlier_sightings=record.earlier_sightings)
    if recipe.features not in BUILT_IN_FEATURES:
        recipe = replace(recipe, features=str(placed(recipe.features)))
    identities = record.identities or [_first_identity(record, person) for person in record.people]
    return replace(record, recipe=recipe, identities=identities, folder=str(origin))


def read_log(folder: Path) -> Log:
    path = folder / LOG
    return read_versioned(path, Log, 1, "restore it, or delete it to drop the log") if path.exists() else Log()


def read_settings(folder: Path) -> Settings:
    path = folder / SETTINGS
    return read_versioned(path, Settings, 1, "correct it, or delete it") if path.exists() else Settings()


def read_answers(people: Path) -> list[Answer]:
    path = people / ANSWERS
    remedy = "correct it, or delete it to drop all answers"
    return read_versioned(path, Answers, 2, remedy).answers if path.is_file() else []


def revisions_file(sign_key: Path) -> Path:
    return sign_key.with_name(f"{sign_key.stem}.revisions.json")


def read_signed(sign_key: Path | None) -> list[Issued]:
    """The bundles that were signed with this key."""
    if sign_key is None or not revisions_file(sign_key).exists():
        return []
    return read_versioned(revisions_file(sign_key), Signed, 1, "delete it").bundles


def _first_identity(record: Record, person: Enrolled) -> Identity:
    """The id is the one that release 0.2.0 gave to someone in a record of 0.1.0, and so may be in the log."""
    person_id = hashlib.sha256(f"{record.created} {person.name}".encode()).hexdigest()[:16]
    faces = []
    for file, spot in person.spots.items():
        # A photo that is out of reach gets a stand-in, so that the key lasts until the next training, as it did.
        digest = file_digest(file) if file.is_file() else hashlib.sha256(bytes(file)).hexdigest()
        faces.append(spot.face_id(digest))
    return Identity(person_id, person.name, faces=faces)
