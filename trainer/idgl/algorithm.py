"""IDGL: recovering each person's prototype from a poor enrollment photo and unlabeled faces (Algorithms 2 and 3).

The paper's other methods are settings: Dict-IDGL has no rounds of feedback, and Proto-IDGL takes
SSRC's centered faces for V.
"""

from dataclasses import dataclass, replace

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.dictionary import CodingSettings, Dictionary
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.knn import Block, find_blocks
from doorsight.trainer.idgl.sslrr import sslrr

LEAST_WEIGHT = 0.02  # of a face that helps to rebuild no other, so that a lone photo is its own prototype
FIRST_TRUST = 0.25  # shared by all of a person's first estimates, which rest on the enrollment photos alone


@dataclass(frozen=True)
class IdglSettings:
    rounds: int = 10  # of label feedback, at most
    lam1: float = 15.0  # how firmly an enrollment photo keeps its label
    trust: float = 0.3  # the same for an estimated label; a face's edges weigh about 2 in all
    alpha: float = 1.0  # of the nuclear norm
    beta: float = 1.0  # of the errors
    neighborhood: int = 6  # faces in each low-rank problem, at most


DEFAULTS = IdglSettings()


@dataclass(frozen=True)
class Recovery:
    prototypes: Floats  # (people, d), unit rows
    labels: Ints  # (n,) each face's person according to SSLRR
    weights: Floats  # (n,) how much each face counts in that person's prototype
    converged: bool


@dataclass(frozen=True)
class Feedback:
    dictionary: Dictionary  # [P | V]
    labels: Ints  # (queries,) by the P+V model
    recovery: Recovery  # of the gallery's faces, then the queries
    rounds: int
    converged: bool  # SSLRR did, and the labels stopped changing


def idgl(
    gallery: Floats,
    labels: Ints,
    queries: Floats,
    variation: Floats,
    coding: CodingSettings,
    settings: IdglSettings = DEFAULTS,
) -> Feedback:
    """Algorithm 3, for the closed set: every query is of someone in the gallery."""
    features = unit_rows(np.concatenate([gallery, queries]))
    enrolled = np.arange(len(features)) < len(gallery)
    start = weighted_means(features[enrolled], labels, np.ones(len(labels)))
    dictionary = Dictionary.build(start, variation, coding)
    estimated = np.concatenate([labels, dictionary.code(queries).closest])
    recovery = Recovery(start, estimated, enrolled.astype(np.float32), True)
    blocks: list[Block] = []
    rounds, settled = 0, settings.rounds == 0
    while rounds < settings.rounds and not settled:
        blocks = blocks or find_blocks(features, estimated, variation, rho=coding.rho, size=settings.neighborhood)
        now = settings if rounds else replace(settings, trust=FIRST_TRUST * len(start) / len(features))
        recovery = recover_prototypes(features, estimated, enrolled, now, blocks=blocks, balance=not rounds)
        dictionary = Dictionary.build(recovery.prototypes, variation, coding)
        previous, estimated = estimated, np.concatenate([labels, dictionary.code(queries).closest])
        rounds, settled = rounds + 1, np.array_equal(previous, estimated)
    return Feedback(dictionary, estimated[~enrolled], recovery, rounds, settled and recovery.converged)


def recover_prototypes(
    features: Floats,
    labels: Ints,
    enrolled: Flags,
    settings: IdglSettings = DEFAULTS,
    *,
    blocks: list[Block] | None = None,
    balance: bool = False,
) -> Recovery:
    """Algorithms 1 and 2: spread labels by SSLRR, and sum each person's faces by how much they rebuild the others.

    labels: (n,) from 0, with everyone present. Those of `enrolled` faces are certain, and the rest are estimates.
    `blocks` default to those of the features as they are. `balance` gives everyone the same total of F,
    which keeps one well-placed photo from taking all the faces while the estimates are hardly trusted.
    """
    if blocks is None:
        blocks = find_blocks(features, labels, features[:0], rho=1, size=settings.neighborhood)
    found, weights, converged = labels.copy(), np.empty(len(labels), np.float32), True
    for block in blocks:
        faces, members = block.faces, block.members
        people, local = np.unique(labels[faces], return_inverse=True)
        Y = local[:, None] == np.arange(len(people))
        U = np.where(enrolled[faces], settings.lam1, settings.trust)
        solution = sslrr(block.gram, members, Y.astype(np.float32), U, alpha=settings.alpha, beta=settings.beta)
        F = solution.F / solution.F.sum(axis=0) if balance else solution.F
        local = np.where(enrolled[faces], local, F.argmax(axis=1))
        found[faces], weights[faces] = people[local], _usefulness(solution.Z, members, local)
        converged &= solution.converged
    return Recovery(weighted_means(features, found, weights), found, weights, converged)


def weighted_means(features: Floats, labels: Ints, weights: Floats) -> Floats:
    """(people, d) the direction of each person's weighted mean."""
    return unit_rows(sums_by(labels, features * weights.astype(features.dtype)[:, None]))


def _usefulness(Z: Floats, members: Ints, labels: Ints) -> Floats:
    """Each face's mean share in rebuilding the other faces of its person."""
    whose = labels[members]
    others = (whose[:, :, None] == whose[:, None]) & ~np.eye(members.shape[1], dtype=bool)
    totals = np.bincount(members.ravel(), (Z * others).sum(axis=2).ravel())
    weights: Floats = totals / np.bincount(members.ravel()) + LEAST_WEIGHT
    return weights
