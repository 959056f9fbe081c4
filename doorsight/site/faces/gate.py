"""The gate that every new face passes, wherever it comes from.

It is compared with its person's earlier faces, and with everyone else's, also with those of the removed and the
suspended. It is then accepted for good, or it waits with a question.
"""

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import DoubtKind, StoredDoubt, StoredPhoto, keep_shots, known_faces, read_photos
from doorsight.trainer.data.spot import content_of
from doorsight.trainer.data.subject import (
    SAME,
    Candidate,
    Choice,
    choose,
    mean_feature,
    mutual,
    one_face_from,
    people_shown,
)


class Probe(NamedTuple):
    """Faces that are said to be one person's."""

    person: str
    feature: Floats  # (1, d) their mean
    face_ids: frozenset[str] = frozenset()

    @classmethod
    def of(cls, person: str, faces: list[Candidate]) -> "Probe":
        return cls(person, mean_feature(faces), frozenset(face.id for face in faces))


class KnownFaces:
    """Everyone's accepted faces, as of one moment."""

    def __init__(self, reading: FaceReading) -> None:
        self._reading = reading
        self.photos = read_photos(reading.store, reading.space)
        faces = {person: known_faces(own) for person, own in self.photos.items()}
        self.faces = {person: own for person, own in faces.items() if own}

    def likeness(self, person: str, feature: Floats) -> float:
        """How like the person a face is. It is infinite for someone who has no face yet."""
        if person not in self.faces:
            return math.inf
        return float(mutual(feature, mean_feature(self.faces[person]), self._reading.prior.likeness).item())

    def rivals(self, probes: list[Probe]) -> list[str | None]:
        """For each new face, who else has it. A face that is more like its own person stays theirs."""
        newcomers = [probe for probe in probes if probe.person not in self.faces]
        additions = [probe for probe in probes if probe.person in self.faces]
        trusted = self._reading.trusts_likeness
        # Two newcomers may be one face too, but someone who has no key yet can't hold up a member's photo.
        of_newcomers = iter(self._nearest(newcomers, self.probes + newcomers, by_likeness=trusted))
        of_additions = iter(self._nearest(additions, self.probes, by_likeness=trusted, weigh_own=True))
        return [next(of_additions if probe.person in self.faces else of_newcomers) for probe in probes]

    def doubles(self, people: list[str]) -> list[str | None]:
        """For each of these people, who has their face among the rest."""
        asked = set(people)
        others = [probe for probe in self.probes if probe.person not in asked]
        return self._nearest([Probe.of(person, self.faces[person]) for person in people], others, by_likeness=True)

    def _nearest(
        self, probes: list[Probe], known: list[Probe], *, by_likeness: bool, weigh_own: bool = False
    ) -> list[str | None]:
        """Those whom the operator has told apart from a probe's person don't count, unless they have the same photo."""
        if not probes or not known:
            return [None] * len(probes)
        owners = np.array([probe.person for probe in known])
        columns: dict[str, list[int]] = {}
        for column, probe in enumerate(known):
            for face_id in probe.face_ids:
                columns.setdefault(face_id, []).append(column)
        table = mutual(_features(probes), _features(known), self._reading.prior.likeness)
        bars = one_face_from(table) if by_likeness else np.full(len(probes), math.inf)

        nearest: list[str | None] = []
        for probe, scores, bar in zip(probes, table, bars, strict=True):
            is_own = owners == probe.person
            least = max(bar, scores[is_own].max()) if weigh_own else bar
            scores[np.isin(owners, self.apart.get(probe.person, []))] = -math.inf
            scores[[column for face_id in probe.face_ids for column in columns.get(face_id, ())]] = math.inf
            scores[is_own] = -math.inf
            best = int(scores.argmax())
            nearest.append(str(owners[best]) if scores[best] >= least else None)
        return nearest

    @cached_property
    def probes(self) -> list[Probe]:
        return [Probe.of(person, faces) for person, faces in self.faces.items()]

    @cached_property
    def apart(self) -> dict[str, list[str]]:
        """For each person, the look-alikes of whom the operator has said that they are someone else."""
        apart: dict[str, list[str]] = {}
        for first, second in self._reading.store.rows("SELECT first, second FROM told_apart"):
            apart.setdefault(first, []).append(second)
            apart.setdefault(second, []).append(first)
        return apart


def run_gate(reading: FaceReading, only: str | None = None) -> list[str]:
    """Judge every photo that waits, or those of one person. Returns notes on faces that were accepted all the same."""
    with reading.store.writing():
        known = KnownFaces(reading)
        people = [person for person in known.photos if only in (None, person) and _waiting(known.photos[person])]
        choices = {person: _choose(reading, known, person) for person in people}

        # A newcomer's faces stand or fall together, or a second photo of a banned person might slip through.
        groups: list[tuple[str, list[Candidate]]] = []
        for person, choice in choices.items():
            if person in known.faces:
                groups += [(person, [face]) for face in choice.chosen]
            elif choice.chosen:
                groups.append((person, choice.chosen))
        rivals = known.rivals([Probe.of(person, faces) for person, faces in groups])
        withheld = _withheld_faces(reading)

        for (person, faces), rival in zip(groups, rivals, strict=True):
            for face in faces:
                if rival:
                    _hold(reading, person, "taken", [face], rival)
                elif face.id in withheld:
                    _hold(reading, person, "erased", [face])
                else:
                    _accept(reading, known, person, face)
        for person, choice in choices.items():
            for faces in choice.groups:
                _hold(reading, person, "several", faces)
            for face in choice.unlike:
                _hold(reading, person, "unlike", [face])
    return [note for choice in choices.values() for note in choice.notes]


def _withheld_faces(reading: FaceReading) -> set[str]:
    """An erasure leaves no features to compare with, so it marks the faces in the photos that it keeps."""
    ignored = "SELECT face FROM answers WHERE verdict = 'ignored'"
    return set(reading.store.column(f"{ignored} EXCEPT SELECT face FROM photos WHERE vouched"))


def _waiting(photos: list[StoredPhoto]) -> list[StoredPhoto]:
    return [photo for photo in photos if not photo.is_accepted and photo.shots]


def _choose(reading: FaceReading, known: KnownFaces, person: str) -> Choice:
    photos = known.photos[person]
    likeness = reading.prior.likeness
    vouched = [photo.face for photo in _waiting(photos) if photo.vouched and photo.face]
    shown = [people_shown(photo.reading, likeness) for photo in _waiting(photos) if not photo.vouched]
    earlier = known.faces.get(person, [])
    had_a_face = any(photo.is_accepted for photo in photos)
    has_a_face = any(photo.is_accepted and photo.file for photo in photos)

    if had_a_face and not earlier and not vouched:  # There is nothing left to compare with.
        single = [faces[0] for faces in shown if len(faces) == 1]
        return Choice(groups=[faces for faces in shown if len(faces) > 1], unlike=single)
    anchors = vouched if vouched and not has_a_face else earlier + vouched
    # Even by its pixels, a face must resemble the one whose place it takes.
    takes_over = had_a_face and not has_a_face and not vouched
    choice = choose(shown, anchors, likeness, trust_likeness=reading.trusts_likeness or takes_over)
    choice.chosen = vouched + choice.chosen
    return choice


def _hold(reading: FaceReading, person: str, kind: DoubtKind, faces: list[Candidate], other: str | None = None) -> None:
    doubt = msgspec.json.encode(StoredDoubt(kind, [face.id for face in faces], other)).decode()
    content = content_of(faces[0].digest)
    reading.store.execute("UPDATE photos SET doubt = ? WHERE (person, content) = (?, ?)", doubt, person, content)


def _accept(reading: FaceReading, known: KnownFaces, person: str, face: Candidate) -> None:
    store = reading.store
    content = content_of(face.digest)
    earlier = [photo for photo in known.photos[person] if photo.is_accepted]
    if earlier and not any(photo.file for photo in earlier):
        is_same = person in known.faces and known.likeness(person, mean_feature([face])) >= SAME
        if not is_same:
            _drop_earlier_face(reading, person)
    statement = "UPDATE photos SET state = 'accepted', face = ?, doubt = NULL WHERE (person, content) = (?, ?)"
    store.execute(statement, face.id, person, content)
    keep_shots(store, person, content, reading.space, face.shots)  # A bystander's features are not kept.


def _drop_earlier_face(reading: FaceReading, person: str) -> None:
    """The operator has given this name to another face. Nothing of the one before may go on opening the door."""
    reading.store.execute("DELETE FROM photos WHERE person = ? AND file IS NULL", person)
    reading.store.execute("DELETE FROM answers WHERE person = ?", person)


def _features(probes: list[Probe]) -> Floats:
    return np.vstack([probe.feature for probe in probes])
