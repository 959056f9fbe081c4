"""IDGL's label feedback, for the open set: a sighting may belong to no one.

A stranger who is learned has a key for good. So sightings are grouped by face first, which gives a regular one
chance and not fifty, and a group goes to a person only at a score that keeps that chance within its budget.
"""

from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import CLEAR_LEAD
from doorsight.edge.recognition.znorm import SIGMA, ZNorm
from doorsight.trainer.calibration.domain_shift import SAME_CAMERA
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED
from doorsight.trainer.calibration.threshold import Calibration
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.algorithm import idgl
from doorsight.trainer.openset.clustering import group_faces
from doorsight.trainer.types import Sighted

NO_ONE = -1
ROUNDS = 6
FALSE_SHARE = 0.005  # of the groups learned from. It is also the chance that strangers alone teach anything
MEMBER_SHARE = 0.2  # of the risk, for a stranger's face in an enrolled person's group
WAITING_SHARE = 0.8  # of the rest, for people who have learned nothing yet: the fewer they are, the lower their bar
# A regular who is learned gets in at every visit, and relatives are alike in the mean of many photos.
FEW_VISITS, VISIT_PRICE = 3, 0.3 * SIGMA  # off a group's score, times the logarithm of its visits over a few
JOINED_STRANGERS = 0.1  # the chance that a face joins a group of someone else; `_fitting` then leaves it out
DISPUTE_PRICE = 1.0 * SIGMA  # off the score of a group of which the operator has refused less than half


@dataclass(frozen=True)
class Known:
    """Faces whose person is certain: enrollment photos and confirmed sightings."""

    faces: Floats  # (n, d) restored, each as long as it is reliable
    labels: Ints
    kinds: Floats  # (people, KINDS) the chance that each person's prototype is of each kind
    at_door: Floats  # (m, d) the features of the confirmed tracks
    owners: Ints  # (m,) whose those are


@dataclass(frozen=True)
class Tracks:
    """Faces at the door: the mean of each track, or a loose photo."""

    features: Floats
    faces: Floats  # restored
    conditions: Floats
    refused: dict[int, set[int]]  # a track is none of these people
    of_sighting: Ints  # (sightings,) the track of each

    def __getitem__(self, kept: Flags) -> "Tracks":
        rows = np.flatnonzero(kept).tolist()
        refused = {place: self.refused[row] for place, row in enumerate(rows) if row in self.refused}
        return Tracks(self.features[kept], self.faces[kept], self.conditions[kept], refused, self.of_sighting[:0])

    def visitors(self, owners: Ints, groups: Ints) -> tuple[Floats, Ints]:
        """The mean feature of each person who was seen and of each group that went to no one, and whose each is."""
        linked = np.isin(groups, groups[owners != NO_ONE])
        counted = (owners != NO_ONE) | ((groups != NO_ONE) & ~linked)
        keys, rows = np.unique(np.where(owners != NO_ONE, owners, NO_ONE - groups)[counted], return_inverse=True)
        return unit_rows(sums_by(rows, self.features[counted])), np.maximum(keys, NO_ONE)


def tracks_of(sighted: Sighted, scorer: Scorer) -> tuple[Tracks, Ints, Flags]:
    """The tracks, whose the operator says each is, and which are to be ignored."""
    track_of = np.unique(sighted.tracks, return_inverse=True)[1]
    features = unit_rows(sums_by(track_of, sighted.features))
    conditions = scorer.background.conditions(features)
    refused: dict[int, set[int]] = {}
    for sighting, people in sighted.rejected.items():
        track = int(track_of[sighting])
        refused[track] = refused[track] | people if track in refused else people
    owners, ignored = np.full(len(features), NO_ONE), np.isin(np.arange(len(features)), track_of[list(sighted.ignored)])
    for sighting, person in sighted.confirmed.items():
        if not ignored[track := int(track_of[sighting])] and person not in refused.get(track, ()):
            owners[track] = person
    return Tracks(features, scorer.restored(features, conditions), conditions, refused, track_of), owners, ignored


def pseudolabel(
    names: list[str], known: Known, tracks: Tracks, calibration: Calibration, risk: float
) -> tuple[Ints, Ints]:
    """Each track's person or NO_ONE, and its group. A stranger is learned with a chance of at most `risk`."""
    scorer, sums, kinds = calibration.scorer, sums_by(known.labels, known.faces), known.kinds.copy()
    groups = _groups(tracks, unit_rows(sums), calibration)
    features, faces = unit_rows(sums_by(groups, tracks.features)), sums_by(groups, tracks.faces)
    linked, sizes, disputes = np.full(len(features), NO_ONE), np.bincount(groups), _disputes(tracks, groups)
    prices = VISIT_PRICE * np.log(np.maximum(sizes / FEW_VISITS, 1))
    for round_ in range(ROUNDS + 1):
        whose, free = np.concatenate([known.owners, linked]), np.flatnonzero(linked == NO_ONE)
        learning, prototypes = np.isin(np.arange(len(names)), whose), unit_rows(sums)
        kinds[learning] = np.eye(KINDS)[POOLED]
        on_camera = calibration.on_camera(
            np.flatnonzero(learning), prototypes, np.vstack([known.at_door, features]), whose
        )
        classifier = on_camera.at_site(scorer.classifier(names, prototypes))
        if round_ == ROUNDS or not len(free):
            break
        people, scores = classifier.rank(features[free])
        for row in np.flatnonzero(np.isin(free, list(disputes))):
            noes = np.array([sum(person in some for some in disputes[free[row]]) for person in people[row].tolist()])
            scores[row] -= np.where(2 * noes >= sizes[free[row]], np.inf, DISPUTE_PRICE * (noes > 0))
        # Until enrolled people are seen to come, every group may be a stranger, and the budget is shared among all.
        rate = min((1 - MEMBER_SHARE) * risk, FALSE_SHARE * (1 + learning.sum()) / len(features))
        thresholds = np.where(
            learning,
            calibration.threshold(kinds[learning], (1 - WAITING_SHARE) * rate, pooled=True),
            calibration.threshold(kinds[~learning], WAITING_SHARE * rate, pooled=True),
        )
        linked[free] = _links(people, scores - prices[free, None], learning, thresholds)
        if not len(new := free[linked[free] != NO_ONE]):
            break
        np.add.at(sums, linked[new], faces[new])
    owners = _without_refused(tracks, linked[groups])
    strict = calibration.threshold(kinds, MEMBER_SHARE * risk)
    owners[~_fitting(tracks, owners, sums, scorer, classifier.znorm, strict)] = NO_ONE
    return owners, groups


def label_all(known: Known, tracks: Tracks, scorer: Scorer) -> Ints:
    """The paper's own feedback, for when no track is a stranger's. Only the operator's no keeps one out."""
    owners = idgl(known.faces, known.labels, tracks.faces, scorer.atoms, scorer.coding(len(known.kinds))).labels
    return _without_refused(tracks, owners)


def _without_refused(tracks: Tracks, owners: Ints) -> Ints:
    owners[[track for track, people in tracks.refused.items() if int(owners[track]) in people]] = NO_ONE
    return owners


def _disputes(tracks: Tracks, groups: Ints) -> dict[int, list[set[int]]]:
    """For each group with refused tracks, whom each of those is not."""
    disputes: dict[int, list[set[int]]] = {}
    for track, people in tracks.refused.items():
        disputes.setdefault(int(groups[track]), []).append(people)
    return disputes


def _groups(tracks: Tracks, photos: Floats, calibration: Calibration) -> Ints:
    faces, per_cosine = unit_rows(tracks.faces), calibration.scorer.per_cosine
    shift, stretch = float(calibration.site.shifts.mean()), float(calibration.site.stretches.mean())
    # Most pairs of tracks are two people, and show what sharing a camera adds. In a small household they are not.
    some = faces[:: -(-len(faces) // 400)]
    shared = np.percentile(some @ some.T, 25) * per_cosine + 0.67 * SIGMA * stretch
    shared = np.clip(shared, 0, max(shift, SAME_CAMERA) + 0.5 * SIGMA)
    others = np.eye(KINDS)[:1] * max(len(faces), 1000)
    least = (stretch * calibration.threshold(others, JOINED_STRANGERS) + shared) / per_cosine
    hints = [(faces[start : start + 500] @ photos.T).argmax(axis=1) for start in range(0, len(faces), 500)]
    return group_faces(faces, least, np.concatenate(hints))


def _links(people: Ints, scores: Floats, learning: Flags, thresholds: Floats) -> Ints:
    """Each group's person, if just one fits."""
    rows, order = np.arange(len(scores))[:, None], np.argsort(-scores, axis=1)
    people, scores = people[rows, order], scores[rows, order]
    best = np.where(scores[:, 0] >= thresholds[people[:, 0]], people[:, 0], NO_ONE)
    if scores.shape[1] > 1:
        best[(scores[:, 1] >= thresholds[people[:, 1]]) & (scores[:, 1] > scores[:, 0] - CLEAR_LEAD)] = NO_ONE
    # A photo vouches for one face. Any further group has to match that face too, in the next round.
    strongest = np.argsort(-scores[:, 0])
    first = np.zeros(len(best), bool)
    first[strongest[np.unique(best[strongest], return_index=True)[1]]] = True
    return np.where(first | learning[best], best, NO_ONE)


def _fitting(tracks: Tracks, owners: Ints, sums: Floats, scorer: Scorer, scale: ZNorm, threshold: float) -> Flags:
    """Whether each track would be admitted as its owner by all else that is known of them."""
    taken = np.flatnonzero(owners != NO_ONE)
    fitting = np.zeros(len(owners), bool)
    if len(taken):
        others = unit_rows(sums[owners[taken]] - tracks.faces[taken])
        fitting[taken] = scorer.paired(tracks.features[taken], others, scale, owners[taken]) >= threshold
    return fitting
