"""From people's files to the faces that stand for them, and to the doubts that the operator has to settle."""

import math
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import checked_name
from doorsight.trainer.data.features import FeatureReader, FileFeatures
from doorsight.trainer.data.people import Listing, people_in
from doorsight.trainer.data.subject import (
    REPEATED,
    SAME,
    Candidate,
    Choice,
    Likeness,
    candidates_in,
    choose,
    mean_feature,
    mutual,
)
from doorsight.trainer.state.record import Doubt, Spot, content_of
from doorsight.trainer.types import Enrolled

Readings: TypeAlias = dict[str, list[FileFeatures]]  # by name

FEW_PEOPLE, RISE = 15, 0.7  # among more, some strangers are more alike: by this much for ten times as many
FEWEST_FOR_MEDIAN = 8


@dataclass(frozen=True)
class Enrollment:
    faces: dict[str, list[Candidate]]  # of those who get a key
    subjects: dict[str, list[Candidate]]  # also of those who get none because someone else has their face
    doubts: list[Doubt]
    notes: dict[str, list[str]]  # by name: a sentence for each skipped or doubtful file, and if they are left out
    left_out: list[str]

    @property
    def problems(self) -> list[str]:
        return [problem for own in self.notes.values() for problem in own]

    @property
    def face_ids(self) -> dict[str, list[str]]:
        return {name: [face.id for face in faces] for name, faces in self.faces.items()}

    @property
    def enrolled(self) -> Enrolled:
        return _enrolled(self.faces)

    @property
    def why_no_one(self) -> str:
        causes = [problem for problem in self.problems if " is left out" not in problem] or self.problems
        more = f" (and {len(causes) - 1} more like it)" if len(causes) > 1 else ""
        return f"No one could be enrolled: {causes[0].rstrip('.') if causes else 'add a photo of someone'}{more}."

    @property
    def photos(self) -> list[tuple[str, Spot, int]]:
        """The name, place and width in pixels of each face in `enrolled`."""
        return [
            (name, Spot.of(face.file, shot.face), round(shot.face.box[2]))
            for name, faces in self.faces.items()
            for face in faces
            for shot in face.shots
        ]


def read_people(read: Callable[[list[Path], str], list[FileFeatures]], listing: Listing, stage: str) -> Readings:
    """Each person's files, without exact copies: a copy is no second opinion."""
    readings = iter(read([file for files in listing.people.values() for file in files], stage))
    people = {}
    for name, files in listing.people.items():
        distinct: dict[object, FileFeatures] = {}
        for _, reading in zip(files, readings, strict=False):
            distinct.setdefault(reading.digest or reading.file, reading)
        people[name] = list(distinct.values())
    return people


def enroll(
    people: Readings,
    likeness: Likeness,
    *,
    picked: Mapping[str, Sequence[str]] = {},
    held: Mapping[str, Sequence[str]] = {},
    refused: Mapping[str, Collection[str]] = {},
    barred: Collection[str] = (),
    trust_likeness: bool = True,
) -> Enrollment:
    """`picked` and `held` are the ids of the faces that the operator vouches for, and that had a key, by name.

    `refused` names those whom the operator has said that a face is not, by its id. The `barred` were erased.
    """
    problems: dict[str, list[str]] = {}
    subjects, doubts = {}, []
    for name, readings in people.items():
        try:
            checked_name(name)
        except DoorsightError as error:
            problems[name] = [str(error)]
            continue
        vouched, holding = picked.get(name, ()), held.get(name, ())
        choice = choose(name, readings, likeness, picked=vouched, held=holding, trust_likeness=trust_likeness)
        problems[name] = [each.problem or _no_face(each.file) for each in readings if not each.shots] + choice.notes
        doubts += _doubts_in(name, choice)
        problems[name] += [_erased(name, face.file) for face in choice.chosen if face.id in barred]
        if chosen := [face for face in choice.chosen if face.id not in barred]:
            subjects[name] = chosen
    taken = _taken(subjects, likeness if trust_likeness else None, held, refused)
    faces = {name: own for name, own in subjects.items() if name not in taken}
    doubts += taken.values()
    for doubt in doubts:
        problems[doubt.person].append(_sentence(doubt))
    left_out, doubted = [name for name in people if name not in faces], {doubt.person for doubt in doubts}
    for name in left_out:
        why = " until that is settled" if name in doubted else ", having no usable photo; add a clear one of them alone"
        problems[name].append(f"{name} is left out{why}.")
    return Enrollment(faces, subjects, doubts, problems, left_out)


def told_apart(faces: Mapping[str, list[Candidate]], refused: Mapping[str, Collection[str]], *pair: str) -> bool:
    """Whether the operator has said that these two names are different people."""
    return any(other in refused.get(face.id, ()) for name, other in (pair, pair[::-1]) for face in faces.get(name, ()))


def one_face_from(table: Floats) -> Floats:
    """For each of n people, the likeness from which another face is theirs, given (n, n) how alike they all are.

    People who share a camera, a flaw or an ancestry are all more alike than strangers, so the bar rises with that.
    """
    people = len(table)
    bars = np.full(people, REPEATED + RISE * math.log10(max(people / FEW_PEOPLE, 1)))
    return np.maximum(bars, np.median(table, axis=1) + SAME) if people >= FEWEST_FOR_MEDIAN else bars


def read_generic(reader: FeatureReader, folder: Path) -> Enrolled:
    """People to take statistics from. A wrong face among them harms no one, so each file gives its subject."""
    faces = {
        name: subjects
        for name, readings in read_people(reader.surveys, people_in(folder), "Generic people").items()
        if (subjects := [candidates_in(reading)[0] for reading in readings if reading.shots])
    }
    if not faces:
        raise DoorsightError(f"No photo in {folder} shows a face; check the path, or leave out --generic.")
    return _enrolled(faces)


def _doubts_in(name: str, choice: Choice) -> list[Doubt]:
    known = (choice.chosen[0].spot, choice.chosen[0].id) if choice.chosen else (None, None)
    doubts = [Doubt("several", name, {face.id: face.spot for face in faces}, *known) for faces in choice.groups]
    for face in choice.unlike:
        beside = next(other for other in choice.chosen + choice.unlike if other is not face)
        doubts.append(Doubt("unlike", name, {face.id: face.spot}, beside.spot, beside.id))
    return doubts


def _taken(
    faces: dict[str, list[Candidate]],
    likeness: Likeness | None,
    held: Mapping[str, Sequence[str]],
    refused: Mapping[str, Collection[str]],
) -> dict[str, Doubt]:
    """One face under two names would open as neither. It stays with the name that had it, if one did."""

    def had_it(name: str) -> bool:
        return not {content_of(face.digest) for face in faces[name]}.isdisjoint(map(content_of, held.get(name, ())))

    doubts: dict[str, Doubt] = {}
    for pair in same_faces(faces, likeness):
        if not told_apart(faces, refused, *pair):
            for name, other in (pair, pair[::-1]):
                if not had_it(name):
                    face, beside = faces[name][0], faces[other][0]
                    doubts.setdefault(name, Doubt("taken", name, {face.id: face.spot}, beside.spot, beside.id, other))
    return doubts


def same_faces(people: dict[str, list[Candidate]], likeness: Likeness | None) -> list[tuple[str, str]]:
    """The pairs of names that seem to stand for one face."""
    pairs, owners, names = set[tuple[str, str]](), dict[str, str](), list(people)
    for name, faces in people.items():
        pairs.update((owner, name) for face in faces if (owner := owners.setdefault(face.id, name)) != name)
    if likeness and len(people) > 1:
        means: Floats = np.vstack([mean_feature(faces) for faces in people.values()])
        table = mutual(means, means, likeness)
        bars = one_face_from(table)
        alike = np.triu(table >= (bars + bars[:, None]) / 2, 1)
        pairs.update((names[first], names[second]) for first, second in np.argwhere(alike))
    return sorted(pairs)


def _sentence(doubt: Doubt) -> str:
    name, file = doubt.person, doubt.file
    pick = f"doorsight pick {shlex.quote(str(file))}"
    if doubt.kind == "several":
        order = "from the left" if next(iter(doubt.faces.values())).frame is None else "as they appear"
        return (
            f"{file} shows {len(doubt.faces)} people, and it is not clear which is {name}; "
            f"crop it, or run `{pick} N`, counting the faces {order}."
        )
    if doubt.kind == "taken":
        merge = shlex.join(["doorsight", "rename", name, doubt.other or ""])
        return f"{file} shows the same face as {doubt.other}; run `{merge}` if they are one person, or `{pick}` if not."
    beside = doubt.beside.file if doubt.beside else "the others"
    return (
        f"{file} and {beside} may show different people; run `{pick}` if the first is {name}, "
        "with --replace to delete their other photos, and move it if not."
    )


def _enrolled(faces: dict[str, list[Candidate]]) -> Enrolled:
    shots = [(label, shot) for label, own in enumerate(faces.values()) for face in own for shot in face.shots]
    return Enrolled(list(faces), np.array([label for label, _ in shots]), np.stack([shot.rows for _, shot in shots]))


def _erased(name: str, file: Path) -> str:
    return f"The face that was taken for {name} in {file} is of someone who was erased; crop it, or pick another."


def _no_face(file: Path) -> str:
    return f"{file} shows no face that can be found; use a clear photo from the front, or --cropped for face crops."
