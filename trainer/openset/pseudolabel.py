"""IDGL's label feedback, for the open set: a sighting may belong to no one.

A stranger who is learned has a key for good. So sightings are grouped by face first, which gives a regular one
chance and not fifty, and a group goes to a person only at a score that keeps that chance within its budget.
"""

import math
from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import CLEAR_LEAD
from doorsight.edge.recognition.likeness import SAME_FACE, SURELY_SAME_FACE
from doorsight.edge.recognition.pooling import TAIL_SLOPE
from doorsight.edge.recognition.znorm import SIGMA, ZNorm
from doorsight.trainer.calibration.domain_shift import SAME_CAMERA
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED
from doorsight.trainer.calibration.threshold import AIM, Calibration
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.algorithm import idgl
from doorsight.trainer.openset.clustering import group_faces
from doorsight.trainer.types import Sighted

NO_ONE = -1
FALSE_SHARE = 0.005  # of the groups learned from. It is also the chance that strangers alone teach anything
WAITING_SHARE = 0.8  # of the rate, for people who have learned nothing yet: the fewer they are, the lower their bar
FEW_VISITS = 2  # A group of more visits than this needs a higher score.
MOST_PAIRED = 400  # tracks that are compared with each other, to see what the door's camera adds
BATCH = 500  # tracks that are compared with everyone's photos at once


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
        is_owned = owners != NO_ONE
        in_free_group = (groups != NO_ONE) & ~np.isin(groups, groups[is_owned])
        counted = is_owned | in_free_group
        # A person's key is their index, and a group's is negative.
        keys, rows = np.unique(np.where(is_owned, owners, NO_ONE - groups)[counted], return_inverse=True)
        return unit_rows(sums_by(rows, self.features[counted])), np.maximum(keys, NO_ONE)


def tracks_of(sighted: Sighted, scorer: Scorer) -> tuple[Tracks, Ints, Flags]:
    """The tracks, whose the operator says each is, and which are to be ignored."""
    _, track_of = np.unique(sighted.tracks, return_inverse=True)
    features = unit_rows(sums_by(track_of, sighted.features))
    conditions = scorer.background.conditions(features)
    refused: dict[int, set[int]] = {}
    for sighting, people in sighted.rejected.items():
        track = int(track_of[sighting])
        refused[track] = refused[track] | people if track in refused else people
    ignored = np.isin(np.arange(len(features)), track_of[list(sighted.ignored)])
    owners = np.full(len(features), NO_ONE)
    for sighting, person in sighted.confirmed.items():
        track = int(track_of[sighting])
        if not ignored[track] and person not in refused.get(track, ()):
            owners[track] = person
    return Tracks(features, scorer.restored(features, conditions), conditions, refused, track_of), owners, ignored


def pseudolabel(
    names: list[str], known: Known, tracks: Tracks, calibration: Calibration, fpir: float
) -> tuple[Ints, Ints]:
    """Each track's person or NO_ONE, and its group. A stranger is learned with a chance of at most `fpir`."""
    scorer = calibration.scorer
    sums = sums_by(known.labels, known.faces)  # of each person's faces, which grow with every round
    kinds = known.kinds.copy()
    risk = (1 - AIM) * fpir

    groups = _groups(tracks, unit_rows(sums), calibration)
    features = unit_rows(sums_by(groups, tracks.features))
    faces = sums_by(groups, tracks.faces)
    sizes = np.bincount(groups)
    disputes = _disputes(tracks, groups)
    group_owners = np.full(len(features), NO_ONE)
    door_features = np.vstack([known.at_door, features])

    while True:
        door_owners = np.concatenate([known.owners, group_owners])
        has_learned = np.isin(np.arange(len(names)), door_owners)
        kinds[has_learned] = np.eye(KINDS)[POOLED]
        prototypes = unit_rows(sums)
        on_camera = calibration.on_camera(np.flatnonzero(has_learned), prototypes, door_features, door_owners)
        classifier = on_camera.at_site(scorer.classifier(names, prototypes))
        free = np.flatnonzero(group_owners == NO_ONE)
        if not len(free):
            break

        people, scores = classifier.rank(features[free])
        for row in np.flatnonzero(np.isin(free, list(disputes))):
            group = free[row]
            scores[row, _ruled_out(people[row], disputes[group], sizes[group])] = -np.inf
        # Until enrolled people are seen to come, every group may be a stranger, and the budget is shared among all.
        rate = min(risk, FALSE_SHARE * (1 + has_learned.sum()) / len(features))
        thresholds = np.where(
            has_learned,
            calibration.threshold(kinds[has_learned], (1 - WAITING_SHARE) * rate),
            calibration.threshold(kinds[~has_learned], WAITING_SHARE * rate),
        )
        # A regular who is learned gets in at every visit, and relatives are alike in the mean of many photos.
        # So a group of n visits gets at most FEW_VISITS / n of the risk.
        group_rates = np.minimum(rate, risk * FEW_VISITS / sizes[free])
        prices = np.log(rate / group_rates) / TAIL_SLOPE * SIGMA
        group_owners[free] = _links(people, scores - prices[:, None], has_learned, thresholds)
        linked = free[group_owners[free] != NO_ONE]
        if not len(linked):
            break
        np.add.at(sums, group_owners[linked], faces[linked])

    owners = _without_refused(tracks, group_owners[groups])
    # A stray face in a member's group is learned only if a first look at the door would admit it anyway.
    threshold = calibration.threshold(kinds, AIM * fpir)
    owners[~_fits_owner(tracks, owners, sums, scorer, classifier.znorm, threshold)] = NO_ONE
    return owners, groups


def label_all(known: Known, tracks: Tracks, scorer: Scorer) -> Ints:
    """The paper's own feedback, for when no track is a stranger's. Only the operator's no keeps one out."""
    owners = idgl(known.faces, known.labels, tracks.faces, scorer.atoms, scorer.coding(len(known.kinds))).labels
    return _without_refused(tracks, owners)


def _without_refused(tracks: Tracks, owners: Ints) -> Ints:
    for track, people in tracks.refused.items():
        if int(owners[track]) in people:
            owners[track] = NO_ONE
    return owners


def _disputes(tracks: Tracks, groups: Ints) -> dict[int, list[set[int]]]:
    """For each group with refused tracks, whom each of those is not."""
    disputes: dict[int, list[set[int]]] = {}
    for track, people in tracks.refused.items():
        disputes.setdefault(int(groups[track]), []).append(people)
    return disputes


def _ruled_out(people: Ints, refusals: list[set[int]], group_size: int) -> Flags:
    """Which of `people` a group can't be, as the operator has refused half of its tracks under that name."""
    noes = np.array([sum(person in refused for refused in refusals) for person in people.tolist()])
    ruled_out: Flags = 2 * noes >= group_size
    return ruled_out


def _groups(tracks: Tracks, photos: Floats, calibration: Calibration) -> Ints:
    faces = unit_rows(tracks.faces)
    per_cosine = calibration.scorer.per_cosine
    shift = float(calibration.site.shifts.mean())
    stretch = float(calibration.site.stretches.mean())
    # Most pairs of tracks are two people, and show what sharing a camera adds. In a small household they are not.
    sample = faces[:: math.ceil(len(faces) / MOST_PAIRED)]
    lower_quartile = np.percentile(sample @ sample.T, 25) * per_cosine
    from_camera = lower_quartile + 0.67 * SIGMA * stretch  # A Gaussian's mean lies so far above that quartile.
    from_camera = np.clip(from_camera, 0, max(shift, SAME_CAMERA) + 0.5 * SIGMA)
    same = (stretch * SAME_FACE * SIGMA + from_camera) / per_cosine
    surely_same = (stretch * SURELY_SAME_FACE * SIGMA + from_camera) / per_cosine
    nearest = [(faces[start : start + BATCH] @ photos.T).argmax(axis=1) for start in range(0, len(faces), BATCH)]
    # A stray face is found out by `_fits_owner`, but the faces of one stranger would vouch for each other.
    return group_faces(faces, same, np.concatenate(nearest), between_groups=surely_same)


def _links(people: Ints, scores: Floats, has_learned: Flags, thresholds: Floats) -> Ints:
    """Each group's person, if just one fits."""
    order = np.argsort(-scores, axis=1)
    people = np.take_along_axis(people, order, axis=1)
    scores = np.take_along_axis(scores, order, axis=1)
    passes = scores >= thresholds[people]
    best = np.where(passes[:, 0], people[:, 0], NO_ONE)
    if scores.shape[1] > 1:
        has_close_rival = passes[:, 1] & (scores[:, 1] > scores[:, 0] - CLEAR_LEAD)
        best[has_close_rival] = NO_ONE
    # A photo vouches for one face. Any further group has to match that face too, in the next round.
    by_score = np.argsort(-scores[:, 0])
    _, first_places = np.unique(best[by_score], return_index=True)
    is_strongest = np.zeros(len(best), bool)
    is_strongest[by_score[first_places]] = True
    return np.where(is_strongest | has_learned[best], best, NO_ONE)


def _fits_owner(tracks: Tracks, owners: Ints, sums: Floats, scorer: Scorer, scale: ZNorm, threshold: float) -> Flags:
    """Whether each track would be admitted as its owner by all else that is known of them."""
    taken = np.flatnonzero(owners != NO_ONE)
    fitting = np.zeros(len(owners), bool)
    if len(taken):
        others = unit_rows(sums[owners[taken]] - tracks.faces[taken])
        fitting[taken] = scorer.paired(tracks.features[taken], others, scale, owners[taken]) >= threshold
    return fitting
