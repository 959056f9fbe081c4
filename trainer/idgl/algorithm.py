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
BATCH = 2000  # queries that are classified at once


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


@dataclass(frozen=True)
class _Spread:
    """What SSLRR makes of the faces of one block."""

    labels: Ints
    weights: Floats
    converged: bool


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
    prototypes = weighted_means(features[enrolled], labels, np.ones(len(labels)))
    dictionary = Dictionary.build(prototypes, variation, coding)
    estimated = np.concatenate([labels, classify(dictionary, queries)])
    if not settings.rounds:
        recovery = Recovery(prototypes, estimated, enrolled.astype(np.float32), converged=True)
        return Feedback(dictionary, estimated[~enrolled], recovery, rounds=0, converged=True)

    blocks = find_blocks(features, estimated, variation, rho=coding.rho, size=settings.neighborhood)
    doubting = replace(settings, trust=FIRST_TRUST * len(prototypes) / len(features))
    spreads = [_spread(block, estimated, enrolled, doubting, balance=True) for block in blocks]
    rounds = 1
    while True:
        recovery = _recovery(features, blocks, spreads)
        dictionary = Dictionary.build(recovery.prototypes, variation, coding)
        previous = estimated
        estimated = np.concatenate([labels, classify(dictionary, queries)])
        changed = estimated != previous
        if not changed.any() or rounds == settings.rounds:
            converged = recovery.converged and not changed.any()
            return Feedback(dictionary, estimated[~enrolled], recovery, rounds, converged)
        for index, block in enumerate(blocks):
            # The later rounds move a few labels. A block in which none has moved would give the same result again.
            if rounds == 1 or changed[block.faces].any():
                spreads[index] = _spread(block, estimated, enrolled, settings)
        rounds += 1


def classify(dictionary: Dictionary, queries: Floats) -> Ints:
    """Eq. 21, among the people whose prototype does not point away from the query.

    An atom explains a row's negative as well as the row, and of two centered classes, each is the other's negative.
    """
    people = np.empty(len(queries), np.intp)
    for start in range(0, len(queries), BATCH):
        batch = queries[start : start + BATCH]
        coding = dictionary.code(batch)
        products = np.take_along_axis(batch @ dictionary.prototypes.T, coding.people, axis=1)
        least = coding.drop.min(axis=1, keepdims=True, initial=0)
        drop = np.where(products < 0, least, coding.drop)
        people[start : start + BATCH] = coding._replace(drop=drop).closest
    return people


def recover_prototypes(features: Floats, labels: Ints, enrolled: Flags) -> Recovery:
    """Algorithms 1 and 2: spread labels by SSLRR, and sum each person's faces by how much they rebuild the others.

    labels: (n,) from 0, with everyone present. Those of `enrolled` faces are certain, and the rest are estimates.
    """
    blocks = find_blocks(features, labels, features[:0], rho=1, size=DEFAULTS.neighborhood)
    return _recovery(features, blocks, [_spread(block, labels, enrolled, DEFAULTS) for block in blocks])


def _spread(block: Block, labels: Ints, enrolled: Flags, settings: IdglSettings, *, balance: bool = False) -> _Spread:
    """Algorithm 1, within one block.

    `balance` gives everyone the same total of F. That keeps one well-placed photo from taking all the faces while the
    estimates are hardly trusted.
    """
    people, given = np.unique(labels[block.faces], return_inverse=True)
    is_certain = enrolled[block.faces]
    Y = (given[:, None] == np.arange(len(people))).astype(np.float32)
    U = np.where(is_certain, settings.lam1, settings.trust)
    solution = sslrr(block.gram, block.members, Y, U, alpha=settings.alpha, beta=settings.beta)
    F = solution.F / solution.F.sum(axis=0) if balance else solution.F
    found = np.where(is_certain, given, F.argmax(axis=1))
    return _Spread(people[found], _usefulness(solution.Z, block.members, found), solution.converged)


def _recovery(features: Floats, blocks: list[Block], spreads: list[_Spread]) -> Recovery:
    """Algorithm 2, from the results of all the blocks."""
    labels = np.empty(len(features), np.intp)
    weights = np.empty(len(features), np.float32)
    for block, spread in zip(blocks, spreads, strict=True):
        labels[block.faces] = spread.labels
        weights[block.faces] = spread.weights
    converged = all(spread.converged for spread in spreads)
    return Recovery(weighted_means(features, labels, weights), labels, weights, converged)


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
