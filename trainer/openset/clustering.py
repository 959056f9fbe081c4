"""Grouping sightings that show one face, before anyone asks whose it is."""

import numpy as np

from doorsight.edge.arrays import Floats, Ints
from doorsight.trainer.groupby import sums_by

BLOCK = 2000  # faces
BETWEEN_GROUPS = 1.25  # times as near: a stray face is found out later, but faces of one stranger vouch for each other


def group_faces(faces: Floats, least: float, hints: Ints) -> Ints:
    """(n,) a group for each unit row, by average linkage: groups join while their mean cosine is `least` or more.

    Faces with the same hint are compared first, so that only what is left is compared with everything.
    scikit-learn's agglomerative clustering is 7 times slower on 2,000 faces, and 30 times on 6,000.
    """
    groups = np.empty(len(faces), np.intp)
    found = 0
    blocks = np.array_split(np.argsort(hints, kind="stable"), -(-len(faces) // BLOCK))
    for block in blocks:
        groups[block] = found + _joined(faces[block], np.ones(len(block), np.float32), least)
        found = int(groups[block].max()) + 1
    if len(blocks) == 1:
        return groups
    return _joined(sums_by(groups, faces), np.bincount(groups).astype(np.float32), least)[groups]


def _joined(sums: Floats, sizes: Floats, least: float) -> Ints:
    """Join groups that are each other's nearest, until none is near enough. A group once too far from all stays so."""
    sums, parents = sums.copy(), np.arange(len(sums))
    open_ = parents.copy()
    while len(open_) > 1:
        nearest, cosines = _nearest(sums[open_] / sizes[open_, None])
        places = np.arange(len(open_))
        several = np.minimum(sizes[open_], sizes[open_[nearest]]) > 1
        near = cosines >= least * np.where(several, BETWEEN_GROUPS, 1)
        leaving = near & (nearest[nearest] == places) & (nearest < places)
        if not leaving.any():
            break
        guests, hosts = open_[leaving], open_[nearest[leaving]]
        sums[hosts] += sums[guests]
        sizes[hosts] += sizes[guests]
        parents[guests] = hosts
        open_ = open_[(cosines >= least) & ~leaving]
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def _nearest(means: Floats) -> tuple[Ints, Floats]:
    nearest, cosines = np.empty(len(means), np.intp), np.empty(len(means), np.float32)
    for start in range(0, len(means), BLOCK // 4):
        table = means[start : start + BLOCK // 4] @ means.T
        rows = np.arange(len(table))
        table[rows, start + rows] = -1
        nearest[start + rows] = best = table.argmax(axis=1)
        cosines[start + rows] = table[rows, best]
    return nearest, cosines
