"""Both errors on real color faces, from one photo each and with the default settings."""

import csv
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import print_table
from benchmarks.door.rig import Rig
from benchmarks.door.sets import FaceSet, Outcome, real_sets
from doorsight.edge.arrays import Flags, Ints
from doorsight.tools.evaluate import rate_of

GALLERIES = {1: 120, 2: 100, 5: 80, 30: 40, 150: 12}  # people, and how many such galleries are drawn
SEED = 10  # 0 was used for tuning


def sizes(faces: FaceSet) -> Iterator[tuple[int, int]]:
    """A set with too few people for 30 enrolls three quarters of them."""
    people = len(np.unique(faces.owners))
    for size, count in GALLERIES.items():
        if size < people or (size == 30 and people > 20):
            yield size if size < people else people * 3 // 4, count


def outcomes(rig: Rig, faces: FaceSet, size: int, count: int) -> Outcome:
    """Each part is (galleries, faces)."""
    parts = [faces.outcome(each, faces.fitted(rig, each).classifier) for each in faces.galleries(size, count, SEED)]
    return Outcome(*np.stack(parts, axis=1))


def percent(happened: Flags, tried: Flags, callers: NDArray[np.str_], digits: int) -> str:
    """In percent, with the 95% interval. Each person's trials count together."""
    own = [happened[:, callers == name][tried[:, callers == name]].tolist() for name in np.unique(callers)]
    rate = rate_of(own)
    return f"{100 * rate.rate:.{digits}f} ({100 * rate.low:.{digits}f}-{100 * rate.high:.{digits}f})"


def rates(rig: Rig) -> None:
    def rows() -> Iterator[list[object]]:
        for name, faces in real_sets(rig).items():
            for size, count in sizes(faces):
                strangers, visits, named, missed = outcomes(rig, faces, size, count)
                yield [
                    name,
                    size,
                    percent(named, strangers, faces.callers, 2),
                    percent(missed, visits, faces.callers, 1),
                ]

    print_table("At --fpir 0.001", ["Set", "People", "Strangers named, %", "Visits missed, %"], rows())


def groups(rig: Rig) -> None:
    """The hardest case for each group: each photo is enrolled alone, and the strangers are of the same group."""
    london = real_sets(rig)["London"]
    with (rig.data / "color/london.csv").open() as file:
        facts = {row["face_id"]: row for row in csv.DictReader(file)}
    tests: dict[str, Callable[[dict[str, str]], bool]] = {
        "Under 27": lambda row: row["face_age"].isdigit() and int(row["face_age"]) < 27,
        "27 or older": lambda row: row["face_age"].isdigit() and int(row["face_age"]) >= 27,
    }
    for column in ("face_gender", "face_eth"):
        for value in sorted({row[column] for row in facts.values()}):
            tests[value.replace("_", " ").title()] = lambda row, c=column, v=value: row[c] == v  # type: ignore[misc]
    rows = []
    for group, holds in tests.items():
        members = [name for name, row in facts.items() if holds(row)]
        photos = np.flatnonzero(np.isin(london.owners, members))
        trials = [london.outcome(photo, london.fitted(rig, photo).classifier) for photo in photos[:, None]]
        strangers, visits, named, missed = np.stack(trials, axis=1)
        strangers &= np.isin(london.callers, members)
        rows.append([group, len(members), _pairs(named, strangers, photos, london), _people(missed, visits, london)])
    print_table(
        "London, one person enrolled", ["Group", "People", "Pairs with a stranger named", "People missed"], rows
    )


def _pairs(named: Flags, strangers: Flags, photos: Ints, faces: FaceSet) -> str:
    tried, failed = (
        {frozenset((faces.owners[photos[photo]], faces.callers[face])) for photo, face in np.argwhere(table)}
        for table in (strangers, named & strangers)
    )
    return _count([pair in failed for pair in tried])


def _people(missed: Flags, visits: Flags, faces: FaceSet) -> str:
    failed = set(faces.callers[missed.any(axis=0)])
    return _count([name in failed for name in set(faces.callers[visits.any(axis=0)])])


def _count(results: Sequence[bool]) -> str:
    rate = rate_of([[result] for result in results])
    return f"{rate.count} of {rate.total} ({rate.low:.1%} to {rate.high:.1%})"
