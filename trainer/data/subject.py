"""Which of the faces in a person's files are that person. In doubt, a face waits for the operator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np

from doorsight.edge.arrays import Flags, Floats, unit_rows
from doorsight.edge.recognition.likeness import OTHER_FACE, SAME_FACE, SURELY_SAME_FACE
from doorsight.edge.recognition.pooling import TAIL_SLOPE
from doorsight.edge.vision.faces import FileFace
from doorsight.trainer.data.features import FaceFeatures, FileFeatures
from doorsight.trainer.data.spot import Spot

Likeness: TypeAlias = Callable[[Floats, Floats], Floats]  # in standard deviations above that of two strangers

FEWEST_FOR_MEDIAN = 8  # people, for their median likeness to a face to be trusted
DOMINANT = 2.0  # times the size of any other face
PORTRAIT_PIXELS = 100  # A face this wide may have posed too, as in a selfie with a friend.
PASSING_SECONDS = 2.0  # A passer-by is in a video for no longer than this.
STAYING = 3.0  # A video's subject is in it at least this many times as long as a passer-by.


@dataclass(frozen=True, eq=False)
class Candidate:
    """One face of one file."""

    file: Path
    digest: str
    shots: list[FaceFeatures]  # the most prominent first
    seconds: float  # in a video

    @property
    def face(self) -> FileFace:
        return self.shots[0].face

    @cached_property
    def feature(self) -> Floats:
        return unit_rows(np.mean([shot.rows[0] for shot in self.shots], axis=0))

    @property
    def spot(self) -> Spot:
        return Spot.of(self.file, self.face)

    @cached_property
    def id(self) -> str:
        return self.spot.face_id(self.digest)


@dataclass
class Choice:
    chosen: list[Candidate] = field(default_factory=list)
    groups: list[list[Candidate]] = field(default_factory=list)  # the faces of each file in which none stood out
    unlike: list[Candidate] = field(default_factory=list)  # faces that don't match the chosen, or each other
    notes: list[str] = field(default_factory=list)


def candidates_in(reading: FileFeatures) -> list[Candidate]:
    """The most prominent first."""
    tracks: dict[int, list[FaceFeatures]] = {}
    for shot in sorted(reading.shots, key=lambda shot: -shot.face.prominence):
        tracks.setdefault(shot.face.track, []).append(shot)
    candidates = [
        Candidate(reading.file, reading.digest, shots, sum(shot.face.seconds for shot in shots))
        for shots in tracks.values()
    ]
    return sorted(candidates, key=lambda candidate: -candidate.face.prominence * (candidate.seconds or 1))


def people_shown(reading: FileFeatures, likeness: Likeness) -> list[Candidate]:
    """A file's different faces, from left to right, or in a video as they appear.

    A badge repeats its portrait, a photo booth takes four, and a video loses a face and finds it again.
    """
    faces = candidates_in(reading)
    if len(faces) > 1:
        table = _table(faces, faces, likeness)
        kept: dict[int, Candidate] = {}
        for row, face in enumerate(faces):
            original = next((earlier for earlier in kept if table[row, earlier] >= SURELY_SAME_FACE), None)
            if original is None:
                kept[row] = face
            else:
                kept[original] = replace(kept[original], seconds=kept[original].seconds + face.seconds)
        faces = list(kept.values())
    return sorted(faces, key=lambda face: (min(shot.face.frame or 0 for shot in face.shots), face.face.box[0]))


def mean_feature(faces: Sequence[Candidate]) -> Floats:
    """(1, d)"""
    return unit_rows(np.mean([face.feature for face in faces], axis=0, keepdims=True))


def choose(
    shown: list[list[Candidate]], known: list[Candidate], likeness: Likeness, *, trust_likeness: bool = True
) -> Choice:
    """At most one face from each new file. `shown` has each file's people, and `known` the person's certain faces.

    Without `trust_likeness`, a face that seems foreign is only mentioned.
    """
    choice = Choice()
    subjects = [faces[0] for faces in shown if len(faces) == 1]
    groups = [faces for faces in shown if len(faces) > 1]
    examples = known or subjects or _in_every_group(groups, likeness)
    for faces in groups:
        others = [face for face in examples if face.digest != faces[0].digest]
        face = _matching(faces, others, likeness)
        # Size decides only where no other photo can: those may show that the larger face is a companion's.
        if face is None and not (others and trust_likeness):
            face = _dominant(faces)
        if face is None:
            choice.groups.append(faces)
            continue
        subjects.append(face)
        if face.seconds:
            choice.notes.append(f"{face.file} also shows someone else, who gets no key from it.")

    if trust_likeness:
        choice.chosen = _agreeing(subjects, known, likeness) if known else _majority(subjects, likeness)
        choice.unlike = [face for face in subjects if face not in choice.chosen]
    else:
        choice.chosen = subjects
        choice.notes += [
            f"{face.file} is enrolled, but may show someone else than their other photos; remove it if it does."
            for face in _odd_ones(subjects, known, likeness)
        ]
    return choice


def one_face_from(table: Floats) -> Floats:
    """For each of n faces, the likeness from which it is one of m people, given (n, m) how like them all it is.

    Each further person is another chance of a false match. And people who share a camera, a flaw or an ancestry are
    all more alike than strangers. The bar rises with both.
    """
    faces, people = table.shape
    bars = np.full(faces, max(SURELY_SAME_FACE, SAME_FACE + math.log(people) / TAIL_SLOPE))
    return np.maximum(bars, np.median(table, axis=1) + SAME_FACE) if people >= FEWEST_FOR_MEDIAN else bars


def _odd_ones(faces: list[Candidate], known: list[Candidate], likeness: Likeness) -> list[Candidate]:
    if not faces or len(faces) + len(known) < 2:
        return []
    table = _table(faces, faces + known, likeness)
    np.fill_diagonal(table, -np.inf)
    return [face for face, best in zip(faces, table.max(axis=1), strict=True) if best < OTHER_FACE]


def _table(first: Sequence[Candidate], second: Sequence[Candidate], likeness: Likeness) -> Floats:
    return likeness(np.stack([face.feature for face in first]), np.stack([face.feature for face in second]))


def _dominant(faces: list[Candidate]) -> Candidate | None:
    for face in faces:
        if all(_outweighs(face, rival) for rival in faces if rival is not face):
            return face
    return None


def _outweighs(subject: Candidate, rival: Candidate) -> bool:
    """Whether anyone would say that the file is of `subject`, and that `rival` only happens to be in it."""
    if 0 < rival.seconds <= min(PASSING_SECONDS, subject.seconds / STAYING):
        return True
    if subject.seconds < 0.9 * rival.seconds or subject.face.prominence < DOMINANT * rival.face.prominence:
        return False
    # Prominence marks down what is near the edge, but that may be the owner of a selfie. So the areas decide.
    _, _, width, height = subject.face.box
    _, _, rival_width, rival_height = rival.face.box
    area_ratio = (width * height) / (rival_width * rival_height)
    if rival.face.is_central and not subject.face.is_central:
        return area_ratio >= DOMINANT**3
    is_background = subject.face.is_central and rival_width < PORTRAIT_PIXELS
    return area_ratio >= (1 if is_background else DOMINANT**2)


def _matching(faces: list[Candidate], known: list[Candidate], likeness: Likeness) -> Candidate | None:
    if not known:
        return None
    scores = np.median(_table(faces, known, likeness), axis=1)
    second, best = np.sort(scores)[-2:]
    return faces[int(scores.argmax())] if best >= SAME_FACE > second else None


def _in_every_group(groups: list[list[Candidate]], likeness: Likeness) -> list[Candidate]:
    """With group photos alone: the faces that all of them share."""
    if len(groups) < 2:
        return []
    tables = [_table(groups[0], faces, likeness) for faces in groups]
    shared = np.flatnonzero(np.min([table.max(axis=1) for table in tables], axis=0) >= SAME_FACE)
    if len(shared) != 1:
        return []
    return [faces[int(table[shared[0]].argmax())] for faces, table in zip(groups, tables, strict=True)]


def _agreeing(faces: list[Candidate], known: list[Candidate], likeness: Likeness) -> list[Candidate]:
    """The faces that match the known ones."""
    members = _grown(faces + known, np.arange(len(faces) + len(known)) >= len(faces), likeness)
    return [face for face, member in zip(faces, members, strict=False) if member]


def _majority(faces: list[Candidate], likeness: Likeness) -> list[Candidate]:
    """The largest set of one face; none if another is as large."""
    if len(faces) < 2:
        return faces
    sets = []
    rest = faces
    while rest:
        typical = _table(rest, rest, likeness).clip(max=SAME_FACE).sum(axis=1).argmax()
        members = _grown(rest, np.arange(len(rest)) == typical, likeness)
        sets.append([face for face, member in zip(rest, members, strict=True) if member])
        rest = [face for face in rest if face not in sets[-1]]
    sets.sort(key=len, reverse=True)
    return sets[0] if len(sets) == 1 or len(sets[0]) > len(sets[1]) else []


def _grown(faces: list[Candidate], members: Flags, likeness: Likeness) -> Flags:
    """With all that match the members' mean. One match among many photos would let a stranger in by chance."""
    features = np.stack([face.feature for face in faces])
    while True:
        mean = unit_rows(features[members].mean(axis=0, keepdims=True))
        joining = ~members & (mutual(features, mean, likeness)[:, 0] >= SAME_FACE)
        if not joining.any():
            return members
        members = members | joining


def mutual(first: Floats, second: Floats, likeness: Likeness) -> Floats:
    """(n, m) a likeness that does not depend on which face came first."""
    return (likeness(first, second) + likeness(second, first).T) / 2
