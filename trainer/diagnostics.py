"""What the operator should know about a finished gallery: poor photos, likely misses and look-alikes."""

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.znorm import PLAIN, SIGMA
from doorsight.trainer.data.degrade import CONDITIONS
from doorsight.trainer.fit import Fit
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.types import Diagnosis, Enrolled, LearningSettings, LookAlike

SURE_FLAW = 0.99
DUPLICATE_MARGIN = 1.0 * SIGMA  # above the threshold
MOST_MISSED = 0.5  # of visits, beyond which a bundle is of little use
LAX_FPIR = 0.02


def diagnose(fit: Fit, enrolled: Enrolled, settings: LearningSettings) -> Diagnosis:
    classifier, plain = fit.classifier, enrolled.descriptions[:, 0]
    scores = fit.visit_scores(classifier.znorm)
    misses = (scores < classifier.threshold).mean(axis=1)
    is_backed = not fit.calibration.is_foreign and bool(np.isfinite(scores).all())
    return Diagnosis(
        flaws=[_flaw(row) for row in fit.photos.conditions],
        expected_misses=misses.tolist() if is_backed else [None] * len(misses),
        look_alikes=_look_alikes(classifier, unit_rows(sums_by(enrolled.labels, plain))),
        warnings=_misses_nearly_everyone(fit, plain, misses if is_backed else None)
        + _laxity(settings)
        + _confusions(fit)
        + _wide_refusals(fit),
    )


def _flaw(conditions: Floats) -> str | None:
    return CONDITIONS[conditions.argmax()] if conditions[PLAIN] < 1 - SURE_FLAW else None


def _look_alikes(classifier: Classifier, features: Floats) -> list[LookAlike[int]]:
    """Pairs in which one person's photos come close to opening the door as the other."""
    people, scores = classifier.rank(features)
    pairs: dict[tuple[int, int], float] = {}
    for first, place in zip(*np.nonzero(scores >= classifier.threshold - 0.2 * SIGMA), strict=True):
        if (second := int(people[first, place])) != first:
            pair = (min(int(first), second), max(int(first), second))
            pairs[pair] = max(pairs.get(pair, -np.inf), float(scores[first, place]))
    ranked = sorted(pairs.items(), key=lambda item: -item[1])
    return [LookAlike(*pair, score >= classifier.threshold + DUPLICATE_MARGIN) for pair, score in ranked]


def _misses_nearly_everyone(fit: Fit, photos: Floats, misses: Floats | None) -> list[str]:
    """Where no misses can be expected, it still shows if the very photos that were enrolled fail."""
    classifier, some = fit.classifier, photos[:: -(-len(photos) // 200)]
    missed = classifier.rank(some)[1][:, 0] < classifier.threshold + SIGMA if misses is None else misses
    if (share := float(missed.mean())) < MOST_MISSED:
        return []
    remedy = (
        "check that --strangers shows no one who is enrolled"
        if fit.strangers_raised_threshold
        else "add clearer photos, or choose a larger --fpir"
    )
    return [f"This bundle will miss {'nearly everyone' if share >= 0.8 else 'most visits'}; {remedy}."]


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
