"""Which faces SSLRR compares with each other. No step holds a matrix over all the faces of a large gallery."""

import math
from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Floats, Ints, largest, unit_rows
from doorsight.edge.recognition.lasso import ridge_inverse

BLOCK = 2000  # faces, at most


@dataclass(frozen=True)
class Block:
    """Faces among which labels may spread, and a neighborhood around each of them."""

    faces: Ints  # (n,) rows of the whole set
    members: Ints  # (n, m) each face and those nearest to it, as places in `faces`
    gram: Floats  # (n, m, m) the members' inner products


def find_blocks(features: Floats, labels: Ints, variation: Floats, *, rho: float, size: int) -> list[Block]:
    """Cut the faces into blocks by their likely `labels`, and find neighborhoods of up to `size` faces in each.

    They are smaller where people have few faces, or each would take in someone else's.
    Faces are compared with V's share discounted, as in a ridge regression on V with penalty `rho`.
    Otherwise the nearest faces are those of anyone in the same light.
    """
    inverse = ridge_inverse(variation @ variation.T, rho)
    blocks = []
    for faces in np.array_split(np.argsort(labels, kind="stable"), math.ceil(len(labels) / BLOCK)):
        rows = unit_rows(features[faces])
        shares = rows @ variation.T
        gram = rows @ rows.T
        gram -= shares @ inverse @ shares.T
        lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12))
        gram /= lengths
        gram /= lengths[:, None]
        per_person = len(faces) / len(np.unique(labels[faces]))
        members = _nearest(gram, min(size, max(3, round(per_person / 2)), len(faces)))
        blocks.append(Block(faces, members, gram[members[:, :, None], members[:, None]]))
    return blocks


def _nearest(gram: Floats, size: int) -> Ints:
    """Each face comes first in its own neighborhood, even among duplicates."""
    first = gram.copy()
    np.fill_diagonal(first, np.inf)
    return largest(first, size)
