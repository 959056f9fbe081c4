"""Pooling the looks at one face into a verdict."""

import math
from collections import deque

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.recognition.classifier import Classifier, Match
from doorsight.edge.recognition.znorm import SIGMA

POOLED_LOOKS = 8
RETRY_PRICE = 0.3 * SIGMA  # of any try but the first, which has most of the stranger rate
TRY_PRICE = 0.5 * SIGMA  # times the logarithm of the number of tries, for a look that stands alone


class PooledTemplate:
    """What one approach has shown so far.

    The first look is judged as a photo is. Each try after a failed one is another chance for a stranger, so each
    costs a little of the score.
    """

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._looks: deque[Floats] = deque(maxlen=POOLED_LOOKS)
        self.tries = 0  # that named no one

    def add(self, feature: Floats) -> Match:
        self._looks.append(feature)
        mean = np.mean(self._looks, axis=0, keepdims=True)
        (match,) = self._classifier.classify(unit_rows(mean), price=self._price(float(np.linalg.norm(mean))))
        self.tries += match.person is None
        return match

    def restart(self) -> None:
        """Drop the looks, as when the face may have changed, but not the count of tries."""
        self._looks.clear()

    def _price(self, agreement: float) -> float:
        """`agreement` is the length of the looks' mean."""
        # The more looks a mean has, the less one more can change it, and the less of a new chance that is.
        # It pays half at least, which is what bundles of 0.1.0 were calibrated for.
        for_tries = TRY_PRICE * math.log(self.tries + 1) / min(math.sqrt(len(self._looks)), 2)
        gallery = self._classifier.gallery
        if gallery.approach_margin is not None:
            return for_tries + math.hypot(RETRY_PRICE, gallery.approach_margin)
        price = for_tries + RETRY_PRICE * (self.tries > 0)
        # Averaging different looks lifts a look-alike's score as it does the person's, so the bar is lifted alike.
        lift = 1 / min(1.0, max(0.1, agreement))
        return price + (gallery.threshold + price) * (lift - 1)
