"""The file beside a bundle that says what `train` was given and what it learned. It holds no picture and no feature."""

import json
import os
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache
from pathlib import Path, PurePath

import msgspec

from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import read_versioned
from doorsight.edge.vision.faces import FileFace
from doorsight.trainer.types import Learned, LookAlike, Question

VERSION = 1
SUFFIX = ".record.json"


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


class Photo(msgspec.Struct, frozen=True):
    spot: Spot
    face_pixels: int  # the face's width in the original
    flaw: str | None


class Person(msgspec.Struct, frozen=True):
    name: str
    photos: list[Photo]
    learned: list[str]  # the ids of the sightings that went to them
    expected_misses: float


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

    def one_per_track(self, sightings: list[str]) -> list[str]:
        firsts: dict[int, str] = {}
        for sighting in sightings:
            firsts.setdefault(self.tracks[sighting], sighting)
        return list(firsts.values())

    def whole_tracks(self, sightings: list[str]) -> tuple[str, ...]:
        """These sightings and the other frames of their approaches, which are learned from together or not at all."""
        tracks = {self.tracks[sighting] for sighting in sightings}
        return tuple(sighting for sighting, track in self.tracks.items() if track in tracks)


@dataclass(frozen=True)
class Training:
    bundle: Path
    threshold: float
    left_out: list[str]  # people with no usable photo
    record: Record  # all that was given and learned, as it is stored beside the bundle

    def __repr__(self) -> str:
        return f"<Training of {len(self.people)} people, {len(self.left_out)} left out, in {self.bundle}>"

    @property
    def people(self) -> list[str]:
        return [person.name for person in self.record.people]

    @property
    def problems(self) -> list[str]:
        """A sentence, with the remedy, for each skipped or doubtful file and each person left out."""
        return self.record.problems


def make_record(
    bundle_id: str,
    recipe: Recipe,
    learned: Learned,
    *,
    photos: list[tuple[str, Spot, int]],
    sightings: list[tuple[str, Spot, int]],
    answers: str,
    problems: list[str],
) -> Record:
    """`photos` are (name, spot, face width in pixels) and `sightings` (id, spot, track), in the order `learn` got."""
    names, ids = learned.classifier.people, [sighting for sighting, _, _ in sightings]
    people = [Person(name, [], [], float(misses)) for name, misses in zip(names, learned.expected_misses, strict=True)]
    by_name = {person.name: person for person in people}
    for (name, spot, face_pixels), flaw in zip(photos, learned.flaws, strict=True):
        by_name[name].photos.append(Photo(spot, face_pixels, flaw))
    for sighting, owner in zip(ids, learned.assigned, strict=True):
        if owner is not None:
            people[owner].learned.append(sighting)
    return Record(
        v=VERSION,
        bundle=bundle_id,
        created=datetime.now(timezone.utc),
        recipe=recipe,
        calibration=learned.calibration,
        answers=answers,
        people=people,
        questions=[
            Question(names[q.person], [ids[i] for i in q.sightings], float(q.chance)) for q in learned.questions
        ],
        unknown=[[ids[i] for i in group] for group in learned.unknown],
        look_alikes=[LookAlike(names[a.first], names[a.second], bool(a.same_face)) for a in learned.look_alikes],
        problems=problems,
        sightings={sighting: spot for sighting, spot, _ in sightings},
        tracks={sighting: int(track) for sighting, _, track in sightings},
    )


def record_path(bundle: Path) -> Path:
    return bundle.with_name(bundle.name + SUFFIX)


def write_record(bundle: Path, record: Record) -> None:
    folder = bundle.parent.resolve()

    @cache
    def stored_folder(parent: Path) -> PurePath:
        # Paths nearby are relative, so that a site's folder can be moved, and a copy of it refers to its own files.
        parent = parent.resolve()
        return PurePath(os.path.relpath(parent, folder)) if parent.is_relative_to(folder.parent) else parent

    def stored(path: Path) -> str:
        return str(stored_folder(path.parent) / path.name)

    # Unlike msgspec's, the standard encoder keeps file names that are not valid Unicode.
    write_private(record_path(bundle), json.dumps(msgspec.to_builtins(record, enc_hook=stored)).encode())


def read_record(bundle: Path) -> Record:
    folder, remedy = bundle.parent.resolve(), "run `doorsight train` to make this record of training"
    return read_versioned(
        record_path(bundle), Record, VERSION, remedy, lambda _, text: Path(os.path.normpath(folder / text))
    )
