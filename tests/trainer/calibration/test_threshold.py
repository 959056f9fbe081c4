import numpy as np
import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from tests.support.galleries import faces, learned, share_admitted

STRANGERS = faces(6000, 1, seed=1)[:, 0]


@pytest.mark.parametrize(("people", "each"), [(5, 1), (30, 8), (158, 1)])
def test_the_stranger_rate_holds_and_is_not_needlessly_strict(people, each):
    classifier = learned(faces(people, each), fpir=0.05).classifier
    assert 0.003 < share_admitted(classifier, STRANGERS) <= 0.05


@pytest.mark.parametrize("kernel", ["polynomial", "rbf"])
def test_it_holds_with_other_kernels(kernel):
    people = faces(20, 4)
    classifier = learned(people[:, :3], fpir=0.05, kernel=Kernel(kernel)).classifier
    assert share_admitted(classifier, STRANGERS) <= 0.05
    strict = learned(people[:, :3], fpir=0.003, kernel=Kernel(kernel)).classifier
    assert share_admitted(strict, STRANGERS) <= 0.003
    assert [match.person for match in classifier.classify(people[:, 3])] == classifier.people


def test_hellinger_is_refused_for_embeddings():
    with pytest.raises(DoorsightError, match="Hellinger"):
        learned(faces(3, 1), kernel=Kernel("hellinger"))


def test_the_threshold_rises_with_the_gallery_and_with_a_smaller_rate():
    few, many = (learned(faces(people, 1)).classifier.threshold for people in (3, 300))
    assert few < many < learned(faces(300, 1), fpir=1e-5).classifier.threshold


def test_a_shared_camera_is_measured_on_the_enrolled():
    strangers = faces(3000, 1, seed=1, camera=0.2)[:, 0]
    assert share_admitted(learned(faces(30, 1, camera=0.2), fpir=0.02).classifier, strangers) <= 0.02


@pytest.mark.parametrize("people", [1, 2, 5])
def test_a_few_people_are_safe_from_strangers_on_their_camera(people):
    strangers = faces(3000, 1, seed=1, camera=0.1)[:, 0]
    galleries = faces(8 * people, 2, camera=0.1).reshape(8, people, 2, -1)
    classifiers = [learned(gallery[:, :1], fpir=0.01).classifier for gallery in galleries]
    assert np.mean([share_admitted(each, strangers) for each in classifiers]) <= 0.01
    assert all(share_admitted(each, own[:, 1]) == 1 for each, own in zip(classifiers, galleries, strict=True))


def test_a_sites_own_strangers_set_the_threshold():
    strangers = faces(4000, 1, seed=1, camera=0.25)[:, 0]
    alone = faces(1, 1, camera=0.25)
    assert share_admitted(learned(alone, fpir=0.02).classifier, strangers) > 0.035
    result = learned(alone, fpir=0.02, strangers=strangers[:2000])
    assert 0.01 < share_admitted(result.classifier, strangers[2000:]) < 0.035
    assert "measured on 2,000 of your strangers" in result.calibration


def test_a_few_strangers_never_lower_the_threshold():
    people = faces(10, 1)
    result = learned(people, strangers=-people[:, 0])
    assert result.classifier.threshold >= learned(people).classifier.threshold
    assert "extrapolated" in result.calibration


def test_train_is_told_what_the_threshold_rests_on():
    assert "is measured" in learned(faces(5, 1)).calibration
    assert "extrapolated conservatively" in learned(faces(5, 1), fpir=1e-6).calibration
    with pytest.raises(DoorsightError, match="1e-09"):
        learned(faces(5, 1), fpir=1e-9)


def test_features_that_are_empty_or_not_numbers_admit_no_one():
    classifier = learned(faces(1, 1), fpir=0.5).classifier
    for match in classifier.classify(np.array([np.zeros(128), np.full(128, np.nan), np.full(128, np.inf)], np.float32)):
        assert match.person is None
        assert np.isfinite(match.score)
