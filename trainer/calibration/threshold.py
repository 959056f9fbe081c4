"""The threshold at which this gallery admits the stated share of strangers."""

from dataclasses import dataclass, replace

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.calibration.domain_shift import DomainShift
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.calibration.znorm import STRANGERS, Scorer

SMALLEST_FPIR = 1e-6
AIM = 0.7  # of the stated rate: a site's people are not the generic ones, and its tail may be the heavier
CHECKED_RATE = 0.02  # at which made-up strangers show what the whole code adds to a prototype's score
FEWEST_ADMITTED = 10  # of a site's strangers, for a rate to count as measured on them
MOST_CROSSED = 400  # people
# Crops that were framed otherwise than the prior's faces, as shares of a photo's score with itself.
FOREIGN_SHIFT, FOREIGN_SPREAD = 0.48, 0.125


def check_fpir(fpir: float) -> None:
    if not SMALLEST_FPIR <= fpir <= 0.5:
        raise DoorsightError(f"No calibration supports an --fpir of {fpir:g}; choose {SMALLEST_FPIR:g} to 0.5.")


@dataclass(frozen=True)
class Calibration:
    """`kinds` are (people, KINDS): the chance that each person's prototype is of each kind."""

    prior: Prior
    scorer: Scorer
    belief: DomainShift  # before any of the site's faces are seen
    site: DomainShift

    @classmethod
    def begin(cls, prior: Prior, scorer: Scorer, cropped: bool) -> "Calibration":
        belief = DomainShift()
        if prior.shipped and (cropped or prior.pixels):
            belief = DomainShift(FOREIGN_SHIFT * prior.self_score, FOREIGN_SPREAD * prior.self_score / SIGMA)
        return cls(prior, scorer, belief, DomainShift(headroom=0))

    def seeing(self, features: Floats, prototypes: Floats) -> "Calibration":
        """With what these people show of the site: a feature and the prototype of each."""
        table = self.scorer.table(features[:MOST_CROSSED], prototypes[:MOST_CROSSED])
        return replace(self, site=self.site.or_worse(self.belief.measured(table)))

    def threshold(self, kinds: Floats, rate: float) -> float:
        """For a stranger's photo."""
        return self.site.shift + self.site.stretch * self.prior.tails.threshold(kinds.sum(axis=0), rate)

    def learning_threshold(self, kinds: Floats, rate: float) -> float:
        """For a stranger whom the door's camera has seen once or often."""
        tail = self.prior.tails.threshold(kinds.sum(axis=0), rate, pooled=True)
        return self.site.shift + self.site.headroom + self.site.stretch * tail

    def settle(
        self, classifier: Classifier, kinds: Floats, rate: float, strangers: Floats | None
    ) -> tuple[float, float, str]:
        """The classifier's threshold, what an approach must add to it, and a sentence on what they rest on."""
        threshold, headroom = self.threshold(kinds, AIM * rate), self.site.headroom
        threshold += self._added_by_coding(classifier, threshold)
        source = f"{self.prior.people:,} generic people" + " in gray news photos" * self.prior.shipped
        measured = len(kinds) * self.prior.tails.least_measured
        if strangers is not None:
            source = f"{len(strangers):,} of your strangers"
            measured = min(FEWEST_ADMITTED / len(strangers), 0.5)
            level = max(rate, measured)
            seen = float(np.quantile(classifier.rank(strangers)[1][:, 0], 1 - level, method="higher")) + 1e-6
            beyond = self.threshold(kinds, AIM * rate) - self.threshold(kinds, level)
            threshold = seen if rate >= measured else max(threshold, seen + beyond)
            headroom = min(headroom, 2 * self.site.stretch * SIGMA / len(strangers) ** 0.5)
        if rate >= measured:
            sentence = f"The threshold is measured on {source}."
        else:
            reach = f"rates down to {measured:.1g}" if measured < 0.5 else "no rate for this many people"
            sentence = f"The threshold is extrapolated conservatively from {source}, which support {reach}."
        if self.belief.shift and strangers is None:
            sentence += " Your pictures may be framed otherwise, so it is strict: add --generic or --strangers."
        return threshold, headroom, sentence

    def _added_by_coding(self, classifier: Classifier, threshold: float) -> float:
        """The prior's tail is linear, and of one prototype at a time. How much higher do strangers get here?"""
        is_linear, prototypes = self.scorer.kernel.explicit, classifier.dictionary.prototypes
        linear = self.scorer if is_linear else replace(self.scorer, kernel=Kernel())
        scale, added = classifier.znorm if is_linear else linear.scale(prototypes), [0.0]
        for strangers in self.scorer.strangers.reshape(-1, STRANGERS, self.scorer.strangers.shape[1]):
            best = classifier.rank(strangers)[1][:, 0], linear.table(strangers, prototypes, scale).max(axis=1)
            whole, alone = np.quantile(best, 1 - CHECKED_RATE, axis=1).tolist()
            # What a kernel's curve adds grows with the square of the score.
            added.append((whole - alone) * (1 if is_linear else max(threshold / max(alone, SIGMA), 1) ** 2))
        return max(added)
