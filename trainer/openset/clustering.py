"""Grouping sightings that show one face, before anyone asks whose it is."""

import math

import numpy as np

from doorsight.edge.arrays import Floats, Ints
from doorsight.trainer.groupby import sums_by

BLOCK = 2000  # faces


def group_faces(faces: Floats, least: float, hints: Ints, *, between_groups: float) -> Ints:
    """(n,) a group for each unit row, by average linkage: groups join while their mean cosine is `least` or more.

    Two groups of several faces need `between_groups`, which is no less.
    Faces with the same hint are compared first, so that only what is left is compared with everything.
    scikit-learn's agglomerative clustering is 7 times slower on 2,000 faces, and 30 times on 6,000.
    """
    groups = np.empty(len(faces), np.intp)
    found = 0
    blocks = np.array_split(np.argsort(hints, kind="stable"), math.ceil(len(faces) / BLOCK))
    for block in blocks:
        groups[block] = found + _joined(faces[block], np.ones(len(block), np.float32), least, between_groups)
        found = int(groups[block].max()) + 1
    if len(blocks) == 1:
        return groups
    return _joined(sums_by(groups, faces), np.bincount(groups).astype(np.float32), least, between_groups)[groups]


def _joined(sums: Floats, sizes: Floats, least: float, between_groups: float) -> Ints:
    """Join groups that are each other's nearest, until none is near enough. A group once too far from all stays so."""
    sums = sums.copy()
    parents = np.arange(len(sums))
    active = np.arange(len(sums))
    while len(active) > 1:
        nearest, cosines = _nearest(sums[active] / sizes[active, None])
        places = np.arange(len(active))
        are_groups = np.minimum(sizes[active], sizes[active[nearest]]) > 1
        is_near = cosines >= np.where(are_groups, between_groups, least)
        is_mutual = nearest[nearest] == places
        is_absorbed = is_near & is_mutual & (nearest < places)  # Of each pair, the later joins the earlier.
        if not is_absorbed.any():
            break
        absorbed = active[is_absorbed]
        targets = active[nearest[is_absorbed]]
        sums[targets] += sums[absorbed]
        sizes[targets] += sizes[absorbed]
        parents[absorbed] = targets
        active = active[(cosines >= least) & ~is_absorbed]
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def _nearest(means: Floats) -> tuple[Ints, Floats]:
    nearest = np.empty(len(means), np.intp)
    cosines = np.empty(len(means), np.float32)
    for start in range(0, len(means), BLOCK // 4):
        table = means[start : start + BLOCK // 4] @ means.T
        rows = np.arange(len(table))
        table[rows, start + rows] = -1
        best = table.argmax(axis=1)
        nearest[start + rows] = best
        cosines[start + rows] = table[rows, best]
    return nearest, cosines
