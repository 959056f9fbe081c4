"""IDGL's label feedback, for the open set: a sighting may belong to no one.

A stranger who is learned has a key for good. So sightings are grouped by face first, which gives a regular one
chance and not fifty, and a group goes to a person only at a score that keeps that chance within its budget.
"""

from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import CLEAR_LEAD
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.calibration.domain_shift import SAME_CAMERA
from doorsight.trainer.calibration.impostor_tail import KINDS, POOLED
from doorsight.trainer.calibration.threshold import Calibration
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.algorithm import idgl
from doorsight.trainer.openset.clustering import group_faces

NO_ONE = -1
ROUNDS = 6
FALSE_SHARE = 0.005  # of the groups learned from. It is also the chance that strangers alone teach anything
MEMBER_SHARE = 0.2  # of the risk, for a stranger's face in an enrolled person's group
WAITING_SHARE = 0.8  # of the rest, for people who have learned nothing yet: the fewer they are, the lower their bar
# A regular who is learned gets in at every visit, and relatives are alike in the mean of many photos.
FEW_VISITS, VISIT_PRICE = 3, 0.3 * SIGMA  # off a group's score, times the logarithm of its visits over a few
JOINED_STRANGERS = 0.1  # the chance that a face joins a group of someone else; `_fitting` then leaves it out


@dataclass(frozen=True)
class Known:
    """Faces whose person is certain: enrollment photos and confirmed sightings."""

    faces: Floats  # (n, d) restored, each as long as it is reliable
    labels: Ints
    kinds: Floats  # (people, KINDS) the chance that each person's prototype is of each kind
    at_door: Floats  # (people, d) the feature of one confirmed sighting; zero for those who have none


@dataclass(frozen=True)
class Tracks:
    """Unlabeled faces: the mean of each track, or a loose photo."""

    features: Floats
    faces: Floats  # restored
    refused: dict[int, list[set[int]]]  # a track is none of these people

    def __getitem__(self, rows: Ints) -> "Tracks":
        refused = {place: self.refused[row] for place, row in enumerate(rows.tolist()) if row in self.refused}
        return Tracks(self.features[rows], self.faces[rows], refused)


@dataclass(frozen=True)
class PseudoLabels:
    owners: Ints  # (tracks,) or NO_ONE
    groups: Ints  # (tracks,)
    linked: Ints  # (groups,) or NO_ONE


def pseudolabel(
    names: list[str], known: Known, tracks: Tracks, scorer: Scorer, calibration: Calibration, risk: float
) -> PseudoLabels:
    """Give tracks to people, so that a stranger among them is learned with a chance of at most `risk`."""
    sums, kinds = sums_by(known.labels, known.faces), known.kinds.copy()
    groups = _groups(tracks, unit_rows(sums), scorer, calibration)
    features, faces = unit_rows(sums_by(groups, tracks.features)), sums_by(groups, tracks.faces)
    linked, at_door = np.full(len(features), NO_ONE), known.at_door.copy()
    prices = VISIT_PRICE * np.log(np.maximum(np.bincount(groups) / FEW_VISITS, 1))
    for round_ in range(ROUNDS + 1):
        learning, free = np.abs(at_door).sum(axis=1) > 0, np.flatnonzero(linked == NO_ONE)
        kinds[learning] = np.eye(KINDS)[POOLED]
        on_camera = calibration.seeing(at_door[learning], unit_rows(sums[learning])) if learning.any() else calibration
        if round_ == ROUNDS or not len(free):
            break
        people, scores = scorer.classifier(names, unit_rows(sums)).rank(features[free])
        for track, refused in tracks.refused.items():
            if linked[groups[track]] == NO_ONE:
                row = np.searchsorted(free, groups[track])
                scores[row, [any(person in some for some in refused) for person in people[row].tolist()]] = -np.inf
        # Until enrolled people are seen to come, every group may be a stranger, and the budget is shared among all.
        rate = min((1 - MEMBER_SHARE) * risk, FALSE_SHARE * (1 + learning.sum()) / len(features))
        thresholds = np.where(
            learning,
            on_camera.learning_threshold(kinds[learning], (1 - WAITING_SHARE) * rate),
            calibration.learning_threshold(kinds[~learning], WAITING_SHARE * rate),
        )
        linked[free] = _links(people, scores - prices[free, None], learning, thresholds)
        if not len(new := free[linked[free] != NO_ONE]):
            break
        np.add.at(sums, linked[new], faces[new])
        at_door[linked[new]] = features[new]
    owners = linked[groups]
    strict = on_camera.threshold(kinds, MEMBER_SHARE * risk) + on_camera.site.headroom
    owners[~_fitting(tracks, owners, sums, scorer, strict)] = NO_ONE
    return PseudoLabels(owners, groups, linked)


def label_all(known: Known, tracks: Tracks, scorer: Scorer) -> Ints:
    """The paper's own feedback, for when no track is a stranger's. Only the operator's no keeps one out."""
    owners = idgl(known.faces, known.labels, tracks.faces, scorer.atoms, scorer.coding(len(known.kinds))).labels
    for track, sets in tracks.refused.items():
        if any(int(owners[track]) in people for people in sets):
            owners[track] = NO_ONE
    return owners


def _groups(tracks: Tracks, photos: Floats, scorer: Scorer, calibration: Calibration) -> Ints:
    faces = scorer.without_variation(tracks.faces)
    strangers = scorer.without_variation(scorer.faces(scorer.strangers[:400]))
    per_score = float((strangers[::2] @ strangers[1::2].T).std()) / SIGMA
    # Most pairs of tracks are two people, and show what sharing a camera adds. In a small household they are not.
    some, site = faces[:: -(-len(faces) // 400)], calibration.site
    shared = np.percentile(some @ some.T, 25) / per_score + 0.67 * SIGMA * site.stretch
    shared = np.clip(shared, 0, max(site.shift + site.headroom, SAME_CAMERA) + 0.5 * SIGMA)
    others = np.eye(KINDS)[:1] * max(len(faces), 1000)
    least = (calibration.threshold(others, JOINED_STRANGERS) - site.shift + shared) * per_score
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


def _fitting(tracks: Tracks, owners: Ints, sums: Floats, scorer: Scorer, threshold: float) -> Flags:
    """Whether each track would be admitted as its owner by all else that is known of them."""
    taken = np.flatnonzero(owners != NO_ONE)
    fitting = np.zeros(len(owners), bool)
    if len(taken):
        others = unit_rows(sums[owners[taken]] - tracks.faces[taken])
        scale = scorer.scale(unit_rows(sums))
        fitting[taken] = scorer.paired(tracks.features[taken], others, scale, owners[taken]) >= threshold
    return fitting
