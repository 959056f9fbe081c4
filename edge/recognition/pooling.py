"""Pooling the looks at one face into a verdict."""

import math
from collections import deque

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.recognition.classifier import Classifier, Match
from doorsight.edge.recognition.znorm import SIGMA

POOLED_LOOKS = 8
FIRST_PRICE = 0.3 * SIGMA  # keeps part of the stranger rate for later tries
TRY_PRICE = 0.25 * SIGMA  # times the logarithm of the number of tries


class PooledTemplate:
    """What one approach has shown so far.

    Each try is another chance for a stranger, so each costs a little of the score.
    """

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._margin = math.hypot(FIRST_PRICE, classifier.gallery.doubt)  # for two unrelated risks
        self._looks: deque[Floats] = deque(maxlen=POOLED_LOOKS)
        self.tries = 0

    def add(self, feature: Floats) -> Match:
        self._looks.append(feature)
        self.tries += 1
        (match,) = self._classifier.classify(unit_rows(np.mean(self._looks, axis=0, keepdims=True)))
        score = match.score - self._margin - TRY_PRICE * math.log(self.tries)
        return Match(match.person if score >= self._classifier.threshold else None, match.closest, score)

    def restart(self) -> None:
        """Drop the looks, as when the face may have changed, but not the count of tries."""
        self._looks.clear()
