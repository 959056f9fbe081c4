"""From a face's features to a name, or to no one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.recognition.dictionary import Coding, CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import SIGMA, ZNorm, centered

CLEAR_LEAD = 1.5 * SIGMA  # that the best of two people who both fit must have
ATOMS_WORTH = 0.88  # beside the prototype: several atoms fit anyone a little better than one does
DENSE = 0.01  # below this lam everyone is in the code, and the smallest residual names the face best
NO_LIKENESS = -1.0  # the score of a feature that is empty or not a number


class Match(NamedTuple):
    person: str | None  # None below the threshold
    closest: str
    score: float


class Gallery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The part of a classifier that is not arrays."""

    people: list[str]
    kernel: Kernel  # an explicit one is applied before centering, and the dictionary's is then linear
    coding: CodingSettings
    threshold: float = 1e9  # no one is admitted until there is a calibration
    fpir: float = 0.0
    doubt: float = 0.0  # what an approach needs beyond the threshold, as strangers may share the enrolled's camera


@dataclass(frozen=True, eq=False)
class Classifier:
    gallery: Gallery
    dictionary: Dictionary
    znorm: ZNorm

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats], gallery: Gallery) -> "Classifier":
        znorm = ZNorm(*(arrays[name] for name in ZNorm._fields))
        return cls(gallery, Dictionary.from_arrays(arrays, gallery.coding), znorm)

    def to_arrays(self) -> dict[str, Floats]:
        return self.dictionary.to_arrays() | self.znorm._asdict()

    @property
    def people(self) -> list[str]:
        return self.gallery.people

    @property
    def threshold(self) -> float:
        return self.gallery.threshold

    @property
    def fpir(self) -> float:
        return self.gallery.fpir

    def comparable(self, features: Floats) -> Floats:
        """Features as unit vectors whose cosine is near 0 for different people, whatever the extractor."""
        return centered(self.gallery.kernel.lift(features), self.znorm.center)

    def classify(self, features: Floats) -> list[Match]:
        """One match for each row of `features`, judged as a single photo."""
        if not len(features):
            return []
        people, scores = self.rank(features)
        matches = []
        for index, (score, *others) in zip(people[:, 0].tolist(), scores[:, :2].tolist(), strict=True):
            if others and others[0] >= self.threshold:  # without a clear lead, this falls below the threshold
                score = min(score, self.threshold + score - others[0] - CLEAR_LEAD)
            name = self.people[index]
            matches.append(Match(name if score >= self.threshold else None, name, score))
        return matches

    def rank(self, features: Floats) -> tuple[Ints, Floats]:
        """(n, k) each face's shortlist of people and their scores, the best first."""
        usable = np.isfinite(features).all(axis=1, keepdims=True) & features.any(axis=1, keepdims=True)
        features = np.where(usable, features, 0)
        coding = self.dictionary.code(self.comparable(features))
        scores = np.where(usable, self.znorm.scores(features, _likeness(coding), coding.people), NO_LIKENESS)
        merit = coding.drop if self.gallery.coding.lam < DENSE else scores
        rows, order = np.arange(len(scores))[:, None], np.argsort(-merit, axis=1)
        return coding.people[rows, order], scores[rows, order]


def _likeness(coding: Coding) -> Floats:
    """(n, k) the cosine of a face, less V's share, with the best that each person's atoms make of it.

    That is their part of the code. Where the code leaves them out, it is their prototype.
    """
    with_prototype = coding.products[..., 0]
    with_part = (coding.theta * coding.products).sum(axis=-1)
    part_length = np.sqrt(np.maximum(2 * with_part - coding.drop, 1e-6))
    # Atoms explain the negative of a face as well as the face.
    best = np.where(
        with_prototype > 0, np.maximum(with_prototype, ATOMS_WORTH * with_part / part_length), with_prototype
    )
    return coding.cosines(best)
