import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.edge.recognition.classifier import Classifier
from doorsight.trainer.learn import learn
from doorsight.trainer.types import LearningSettings, Sighted
from tests.support.galleries import enrolled, faces, learned, prior


def names(classifier, features):
    return [match.person for match in classifier.classify(features)]


@pytest.fixture(scope="module")
def family():
    """Twenty people, and a sister of the first."""
    people = faces(20, 20)
    mean = prior().background.mean
    shared = people[0].mean(axis=0) - mean
    return people, unit_rows(mean + 0.62 * shared + 0.85 * (faces(1, 20, seed=1)[0] - mean))


@pytest.mark.parametrize("answered", [1, 6])
@pytest.mark.parametrize("own_sightings", [0, 6])
def test_a_refused_face_loses_the_name_and_the_person_keeps_it(family, answered, own_sightings):
    people, sister = family
    sightings = np.vstack([sister[:6], people[0, 1 : 1 + own_sightings]])
    assert names(learned(people[:, :1]).classifier, sister).count("p0") > 5
    result = learned(people[:, :1], sightings, rejected={sighting: {0} for sighting in range(answered)})
    assert result.assigned == [None] * 6 + [0] * own_sightings
    stored = Classifier.from_arrays(result.classifier.to_arrays(), result.classifier.gallery)
    assert set(names(stored, sister)) == {None}
    assert set(names(stored, people[0, 7:])) == {"p0"}
    # A single "no" may be a slip, so the operator is told what it has taken with it.
    assert ["5 other visits" in warning for warning in result.diagnosis.warnings] == [True] * (answered == 1)


def test_one_no_unlearns_one_sighting_and_the_operator_hears_that_it_looks_the_same(family):
    people, _ = family
    result = learned(people[:, :1], people[0, 1:11], rejected={3: {0}})
    assert result.assigned == [0, 0, 0, None, 0, 0, 0, 0, 0, 0]
    assert names(result.classifier, people[0, 1:]) == ["p0"] * 3 + [None] + ["p0"] * 15
    (warning,) = result.diagnosis.warnings
    assert "can't be told apart from p0" in warning


def test_a_refused_face_that_resembles_no_one_is_not_kept(family):
    people = family[0][:5, :1]
    stranger = faces(1, 3, seed=2)[0]
    assert learned(people, stranger, rejected={0: set(range(5)), 1: {2}}).classifier.refusals is None


def test_an_ignored_sighting_leaves_no_trace(family):
    people, sister = family
    own = people[0, 1:5]
    sighted = Sighted(np.vstack([own, sister[:3]]), np.arange(7), ignored={4, 5, 6})
    arrays = learn(enrolled(people[:, :1]), sighted, prior(), LearningSettings()).classifier.to_arrays()
    without = learned(people[:, :1], own).classifier.to_arrays()
    assert arrays.keys() == without.keys()
    for name, array in without.items():
        np.testing.assert_allclose(array, arrays[name], atol=1e-5)
