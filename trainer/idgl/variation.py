"""The variation dictionary V: how faces of one person differ, learned from generic people."""

import logging

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows
from doorsight.trainer.groupby import same_sized
from doorsight.trainer.idgl.lrr import lrr, svd_factors

log = logging.getLogger(__name__)


def learn_variation(features: Floats, labels: Ints, lam: float | None = None) -> Floats:
    """(v, d) unit rows: what is left of each face once its person's low-rank part is removed (IDGL, Eq. 17-18).

    `lam` is the paper's lambda2, whose effect depends on the number of faces and on the features. By default
    each person gets about the largest value at which their low-rank part is still a single face.
    """
    parts = [np.empty((0, features.shape[1]))]
    for _, rows in same_sized(labels):
        if rows.shape[1] > 1:
            faces = unit_rows(features[rows].astype(np.float64))
            gram = faces @ faces.mT
            solution = lrr(gram, _rank_one_weight(gram) if lam is None else lam)
            if not solution.converged:
                log.debug("The variations of people with %d faces have not fully converged.", rows.shape[1])
            parts.append(np.concatenate(faces - solution.L.mT @ faces))
    return directions(np.concatenate(parts))


def compress(variation: Floats, atoms: int) -> Floats:
    """At most `atoms` rows that stand for all of V: its principal directions, each as long as V is along it.

    That keeps V'V as nearly as any so few rows can, and with it how cheaply V explains each direction.
    """
    if len(variation) <= atoms:
        return variation
    _, strengths, axes = np.linalg.svd(variation, full_matrices=False)
    compact: Floats = (strengths[:atoms, None] * axes[:atoms]).astype(np.float32)
    return compact


def _rank_one_weight(gram: Floats) -> Floats:
    """A second direction enters L once lambda2 sigma_2^2 exceeds the typical length of a face's variation."""
    squares = svd_factors(gram)[0] ** 2
    typical = np.sqrt(squares[:, 1:].sum(axis=1, keepdims=True) / gram.shape[-1])
    weight: Floats = np.maximum(typical, 1e-3) / np.maximum(squares[:, 1:2], 1e-4)
    return weight


def directions(differences: Floats) -> Floats:
    """Unit rows, without those that are only rounding error, as from duplicate photos."""
    return unit_rows(differences[np.linalg.norm(differences, axis=1) > 0.01]).astype(np.float32)
