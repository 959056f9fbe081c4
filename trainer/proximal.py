"""Proximal operators: each gives argmin_X threshold * norm(X) + |X - M|^2 / 2, for a matrix or a stack."""

import numpy as np

from doorsight.edge.arrays import Floats


def shrink_entries(M: Floats, threshold: float | Floats) -> Floats:
    """For the l1 norm."""
    shrunk: Floats = M - np.minimum(np.maximum(M, -threshold), threshold)
    return shrunk


def shrink_columns(M: Floats, threshold: float | Floats) -> Floats:
    """For the l2,1 norm, the sum of the columns' lengths."""
    lengths = np.sqrt((M * M).sum(axis=-2, keepdims=True))
    shrunk: Floats = M * np.maximum(1 - threshold / np.maximum(lengths, 1e-12), 0)
    return shrunk


def shrink_singular_values(M: Floats, threshold: float | Floats) -> Floats:
    """For the nuclear norm. It works on M M', so M should have no more rows than columns."""
    squares, U = np.linalg.eigh(M @ M.mT)
    kept = np.maximum(1 - threshold / np.sqrt(np.maximum(squares, 1e-24))[..., None, :], 0)
    shrunk: Floats = (U * kept) @ U.mT @ M
    return shrunk
