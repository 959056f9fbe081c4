"""What the operator should know about a finished gallery: poor photos, likely misses and look-alikes."""

import numpy as np
from scipy.special import ndtr

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.data.degrade import CONDITIONS
from doorsight.trainer.types import LookAlike

SURE_FLAW = 0.99
DUPLICATE_MARGIN = 1.0 * SIGMA  # above the threshold


def flaws(conditions: Floats) -> list[str | None]:
    """What is wrong with each photo, from the chance of each condition."""
    return [CONDITIONS[row.argmax()] if row[0] < 1 - SURE_FLAW else None for row in conditions]


def expectations(prior: Prior, kinds: Floats, labels: Ints, threshold: float) -> tuple[Floats, Floats]:
    """Each person's expected score on a plain photo of themselves, and the share of those that will be missed."""
    genuine = np.where(np.isfinite(prior.tails.genuine), prior.tails.genuine, prior.tails.genuine[0])
    mean, spread = (kinds @ np.nan_to_num(genuine, nan=threshold)).T
    # Averaging n faces takes out their noise, which is a share of one face that the scores reveal.
    shared = np.clip(mean / np.maximum(prior.self_score, mean), 0.1, 1)
    mean = mean / np.sqrt(shared + (1 - shared) / np.bincount(labels))
    return mean, ndtr((threshold - mean) / np.maximum(spread, 0.5 * SIGMA))


def look_alikes(classifier: Classifier, features: Floats) -> list[LookAlike[int]]:
    """Pairs in which one person's photos come close to opening the door as the other."""
    people, scores = classifier.rank(features)
    pairs: dict[tuple[int, int], float] = {}
    for first, place in zip(*np.nonzero(scores >= classifier.threshold - 0.2 * SIGMA), strict=True):
        if (second := int(people[first, place])) != first:
            pair = (min(int(first), second), max(int(first), second))
            pairs[pair] = max(pairs.get(pair, -np.inf), float(scores[first, place]))
    ranked = sorted(pairs.items(), key=lambda item: -item[1])
    return [LookAlike(*pair, score >= classifier.threshold + DUPLICATE_MARGIN) for pair, score in ranked]
