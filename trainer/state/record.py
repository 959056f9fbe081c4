"""The file beside a bundle that says what `train` was given and what it learned. It holds no picture and no feature."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache
from pathlib import Path, PurePath
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import read_versioned
from doorsight.edge.vision.faces import FileFace
from doorsight.trainer.types import Learned, LookAlike, Question

VERSION = 2
SUFFIX = ".record.json"
BUILT_IN_FEATURES = ("sface", "pixels")
CONTENT_DIGITS = 20
ID_BYTES = 8


class Recipe(msgspec.Struct, frozen=True):
    """The arguments of `doorsight.trainer.train.train`, to train the same way again."""

    people: Path
    sightings: list[Path] = []
    generic: Path | None = None
    strangers: Path | None = None
    fpir: float = 0.001
    features: str = "sface"
    cropped: bool = False
    liveness: bool = True
    kernel: Kernel = Kernel()
    models: Path | None = None
    report: Path | None = None
    sign: Path | None = None
    unset: list[str] = []  # flags that were taken back, and so get no default from the site's folder


class Spot(msgspec.Struct, frozen=True, omit_defaults=True):
    """A `FileFace` as it is stored, so that it can be shown at any size without keeping a copy of it."""

    file: Path
    box: tuple[float, float, float, float] = (0, 0, 1, 1)  # x, y, width, height, as shares of the turned picture
    turns: int = 0  # the k of `np.rot90` that sets the picture upright
    frame: int | None = None  # in a video

    @classmethod
    def of(cls, file: Path, face: FileFace) -> "Spot":
        (x, y, width, height), (across, down) = face.box, face.size
        return cls(file, (x / across, y / down, width / across, height / down), face.turns, face.frame)

    def face_id(self, digest: str) -> str:
        """The file's content and the face's place in it. A face's rank could pass an answer on to its neighbor."""
        x, y, width, height = self.box
        place = f"{self.frame or 0}-{100 * (x + width / 2):.0f}-{100 * (y + height / 2):.0f}"
        return f"{digest[:CONTENT_DIGITS]}-{place}"


def content_of(face_id: str) -> str:
    """The part of a face's id, or of a file's digest, that stands for the file's content."""
    return face_id[:CONTENT_DIGITS]


class Photo(msgspec.Struct, frozen=True):
    spot: Spot
    face_pixels: int  # the face's width in the original
    flaw: str | None


class Person(msgspec.Struct, frozen=True):
    name: str
    photos: list[Photo]
    learned: list[str]  # the ids of the sightings that went to them
    expected_misses: float | None  # None if the prior can't tell for these pictures


class Identity(msgspec.Struct, frozen=True):
    """Someone who has or had a key. It outlasts a change of name and a removal, and goes only with `forget`."""

    id: str
    name: str
    former_names: dict[str, datetime] = {}  # and until when they had each
    merged_ids: list[str] = []  # of those who turned out to be this person
    faces: list[str] = []  # the ids of the faces that were last enrolled as theirs
    erasing: list[str] | None = None  # once an erasure has begun: the contents and faces that were found to be theirs

    @property
    def names(self) -> list[str]:
        return [self.name, *self.former_names]

    @property
    def ids(self) -> list[str]:
        return [self.id, *self.merged_ids]


class Doubt(msgspec.Struct, frozen=True):
    """Faces in one of a person's files that get no key until the operator picks one."""

    kind: Literal["several", "unlike", "taken"]  # a group; unlike their other photos; enrolled under another name
    person: str
    faces: dict[str, Spot]  # by id, in the order in which `pick` counts them
    beside: Spot | None = None  # the face to compare with
    beside_id: str | None = None
    other: str | None = None  # who else has this face

    @property
    def file(self) -> Path:
        return next(iter(self.faces.values())).file


class Record(msgspec.Struct, frozen=True):
    v: int
    bundle: str
    created: datetime
    recipe: Recipe
    calibration: str
    answers: str  # the fingerprint of the answers that were obeyed
    people: list[Person]
    questions: list[Question[str]]  # the most useful first
    unknown: list[list[str]]  # groups of one face each, the most often seen first
    look_alikes: list[LookAlike[str]]
    problems: list[str]  # a sentence for each skipped file and each person left out
    sightings: dict[str, Spot]  # by id
    tracks: dict[str, int]  # by id; equal for the frames of one approach
    identities: list[Identity] = []
    earlier_sightings: list[Path] = []  # sources that were learned from once, and that an erasure still searches
    folder: str = ""  # where the site was; a copy can tell by this that it is one

    def one_per_track(self, sightings: Iterable[str]) -> list[str]:
        firsts: dict[int, str] = {}
        for sighting in sightings:
            firsts.setdefault(self.tracks[sighting], sighting)
        return list(firsts.values())

    def whole_tracks(self, sightings: Iterable[str]) -> tuple[str, ...]:
        """These sightings and the other frames of their approaches, which are learned from together or not at all."""
        tracks = {self.tracks[sighting] for sighting in sightings}
        return tuple(sighting for sighting, track in self.tracks.items() if track in tracks)


class Named(msgspec.Struct, frozen=True):
    name: str


class Outline(msgspec.Struct, frozen=True):
    """The part of a record that says who is who. It is far quicker to read than the whole."""

    bundle: str
    created: datetime
    recipe: Recipe
    people: list[Named]
    identities: list[Identity] = []
    folder: str = ""

    @property
    def everyone(self) -> list[Identity]:
        """The identities. A record of version 1 has none, so there they are made from its people."""
        return self.identities or [Identity(first_id(self.created, each.name), each.name) for each in self.people]


Stored = TypeVar("Stored", Record, Outline)


def first_id(created: datetime, name: str) -> str:
    """For someone in a record of version 1. It is the same each time."""
    return hashlib.sha256(f"{created} {name}".encode()).hexdigest()[: 2 * ID_BYTES]


@dataclass(frozen=True)
class KeyChanges:
    """How a training differs from the one before."""

    gained: list[str]
    lost: list[str]
    replaced: list[str]  # none of their earlier photos is left
    renamed: dict[str, str]  # the new name for each old one
    waiting: list[str]  # who would have gained a key, had newcomers been let in


@dataclass(frozen=True)
class Training:
    bundle: Path
    threshold: float
    left_out: list[str]  # people with no usable photo
    record: Record  # all that was given and learned, as it is stored beside the bundle
    changes: KeyChanges
    warnings: list[str]  # a sentence for each way in which the bundle is poorer or less safe than one would think
    remembered: list[str]  # the flags that were not given, and came from the last training or the site's folder
    access_changes: list[str]  # a line for each person whose suspension or limits have changed

    def __repr__(self) -> str:
        return f"<Training of {len(self.people)} people, {len(self.left_out)} left out, in {self.bundle}>"

    @property
    def people(self) -> list[str]:
        return [person.name for person in self.record.people]

    @property
    def problems(self) -> list[str]:
        """A sentence, with the remedy, for each skipped or doubtful file and each person left out."""
        return self.record.problems


def blank_record(recipe: Recipe) -> Record:
    """For a site that has no bundle, as no one has a key."""
    return Record(VERSION, "", datetime.now(timezone.utc), recipe, "", "", [], [], [], [], [], {}, {})


def make_record(
    recipe: Recipe,
    learned: Learned,
    *,
    photos: list[tuple[str, Spot, int]],
    sightings: list[tuple[str, Spot, int]],
    answers: str,
    problems: list[str],
) -> Record:
    """`photos` are (name, spot, face width in pixels) and `sightings` (id, spot, track), in the order `learn` got.

    The bundle's id is filled in once that is written.
    """
    names, ids = learned.classifier.people, [sighting for sighting, _, _ in sightings]
    diagnosis = learned.diagnosis
    people = [Person(name, [], [], misses) for name, misses in zip(names, diagnosis.expected_misses, strict=True)]
    by_name = {person.name: person for person in people}
    for (name, spot, face_pixels), flaw in zip(photos, diagnosis.flaws, strict=True):
        by_name[name].photos.append(Photo(spot, face_pixels, flaw))
    for sighting, owner in zip(ids, learned.assigned, strict=True):
        if owner is not None:
            people[owner].learned.append(sighting)
    return Record(
        v=VERSION,
        bundle="",
        created=datetime.now(timezone.utc),
        recipe=recipe,
        calibration=learned.calibration,
        answers=answers,
        people=people,
        questions=[
            Question(names[q.person], [ids[i] for i in q.sightings], float(q.chance)) for q in learned.questions
        ],
        unknown=[[ids[i] for i in group] for group in learned.unknown],
        look_alikes=[LookAlike(names[a.first], names[a.second], bool(a.same_face)) for a in diagnosis.look_alikes],
        problems=problems,
        sightings={sighting: spot for sighting, spot, _ in sightings},
        tracks={sighting: int(track) for sighting, _, track in sightings},
    )


def record_path(bundle: Path) -> Path:
    return bundle.with_name(bundle.name + SUFFIX)


def trained_in(folder: Path) -> list[Path]:
    """The bundles of which this folder holds a record."""
    return [record.with_name(record.name.removesuffix(SUFFIX)) for record in sorted(folder.glob(f"[!.]*{SUFFIX}"))]


def check_is_site(folder: Path) -> None:
    if not trained_in(folder):
        raise DoorsightError(f"{folder.absolute()} is not a site: go to the folder in which `doorsight train` has run.")


def write_record(bundle: Path, record: Record) -> None:
    folder = bundle.parent.resolve()
    as_named = Path(os.path.abspath(bundle.parent))  # noqa: PTH100 (it follows no link)

    @cache
    def stored_folder(parent: Path) -> PurePath:
        # Paths nearby are relative, so that a site's folder can be moved, and a copy of it refers to its own files.
        parent = Path(os.path.abspath(parent))  # noqa: PTH100
        for site in (as_named, folder):
            if parent.is_relative_to(site):
                return parent.relative_to(site)
        near = next((path for path in (parent, parent.resolve()) if path.is_relative_to(folder.parent)), None)
        return PurePath(os.path.relpath(near, folder)) if near else parent

    def stored(path: Path) -> str:
        return str(stored_folder(path.parent) / path.name)

    recipe = _with_model_path(record.recipe, stored)
    plain = msgspec.to_builtins(replace(record, v=VERSION, recipe=recipe, folder=str(folder)), enc_hook=stored)
    # Unlike msgspec's, the standard encoder keeps file names that are not valid Unicode.
    write_private(record_path(bundle), json.dumps(plain).encode())


def note_bundle(bundle: Path, bundle_id: str) -> None:
    """For a bundle that was signed again. No path is converted, as that takes long where there are many sightings."""
    path = record_path(bundle)
    write_private(path, json.dumps(json.loads(path.read_bytes()) | {"bundle": bundle_id}).encode())


def read_record(bundle: Path) -> Record:
    return _read(bundle, Record)


def read_outline(bundle: Path) -> Outline:
    return _read(bundle, Outline)


def _read(bundle: Path, kind: type[Stored]) -> Stored:
    folder, remedy = bundle.parent.resolve(), "`doorsight train` makes this record anew, if it is gone or you delete it"
    if not bundle.exists() and not record_path(bundle).exists():
        raise DoorsightError(
            f"Nothing has been trained in {folder}: go to your site's folder, or run `doorsight train`."
        )

    def read(placed: Callable[[Path], Path]) -> Stored:
        record = read_versioned(record_path(bundle), kind, VERSION, remedy, lambda _, text: placed(Path(text)))
        return replace(record, recipe=_with_model_path(record.recipe, lambda path: str(placed(path))))

    def here(path: Path) -> Path:
        return Path(os.path.normpath(folder / path))

    record = read(here)
    origin = record.folder or _first_format_origin(record_path(folder / bundle.name), record.recipe.people)
    if origin == str(folder):
        return replace(record, folder=origin)

    @cache
    def moved(path: Path) -> Path:
        """What lies outside a site that was moved or copied may have come along, or stayed where it was."""
        before = Path(os.path.normpath(origin / path))
        after = here(Path(os.path.relpath(before, origin))) if before.drive == folder.drive else before
        return after if after.is_relative_to(folder) or after.exists() or not before.exists() else before

    return replace(read(moved), folder=origin)


def _first_format_origin(path: Path, people: Path) -> str:
    """Version 1 does not say where it was written. A copy gives itself away by its twin near the people it names."""
    if not people.is_relative_to(path.parent):
        tails = [Path(*path.parts[start:]) for start in range(1, len(path.parts))]
        for twin in (above / tail for above in people.parents for tail in tails):
            with suppress(OSError):
                if not twin.samefile(path) and twin.read_bytes() == path.read_bytes():
                    return str(twin.parent)
    return str(path.parent)


def last_record(bundle: Path) -> Record | None:
    return read_record(bundle) if record_path(bundle).exists() else None


def _with_model_path(recipe: Recipe, convert: Callable[[Path], str]) -> Recipe:
    return recipe if recipe.features in BUILT_IN_FEATURES else replace(recipe, features=convert(Path(recipe.features)))
