import numpy as np

from doorsight.trainer.openset.pseudolabel import Tracks
from doorsight.trainer.questions import Standings, select_questions


def asked(refused):
    """Groups 0 and 1 are strong matches of persons 0 and 1, group 2 a fair one of person 2, and group 3 no one's."""
    groups = np.array([0, 0, 1, 1, 2, 2, 3, 3, 3])
    faces = np.eye(4, dtype=np.float32)[groups]
    scores = np.array([[0.5, 0, 0], [0, 0.5, 0], [0, 0, 0.35], [0, 0, 0]])
    standings = Standings(
        lambda features: features @ scores,
        expected=np.array([0.8, 0.5, 0.4]),
        misses=np.array([0.01, 0.3, 0.9]),
        seen=np.array([True, False, False]),
    )
    tracks = Tracks(faces, faces, np.ones((9, 1)), refused, np.arange(9))
    questions, unknown = select_questions([[6, 7, 8], [0, 1], [2, 3], [4, 5]], tracks, standings)
    assert sorted(unknown[0]) == [6, 7, 8]
    return [(question.person, sorted(question.sightings)) for question in questions]


def test_those_who_are_missed_most_are_asked_about_first():
    assert asked({}) == [(2, [4, 5]), (1, [2, 3]), (0, [0, 1])]


def test_a_no_for_one_sighting_of_a_group_is_not_asked_again():
    assert asked({5: {2}}) == [(1, [2, 3]), (0, [0, 1])]
