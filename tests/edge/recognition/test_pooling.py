from dataclasses import replace

import msgspec
import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.edge.recognition.classifier import Gallery
from doorsight.edge.recognition.pooling import PooledTemplate
from tests.support.galleries import faces, learned


def gets_in(classifier, looks):
    evidence = PooledTemplate(classifier)
    return any(evidence.add(look).person for look in looks)


def test_many_tries_gain_a_stranger_nothing():
    classifier, strangers = learned(faces(30, 1), fpir=0.1).classifier, faces(100, 30, seed=1)
    one_by_one = np.mean([any(match.person for match in classifier.classify(looks)) for looks in strangers])
    assert np.mean([gets_in(classifier, looks) for looks in strangers]) <= 0.1 < one_by_one


def test_a_single_person_is_safe_from_strangers_on_their_camera():
    person = faces(1, 4, camera=0.15)
    classifier = learned(person[:, :1], fpir=0.02).classifier
    assert np.mean([gets_in(classifier, looks) for looks in faces(400, 5, seed=1, camera=0.15)]) <= 0.02
    assert gets_in(classifier, person[0, 1:])


def test_a_restart_forgets_the_face_but_not_the_tries():
    person, stranger = faces(2, 6)
    evidence = PooledTemplate(learned(person[None, :1]).classifier)
    assert all(evidence.add(look).person == "p0" for look in person[1:])
    evidence.restart()
    assert evidence.add(stranger[0]).person is None
    assert evidence.tries == 1  # the looks that matched were no further chances


def test_a_first_look_is_judged_as_a_photo_is():
    people = faces(3, 2)
    classifier = learned(people[:, :1]).classifier
    for look in (*people[:, 1], *faces(3, 1, seed=1)[:, 0]):
        door, (photo,) = PooledTemplate(classifier).add(look), classifier.classify(look[None])
        assert door == (photo.person, photo.closest, pytest.approx(photo.score, abs=1e-5))


def test_a_bundle_of_the_first_release_keeps_its_margin_for_approaches():
    (person,) = faces(1, 2)
    classifier = learned(person[None, :1]).classifier
    stored = msgspec.to_builtins(classifier.gallery) | {"doubt": 0.15}
    old = replace(classifier, gallery=msgspec.convert(stored, Gallery))
    assert old.classify(person[1:])[0].score - PooledTemplate(old).add(person[1]).score == pytest.approx(
        0.153, abs=1e-3
    )


@pytest.mark.parametrize("seed", [0, 3, 6, 9])
def test_averaging_different_looks_lifts_no_look_alike_over_the_bar(seed):
    (person,), (looks,) = faces(1, 1, seed=seed), faces(1, 400, seed=seed + 1)
    classifier = learned(person[None]).classifier
    looks = unit_rows(looks + 0.75 * person + faces(400, 1, seed=seed + 2)[:, 0])
    short = looks[[-0.06 < match.score - classifier.threshold < 0 for match in classifier.classify(looks)]][:8]
    assert classifier.classify(unit_rows(short.sum(axis=0, keepdims=True)))[0].score > classifier.threshold + 0.09
    assert not gets_in(classifier, short)
