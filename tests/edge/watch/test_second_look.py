from types import SimpleNamespace

import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.edge.vision.crops import photo_file_crops
from doorsight.edge.watch.second_look import features_to_judge
from doorsight.trainer.calibration.prior import prior_for
from tests.support.galleries import faces, learned


@pytest.fixture(scope="module")
def gallery():
    """A classifier, and views from a stranger's face to its person's, with the place of the first that is named."""
    (person,), (stranger,) = faces(1, 1)[0], faces(1, 1, seed=1)[0]
    classifier = learned(person[None, None]).classifier
    views = unit_rows(np.linspace(stranger, person, 200))
    return classifier, views, next(row for row, match in enumerate(classifier.classify(views)) if match.person)


def named(classifier, first, second):
    crop = SimpleNamespace(feature=first, exact_feature=lambda: second)
    return classifier.classify(np.array(features_to_judge(classifier, [crop])))[0].person is not None


def test_the_second_look_decides_a_close_call_either_way(gallery):
    classifier, views, least = gallery
    assert named(classifier, views[least - 2], views[least + 2])
    assert not named(classifier, views[least + 2], views[least - 2])


def test_a_clear_case_gets_none(gallery):
    classifier, views, _ = gallery
    assert named(classifier, views[-1], views[0])
    assert not named(classifier, views[0], views[-1])


def test_exact_alignment_brings_a_persons_photos_closer(networks, data):
    pairs = [sorted(person.glob("frontal-*"))[:2] for person in sorted((data / "color/cfp").iterdir())[:12]]
    crops = [[photo_file_crops(networks, photo)[0] for photo in pair] for pair in pairs]
    centered = prior_for(networks.extractor).centered
    quick = [centered(one.feature) @ centered(other.feature) for one, other in crops]
    exact = [centered(one.exact_feature()) @ centered(other.exact_feature()) for one, other in crops]
    assert np.mean(np.greater(exact, quick)) > 0.8
