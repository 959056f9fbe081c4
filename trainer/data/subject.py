"""Which of the faces in a person's files are that person. In doubt, a face is left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.trainer.data.features import FaceFeatures, FileFeatures

Likeness: TypeAlias = Callable[[Floats, Floats], Floats]  # in standard deviations above that of two strangers

REPEATED = 5.5  # more than relatives in one photo are likely to reach
SURELY_SAME = 3.7
LIKELY_SAME = 2.5
LIKELY_OTHER = 2.0
DOMINANT = 2.0  # times the prominence of any other face


@dataclass(frozen=True, eq=False)
class Candidate:
    """One face of one file."""

    file: Path
    shots: list[FaceFeatures]
    feature: Floats
    prominence: float


@dataclass
class Choice:
    chosen: list[Candidate] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def candidates_in(reading: FileFeatures) -> list[Candidate]:
    """The most prominent first."""
    tracks: dict[int, list[FaceFeatures]] = {}
    for shot in sorted(reading.shots, key=lambda shot: -shot.face.prominence):
        tracks.setdefault(shot.face.track, []).append(shot)
    candidates = [
        Candidate(
            reading.file,
            shots,
            unit_rows(np.mean([shot.rows[0] for shot in shots], axis=0)),
            sum(shot.face.prominence for shot in shots),  # in a video, time counts too
        )
        for shots in tracks.values()
    ]
    return sorted(candidates, key=lambda candidate: -candidate.prominence)


def choose(name: str, readings: Sequence[FileFeatures], likeness: Likeness, *, trust_likeness: bool = True) -> Choice:
    """At most one face from each file. Without `trust_likeness`, a face that seems foreign is only flagged."""
    files = [_without_repeats(candidates_in(reading), likeness) for reading in readings if reading.shots]
    chosen = [faces[0] for faces in files if len(faces) == 1]
    groups = [faces for faces in files if len(faces) > 1]
    known = chosen or [faces[0] for faces in groups if _dominates(faces)] or _in_every_group(groups, likeness)
    problems = []
    for faces in groups:
        others = [face for face in known if face.file != faces[0].file]
        if (face := _matching(faces, others, likeness) or (faces[0] if _dominates(faces) else None)) is not None:
            chosen.append(face)
        else:
            problems.append(
                f"{faces[0].file} shows {len(faces)} people, and it is not clear which is {name}; "
                f"crop it, or add a photo of {name} alone."
            )
    agreed = _agreeing(name, chosen, likeness, trust_likeness)
    return Choice(agreed.chosen, problems + agreed.problems)


def _table(first: Sequence[Candidate], second: Sequence[Candidate], likeness: Likeness) -> Floats:
    return likeness(np.stack([face.feature for face in first]), np.stack([face.feature for face in second]))


def _without_repeats(faces: list[Candidate], likeness: Likeness) -> list[Candidate]:
    """A badge repeats its portrait, a photo booth takes four, and a video loses a face and finds it again."""
    if len(faces) < 2:
        return faces
    repeats = np.tril(_table(faces, faces, likeness) >= REPEATED, -1).any(axis=1)
    return [faces[row] for row in np.flatnonzero(~repeats)]


def _dominates(faces: list[Candidate]) -> bool:
    return faces[0].prominence >= DOMINANT * faces[1].prominence


def _matching(faces: list[Candidate], known: list[Candidate], likeness: Likeness) -> Candidate | None:
    if not known:
        return None
    scores = np.median(_table(faces, known, likeness), axis=1)
    second, best = np.sort(scores)[-2:]
    return faces[int(scores.argmax())] if best >= SURELY_SAME > second else None


def _in_every_group(groups: list[list[Candidate]], likeness: Likeness) -> list[Candidate]:
    """With group photos alone: the one face that all of them share, if there is just one."""
    if len(groups) < 2:
        return []
    tables = [_table(groups[0], faces, likeness) for faces in groups]
    shared = np.flatnonzero(np.min([table.max(axis=1) for table in tables], axis=0) >= SURELY_SAME)
    if len(shared) != 1:
        return []
    return [faces[int(table[shared[0]].argmax())] for faces, table in zip(groups, tables, strict=True)]


def _agreeing(name: str, faces: list[Candidate], likeness: Likeness, trust_likeness: bool) -> Choice:
    """The faces that agree with most of the others."""
    if len(faces) < 2:
        return Choice(faces)
    table = _table(faces, faces, likeness)
    np.fill_diagonal(table, LIKELY_SAME)
    alike = table >= LIKELY_SAME
    core = alike[np.lexsort((table.sum(axis=1), alike.sum(axis=1)))[-1]]
    fit = table[:, core].mean(axis=1)
    odd = fit < LIKELY_SAME
    if odd.all() or not odd.any():
        return Choice(faces)

    usual = [face for face, is_odd in zip(faces, odd, strict=True) if not is_odd]
    strays = [face for face, is_odd in zip(faces, odd, strict=True) if is_odd]
    outvoted = len(usual) > alike[odd][:, odd].sum(axis=1).max()
    if trust_likeness and outvoted:
        remedy = "if it is them, use a clearer photo, and if not, move it."
        return Choice(
            usual, [f"{face.file} shows someone else than {name}'s other photos; {remedy}" for face in strays]
        )
    if trust_likeness and fit.min() < LIKELY_OTHER:
        pair = f"{usual[0].file} and {faces[int(fit.argmin())].file}"
        return Choice([], [f"{pair} show different people; keep only the photos of {name}, one person to a folder."])
    doubt = f"is enrolled, but may show someone else than {name}'s other photos; look at them, and remove a wrong one."
    return Choice(faces, [f"{face.file} {doubt}" for face in strays])
