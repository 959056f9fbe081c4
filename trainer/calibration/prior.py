"""The prior: aggregate statistics of generic faces. It holds no image and no one's features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.utils.extmath import randomized_svd

from doorsight.edge.arrays import Floats, Ints, unit_rows
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import SIGMA, centered
from doorsight.edge.vision.models import Extractor
from doorsight.trainer.calibration.background import BackgroundModel, fit_background
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED, ImpostorTails, measured_tail
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.data.degrade import CONDITIONS
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.variation import compress, learn_variation
from doorsight.trainer.types import Enrolled

SHIPPED = Path(__file__).parent
FEWEST_PEOPLE = 6
MOST_COMPARED = 2500  # faces of each half, which bounds the tables of scores
VARIATIONS, PIXEL_VARIATIONS, SKETCH = 32, 128, 256
LONGEST_VARIATION = 1.4  # a longer atom is cheaper to use, and V would explain identity too


@dataclass(frozen=True, eq=False)
class Prior:
    population: BackgroundModel
    variation: Floats  # V
    tails: ImpostorTails
    widening: float  # see `Scorer`
    people: int  # how many it was fitted on
    pixels: bool
    shipped: bool = False

    def scorer(self, kernel: Kernel) -> Scorer:
        return Scorer(self.population, self.variation, self.pixels, kernel, self.widening)

    def likeness(self, first: Floats, second: Floats) -> Floats:
        """(n, m) how alike features are, in standard deviations above two strangers."""
        return self._linear.table(first, self._linear.prototypes(second)) / SIGMA

    def centered(self, features: Floats) -> Floats:
        return centered(features, self.population.mean)

    @property
    def self_score(self) -> float:
        """What a photo scores with itself."""
        features = self._linear.strangers[:20]
        return float(self.likeness(features, features).diagonal().mean()) * SIGMA

    @cached_property
    def _linear(self) -> Scorer:
        return self.scorer(Kernel())


def prior_for(extractor: Extractor, generic: Enrolled | None = None) -> Prior:
    """The prior fitted on `generic` people, described by `enhance.survey`, or else the one that ships."""
    pixels = extractor.name == "pixels"
    if generic is not None:
        return _fit(generic, pixels)
    if extractor.name not in ("sface", "pixels"):
        raise DoorsightError(
            f"No stranger statistics ship for {extractor.name}; "
            "add --generic DIR, with a few photos each of many people who are not enrolled."
        )
    with np.load(SHIPPED / f"{extractor.name}.npz") as stored:
        arrays = {name: array.astype(np.float32) for name, array in stored.items()}
    population = BackgroundModel(*(arrays[name] for name in BackgroundModel._fields))
    tails = ImpostorTails(*(arrays[name] for name in ImpostorTails._fields))
    return Prior(
        population, arrays["variation"], tails, float(arrays["widening"]), int(arrays["people"]), pixels, shipped=True
    )


def _fit(generic: Enrolled, pixels: bool) -> Prior:
    people, labels = len(generic.names), generic.labels
    if people < FEWEST_PEOPLE:
        raise DoorsightError(
            f"--generic has {people} people, too few to show what strangers are like; "
            f"give it at least {FEWEST_PEOPLE}, and better some hundreds."
        )
    surveys = generic.descriptions.reshape(len(labels), len(CONDITIONS), 2, -1)
    # The tail is measured on each half of the people, with a model that has seen only the other half.
    halves = []
    for half in (labels % 2 == 0, labels % 2 == 1):
        scorer = _fit_scorer(surveys[~half], labels[~half], pixels)
        compared = np.flatnonzero(half)[:: -(-half.sum() // MOST_COMPARED)]
        halves.append(_Pairs(scorer, surveys[compared], labels[compared]))
    scores, genuine = [], []
    for kind in range(KINDS):
        row = []
        for visitor in range(KINDS):
            strangers, pairs, _ = zip(*(half.scores(kind, visitor) for half in halves), strict=True)
            row.append(measured_tail(np.concatenate(strangers), sum(pairs)))
        own = np.concatenate([half.scores(kind, 0)[2] for half in halves])
        scores.append(row)
        genuine.append((own.mean(), own.std()) if len(own) > 1 else (np.nan, np.nan))
    whole = _fit_scorer(surveys, labels, pixels)
    plain = np.concatenate([half.scores(0, 0)[0] for half in halves])
    # The halves give the tail's shape. Its width on the whole model's scale is taken to be no less than 1.
    width = max(float(np.ptp(np.percentile(plain, (16, 84)))) / 2 / SIGMA, 1e-3)
    tails, widening = ImpostorTails(np.array(scores) / width, np.array(genuine) / width), max(1, width)
    return Prior(whole.population, whole.variation, tails, widening, people, pixels)


def _fit_scorer(surveys: Floats, labels: Ints, pixels: bool) -> Scorer:
    """V is IDGL's, from each person's own photos and from each photo's spoiled copies, which count half as much."""
    population = fit_background(surveys)
    faces = unit_rows(surveys[:, :, 0] - population.mean)
    seen = surveys[:, :, 0].any(axis=2)
    natural, flaws = learn_variation(faces[:, 0], labels), learn_variation(faces[seen], np.nonzero(seen)[0])
    weight = np.sqrt(0.5 * max(len(natural), 1) / max(len(flaws), 1))
    rows = np.vstack([natural, weight * flaws])
    if rows.shape[1] > SKETCH:  # the leading directions of long features, without a full decomposition
        _, strengths, directions = randomized_svd(rows, min(SKETCH, len(rows)), n_iter=1, random_state=0)
        rows = strengths[:, None] * directions
    variation = compress(rows, PIXEL_VARIATIONS if pixels else VARIATIONS)
    longest = np.linalg.norm(variation, axis=1).max(initial=1e-6)
    return Scorer(population, (variation * LONGEST_VARIATION / longest).astype(np.float32), pixels, Kernel())


class _Pairs:
    """Generic faces of each kind, enrolled and at the door."""

    def __init__(self, scorer: Scorer, surveys: Floats, labels: Ints) -> None:
        self._scorer = scorer
        self._enrolled: list[tuple[Floats, Ints]] = []
        self._visitors: list[tuple[Floats, Ints]] = []
        self._photos = []  # which photo each face is of; a pooled one is of all but its person's first
        for condition in range(POOLED):
            seen = np.flatnonzero(surveys[:, condition, 0].any(axis=1))
            at_door, enrolled = surveys[seen, condition].transpose(1, 0, 2)
            self._enrolled.append((scorer.restored(enrolled, scorer.population.conditions(at_door)), labels[seen]))
            self._visitors.append((at_door, labels[seen]))
            self._photos.append(seen)
        several = np.flatnonzero(np.bincount(labels) >= 3)
        for faces in (self._enrolled, self._visitors):
            faces.append((unit_rows(sums_by(labels, faces[0][0])[several]), several))
        self._scales = [scorer.scale(unit_rows(faces)) if len(faces) else None for faces, _ in self._enrolled]

    def scores(self, kind: int, visitor: int) -> tuple[Floats, int, Floats]:
        """The scores of strangers, how many pairs of people they come from, and the scores of the same person."""
        (prototypes, owners), (features, callers) = self._enrolled[kind], self._visitors[visitor]
        if not (len(owners) and len(callers)):
            return np.empty(0), 0, np.empty(0)
        table = self._scorer.table(features, unit_rows(prototypes), self._scales[kind])
        same = callers[:, None] == owners
        pairs = min(len(owners) * len(np.unique(callers)), len(np.unique(owners)) * len(callers))
        if POOLED in (kind, visitor):
            return table[~same], pairs, np.empty(0)
        return table[~same], pairs, table[same & (self._photos[visitor][:, None] != self._photos[kind])]
