"""Each person's bar, at which this gallery admits the stated share of strangers."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.classifier import NO_LIKENESS, Classifier
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import PLAIN, SIGMA
from doorsight.trainer.calibration.domain_shift import (
    BELIEF_PAIRS,
    SAME_CAMERA,
    Belief,
    DomainShift,
    crowding,
    measure_shift,
)
from doorsight.trainer.calibration.impostor_tail import POOLED
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.calibration.znorm import STRANGERS, Scorer

SMALLEST_FPIR = 1e-6
AIM = 0.4  # of the stated rate, for a first try; the rest is for a stranger who stays or is learned
CHECKED_RATE = 0.02  # at which made-up strangers show what the whole code adds to a prototype's score
FEWEST_ADMITTED = 10  # of a site's strangers, for a rate to count as measured on them
MOST_CROSSED = 400  # faces
# Crops that were framed otherwise than the prior's faces, as shares of a photo's score with itself.
FOREIGN_SHIFT = 0.48
FOREIGN_SPREAD = 0.125
FOREIGN_PAIRS = 2


def check_fpir(fpir: float) -> None:
    if not SMALLEST_FPIR <= fpir <= 0.5:
        raise DoorsightError(f"No calibration supports an --fpir of {fpir:g}; choose {SMALLEST_FPIR:g} to 0.5.")


@dataclass(frozen=True)
class Calibration:
    """`kinds` are (people, KINDS): the chance that each person's prototype is of each kind."""

    prior: Prior
    scorer: Scorer
    site: DomainShift
    crowding: Floats  # (people,)
    is_foreign: bool  # the pictures may be framed otherwise than the prior's

    @classmethod
    def of_photos(
        cls, prior: Prior, scorer: Scorer, features: Floats, prototypes: Floats, *, cropped: bool
    ) -> "Calibration":
        """With what the enrolled show of the site: a feature and the prototype of each."""
        is_foreign = prior.shipped and (cropped or prior.pixels)
        table = scorer.table(features[:MOST_CROSSED], prototypes)
        site = measure_shift(_belief(prior, is_foreign), table, scorer.faces(features), prototypes, scorer.per_cosine)
        return cls(prior, scorer, site, crowding(table), is_foreign)

    def on_camera(self, people: Ints, prototypes: Floats, features: Floats, owners: Ints) -> "Calibration":
        """For `people` who have learned from the door's camera, and so share it with the strangers who come.

        `features` are one for each face that the door has seen, and `owners` whose they are, if anyone's.
        """
        if not len(people):
            return self
        some = slice(None, None, -(-len(features) // MOST_CROSSED))
        table = self.scorer.table(features[some], prototypes[people])
        faces = self.scorer.faces(features[some])
        return replace(self, site=self.site.on_camera(people, table, faces, owners[some, None] != people))

    def at_site(self, classifier: Classifier) -> Classifier:
        """The classifier, with scores that count standard deviations above this site's strangers."""
        return replace(classifier, znorm=self.site.applied(classifier.znorm))

    def threshold(self, kinds: Floats, rate: float) -> float:
        """On the site's scale, the score that `rate` of strangers reach with one of these people."""
        return self.prior.tails.threshold(kinds.sum(axis=0), rate)

    def settle(self, classifier: Classifier, kinds: Floats, fpir: float, strangers: Floats | None) -> "Settled":
        """Give each person an equal share of `fpir`. `strangers` are features of the site's own."""
        rate = AIM * fpir / len(kinds)
        threshold = float(self.prior.tails.bars(rate)[PLAIN, PLAIN])
        bars = self._bars(kinds, np.full(len(kinds), rate)) + self._added_by_coding(classifier, threshold)
        bars += self._for_crowding(kinds)
        scale = self.site.applied(classifier.znorm)
        scale = scale._replace(shifts=scale.shifts + np.float32(threshold) - bars)  # each bar falls on the threshold
        source = f"{self.prior.people:,} generic people" + " in news photos" * self.prior.shipped
        measured = len(kinds) * self.prior.tails.least_measured
        base = threshold
        if strangers is not None:
            source = f"{len(strangers):,} of your strangers"
            measured = min(FEWEST_ADMITTED / len(strangers), 0.5)
            level = max(fpir, measured)
            scores = replace(classifier, znorm=scale).rank(strangers)[1][:, 0]
            seen = float(np.quantile(scores, 1 - level, method="higher")) + 1e-6
            beyond = self.threshold(kinds, AIM * fpir) - self.threshold(kinds, level)
            threshold = seen if fpir >= measured else max(threshold, seen + beyond)
        if fpir >= measured:
            sentence = f"The threshold is measured on {source}."
        else:
            reach = f"rates down to {measured:.1g}" if measured < 0.5 else "no rate for this many people"
            sentence = f"The threshold is extrapolated conservatively from {source}, which support {reach}."
        if self.is_foreign and strangers is None:
            sentence += " Your pictures may be framed otherwise, so it is strict: add --generic or --strangers."
        gallery = msgspec.structs.replace(classifier.gallery, threshold=threshold, fpir=fpir)
        return Settled(replace(classifier, gallery=gallery, znorm=scale), kinds, rate, base, sentence)

    def resettle(
        self,
        settled: "Settled",
        classifier: Classifier,
        kinds: Floats,
        shares: Floats,
        photo_shares: Floats,
    ) -> Classifier:
        """`classifier`, with new bars for those who have a share of their stranger rate for its prototype.

        Everyone else stays as `settled`. `photo_shares` are for being named by one's photos alone.
        """
        before = settled.classifier
        changed = shares[:, None] > 0
        fresh = self.site.applied(classifier.znorm)
        bars = self._bars(kinds, shares * settled.rate) + self._added_by_coding(classifier, settled.generic_threshold)
        bars += self._for_crowding(kinds)
        fresh = fresh._replace(shifts=fresh.shifts + np.float32(settled.generic_threshold) - bars)
        gains, shifts, cohort = (
            np.where(changed, getattr(fresh, part), getattr(before.znorm, part))
            for part in ("gains", "shifts", "cohort")
        )
        scale = fresh._replace(gains=gains, shifts=shifts, cohort=cohort)
        kept = photo_shares[:, None] > 0
        if kept.any():
            whole, part = (
                self._bars(settled.kinds, share * settled.rate) for share in (1.0 * kept[:, 0], photo_shares)
            )
            photo_shifts = np.where(kept, before.znorm.shifts + whole - part, np.float32(NO_LIKENESS))
            scale = scale._replace(photo_gains=before.znorm.gains * kept, photo_shifts=photo_shifts)
        return replace(classifier, gallery=before.gallery, znorm=scale)

    def _bars(self, kinds: Floats, rates: Floats) -> Floats:
        """(people, conditions) the score that each person's rate of strangers reach. There are few different rates."""
        bars = np.zeros((len(kinds), POOLED), np.float32)
        for rate in np.unique(rates[rates > 0]):
            bars[rates == rate] = kinds[rates == rate] @ self.prior.tails.bars(rate)
        return bars

    def _for_crowding(self, kinds: Floats) -> Floats:
        """(people, conditions) A look-alike shows as one between two plain faces. Flaws have higher bars as it is."""
        bars = np.zeros((len(kinds), POOLED), np.float32)
        bars[:, PLAIN] = self.crowding * (kinds[:, PLAIN] + kinds[:, POOLED])
        return bars

    def _added_by_coding(self, classifier: Classifier, threshold: float) -> Floats:
        """(conditions,) The prior's tail is linear, and of one prototype at a time. How much is added here?"""
        is_linear = self.scorer.kernel.explicit
        prototypes = classifier.dictionary.prototypes
        has_looks = classifier.dictionary.atoms.vectors.shape[1] > classifier.photo_atom
        if is_linear and not has_looks and not self.scorer.pixels:
            return np.zeros(1, np.float32)
        linear = self.scorer if is_linear else replace(self.scorer, kernel=Kernel())
        scale = linear.scale(prototypes)
        added = []
        for strangers in self.scorer.strangers.reshape(-1, STRANGERS, self.scorer.strangers.shape[1]):
            best = classifier.rank(strangers)[1][:, 0], linear.table(strangers, prototypes, scale).max(axis=1)
            whole, alone = np.quantile(best, [1 - 2.5 * CHECKED_RATE, 1 - CHECKED_RATE], axis=1).mean(axis=0).tolist()
            # What a kernel's curve adds grows with the square of the score.
            added.append((whole - alone) * (1 if is_linear else max(threshold / max(alone, SIGMA), 1) ** 2))
        return np.maximum(added if is_linear else max(added), 0).astype(np.float32)


@dataclass(frozen=True)
class Settled:
    classifier: Classifier
    kinds: Floats
    rate: float  # of strangers, for each person
    generic_threshold: float  # the threshold, before a site's own strangers moved it
    basis: str  # a sentence on what the threshold rests on, and whether it is extrapolated


def _belief(prior: Prior, is_foreign: bool) -> Belief:
    if not is_foreign:
        return Belief(SAME_CAMERA, 1.0, BELIEF_PAIRS)
    return Belief(FOREIGN_SHIFT * prior.self_score, FOREIGN_SPREAD * prior.self_score / SIGMA, FOREIGN_PAIRS)
