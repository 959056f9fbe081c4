"""What the operator should know about a finished gallery: poor photos, likely misses and look-alikes."""

import math

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.znorm import PLAIN, SIGMA
from doorsight.trainer.data import enhance
from doorsight.trainer.data.degrade import CONDITIONS
from doorsight.trainer.fit import Fit
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.types import Diagnosis, Enrolled, LearningSettings, LookAlike

SURE_FLAW = 0.99
DUPLICATE_MARGIN = 1.0 * SIGMA  # above the threshold
MOST_MISSED = 0.5  # of visits, beyond which a bundle is of little use
NEARLY_ALL = 0.8
MOST_TRIED = 200  # enrollment photos
LAX_FPIR = 0.02
ENOUGH_GENERIC = 150  # people. A prior of fewer sees flaws in most clear photos, and has a very strict threshold


def diagnose(fit: Fit, enrolled: Enrolled, settings: LearningSettings) -> Diagnosis:
    classifier = fit.classifier
    photos = enrolled.descriptions[:, enhance.PLAIN]
    scores = fit.visit_scores(classifier.znorm)
    misses = (scores < classifier.threshold).mean(axis=1)
    can_forecast = not fit.calibration.is_foreign and bool(np.isfinite(scores).all())
    missed_share = float(misses.mean()) if can_forecast else _share_of_photos_missed(classifier, photos)
    judges_photos = fit.calibration.prior.people >= ENOUGH_GENERIC
    return Diagnosis(
        flaws=[_flaw(row) if judges_photos else None for row in fit.photos.conditions],
        expected_misses=misses.tolist() if can_forecast and judges_photos else [None] * len(misses),
        look_alikes=_look_alikes(classifier, unit_rows(sums_by(enrolled.labels, photos))),
        warnings=_strictness(fit, missed_share) + _laxity(settings) + _confusions(fit) + _wide_refusals(fit),
    )


def _flaw(conditions: Floats) -> str | None:
    return CONDITIONS[conditions.argmax()] if conditions[PLAIN] < 1 - SURE_FLAW else None


def _look_alikes(classifier: Classifier, features: Floats) -> list[LookAlike[int]]:
    """Pairs in which one person's photos come close to opening the door as the other."""
    people, scores = classifier.rank(features)
    pairs: dict[tuple[int, int], float] = {}
    for first, place in zip(*np.nonzero(scores >= classifier.threshold - 0.2 * SIGMA), strict=True):
        second = int(people[first, place])
        if second != first:
            pair = (min(int(first), second), max(int(first), second))
            pairs[pair] = max(pairs.get(pair, -np.inf), float(scores[first, place]))
    ranked = sorted(pairs.items(), key=lambda item: -item[1])
    return [LookAlike(*pair, score >= classifier.threshold + DUPLICATE_MARGIN) for pair, score in ranked]


def _share_of_photos_missed(classifier: Classifier, photos: Floats) -> float:
    """Where no misses can be forecast, it still shows if the very photos that were enrolled fail."""
    sample = photos[:: math.ceil(len(photos) / MOST_TRIED)]
    _, scores = classifier.rank(sample)
    return float(np.mean(scores[:, 0] < classifier.threshold + SIGMA))


def _strictness(fit: Fit, missed_share: float) -> list[str]:
    """A warning that names the likeliest cause, if the bundle will turn its own people away."""
    prior = fit.calibration.prior
    is_useless = missed_share >= MOST_MISSED
    outcome = "may miss many visits"
    if is_useless:
        outcome = "will miss nearly everyone" if missed_share >= NEARLY_ALL else "will miss most visits"
    if is_useless and fit.strangers_raised_threshold:
        return [f"This bundle {outcome}; check that --strangers shows no one who is enrolled."]
    if prior.people < ENOUGH_GENERIC:
        return [
            f"--generic has only {prior.people} people, too few to show what strangers are like, so this bundle "
            f"{outcome}; give it at least {ENOUGH_GENERIC}, and better some hundreds."
        ]
    if is_useless:
        remedy = "add clearer photos" if prior.shipped else "add people to --generic, add clearer photos"
        return [f"This bundle {outcome}; {remedy}, or choose a larger --fpir."]
    return []


def _laxity(settings: LearningSettings) -> list[str]:
    warnings = []
    if settings.fpir >= LAX_FPIR:
        warnings.append(
            f"With --fpir {settings.fpir:g}, this bundle may admit one stranger in {1 / settings.fpir:.0f}; "
            "for a door, use 0.001."
        )
    if settings.closed_set:
        warnings.append(
            "With --closed-set, every sighting was learned as someone who is enrolled. Any stranger among them now "
            "has a key, and --fpir does not hold; unless you are sure of them all, train again without it."
        )
    return warnings


def _confusions(fit: Fit) -> list[str]:
    names = [fit.classifier.people[face.person] for face in fit.refused if not face.is_distinct]
    return [
        f"A face that you said is not {name} can't be told apart from {name}. That face may still get in on another "
        f"day, and {name} may be refused; take the answer back if it was a slip, or else add more photos of {name}."
        for name in names
    ]


def _wide_refusals(fit: Fit) -> list[str]:
    """One slip can turn a door against someone whose photo is poor, as their visits are more like each other."""
    warnings = []
    for face in fit.refused:
        if len(face.others) > len(face.answered):
            name = fit.classifier.people[face.person]
            warnings.append(
                f"You said that a face is not {name}, so {len(face.others)} other visits like it are refused too. "
                f"If it was {name}, they are now locked out: take the answer back."
            )
    return warnings
