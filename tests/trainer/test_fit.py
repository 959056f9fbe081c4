import numpy as np

from doorsight.edge.arrays import unit_rows
from tests.support.galleries import faces, learned, share_admitted


def poor(photos):
    """Photos that are half someone else."""
    return unit_rows(photos + 0.8 * faces(len(photos), 1, seed=7))


def test_sightings_rescue_poor_photos_and_go_to_their_people():
    people = faces(40, 10)
    strangers = faces(200, 1, seed=1)[:, 0]
    photos = poor(people[:, :1])
    visits = np.concatenate(people[:, 5:])
    result = learned(photos, np.concatenate([*people[:, 1:5], strangers]))
    assert set(result.assigned[160:]) == {None}
    assert all(person in (None, at // 4) for at, person in enumerate(result.assigned[:160]))
    before, after = (1 - share_admitted(each.classifier, visits) for each in (learned(photos), result))
    assert after < before / 2


def test_sightings_of_strangers_alone_change_nothing():
    photos = faces(20, 1)
    before = learned(photos).classifier
    after = learned(photos, np.concatenate(faces(300, 3, seed=1))).classifier
    assert before.gallery == after.gallery
    for name, array in before.to_arrays().items():
        np.testing.assert_array_equal(array, after.to_arrays()[name])


def test_a_regular_is_not_absorbed_for_one_lucky_sighting():
    people = faces(20, 4)
    regular = faces(1, 50, seed=1)[0]
    photos = people[:, :1].copy()
    quirk = unit_rows(regular[0] - regular.mean(axis=0))  # what only that one sighting shows
    photos[0] = unit_rows(photos[0] + 1.2 * quirk + 0.2 * regular[0])
    assert learned(photos).classifier.classify(regular[:1])[0].person == "p0"
    result = learned(photos, np.concatenate([regular, *people[1:, 1:]]))
    assert set(result.assigned[:50]) == {None}
    assert sorted(result.unknown[0]) == list(range(50))


def test_strangers_on_the_same_camera_are_not_learned():
    people = faces(2, 8, camera=0.17)
    strangers = faces(60, 4, seed=1, camera=0.17)
    result = learned(people[:, :1], np.concatenate([*people[:, 1:], *strangers]))
    assert set(result.assigned[:7]) - {None} == {0}
    assert set(result.assigned[14:]) == {None}


def test_frames_of_one_track_stay_together():
    people = faces(5, 6)
    frames = np.concatenate([people[0, 1:], faces(1, 1, seed=1)[0]])
    assert learned(people[:, :1], frames, tracks=[3] * 6).assigned == [0] * 6
    assert learned(people[:, :1], frames).assigned == [0] * 5 + [None]


def test_the_operators_answers_are_obeyed():
    people = faces(5, 5)
    other = faces(1, 5, seed=1)[0]
    sightings = np.concatenate([people[0, 1:], other[:4]])
    result = learned(people[:, :1], sightings, confirmed={4: 2}, rejected={0: {0}})
    assert result.assigned == [None, 0, 0, 0] + [2] * 4
    assert result.classifier.classify(other[4:])[0].person == "p2"


def test_a_doubtful_group_becomes_the_first_question():
    people = faces(20, 4)
    photos = people[:, :1].copy()
    photos[3] = unit_rows(photos[3] + 3.2 * faces(1, 1, seed=7)[0])
    result = learned(photos, np.concatenate([*people[:, 1:], faces(50, 1, seed=1)[:, 0]]))
    assert result.assigned[9:12] == [None] * 3
    assert (result.questions[0].person, sorted(result.questions[0].sightings)) == (3, [9, 10, 11])


def test_closed_set_feedback_labels_every_sighting():
    people = faces(10, 6)
    result = learned(poor(people[:, :1]), np.concatenate(people[:, 1:]), closed_set=True)
    assert result.assigned == np.repeat(np.arange(10), 5).tolist()


def test_one_face_under_two_names_is_reported_and_admitted_as_neither():
    people = faces(6, 2)
    photos = np.concatenate([people[:, :1], people[2:3, :1]])
    result = learned(photos, people[2, 1:])
    assert [(pair.first, pair.second, pair.same_face) for pair in result.diagnosis.look_alikes] == [(2, 6, True)]
    assert result.assigned == [None]
    match = result.classifier.classify(people[2, 1:])[0]
    assert match.person is None
    assert match.score < result.classifier.threshold


def test_duplicates_and_a_single_person_give_no_nan():
    photo = faces(1, 1)
    result = learned(photo.repeat(3, axis=1), photo[0].repeat(4, axis=0))
    assert all(np.isfinite(array).all() for array in result.classifier.to_arrays().values())
    assert result.classifier.classify(photo[0])[0].person == "p0"


def test_learning_some_people_moves_no_one_elses_scores():
    others = faces(20, 4)
    at_door = faces(3, 6, seed=1, camera=0.2)
    photos = np.concatenate([others[:, :1], at_door[:, :1]])
    visits = np.concatenate(others[:, 1:])
    result = learned(photos, np.concatenate(at_door[:, 1:]))
    assert set(result.assigned) == {20, 21, 22}
    before = learned(photos).classifier
    after = result.classifier
    assert before.threshold == after.threshold
    scores = [[match.score for match in each.classify(visits)] for each in (before, after)]
    np.testing.assert_allclose(*scores, atol=0.002)


def test_someone_who_has_learned_from_the_door_is_safe_from_strangers_before_it():
    others = faces(20, 1)
    (person,) = faces(1, 12, seed=1, camera=0.15)
    photos = np.concatenate([others, faces(1, 12, seed=1)[:, :1]])  # their photo is from elsewhere
    result = learned(photos, person[1:8], fpir=0.01)
    assert set(result.assigned) == {20}
    assert share_admitted(result.classifier, faces(3000, 1, seed=2, camera=0.15)[:, 0]) <= 0.01
    assert share_admitted(result.classifier, person[8:]) == 1


def test_learning_loses_no_visit_that_the_photo_clearly_let_in():
    others = faces(19, 1)
    (person,) = faces(1, 4, seed=1)
    visits = unit_rows(person[0] + 1.6 * faces(60, 1, seed=2)[:, 0])  # like the photo, and only just
    photos = np.concatenate([others, person[None, :1]])
    before = learned(photos).classifier
    result = learned(photos, person[1:])
    assert set(result.assigned) == {19}
    clear = visits[[match.score > before.threshold + 0.05 for match in before.classify(visits)]]
    assert len(clear) > 20
    assert share_admitted(result.classifier, clear) == 1
