"""From enrollment photos and sightings to a calibrated classifier."""

from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.calibration.threshold import Calibration, check_fpir
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.algorithm import recover_prototypes
from doorsight.trainer.openset.active import Standings, select_questions
from doorsight.trainer.openset.pseudolabel import NO_ONE, Known, Tracks, label_all, pseudolabel
from doorsight.trainer.report.diagnostics import expectations, flaws, look_alikes
from doorsight.trainer.types import Enrolled, Learned, LearningSettings, Sighted

LEARNING_SHARE = 0.5  # of the stranger rate, for the risk of learning a stranger


def learn(
    enrolled: Enrolled,
    sighted: Sighted | None,
    prior: Prior,
    settings: LearningSettings,
    strangers: Floats | None = None,
) -> Learned:
    """`strangers` are features of a site's own strangers, (n, d), to calibrate on."""
    check_fpir(settings.fpir)
    names, scorer = enrolled.names, prior.scorer(settings.kernel)
    plain, better = enrolled.descriptions[:, 0], enrolled.descriptions[:, 1]
    conditions = prior.population.conditions(plain)
    photos = scorer.restored(better, conditions)
    calibration = Calibration.begin(prior, scorer, settings.cropped)
    calibration = _seeing(calibration, plain, enrolled.labels, unit_rows(sums_by(enrolled.labels, photos)))

    sighted = sighted or Sighted(plain[:0], enrolled.labels[:0])
    members, tracks, owners = _tracks(sighted, scorer, len(names))
    known = _known(photos, enrolled.labels, conditions, tracks, owners)
    unlabeled = np.flatnonzero(owners == NO_ONE)
    free, feedback = tracks[unlabeled], None
    if len(unlabeled) and settings.closed_set:
        owners[unlabeled] = label_all(known, free, scorer)
    elif len(unlabeled):
        feedback = pseudolabel(names, known, free, scorer, calibration, LEARNING_SHARE * settings.fpir)
        owners[unlabeled] = feedback.owners

    taken = unlabeled[owners[unlabeled] != NO_ONE]
    faces, labels = np.vstack([known.faces, tracks.faces[taken]]), np.concatenate([known.labels, owners[taken]])
    prototypes, kept = _recover(faces, labels, len(known.faces))
    owners[taken[~kept[len(known.faces) :]]] = NO_ONE
    faces, labels = unit_rows(faces[kept]), labels[kept]

    kinds, seen = _kinds(labels, conditions, enrolled.labels), owners != NO_ONE
    classifier = scorer.classifier(names, prototypes, faces, labels)
    if seen.any():
        calibration = _seeing(calibration, tracks.features[seen], owners[seen], prototypes)
    rate = settings.fpir * (1 - LEARNING_SHARE if len(taken) else 1)
    threshold, doubt, basis = calibration.settle(classifier, kinds, rate, strangers)
    gallery = msgspec.structs.replace(classifier.gallery, threshold=threshold, fpir=settings.fpir, doubt=doubt)
    classifier = replace(classifier, gallery=gallery)

    table = partial(scorer.table, prototypes=prototypes, scale=classifier.znorm)
    expected, misses = expectations(prior, kinds, labels, threshold)
    standings = Standings(table, expected, misses, np.bincount(owners[seen], minlength=len(names)) > 0)
    loose = [members[track] for track in unlabeled]
    questions, unknown = select_questions(feedback, free, loose, standings) if feedback else ([], [])
    alike = look_alikes(classifier, unit_rows(sums_by(enrolled.labels, plain)))
    assigned = _assigned(members, owners)
    return Learned(classifier, basis, flaws(conditions), misses.tolist(), alike, assigned, questions, unknown)


def _seeing(calibration: Calibration, features: Floats, labels: Ints, prototypes: Floats) -> Calibration:
    """With what the first face of each of these people shows of the site."""
    people, first = np.unique(labels, return_index=True)
    return calibration.seeing(features[first], prototypes[people])


def _known(photos: Floats, photo_labels: Ints, conditions: Floats, tracks: Tracks, owners: Ints) -> Known:
    """The enrollment photos, and the tracks that the operator has confirmed."""
    confirmed = owners != NO_ONE
    faces, labels = np.vstack([photos, tracks.faces[confirmed]]), np.concatenate([photo_labels, owners[confirmed]])
    at_door = np.zeros((photo_labels.max() + 1, photos.shape[1]), photos.dtype)
    at_door[owners[confirmed]] = tracks.features[confirmed]
    return Known(faces, labels, _kinds(labels, conditions, photo_labels), at_door)


def _assigned(members: list[Ints], owners: Ints) -> list[int | None]:
    """Whose each sighting is, from whose each track is."""
    assigned: list[int | None] = [None] * sum(map(len, members))
    for track in np.flatnonzero(owners != NO_ONE):
        for sighting in members[track]:
            assigned[sighting] = int(owners[track])
    return assigned


def _tracks(sighted: Sighted, scorer: Scorer, people_count: int) -> tuple[list[Ints], Tracks, Ints]:
    """Each track's sightings, its face, and whose the operator says it is."""
    track_of = np.unique(sighted.tracks, return_inverse=True)[1]
    members: list[Ints] = [*np.split(np.argsort(track_of, kind="stable"), np.cumsum(np.bincount(track_of)))[:-1]]
    features = unit_rows(sums_by(track_of, sighted.features))
    faces = scorer.restored(features, scorer.population.conditions(features))
    refused: dict[int, list[set[int]]] = {}
    for sighting, people in sighted.rejected.items():
        refused.setdefault(int(track_of[sighting]), []).append(people)
    for sighting in sighted.ignored:
        refused.setdefault(int(track_of[sighting]), []).append(set(range(people_count)))
    owners = np.full(len(members), NO_ONE)
    for sighting, person in sighted.confirmed.items():
        if not any(person in people for people in refused.get(int(track_of[sighting]), ())):
            owners[track_of[sighting]] = person
    return members, Tracks(features, faces, refused), owners


def _kinds(labels: Ints, conditions: Floats, photo_labels: Ints) -> Floats:
    """(people, KINDS) someone with one face has its condition, and someone with more is pooled."""
    kinds = np.zeros((labels.max() + 1, KINDS))
    kinds[photo_labels, :POOLED] = conditions
    kinds[np.bincount(labels) > 1] = np.eye(KINDS)[POOLED]
    return kinds


def _recover(faces: Floats, labels: Ints, certain: int) -> tuple[Floats, Flags]:
    """P, and which faces SSLRR leaves with their person, as it does the first `certain`."""
    if len(labels) == labels.max() + 1:
        return unit_rows(sums_by(labels, faces)), np.ones(len(labels), bool)
    recovery = recover_prototypes(unit_rows(faces), labels, np.arange(len(labels)) < certain)
    kept = recovery.labels == labels
    return unit_rows(sums_by(labels, faces * (recovery.weights * kept)[:, None])), kept
