"""The threshold at which this gallery admits the stated share of strangers."""

from dataclasses import replace

import numpy as np

from edge.arrays import Floats, Ints
from edge.classifier import Classifier
from edge.errors import DoorsightError
from edge.scale import STEP
from export.dictionary import build_dictionary
from trainer.prior import Prior
from trainer.scoring import STRANGERS, Scorer

SMALLEST_FPIR = 1e-6
AIM = 0.5  # of the stated rate: a site's people are not the generic ones, and its tail may be the heavier
CHECKED_RATE = 0.02  # at which made-up strangers show what atoms add to the prototypes' scores
FEWEST_ADMITTED = 10  # of a site's strangers, for a rate to count as measured on them
MOST_CROSSED = 400  # enrolled people


def check_fpir(fpir: float) -> None:
    if not SMALLEST_FPIR <= fpir <= 0.5:
        raise DoorsightError(f"No calibration supports an --fpir of {fpir:g}; choose {SMALLEST_FPIR:g} to 0.5.")


class Calibration:
    """Stranger scores at one site.

    The enrolled are strangers to each other. If they score higher than generic people do, as when all share
    a camera, a background or a framing, so will the site's strangers, and every threshold moves with them.
    """

    def __init__(self, prior: Prior, scorer: Scorer, prototypes: Floats, features: Floats, labels: Ints) -> None:
        self.prior, self._scorer = prior, scorer
        people = min(len(prototypes), MOST_CROSSED)
        firsts = np.unique(labels, return_index=True)[1][:people]
        table = scorer.table(features[firsts], prototypes[:people])
        crossed = table[~np.eye(people, dtype=bool)]
        crossed = crossed[crossed < np.median(table.diagonal()) - 3 * STEP]  # not one face under two names
        self._shift, self._stretch = 0.0, 1.0
        if len(crossed):
            pairs = max(len(crossed) / 2, 1)
            self._shift = max(0, float(crossed.mean()) - 1.5 * STEP / pairs**0.5)
            self._stretch = max(1, float(crossed.std()) / STEP - 1.5 / (2 * pairs) ** 0.5)

    def threshold(self, kinds: Floats, rate: float, *, pooled: bool = False) -> float:
        """For prototypes of these `kinds`, (people, KINDS). `pooled` strangers are the means of several photos."""
        visitors = slice(None) if pooled else slice(-1)
        return self._shift + self._stretch * self.prior.tails.threshold(kinds.sum(axis=0), rate, visitors)

    def settle(self, classifier: Classifier, kinds: Floats, rate: float, strangers: Floats | None) -> tuple[float, str]:
        """The classifier's threshold, and a sentence on what it rests on."""
        people = len(kinds)
        threshold = self.threshold(kinds, AIM * rate) + self._added_by_atoms(classifier)
        source = f"{self.prior.people:,} generic people" + " in gray news photos" * self.prior.shipped
        measured = people * self.prior.tails.least_measured
        if strangers is not None:
            source = f"{len(strangers):,} of your strangers"
            measured = min(FEWEST_ADMITTED / len(strangers), 0.5)
            level = max(rate, measured)
            seen = float(np.quantile(classifier.rank(strangers)[1][:, 0], 1 - level, method="higher")) + 1e-6
            beyond = self.threshold(kinds, AIM * rate) - self.threshold(kinds, level)
            threshold = seen if rate >= measured else max(threshold, seen + beyond)
        if rate >= measured:
            return threshold, f"The threshold is measured on {source}."
        reach = f"down to a rate of {measured:.1g}" if measured < 0.5 else "no rate for this many people"
        return threshold, f"The threshold is extrapolated conservatively from {source}, which support {reach}."

    def _added_by_atoms(self, classifier: Classifier) -> float:
        """The prior's tail is that of prototypes. How much higher do strangers get with atoms, at worst?"""
        whole = classifier.dictionary
        if whole.atoms.vectors.shape[1] == 1:
            return 0
        bare = replace(classifier, dictionary=build_dictionary(whole.prototypes, whole.variation, whole.settings))
        best = np.array([each.rank(self._scorer.strangers)[1][:, 0] for each in (classifier, bare)])
        with_atoms, without = np.quantile(best.reshape(2, -1, STRANGERS), 1 - CHECKED_RATE, axis=2)
        return max(0, float((with_atoms - without).max()))
