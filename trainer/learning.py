"""From enrollment photos and sightings to a calibrated classifier."""

from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
from scipy.special import ndtr

from edge.arrays import Flags, Floats, Ints, unit_rows
from edge.classifier import Classifier
from edge.scale import STEP
from trainer.calibration import Calibration, check_fpir
from trainer.feedback import NO_ONE, Known, Tracks, feed_back, label_all
from trainer.idgl import recover_prototypes
from trainer.labels import sums_by
from trainer.lessons import Enrolled, Learned, LearningSettings, LookAlike, Sighted
from trainer.prior import Prior
from trainer.questions import Prospects, loose_ends
from trainer.scoring import Scorer
from trainer.spoiling import CONDITIONS
from trainer.tails import KINDS, POOLED

LEARNING_SHARE = 0.5  # of the stranger rate, for the risk of learning a stranger
SURE_FLAW = 0.99
SAME_FACE = 1.0 * STEP  # above the threshold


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
    faces, labels = scorer.restored(better, conditions), enrolled.labels
    photos = unit_rows(sums_by(labels, faces))
    first = np.unique(labels, return_index=True)[1]
    calibration = Calibration.begin(prior, scorer, settings.cropped).seeing(plain[first], photos)

    sighted = sighted or Sighted(plain[:0], labels[:0])
    members, tracks, owners = _tracks(sighted, scorer)
    confirmed = owners != NO_ONE
    faces, labels = np.vstack([faces, tracks.faces[confirmed]]), np.concatenate([labels, owners[confirmed]])
    at_door = np.zeros_like(photos)
    at_door[owners[confirmed]] = tracks.features[confirmed]
    known = Known(faces, labels, _kinds(labels, conditions, enrolled.labels), at_door)
    feedback, unlabeled = None, np.flatnonzero(~confirmed)
    if len(unlabeled) and settings.closed_set:
        owners[unlabeled] = label_all(known, _subset(tracks, unlabeled), scorer)
    elif len(unlabeled):
        feedback = feed_back(
            names, known, _subset(tracks, unlabeled), scorer, calibration, LEARNING_SHARE * settings.fpir
        )
        owners[unlabeled] = feedback.owners
    taken = np.flatnonzero((owners != NO_ONE) & ~confirmed)
    faces, labels = np.vstack([faces, tracks.faces[taken]]), np.concatenate([labels, owners[taken]])
    prototypes, kept = _recover(faces, labels, len(known.faces))
    owners[taken[~kept[len(known.faces) :]]] = NO_ONE
    faces, labels = unit_rows(faces[kept]), labels[kept]

    kinds = _kinds(labels, conditions, enrolled.labels)
    classifier = scorer.classifier(names, prototypes, faces, labels)
    rate = settings.fpir * (1 - LEARNING_SHARE if len(taken) else 1)
    if len(seen := np.flatnonzero(owners != NO_ONE)):
        people, first = np.unique(owners[seen], return_index=True)
        calibration = calibration.seeing(tracks.features[seen[first]], prototypes[people])
    threshold, doubt, basis = calibration.settle(classifier, kinds, rate, strangers)
    gallery = msgspec.structs.replace(classifier.gallery, threshold=threshold, fpir=settings.fpir, doubt=doubt)
    classifier = replace(classifier, gallery=gallery)

    expected, misses = _prospects(prior, kinds, labels, threshold)
    assigned: list[int | None] = [None] * len(sighted.features)
    for track in np.flatnonzero(owners != NO_ONE):
        for sighting in members[track]:
            assigned[sighting] = int(owners[track])
    free = [members[track] for track in unlabeled]
    table = partial(scorer.table, prototypes=prototypes, scale=classifier.scale)
    prospects = Prospects(table, expected, misses, np.bincount(owners[seen], minlength=len(names)) > 0)
    questions, unknown = loose_ends(feedback, _subset(tracks, unlabeled), free, prospects) if feedback else ([], [])
    flaws = [CONDITIONS[row.argmax()] if row[0] < 1 - SURE_FLAW else None for row in conditions]
    alike = _look_alikes(classifier, unit_rows(sums_by(enrolled.labels, plain)))
    return Learned(classifier, basis, flaws, misses.tolist(), alike, assigned, questions, unknown)


def _tracks(sighted: Sighted, scorer: Scorer) -> tuple[list[Ints], Tracks, Ints]:
    """Each track's sightings, its face, and whose the operator says it is."""
    track_of = np.unique(sighted.tracks, return_inverse=True)[1]
    members: list[Ints] = [*np.split(np.argsort(track_of, kind="stable"), np.cumsum(np.bincount(track_of)))[:-1]]
    features = unit_rows(sums_by(track_of, sighted.features))
    faces = scorer.restored(features, scorer.population.conditions(features))
    refused: dict[int, list[set[int]]] = {}
    for sighting, people in sighted.rejected.items():
        refused.setdefault(int(track_of[sighting]), []).append(people)
    owners = np.full(len(members), NO_ONE)
    for sighting, person in sighted.confirmed.items():
        if not any(person in people for people in refused.get(int(track_of[sighting]), ())):
            owners[track_of[sighting]] = person
    return members, Tracks(features, faces, refused), owners


def _subset(tracks: Tracks, rows: Ints) -> Tracks:
    refused = {place: tracks.refused[row] for place, row in enumerate(rows.tolist()) if row in tracks.refused}
    return Tracks(tracks.features[rows], tracks.faces[rows], refused)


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


def _prospects(prior: Prior, kinds: Floats, labels: Ints, threshold: float) -> tuple[Floats, Floats]:
    """Each person's expected score on a plain photo of themselves, and the share of those that will be missed."""
    genuine = np.where(np.isfinite(prior.tails.genuine), prior.tails.genuine, prior.tails.genuine[0])
    mean, spread = (kinds @ np.nan_to_num(genuine, nan=threshold)).T
    # Averaging n faces takes out their noise, which is a share of one face that the scores reveal.
    shared = np.clip(mean / np.maximum(prior.self_score, mean), 0.1, 1)
    mean = mean / np.sqrt(shared + (1 - shared) / np.bincount(labels))
    return mean, ndtr((threshold - mean) / np.maximum(spread, 0.5 * STEP))


def _look_alikes(classifier: Classifier, features: Floats) -> list[LookAlike]:
    """Pairs in which one person's photos come close to opening the door as the other."""
    people, scores = classifier.rank(features)
    pairs: dict[tuple[int, int], float] = {}
    for first, place in zip(*np.nonzero(scores >= classifier.threshold - 0.2 * STEP), strict=True):
        if (second := int(people[first, place])) != first:
            pair = (min(int(first), second), max(int(first), second))
            pairs[pair] = max(pairs.get(pair, -np.inf), float(scores[first, place]))
    ranked = sorted(pairs.items(), key=lambda item: -item[1])
    return [LookAlike(*pair, score, score >= classifier.threshold + SAME_FACE) for pair, score in ranked]
