"""Pooling the looks at one face into a verdict."""

import math
from collections import deque
from statistics import fmean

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
        mean = unit_rows(np.mean(self._looks, axis=0, keepdims=True))
        [match] = self._classifier.classify(mean, price=self._price(mean))
        if match.person is None:
            self.tries += 1
        return match

    def restart(self) -> None:
        """Drop the looks, as when the face may have changed, but not the count of tries."""
        self._looks.clear()

    def _price(self, mean: Floats) -> float:
        """What is taken off the score of the looks' `mean`.

        For try k with n looks, that is 2 ln(k) / (TAIL_SLOPE sqrt(n)) standard deviations. All that averaging added to
        the score is taken off too.
        """
        gallery = self._classifier.gallery
        looks = len(self._looks)
        log_tries = math.log(self.tries + 1)
        if gallery.approach_margin is not None:
            return _price_of_first_release(gallery.approach_margin, looks, log_tries)
        # One more look hardly changes a mean of many, so such a try is less of a new chance.
        price = 2 * log_tries / TAIL_SLOPE * SIGMA / math.sqrt(looks)
        return price + self._added_by_averaging(mean)

    def _added_by_averaging(self, mean: Floats) -> float:
        """Averaging lifts a look-alike's score too, so the mean may score no more than its looks do on average."""
        if len(self._looks) == 1:
            return 0.0
        of_mean, *of_looks = self._classifier.classify(np.vstack([mean, *self._looks]))
        return max(of_mean.score - fmean(match.score for match in of_looks), 0.0)


def _price_of_first_release(margin: float, looks: int, log_tries: float) -> float:
    """What bundles of 0.1.0 were calibrated for."""
    return math.hypot(0.3 * SIGMA, margin) + 0.5 * SIGMA * log_tries / min(math.sqrt(looks), 2)
