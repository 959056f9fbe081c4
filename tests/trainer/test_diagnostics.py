from dataclasses import replace

import numpy as np

from doorsight.edge.recognition.znorm import MASKED
from doorsight.trainer.learn import learn
from doorsight.trainer.types import LearningSettings
from tests.support.galleries import enrolled, faces, learned, prior


def test_an_ordinary_bundle_gets_no_warning():
    assert learned(faces(5, 1)).diagnosis.warnings == []


def test_the_enrolled_as_strangers_make_a_bundle_that_says_it_misses_nearly_everyone():
    people = faces(12, 1)
    for cropped in (False, True):
        (warning,) = learned(people, strangers=people[:, 0], cropped=cropped).diagnosis.warnings
        assert "miss nearly everyone" in warning
        assert "--strangers" in warning


def test_a_lax_bundle_says_so():
    assert "one stranger in 10;" in learned(faces(5, 1), fpir=0.1).diagnosis.warnings[0]
    people = faces(5, 2)
    assert "now has a key" in learned(people[:, :1], people[:, 1], closed_set=True).diagnosis.warnings[0]


def test_a_copy_of_a_photo_promises_no_fewer_misses_and_another_photo_does():
    people = faces(30, 2)
    one, copied, two = (
        np.mean(learned(photos).diagnosis.expected_misses) for photos in (people[:, :1], people[:, [0, 0]], people)
    )
    assert two < 0.7 * one < 0.8 * copied


def test_no_misses_are_expected_of_pictures_that_the_prior_does_not_know():
    assert learned(faces(3, 1), cropped=True).diagnosis.expected_misses == [None] * 3


def test_too_few_generic_people_are_named_as_the_cause_and_no_photo_is_blamed():
    masked = prior().background.sample(600)[MASKED, :5, None]
    assert learned(masked).diagnosis.flaws == ["masked"] * 5
    few = replace(prior(), people=30, shipped=False)
    diagnosis = learn(enrolled(masked), None, few, LearningSettings()).diagnosis
    (warning,) = diagnosis.warnings
    assert warning.startswith("--generic has only 30 people") and "photos" not in warning
    assert diagnosis.flaws == diagnosis.expected_misses == [None] * 5
