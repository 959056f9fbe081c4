"""Pooling the looks at one face into a verdict."""

import math
from collections import deque

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.recognition.classifier import Classifier, Match
from doorsight.edge.recognition.znorm import SIGMA

POOLED_LOOKS = 8
# Near the threshold, the logarithm of the stranger rate falls by this much for each standard deviation.
TAIL_SLOPE = 3.1


class PooledTemplate:
    """What one approach has shown so far.

    The first look is judged as a photo is. Each try after a failed one is another chance for a stranger. So try k
    gets 1 / k^2 of the first try's stranger rate, and all retries together add less than the first try has.
    """

    def __init__(self, classifier: Classifier, tries: int = 0) -> None:
        self._classifier = classifier
        self._looks: deque[Floats] = deque(maxlen=POOLED_LOOKS)
        self.tries = tries  # that named no one

    def add(self, feature: Floats) -> Match:
        self._looks.append(feature)
        mean = np.mean(self._looks, axis=0, keepdims=True)
        price = self._price(agreement=float(np.linalg.norm(mean)))
        [match] = self._classifier.classify(unit_rows(mean), price=price)
        if match.person is None:
            self.tries += 1
        return match

    def restart(self) -> None:
        """Drop the looks, as when the face may have changed, but not the count of tries."""
        self._looks.clear()

    def _price(self, agreement: float) -> float:
        """What is taken off the score. For try k with n looks in the mean, the bar is

            (threshold + 2 ln(k) / (TAIL_SLOPE sqrt(n)) standard deviations) / agreement

        `agreement` is the length of the looks' mean: 1 if they are all alike.
        """
        gallery = self._classifier.gallery
        looks = len(self._looks)
        log_tries = math.log(self.tries + 1)
        if gallery.approach_margin is not None:
            return _price_of_first_release(gallery.approach_margin, looks, log_tries)
        # One more look hardly changes a mean of many, so such a try is less of a new chance.
        price = 2 * log_tries / TAIL_SLOPE * SIGMA / math.sqrt(looks)
        # Scaling the mean back to length 1 lifts a look-alike's score too, so the bar rises by the same factor.
        bar = (gallery.threshold + price) / min(1.0, max(0.1, agreement))
        return bar - gallery.threshold


def _price_of_first_release(margin: float, looks: int, log_tries: float) -> float:
    """What bundles of 0.1.0 were calibrated for."""
    return math.hypot(0.3 * SIGMA, margin) + 0.5 * SIGMA * log_tries / min(math.sqrt(looks), 2)
