import numpy as np
import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.calibration.domain_shift import CROWDED, crowding
from tests.support.galleries import faces, learned, share_admitted


@pytest.fixture(scope="module")
def muct(data):
    """(people, 4, d) real faces, of whom the prior knows nothing. Person 114 is person 44 again, or a twin."""
    with np.load(data / "muct.npz") as stored:
        return stored["features"][stored["people"] != 114].astype(np.float32).reshape(-1, 4, 128)


def draws(people, size, count):
    """Galleries of `size` people, each with all the photos of everyone else."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        members, strangers = np.split(rng.permutation(people), [size])
        yield members, np.concatenate(strangers)


@pytest.mark.parametrize(("people", "each"), [(5, 1), (30, 3), (70, 1)])
def test_the_stranger_rate_holds_and_is_not_needlessly_strict(muct, people, each):
    rates = [
        share_admitted(learned(members[:, :each], fpir=0.05).classifier, strangers)
        for members, strangers in draws(muct, people, 8)
    ]
    assert 0.002 < np.mean(rates) <= 0.05


def test_it_holds_for_three_members_whose_like_the_prior_hardly_knows(muct):
    rates = []
    for members, strangers in draws(muct, 3, 90):
        classifier = learned(members[:, :1]).classifier
        rates.append(share_admitted(classifier, strangers))
        assert share_admitted(classifier, np.concatenate(members[:, 1:])) == 1
    assert np.mean(rates) <= 0.0007


def test_a_member_among_look_alikes_gets_a_higher_bar_than_the_others():
    table = np.random.default_rng(0).normal(0, SIGMA, (60, 60))
    table[:8, :8] += 2.5 * SIGMA
    bars = crowding(table)
    assert bars[:8].mean() > 0.5 * SIGMA > 5 * bars[8:].mean()
    assert crowding(table[:1, :1]) == pytest.approx(CROWDED)


@pytest.mark.parametrize("kernel", ["polynomial", "rbf"])
def test_it_holds_with_other_kernels(muct, kernel):
    [(people, strangers)] = draws(muct, 20, 1)
    classifier = learned(people[:, :3], fpir=0.05, kernel=Kernel(kernel)).classifier
    assert share_admitted(classifier, strangers) <= 0.05
    strict = learned(people[:, :3], fpir=0.003, kernel=Kernel(kernel)).classifier
    assert share_admitted(strict, strangers) <= 0.003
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
    assert share_admitted(learned(alone, fpir=0.02).classifier, strangers) > 0.03
    result = learned(alone, fpir=0.02, strangers=strangers[:2000])
    assert 0.01 < share_admitted(result.classifier, strangers[2000:]) < 0.03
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
