"""The stranger rate of each member, which the mean over a gallery hides."""

from collections.abc import Iterator

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.color import SEED
from benchmarks.door.rig import Rig
from benchmarks.door.sets import FaceSet, real_sets

GALLERIES = {3: 460, 20: 140}  # people, and how many such galleries are drawn
ALIKE = (44, 114)  # in MUCT, these score with each other as one person does: they are one, or twins


def members(rig: Rig) -> None:
    """A member's rate is multiplied by the gallery's size: it is the door's rate, were all members like that one."""
    sets = {"MUCT": muct(rig), f"MUCT without person {ALIKE[1]}": muct(rig, without=ALIKE[1])}
    sets |= {name: real_sets(rig)[name] for name in ("London", "RMFD")}
    rows = (row for name, faces in sets.items() for row in _rows(rig, name, faces))
    header = [
        "Set",
        "People",
        "Strangers named, %",
        "By the worst tenth",
        "By the worst",
        "Visits missed, %",
    ]
    print_table("At --fpir 0.001", header, rows)


def muct(rig: Rig, without: int | None = None) -> FaceSet:
    """Only features are at hand, so each person's first stands for all that training reads from a photo."""
    with np.load(rig.data / "muct.npz") as stored:
        kept = stored["people"] != without
        features, callers = stored["features"][kept].astype(np.float32), stored["people"][kept].astype(str)
    owners, firsts = np.unique(callers, return_index=True)
    visits = callers[:, None] == owners
    visits[firsts] = False
    return FaceSet(np.stack([features[firsts]] * 2, axis=1), owners, features, callers, visits, [])


def _rows(rig: Rig, name: str, faces: FaceSet) -> Iterator[list[object]]:
    people, person_of = np.unique(faces.owners, return_inverse=True)
    for size, count in GALLERIES.items():
        named, tried = np.zeros((2, len(people)))
        missed = visits = 0
        for gallery in faces.galleries(size, count, SEED):
            classifier = faces.fitted(rig, gallery).classifier
            outcome = faces.outcome(gallery, classifier)
            for match in classifier.classify(faces.features[outcome.named]):
                named[person_of[gallery[int(match.closest)]]] += 1
            tried[person_of[gallery]] += outcome.is_stranger.sum()
            missed += outcome.missed.sum()
            visits += outcome.is_visit.sum()
        rates = np.sort(100 * size * named / tried)[::-1]
        figures = rates.mean(), rates[: len(rates) // 10].mean(), rates[0]
        yield [name, size, *(f"{figure:.2f}" for figure in figures), 100 * missed / visits]
