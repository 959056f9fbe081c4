"""What to ask the operator about the sightings that were too doubtful to learn from."""

from collections import defaultdict

import numpy as np

from edge.arrays import Floats, Ints, unit_rows
from edge.scale import STEP
from trainer.feedback import NO_ONE, Feedback
from trainer.lessons import Question
from trainer.sums import sums_by

LEAST_CHANCE = 0.01
OWN_SPREAD = 1.2  # of the score of a person's own group about what their photo leads one to expect, in steps


def loose_ends(
    feedback: Feedback, faces: Floats, members: list[Ints], expected: Floats, misses: Floats
) -> tuple[list[Question], list[list[int]]]:
    """Questions, the most useful first, and the groups that went to no one, the most often seen first.

    faces and members: each track's face and sightings.
    expected: each person's score on a photo of themselves. misses: their share.
    """
    groups = feedback.groups
    typical = (unit_rows(sums_by(groups, faces))[groups] * faces).sum(axis=1)
    free: dict[int, list[int]] = defaultdict(list)
    for track in np.argsort(-typical):
        if feedback.linked[groups[track]] == NO_ONE:
            free[int(groups[track])].append(int(track))
    sightings = {group: np.concatenate([members[track] for track in own]).tolist() for group, own in free.items()}
    unknown = [sightings[group] for group in sorted(free, key=lambda group: (-len(free[group]), group))]
    if not free:
        return [], []

    asked = np.array(list(free))
    people, scores = feedback.people[asked], np.maximum(feedback.scores[asked] / STEP, -10)
    own = np.minimum(expected[people] / STEP, np.maximum(scores, 5.5))  # a score above the expected is no worse
    ratio = np.exp(np.minimum(scores**2 / 2 - (scores - own) ** 2 / (2 * OWN_SPREAD**2), 30)) / OWN_SPREAD
    # Before the scores, a person is as likely as not to be among the groups, and rather one that comes often.
    visits = np.minimum([len(free[group]) for group in free], 3) ** 2
    odds = ratio * (visits / max(visits.sum(), 50))[:, None] * np.isfinite(feedback.scores[asked])
    rivals = np.bincount(people.ravel(), odds.ravel())[people] + odds.sum(axis=1, keepdims=True) - odds
    chances = odds / (1 + rivals)
    worth = chances * misses[people]
    questions = []
    for row in np.argsort(-worth.max(axis=1)):
        if (chance := float(chances[row, (place := worth[row].argmax())])) >= LEAST_CHANCE:
            questions.append(Question(int(people[row, place]), sightings[asked[row]], chance))
    return questions, unknown
