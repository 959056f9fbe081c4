"""What a training found, for the report and the page. Nothing here decides who may enter."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from doorsight.edge.bundle.format import bundle_id
from doorsight.site.people import everyone
from doorsight.site.recipe import Recipe, read_recipe
from doorsight.site.store import Store
from doorsight.trainer.data.spot import Spot
from doorsight.trainer.types import LookAlike, Question


class Photo(msgspec.Struct, frozen=True):
    spot: Spot
    face_pixels: int  # the face's width in the original
    flaw: str | None
    content: str = ""


class Trained(msgspec.Struct, frozen=True):
    """One person, as the gallery has them."""

    id: str
    photos: list[Photo]
    learned: list[str]  # the ids of the sightings that went to them
    expected_misses: float | None  # None if the prior can't tell for these pictures
    name: str = ""


class Findings(msgspec.Struct, frozen=True):
    """It is stored with people's ids. `read_findings` gives it with the names that they have today."""

    created: datetime = msgspec.field(default_factory=lambda: datetime.now(timezone.utc))
    calibration: str = ""
    people: list[Trained] = []
    questions: list[Question[str]] = []  # the most useful first
    unknown: list[list[str]] = []  # groups of one face each, the most often seen first
    look_alikes: list[LookAlike[str]] = []
    problems: list[str] = []  # a sentence for each skipped file and each person left out
    sightings: dict[str, Spot] = {}  # by id
    tracks: dict[str, int] = {}  # by id; equal for the frames of one approach
    inputs: str = ""  # differs if a photo or an answer has changed since
    # These are filled in when it is read.
    recipe: Recipe = Recipe(Path())
    bundle: str = ""

    def one_per_track(self, sightings: Iterable[str]) -> list[str]:
        firsts: dict[int, str] = {}
        for sighting in sightings:
            firsts.setdefault(self.tracks[sighting], sighting)
        return list(firsts.values())

    def whole_tracks(self, sightings: Iterable[str]) -> tuple[str, ...]:
        """These sightings and the other frames of their approaches, which are learned from together or not at all."""
        tracks = {self.tracks[sighting] for sighting in sightings}
        return tuple(sighting for sighting, track in self.tracks.items() if track in tracks)

    def without_sightings(self, gone: set[str]) -> "Findings":
        def kept(sightings: Iterable[str]) -> list[str]:
            return [sighting for sighting in sightings if sighting not in gone]

        questions = [replace(question, sightings=kept(question.sightings)) for question in self.questions]
        return replace(
            self,
            people=[replace(person, learned=kept(person.learned)) for person in self.people],
            questions=[question for question in questions if question.sightings],
            unknown=list(filter(None, map(kept, self.unknown))),
            sightings={sighting: self.sightings[sighting] for sighting in kept(self.sightings)},
            tracks={sighting: self.tracks[sighting] for sighting in kept(self.tracks)},
        )


@dataclass(frozen=True)
class KeyChanges:
    """How a training differs from the one before."""

    gained: list[str]
    lost: list[str]
    replaced: list[str]  # none of their earlier photos is left
    renamed: dict[str, str]  # the new name for each old one


@dataclass(frozen=True)
class Training:
    bundle: Path
    threshold: float
    left_out: list[str]  # people with no usable photo
    record: Findings  # all that was given and learned
    changes: KeyChanges
    warnings: list[str]  # a sentence for each way in which the bundle is poorer or less safe than one would think
    remembered: list[str]  # the flags that were not given, and came from the last training or the site's folder
    access_changes: list[str]  # a line for each person whose suspension or limits have changed
    proposals: list[str]  # a line for each edit of access.csv that would widen access, and waits for a yes

    def __repr__(self) -> str:
        return f"<Training of {len(self.people)} people, {len(self.left_out)} left out, in {self.bundle}>"

    @property
    def people(self) -> list[str]:
        return [person.name for person in self.record.people]

    @property
    def problems(self) -> list[str]:
        """A sentence, with the remedy, for each skipped or doubtful file and each person left out."""
        return self.record.problems


def stored_findings(store: Store, bundle: str) -> Findings:
    """As they are stored: people are given by id, and the removed are among them."""
    text = store.value("SELECT findings FROM bundles WHERE name = ?", bundle)
    placed = cache(store.placed)

    def to_path(_: type, stored: str) -> Path:
        folder, _slash, name = stored.rpartition("/")
        return placed(folder) / name

    return msgspec.convert(json.loads(text), Findings, dec_hook=to_path) if text else Findings()


def write_findings(store: Store, bundle: str, findings: Findings) -> None:
    stored_folder = cache(store.stored)
    plain = msgspec.to_builtins(findings, enc_hook=lambda path: f"{stored_folder(path.parent)}/{path.name}")
    del plain["recipe"], plain["bundle"]
    # Unlike msgspec's, the standard encoder keeps file names that are not valid Unicode.
    store.execute("UPDATE bundles SET findings = ? WHERE name = ?", json.dumps(plain), bundle)


def read_findings(store: Store) -> Findings:
    """For those who are not removed, under today's names and with their photos where they lie today."""
    with store.reading():
        findings = stored_findings(store, store.bundle.name)
        names = {person.id: person.name for person in everyone(store).values() if not person.removed}
        apart = {frozenset(pair) for pair in store.rows("SELECT first, second FROM told_apart")}
        files = photo_files(store)
        recipe = read_recipe(store, store.bundle.name) or Recipe(store.people_folder)
        issued = store.value("SELECT manifest FROM bundles WHERE name = ?", store.bundle.name)

    def moved(person: Trained, photo: Photo) -> Photo:
        file = files.get((person.id, photo.content), photo.spot.file)
        return replace(photo, spot=replace(photo.spot, file=file))

    people = [
        replace(person, name=names[person.id], photos=[moved(person, photo) for photo in person.photos])
        for person in findings.people
        if person.id in names
    ]
    questions = [
        replace(question, person=names[question.person]) for question in findings.questions if question.person in names
    ]
    look_alikes = [
        LookAlike(names[pair.first], names[pair.second], pair.same_face and {pair.first, pair.second} not in apart)
        for pair in findings.look_alikes
        if pair.first in names and pair.second in names
    ]
    bundle = bundle_id(issued) if issued else ""
    return replace(findings, people=people, questions=questions, look_alikes=look_alikes, recipe=recipe, bundle=bundle)


def photo_files(store: Store) -> dict[tuple[str, str], Path]:
    """Where each photo lies, by its person's id and its content."""
    folder = store.people_folder
    rows = store.rows("SELECT person, content, file FROM photos WHERE file IS NOT NULL")
    return {(person, content): folder / os.fsdecode(file) for person, content, file in rows}
