"""Handling many people at once, although they have different numbers of faces."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from doorsight.edge.arrays import Floats, Ints


def same_sized(labels: Ints) -> Iterator[tuple[Ints, Ints]]:
    """For each size of group: the labels (m,) that have that many rows, and their rows (m, size), in order."""
    order = np.argsort(labels, kind="stable")
    names, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield names[sizes == size], order[starts[sizes == size, None] + np.arange(size)]


def sums_by(labels: Ints, rows: Floats) -> Floats:
    """(highest label + 1, d) the sum of the rows that have each label."""
    shape = (labels.max(initial=-1) + 1, len(labels))
    sums: Floats = sparse.csr_array((np.ones(len(labels), rows.dtype), (labels, np.arange(len(labels)))), shape) @ rows
    return sums
