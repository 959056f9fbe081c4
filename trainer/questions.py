"""What to ask the operator about the sightings that were too doubtful to learn from."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.pooling import TAIL_SLOPE
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.fit import Fit
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.openset.pseudolabel import NO_ONE, Tracks
from doorsight.trainer.types import Question

LEAST_CHANCE = 0.01
OWN_SPREAD = 1.2  # of the score of a person's own group about what their photo leads one to expect, in deviations
SECOND_GROUP = 0.02  # the odds of a further group for someone who has learned from one already
MOST_PRESENCE = 8  # the odds that someone is among the sightings, where nearly everyone else is
CANDIDATES = 8  # people weighed for each group
BLOCK = 500  # groups scored at once


@dataclass(frozen=True)
class Standings:
    """How each person stands after learning."""

    # From features (n, d) to everyone's score (n, people), above the door's strangers.
    table: Callable[[Floats], Floats]
    expected: Floats  # the score on a photo of themselves
    misses: Floats  # the share of those that will be missed
    seen: Flags  # whether they have learned from a sighting


def ask(fit: Fit) -> tuple[list[Question[int]], list[list[int]]]:
    """Questions, the most useful first, and the groups that went to no one, the most often seen first."""
    free = _free_groups(fit.tracks, fit.owners, fit.groups)
    if not free:
        return [], []
    classifier = fit.classifier
    scorer = fit.calibration.scorer
    everyone = np.arange(len(classifier.people))
    prototypes = classifier.dictionary.prototypes
    # Anyone's photo may be from the door's camera, so all scores are taken against what the door's other faces get.
    at_door = fit.calibration.on_camera(everyone, prototypes, *fit.tracks.visitors(fit.owners, fit.groups))
    scale = at_door.site.applied(scorer.scale(prototypes))
    standings = Standings(
        partial(scorer.table, prototypes=prototypes, scale=scale),
        np.nan_to_num(fit.visit_scores(scale).mean(axis=1), nan=classifier.threshold),
        np.maximum((fit.visit_scores(classifier.znorm) < classifier.threshold).mean(axis=1), 1e-3),
        np.isin(everyone, fit.owners),
    )
    return select_questions(free, fit.tracks, standings)


def select_questions(
    free: list[list[int]], tracks: Tracks, standings: Standings
) -> tuple[list[Question[int]], list[list[int]]]:
    """For `free` groups of tracks. A question is worth the chance of a yes times the misses that it would end."""
    by_track = np.argsort(tracks.of_sighting, kind="stable")
    sightings_of = np.split(by_track, np.cumsum(np.bincount(tracks.of_sighting)))
    unknown = [np.concatenate([sightings_of[track] for track in group]).tolist() for group in free]
    blocks = [_candidates(free[start : start + BLOCK], tracks, standings) for start in range(0, len(free), BLOCK)]
    people, odds = (np.vstack(parts) for parts in zip(*blocks, strict=True))

    # Before the scores, a person is as likely as not to be among the groups, or likelier if most of the others came.
    # A group that comes often is likelier to be theirs.
    presence = np.clip((1 + standings.seen.sum()) / (1 + (~standings.seen).sum()), 1, MOST_PRESENCE)
    visits = np.minimum([len(group) for group in free], 3) ** 2
    odds = odds * (presence * visits / max(visits.sum(), 50))[:, None]
    # A pairing competes with the person's other groups, and with the group's other people.
    all_odds = np.bincount(people.ravel(), odds.ravel())[people] + odds.sum(axis=1, keepdims=True) - odds
    chances = odds / (1 + all_odds)
    worth = np.where(chances >= LEAST_CHANCE, chances * standings.misses[people], -1)

    questions = []
    for group in np.argsort(-worth.max(axis=1)):
        best = worth[group].argmax()
        if worth[group, best] >= 0:
            questions.append(Question(int(people[group, best]), unknown[group], float(chances[group, best])))
    return questions, unknown


def _free_groups(tracks: Tracks, owners: Ints, groups: Ints) -> list[list[int]]:
    """The tracks of each group that went to no one: the largest group first, and in it the most typical track."""
    rows = np.flatnonzero((groups != NO_ONE) & ~np.isin(groups, groups[owners != NO_ONE]))
    faces = tracks.faces[rows]
    groups = groups[rows]
    typical = (unit_rows(sums_by(groups, faces))[groups] * faces).sum(axis=1)
    free: dict[int, list[int]] = defaultdict(list)
    for place in np.argsort(-typical):
        free[int(groups[place])].append(int(rows[place]))
    return sorted(free.values(), key=len, reverse=True)


def _candidates(groups: list[list[int]], tracks: Tracks, standings: Standings) -> tuple[Ints, Floats]:
    """(groups, k) who each group may be, and the odds that its score gives.

    Everyone is scored, since those who most need a question have a photo too poor to reach a shortlist.
    """
    features = unit_rows(np.stack([tracks.features[group].sum(axis=0) for group in groups]))
    scores = np.maximum(standings.table(features) / SIGMA, -10)
    own = np.minimum(standings.expected / SIGMA, np.maximum(scores, 5.5))  # a score above the expected is no worse
    # Strangers' scores thin out as a Gaussian's at first, and then only exponentially.
    rarity = (scores**2 - np.maximum(scores - TAIL_SLOPE, 0) ** 2) / 2
    odds = np.exp(np.minimum(rarity - (scores - own) ** 2 / (2 * OWN_SPREAD**2), 30)) / OWN_SPREAD
    odds *= np.where(standings.seen, SECOND_GROUP, 1)
    for row, group in enumerate(groups):
        for track in group:
            odds[row, list(tracks.refused.get(track, ()))] = 0
    count = min(CANDIDATES, odds.shape[1])
    people = np.argpartition(-odds, count - 1, axis=1)[:, :count]
    return people, np.take_along_axis(odds, people, axis=1)
