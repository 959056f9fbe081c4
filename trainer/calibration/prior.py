"""The prior: aggregate statistics of generic faces. It holds no image and no one's features."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import MASKED, PLAIN, SIGMA, centered
from doorsight.edge.vision.models import Extractor
from doorsight.trainer.calibration.background import BackgroundModel, fit_background
from doorsight.trainer.calibration.genuine import GenuineLikeness, fit_genuine
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED, RATES, ImpostorTails, measured_tail
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.data.degrade import CONDITIONS
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.variation import compress, learn_variation
from doorsight.trainer.types import Enrolled

SHIPPED = Path(__file__).parent
FEWEST_PEOPLE = 6
MOST_COMPARED = 2500  # faces of each half, which bounds the tables of scores
PIXEL_VARIATIONS = 128
SKETCH = 256
LONGEST_VARIATION = 1.4  # a longer atom is cheaper to use, and V would explain identity too
SHARED_LENGTH = 8.0  # of an atom that holds no identity, and is to be taken out whole


@dataclass(frozen=True, eq=False)
class Prior:
    background: BackgroundModel
    variation: Floats  # V
    tails: ImpostorTails
    genuine: GenuineLikeness
    widening: float  # see `Scorer`
    people: int  # how many it was fitted on
    pixels: bool
    shipped: bool = False

    def scorer(self, kernel: Kernel) -> Scorer:
        return self._linear if kernel == Kernel() else replace(self._linear, kernel=kernel)

    def likeness(self, first: Floats, second: Floats) -> Floats:
        """(n, m) how alike features are, in standard deviations above two strangers."""
        return self._linear.table(first, self._linear.prototypes(second)) / SIGMA

    def centered(self, features: Floats) -> Floats:
        return centered(features, self.background.mean)

    @property
    def self_score(self) -> float:
        """What a photo scores with itself."""
        features = self._linear.strangers[:20]
        return float(self.likeness(features, features).diagonal().mean()) * SIGMA

    @cached_property
    def _linear(self) -> Scorer:
        return Scorer(self.background, self.variation, self.pixels, Kernel(), self.widening)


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
    background = BackgroundModel(*(arrays[name] for name in BackgroundModel._fields))
    tails = ImpostorTails(arrays["scores"])
    genuine = GenuineLikeness(*(arrays[name] for name in GenuineLikeness._fields))
    widening = float(arrays["widening"])
    people = int(arrays["people"])
    return Prior(background, arrays["variation"], tails, genuine, widening, people, pixels, shipped=True)


def _fit(generic: Enrolled, pixels: bool) -> Prior:
    people = len(generic.names)
    labels = generic.labels
    if people < FEWEST_PEOPLE:
        raise DoorsightError(
            f"--generic has {people} people, too few to show what strangers are like; "
            f"give it at least {FEWEST_PEOPLE}, and better some hundreds."
        )
    outputs = generic.descriptions.reshape(len(labels), len(CONDITIONS), 2, -1)
    surveys = unit_rows(outputs)
    lengths = np.linalg.norm(outputs[:, :, 1], axis=2)
    # The tail is measured on each half of the people, with a model that has seen only the other half.
    halves = []
    for half in (labels % 2 == 0, labels % 2 == 1):
        scorer = _fit_scorer(surveys[~half], labels[~half], pixels)
        compared = np.flatnonzero(half)[:: -(-half.sum() // MOST_COMPARED)]
        halves.append(_Pairs(scorer, surveys[compared], lengths[compared], labels[compared]))
    scores = np.empty((KINDS, len(CONDITIONS), len(RATES)))
    for kind, visitor in np.ndindex(KINDS, len(CONDITIONS)):
        strangers, pairs = zip(*(half.strangers(kind, visitor) for half in halves), strict=True)
        scores[kind, visitor] = measured_tail(np.concatenate(strangers), sum(pairs))
    own = (half.genuine(condition) for half in halves for condition in range(POOLED))
    genuine = fit_genuine(*map(np.concatenate, zip(*own, strict=True)))
    whole = _fit_scorer(surveys, labels, pixels)
    plain = np.concatenate([half.strangers(PLAIN, PLAIN)[0] for half in halves])
    # The halves give the tail's shape. Its width on the whole model's scale is taken to be no less than 1.
    width = max(float(np.ptp(np.percentile(plain, (16, 84)))) / 2 / SIGMA, 1e-3)
    return Prior(
        whole.background, whole.variation, ImpostorTails(scores / width), genuine, max(1, width), people, pixels
    )


def _fit_scorer(surveys: Floats, labels: Ints, pixels: bool) -> Scorer:
    background = fit_background(surveys)
    variation = _pixel_variation(surveys, labels, background) if pixels else _shared_directions(background)
    return Scorer(background, variation.astype(np.float32), pixels, Kernel())


def _shared_directions(background: BackgroundModel) -> Floats:
    """V for embeddings: the mean face, of which each site has more or less than the generic people, and the mask.

    The network has spread all other variation evenly over its directions, so further atoms only take out identity.
    """
    means = background.mean + background.centers[[PLAIN, MASKED]] @ background.basis
    _, strengths, directions = np.linalg.svd(means, full_matrices=False)
    shared: Floats = SHARED_LENGTH * directions[strengths > 1e-3]
    return shared


def _pixel_variation(surveys: Floats, labels: Ints, background: BackgroundModel) -> Floats:
    """IDGL's V, from each person's own photos and from each photo's spoiled copies, which count half as much."""
    faces = unit_rows(surveys[:, :, 0] - background.mean)
    seen = surveys[:, :, 0].any(axis=2)
    natural = learn_variation(faces[:, 0], labels)
    flaws = learn_variation(faces[seen], np.nonzero(seen)[0])
    weight = np.sqrt(0.5 * max(len(natural), 1) / max(len(flaws), 1))
    rows = np.vstack([natural, weight * flaws])
    if rows.shape[1] > SKETCH:  # the leading directions of long features, without a full decomposition
        from sklearn.utils.extmath import randomized_svd  # as in `fit_background`

        _, strengths, directions = randomized_svd(rows, min(SKETCH, len(rows)), n_iter=1, random_state=0)
        rows = strengths[:, None] * directions
    variation = compress(rows, PIXEL_VARIATIONS)
    scaled: Floats = variation * LONGEST_VARIATION / np.linalg.norm(variation, axis=1).max(initial=1e-6)
    return scaled


class _Pairs:
    """Generic faces of each kind, enrolled and at the door."""

    def __init__(self, scorer: Scorer, surveys: Floats, lengths: Floats, labels: Ints) -> None:
        self._scorer = scorer
        self._lengths = lengths
        self._enrolled: list[tuple[Floats, Ints]] = []
        self._visitors: list[tuple[Floats, Ints]] = []
        self._photos = []  # which photo each face is of
        for condition in range(POOLED):
            seen = np.flatnonzero(surveys[:, condition, 0].any(axis=1))
            at_door, enrolled = surveys[seen, condition].transpose(1, 0, 2)
            self._enrolled.append((scorer.restored(enrolled, scorer.background.conditions(at_door)), labels[seen]))
            self._visitors.append((at_door, labels[seen]))
            self._photos.append(seen)
        several = np.flatnonzero(np.bincount(labels) >= 3)
        plain_faces, _ = self._enrolled[PLAIN]
        self._enrolled.append((unit_rows(sums_by(labels, plain_faces)[several]), several))
        self._scales = [scorer.scale(unit_rows(faces)) if len(faces) else None for faces, _ in self._enrolled]

    def strangers(self, kind: int, visitor: int) -> tuple[Floats, int]:
        """The scores of strangers, and how many pairs of people they come from."""
        prototypes, owners = self._enrolled[kind]
        features, callers = self._visitors[visitor]
        if not (len(owners) and len(callers)):
            return np.empty(0), 0
        table = self._scorer.table(features, unit_rows(prototypes), self._scales[kind])
        pairs = min(len(owners) * len(np.unique(callers)), len(np.unique(owners)) * len(callers))
        return table[callers[:, None] != owners], pairs

    def genuine(self, condition: int) -> tuple[Floats, Floats, Floats]:
        """For photos in this condition and other, plain ones of the same person: what `fit_genuine` takes."""
        prototypes, owners = self._enrolled[condition]
        features, callers = self._visitors[PLAIN]
        photos = self._photos[condition]
        visit, photo = np.nonzero((callers[:, None] == owners) & (self._photos[PLAIN][:, None] != photos))
        likeness = self._scorer.likeness(features, unit_rows(prototypes))[visit, photo]
        conditions = self._scorer.background.conditions(self._visitors[condition][0])
        return conditions[photo], self._lengths[photos[photo], condition], likeness
