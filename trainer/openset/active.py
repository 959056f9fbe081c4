"""What to ask the operator about the sightings that were too doubtful to learn from."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.openset.pseudolabel import NO_ONE, PseudoLabels, Tracks
from doorsight.trainer.types import Question

LEAST_CHANCE = 0.01
OWN_SPREAD = 1.2  # of the score of a person's own group about what their photo leads one to expect, in steps
SECOND_GROUP = 0.02  # the odds of a further group for someone who has learned from one already
CANDIDATES = 8  # people weighed for each group
BLOCK = 500  # groups scored at once


@dataclass(frozen=True)
class Standings:
    """How each person stands after learning."""

    table: Callable[[Floats], Floats]  # from features (n, d) to everyone's score (n, people)
    expected: Floats  # the score on a photo of themselves
    misses: Floats  # the share of those that will be missed
    seen: Flags  # whether they have learned from a sighting


def select_questions(
    feedback: PseudoLabels, tracks: Tracks, members: list[Ints], standings: Standings
) -> tuple[list[Question[int]], list[list[int]]]:
    """Questions, the most useful first, and the groups that went to no one, the most often seen first.

    `members` are each track's sightings. A question is worth the chance of a yes times the misses that it would end.
    """
    free = _free_groups(feedback, tracks)
    unknown = [np.concatenate([members[track] for track in group]).tolist() for group in free]
    if not free:
        return [], []
    # Before the scores, a person is as likely as not to be among the groups, and rather one that comes often.
    visits = np.minimum([len(group) for group in free], 3) ** 2
    blocks = [_candidates(free[start : start + BLOCK], tracks, standings) for start in range(0, len(free), BLOCK)]
    people, odds = (np.vstack(parts) for parts in zip(*blocks, strict=True))
    odds = odds * (visits / max(visits.sum(), 50))[:, None]
    rivals = np.bincount(people.ravel(), odds.ravel())[people] + odds.sum(axis=1, keepdims=True) - odds
    chances = odds / (1 + rivals)
    worth = np.where(chances >= LEAST_CHANCE, chances * standings.misses[people], -1)
    best = worth.argmax(axis=1)
    return [
        Question(int(people[row, best[row]]), unknown[row], float(chances[row, best[row]]))
        for row in np.argsort(-worth.max(axis=1))
        if worth[row, best[row]] >= 0
    ], unknown


def _free_groups(feedback: PseudoLabels, tracks: Tracks) -> list[list[int]]:
    """The tracks of each group that went to no one: the largest group first, and in it the most typical track."""
    groups = feedback.groups
    typical = (unit_rows(sums_by(groups, tracks.faces))[groups] * tracks.faces).sum(axis=1)
    free: dict[int, list[int]] = defaultdict(list)
    for track in np.argsort(-typical):
        if feedback.linked[groups[track]] == NO_ONE:
            free[int(groups[track])].append(int(track))
    return sorted(free.values(), key=len, reverse=True)


def _candidates(groups: list[list[int]], tracks: Tracks, standings: Standings) -> tuple[Ints, Floats]:
    """(groups, k) who each group may be, and the odds that its score gives.

    Everyone is scored, since those who most need a question have a photo too poor to reach a shortlist.
    """
    features = unit_rows(np.stack([tracks.features[group].sum(axis=0) for group in groups]))
    scores = np.maximum(standings.table(features) / SIGMA, -10)
    own = np.minimum(standings.expected / SIGMA, np.maximum(scores, 5.5))  # a score above the expected is no worse
    odds = np.exp(np.minimum(scores**2 / 2 - (scores - own) ** 2 / (2 * OWN_SPREAD**2), 30)) / OWN_SPREAD
    odds *= np.where(standings.seen, SECOND_GROUP, 1)
    for row, group in enumerate(groups):
        for track in group:
            for refused in tracks.refused.get(track, ()):
                odds[row, list(refused)] = 0
    count = min(CANDIDATES, odds.shape[1])
    people = np.argpartition(-odds, count - 1, axis=1)[:, :count]
    return people, np.take_along_axis(odds, people, axis=1)
