"""From enrollment photos and sightings to a calibrated classifier."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.znorm import PLAIN, SIGMA, ZNorm
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.calibration.threshold import Calibration, check_fpir
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.data import enhance
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.algorithm import recover_prototypes
from doorsight.trainer.kcsdl.atoms import learn_single_atoms
from doorsight.trainer.openset.pseudolabel import NO_ONE, Known, Tracks, label_all, pseudolabel, tracks_of
from doorsight.trainer.openset.refusals import RefusedFace, find_refused, refusals_for
from doorsight.trainer.types import Enrolled, LearningSettings, Sighted

COSTLY_SHIFT = 0.5 * SIGMA  # that the door's camera adds to a bar, from which a person also keeps their photos' bar


class Samples(NamedTuple):
    """Photos and tracks that people are known by."""

    faces: Floats  # (n, d) restored, each as long as it is reliable
    labels: Ints
    conditions: Floats  # (n, conditions)
    likeness: Floats  # (n,) the cosine to expect of each with a later visit of its person

    def joined(self, other: "Samples") -> "Samples":
        return Samples._make(np.concatenate(parts) for parts in zip(self, other, strict=True))

    def where(self, kept: Flags) -> "Samples":
        return Samples(self.faces[kept], self.labels[kept], self.conditions[kept], self.likeness[kept])

    @property
    def best_likeness(self) -> Floats:
        """(people,) that of each person's best face."""
        best = np.full(self.labels.max() + 1, -np.inf)
        with np.errstate(invalid="ignore"):  # a prior that can expect nothing gives NaN
            np.maximum.at(best, self.labels, self.likeness)
        return best

    @property
    def pooling_gains(self) -> Floats:
        """(people,) how many times nearer to a visit the sum of a person's faces is than the best of them.

        The sum's cosine is the sum of the cosines with each, over its length. So photos that share a flaw, or that are
        nearly the same, add little to one another.
        """
        products = np.bincount(self.labels, np.linalg.norm(self.faces, axis=1) * self.likeness)
        lengths = np.linalg.norm(sums_by(self.labels, self.faces), axis=1)
        gains = np.nan_to_num(products / np.maximum(lengths * self.best_likeness, 1e-6), nan=1)
        bounded: Floats = np.maximum(gains, 1)
        return bounded

    @property
    def pooled_likeness(self) -> Floats:
        return self.best_likeness * self.pooling_gains

    @property
    def kinds(self) -> Floats:
        """(people, KINDS) each person's conditions. The plain faces of someone who has several are pooled."""
        counts = np.bincount(self.labels)
        kinds = np.zeros((len(counts), KINDS))
        kinds[:, :POOLED] = sums_by(self.labels, self.conditions) / counts[:, None]
        has_several = counts > 1
        kinds[has_several, POOLED] = kinds[has_several, PLAIN]
        kinds[has_several, PLAIN] = 0
        return kinds


@dataclass(frozen=True)
class Fit:
    """The classifier, and what questions and diagnostics need to know of how it came about."""

    classifier: Classifier
    basis: str  # a sentence on what the threshold rests on
    strangers_raised_threshold: bool
    calibration: Calibration  # by the photos alone
    photos: Samples
    samples: Samples  # the photos, and the tracks that were learned from
    tracks: Tracks
    owners: Ints  # (tracks,) who learned from each, or NO_ONE
    groups: Ints  # (tracks,) equal for one face; NO_ONE for those that were answered or ignored, and for a closed set
    refused: list[RefusedFace]

    @property
    def assigned(self) -> list[int | None]:
        """Who learned from each sighting."""
        return [None if owner == NO_ONE else owner for owner in self.owners[self.tracks.of_sighting].tolist()]

    def visit_scores(self, scale: ZNorm) -> Floats:
        """(people, quantiles) what each person's plain visits will score on `scale`; NaN if the prior can't tell."""
        dictionary = self.classifier.dictionary
        deviations = self.calibration.prior.genuine.deviations

        def scores(samples: Samples, gains: Floats, shifts: Floats) -> Floats:
            cosines = np.minimum(samples.pooled_likeness[:, None] + deviations, 1)
            return gains[:, PLAIN, None] * dictionary.settings.kernel(cosines) + shifts[:, PLAIN, None]

        best = scores(self.samples, scale.gains, scale.shifts)
        if scale.photo_gains is not None and scale.photo_shifts is not None:
            best = np.maximum(best, scores(self.photos, scale.photo_gains, scale.photo_shifts))
        if scale.cohort is not None:
            best -= (self.samples.pooled_likeness * (scale.cohort * dictionary.prototypes).sum(axis=1))[:, None]
        return best


def fit(
    enrolled: Enrolled,
    sighted: Sighted | None,
    prior: Prior,
    settings: LearningSettings,
    strangers: Floats | None = None,
) -> Fit:
    """`strangers` are features of a site's own strangers, (n, d), to calibrate on.

    The threshold and everyone's bars come from the photos alone. Sightings then move the bars of those who learn.
    """
    check_fpir(settings.fpir)
    scorer = prior.scorer(settings.kernel)
    photos = _photos(enrolled, prior, scorer)
    prototypes, _ = _recover(photos, len(photos.faces))
    # A close call is judged by a mean of views, in which look-alikes are nearer too.
    _, first_photos = np.unique(enrolled.labels, return_index=True)
    views = enrolled.descriptions[first_photos, enhance.BETTER]
    calibration = Calibration.of_photos(prior, scorer, views, prototypes, cropped=settings.cropped)
    by_photos = _classifier(enrolled, photos, prototypes, scorer)
    settled = calibration.settle(by_photos, photos.kinds, settings.fpir, strangers)

    no_sightings = Sighted(views[:0], enrolled.labels[:0])
    tracks, confirmed, ignored = tracks_of(sighted or no_sightings, scorer)
    seen = Samples(tracks.faces, confirmed, tracks.conditions, prior.genuine.expected(tracks.conditions))
    is_confirmed = confirmed != NO_ONE
    is_open = ~is_confirmed & ~ignored
    certain = photos.joined(seen.where(is_confirmed))
    known = Known(certain.faces, certain.labels, certain.kinds, tracks.features[is_confirmed], confirmed[is_confirmed])

    owners = confirmed.copy()
    groups = np.full(len(confirmed), NO_ONE)
    if is_open.any() and settings.closed_set:
        owners[is_open] = label_all(known, tracks[is_open], scorer)
    elif is_open.any():
        open_tracks = tracks[is_open]
        owners[is_open], groups[is_open] = pseudolabel(enrolled.names, known, open_tracks, calibration, settings.fpir)
    refused = find_refused(known, tracks, owners, groups, scorer)
    for face in refused:
        owners[face.others] = NO_ONE

    classifier = settled.classifier
    samples = photos
    if (owners != NO_ONE).any():
        is_estimated = is_open & (owners != NO_ONE)
        samples = certain.joined(seen._replace(labels=owners).where(is_estimated))
        recovered, is_kept = _recover(samples, len(certain.faces))
        overruled = np.flatnonzero(is_estimated)[~is_kept[len(certain.faces) :]]
        owners[overruled] = NO_ONE
        samples = samples.where(is_kept)

        has_learned = np.isin(np.arange(len(prototypes)), owners)
        recovered = np.where(has_learned[:, None], recovered, prototypes)
        at_door = calibration.on_camera(np.flatnonzero(has_learned), recovered, *tracks.visitors(owners, groups))
        # Where the door's camera raises a bar by much, learning would lose visits that the photos alone let in.
        # Such a person can be named either way, and each way gets half of their share of the stranger rate.
        keeps_photos = at_door.site.shifts > calibration.site.shifts + COSTLY_SHIFT
        shares: Floats = np.where(keeps_photos, 0.5, 1.0) * has_learned
        photo_atoms = prototypes * keeps_photos[:, None] if keeps_photos.any() else None
        classifier = _classifier(enrolled, samples, recovered, scorer, photo_atoms)
        classifier = at_door.resettle(settled, classifier, samples.kinds, shares, shares * keeps_photos)

    margins = np.array([_above_threshold(face, tracks, [settled.classifier, classifier], scorer) for face in refused])
    refusals = refusals_for(refused, tracks.features, samples.faces, samples.labels, scorer, margins)
    classifier = replace(classifier, refusals=refusals)
    was_raised = classifier.threshold > settled.generic_threshold
    return Fit(classifier, settled.basis, was_raised, calibration, photos, samples, tracks, owners, groups, refused)


def _photos(enrolled: Enrolled, prior: Prior, scorer: Scorer) -> Samples:
    rows = enrolled.descriptions
    conditions = prior.background.conditions(rows[:, enhance.PLAIN], enhance.possible_conditions(rows))
    lengths = np.linalg.norm(rows[:, enhance.UNSCALED], axis=1) if rows.shape[1] > enhance.UNSCALED else None
    faces = scorer.restored(rows[:, enhance.BETTER], conditions)
    return Samples(faces, enrolled.labels, conditions, prior.genuine.expected(conditions, lengths))


def _classifier(
    enrolled: Enrolled, samples: Samples, prototypes: Floats, scorer: Scorer, photos: Floats | None = None
) -> Classifier:
    """Each person's atoms: the prototype, their face in a mask, any that their `photos` alone give, and their looks."""
    faces = unit_rows(samples.faces)
    variants = enrolled.descriptions[:, enhance.FIRST_MASKED :]
    masked = None
    if variants.size and not scorer.pixels:
        painted = scorer.prototypes(np.concatenate(variants))
        labels = np.concatenate([enrolled.labels.repeat(variants.shape[1]), samples.labels])
        masked = learn_single_atoms(np.vstack([painted, faces]), labels, scorer.coding(1))
    return scorer.classifier(enrolled.names, prototypes, faces, samples.labels, masked, photos)


def _recover(samples: Samples, certain: int) -> tuple[Floats, Flags]:
    """P, and which faces SSLRR leaves with their person, as it does the first `certain`."""
    faces = samples.faces
    labels = samples.labels
    if len(labels) == labels.max() + 1:
        return unit_rows(sums_by(labels, faces)), np.ones(len(labels), bool)
    recovery = recover_prototypes(unit_rows(faces), labels, np.arange(len(labels)) < certain)
    kept = recovery.labels == labels
    return unit_rows(sums_by(labels, faces * (recovery.weights * kept)[:, None])), kept


def _above_threshold(face: RefusedFace, tracks: Tracks, classifiers: list[Classifier], scorer: Scorer) -> float:
    """How far above the threshold a refused face gets with its person, at most."""
    features = tracks.features[np.concatenate([face.answered, face.others])]
    people = np.full(len(features), face.person)
    margins = []
    for classifier in classifiers:
        scores = scorer.paired(features, classifier.dictionary.prototypes[people], classifier.znorm, people)
        margins.append(float(scores.max()) - classifier.threshold)
    return max(margins)
