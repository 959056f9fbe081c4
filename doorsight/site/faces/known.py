"""Everyone's accepted faces, and the search for whoever has a new face already."""

import math
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import known_faces, read_photos
from doorsight.trainer.data.subject import Candidate, mean_feature, mutual, one_face_from


class Probe(NamedTuple):
    """Faces that are said to be one person's."""

    person: str
    feature: Floats  # (1, d) their mean
    face_ids: frozenset[str] = frozenset()

    @classmethod
    def of(cls, person: str, faces: list[Candidate]) -> "Probe":
        return cls(person, mean_feature(faces), frozenset(face.id for face in faces))


class KnownFaces:
    """The record's faces as of one moment. `photos` and `faces` are keyed by the person's id."""

    def __init__(self, reading: FaceReading) -> None:
        self._reading = reading
        self.photos = read_photos(reading.store, reading.space)
        all_faces = {person: known_faces(photos) for person, photos in self.photos.items()}
        self.faces = {person: faces for person, faces in all_faces.items() if faces}

    def likeness(self, person: str, feature: Floats) -> float:
        """How like the person a face is. It is infinite for someone who has no face yet."""
        if person not in self.faces:
            return math.inf
        return float(mutual(feature, mean_feature(self.faces[person]), self._reading.prior.likeness).item())

    def rivals(self, probes: list[Probe]) -> list[str | None]:
        """For each new face, the id of someone else who has it, or None.

        A newcomer is compared with the other newcomers too, as two of them may be one face. A member's further photo
        is compared only with accepted faces, and stays theirs if it is more like them than like anyone else.
        """
        newcomers = [probe for probe in probes if probe.person not in self.faces]
        additions = [probe for probe in probes if probe.person in self.faces]
        by_likeness = self._reading.trusts_likeness
        rivals_of_newcomers = iter(self._matches(newcomers, self.probes + newcomers, by_likeness=by_likeness))
        rivals_of_additions = iter(self._matches(additions, self.probes, by_likeness=by_likeness, must_beat_own=True))
        return [next(rivals_of_additions if probe.person in self.faces else rivals_of_newcomers) for probe in probes]

    def doubles(self, people: list[str]) -> list[str | None]:
        """For each of these people, the id of someone among the rest who has their face, or None."""
        excluded = set(people)
        probes = [Probe.of(person, self.faces[person]) for person in people]
        others = [probe for probe in self.probes if probe.person not in excluded]
        return self._matches(probes, others, by_likeness=True)

    @cached_property
    def probes(self) -> list[Probe]:
        return [Probe.of(person, faces) for person, faces in self.faces.items()]

    def _matches(
        self, probes: list[Probe], known: list[Probe], *, by_likeness: bool, must_beat_own: bool = False
    ) -> list[str | None]:
        """For each probe, the other person in `known` who has the same face, or None.

        The very same photo always matches. Without `by_likeness`, nothing else does. Someone whom the operator has
        told apart from the probe's person matches only by the same photo.
        """
        if not probes or not known:
            return [None] * len(probes)
        owners = np.array([probe.person for probe in known])
        columns_with_face = defaultdict(list)
        for column, probe in enumerate(known):
            for face_id in probe.face_ids:
                columns_with_face[face_id].append(column)
        table = mutual(_features(probes), _features(known), self._reading.prior.likeness)
        thresholds = one_face_from(table) if by_likeness else np.full(len(probes), math.inf)

        matches: list[str | None] = []
        for probe, scores, threshold in zip(probes, table, thresholds, strict=True):
            is_same_person = owners == probe.person
            is_told_apart = np.isin(owners, self.told_apart[probe.person])
            with_same_photo = [column for face_id in probe.face_ids for column in columns_with_face[face_id]]
            if must_beat_own:
                threshold = max(threshold, scores[is_same_person].max())
            scores[is_told_apart] = -math.inf
            scores[with_same_photo] = math.inf
            scores[is_same_person] = -math.inf
            best = int(scores.argmax())
            matches.append(str(owners[best]) if scores[best] >= threshold else None)
        return matches

    @cached_property
    def told_apart(self) -> defaultdict[str, list[str]]:
        """For each person, the look-alikes of whom the operator has said that they are someone else."""
        look_alikes = defaultdict(list)
        for first, second in self._reading.store.rows("SELECT first, second FROM told_apart"):
            look_alikes[first].append(second)
            look_alikes[second].append(first)
        return look_alikes


def _features(probes: list[Probe]) -> Floats:
    return np.vstack([probe.feature for probe in probes])
