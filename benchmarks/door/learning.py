"""What learning from a door's camera does to everyone else, and to strangers before the same camera."""

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.rig import Rig
from benchmarks.door.sets import real_sets
from doorsight.trainer.types import Sighted


def learning(rig: Rig) -> None:
    _others(rig)
    _same_camera(rig)


def _others(rig: Rig) -> None:
    sets, rows = real_sets(rig), []
    cfp, clips = sets["CFP frontal"], sets["Webcam clips"]
    for others, taught in ((56, "ade"), (19, "a")):
        (gallery,) = cfp.galleries(others, 1, 10)
        photos = [int(np.flatnonzero(clips.owners == name)[0]) for name in taught]
        people = [*cfp.descriptions[gallery, None], *clips.descriptions[photos, None]]
        visits = cfp.visits[:, gallery]
        row: list[object] = [others + len(taught)]
        for sightings in (None, clips.features[clips.visits[:, photos].sum(axis=1) > 0]):
            learned = rig.learn(people, sightings=sightings)
            names = np.array([int(match.person or -1) for match in learned.classifier.classify(cfp.features)])
            row.append(f"{(visits & (names[:, None] != np.arange(others))).sum()} of {visits.sum()}")
        rows.append([*row, len(set(learned.assigned) - {None})])
    print_table("The others' misses", ["People", "Before", "After", "People who learned from clips"], rows)


def _same_camera(rig: Rig) -> None:
    """The door has seen no stranger yet. The operator confirms every other visit, and the rest are the test."""
    sets, rows = real_sets(rig), []
    for name in ("Georgia Tech", "RMFD", "NUAA, across sittings"):
        faces = sets[name]
        for size in (1, 5):
            counts = np.zeros((2, 4))
            for gallery in faces.galleries(size, 30, 10):
                visits, owners = (found[::2] for found in np.nonzero(faces.visits[:, gallery]))
                sighted = Sighted(faces.features[visits], np.arange(len(visits)), dict(enumerate(owners.tolist())))
                for row, seen in zip(counts, (None, sighted), strict=True):
                    outcome = faces.outcome(gallery, faces.fitted(rig, gallery, seen).classifier)
                    row += np.delete(outcome, visits, axis=1).sum(axis=1)
            strangers, visited, named, missed = counts.T
            shares = (100 * named / strangers, 100 * missed / visited)
            rows.append([name, size, "{:.2f}, {:.2f}".format(*shares[0]), "{:.1f}, {:.1f}".format(*shares[1])])
    print_table("Before and after learning", ["Set", "People", "Strangers named, %", "Visits missed, %"], rows)
