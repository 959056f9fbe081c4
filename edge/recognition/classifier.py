"""From a face's features to a name, or to no one. `Classifier.classify` is the one rule for photos and doors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.recognition.dictionary import Coding, CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.refusals import Refusals
from doorsight.edge.recognition.znorm import SIGMA, ZNorm, centered

CLEAR_LEAD = 1.5 * SIGMA  # that the best of two people who both fit must have
ATOMS_WORTH = 0.88  # beside the prototype: several atoms fit anyone a little better than one does
DENSE = 0.01  # below this lam everyone is in the code, and the smallest residual names the face best
REFUSED = 0.1 * SIGMA  # how far below the threshold a refused face scores, at least
NAMELESS = ""  # the name of a face in the gallery that holds no key
NO_LIKENESS = -1.0  # the score of a feature that is empty or not a number


class Match(NamedTuple):
    person: str | None  # None below the threshold
    closest: str
    score: float


class Gallery(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The part of a classifier that is not arrays."""

    people: list[str]
    kernel: Kernel  # an explicit one is applied before centering, and the dictionary's is then linear
    coding: CodingSettings
    threshold: float = 1e9  # no one is admitted until there is a calibration
    fpir: float = 0.0
    masked_atoms: bool = False  # each person's second atom is their face in a mask
    # What an approach needs beyond the threshold. Only bundles of 0.1.0 have one: later, each person's scale holds it.
    approach_margin: float | None = msgspec.field(default=None, name="doubt")


@dataclass(frozen=True, eq=False)
class Classifier:
    gallery: Gallery
    dictionary: Dictionary
    znorm: ZNorm
    refusals: Refusals | None = None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], gallery: Gallery) -> "Classifier":
        stored = ZNorm._field_defaults | dict(arrays)
        znorm = ZNorm(*(stored[name] for name in ZNorm._fields))
        refusals = Refusals(*(arrays[name] for name in Refusals._fields)) if "refused_faces" in arrays else None
        return cls(gallery, Dictionary.from_arrays(arrays, gallery.coding), znorm, refusals)

    def to_arrays(self) -> dict[str, Any]:
        arrays = self.dictionary.to_arrays() | self.znorm._asdict() | (self.refusals._asdict() if self.refusals else {})
        return {name: array for name, array in arrays.items() if array is not None}

    @property
    def people(self) -> list[str]:
        return self.gallery.people

    @property
    def threshold(self) -> float:
        return self.gallery.threshold

    @property
    def fpir(self) -> float:
        return self.gallery.fpir

    @property
    def photo_atom(self) -> int:
        """Which of a person's atoms stands for their photos alone, if `znorm` has a scale for it."""
        return 1 + self.gallery.masked_atoms

    def comparable(self, features: Floats) -> Floats:
        """Features as unit vectors whose cosine is near 0 for different people, whatever the extractor."""
        return centered(self.gallery.kernel.lift(features), self.znorm.center)

    def classify(self, features: Floats, *, price: float = 0.0) -> list[Match]:
        """One match for each row of `features`. A face that has been tried before pays `price` off its score."""
        if not len(features):
            return []
        people, scores = self.rank(features)
        matches = []
        for index, ranked_scores in zip(people[:, 0].tolist(), scores[:, :2].tolist(), strict=True):
            name = self.people[index]
            score = ranked_scores[0]
            if len(ranked_scores) > 1 and ranked_scores[1] >= self.threshold:
                # Two people fit. Without a clear lead, the better one's score falls below the threshold.
                lead = score - ranked_scores[1]
                score = min(score, self.threshold + lead - CLEAR_LEAD)
            score -= price
            if name == NAMELESS:
                score = min(score, self.threshold - REFUSED)
            matches.append(Match(name if score >= self.threshold else None, name, score))
        return matches

    def rank(self, features: Floats) -> tuple[Ints, Floats]:
        """(n, k) each face's shortlist of people and their scores, the best first."""
        usable = np.isfinite(features).all(axis=1, keepdims=True) & features.any(axis=1, keepdims=True)
        features = np.where(usable, features, 0)
        faces = self.comparable(features)
        coding = self.dictionary.code(faces)
        masked = coding.cosines(coding.products[..., 1]) if self.gallery.masked_atoms else None
        photo = None if self.znorm.photo_gains is None else coding.cosines(coding.products[..., self.photo_atom])
        scores = self.znorm.scores(features, faces, _likeness(coding), coding.people, masked, photo)
        if self.refusals:
            leads = self.refusals.leads(faces, coding.people, self.dictionary.prototypes)
            scores = np.where(leads < 0, np.minimum(scores, self.threshold + leads - REFUSED), scores)
        scores = np.where(usable, scores, NO_LIKENESS)
        merit = coding.drop if self.gallery.coding.lam < DENSE else scores
        rows = np.arange(len(scores))[:, None]
        order = np.argsort(-merit, axis=1)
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
