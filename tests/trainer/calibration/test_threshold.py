"""Stranger rates are measured on real faces. Those drawn from the prior would agree with it by construction."""

import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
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


def on_one_camera(people, strength):
    """As if a camera added the same to each face."""
    camera = unit_rows(np.random.default_rng(0).normal(size=128))
    return unit_rows(people + strength * camera).astype(np.float32)


def draws(people, size, count):
    """Galleries of `size` people, each with all the photos of everyone else."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        members, strangers = np.split(rng.permutation(people), [size])
        yield members, np.concatenate(strangers)


@pytest.mark.parametrize(("people", "each", "count"), [(5, 1, 8), (30, 3, 2), (70, 1, 3)])
def test_the_stranger_rate_holds_and_is_not_needlessly_strict(muct, people, each, count):
    rates = [
        share_admitted(learned(members[:, :each], fpir=0.05).classifier, strangers)
        for members, strangers in draws(muct, people, count)
    ]
    assert 0.002 < np.mean(rates) <= 0.05


def test_it_holds_for_three_members_whose_like_the_prior_hardly_knows(muct):
    rates = []
    for members, strangers in draws(muct, 3, 40):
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
    classifier = learned(people[:, :3], fpir=0.02, kernel=Kernel(kernel)).classifier
    assert share_admitted(classifier, strangers) <= 0.02
    strict = learned(people[:, :3], fpir=0.003, kernel=Kernel(kernel)).classifier
    assert share_admitted(strict, strangers) <= 0.003
    assert [match.person for match in classifier.classify(people[:, 3])] == classifier.people


def test_hellinger_is_refused_for_embeddings():
    with pytest.raises(DoorsightError, match="Hellinger"):
        learned(faces(3, 1), kernel=Kernel("hellinger"))


def test_the_threshold_rises_with_the_gallery_and_with_a_smaller_rate():
    few, many = (learned(faces(people, 1)).classifier.threshold for people in (3, 300))
    assert few < many < learned(faces(300, 1), fpir=1e-5).classifier.threshold


def test_a_shared_camera_is_measured_on_the_enrolled(muct):
    [(members, strangers)] = draws(on_one_camera(muct, 0.5), 30, 1)
    classifier = learned(members[:, :1], fpir=0.02).classifier
    assert share_admitted(classifier, strangers) <= 0.02
    assert share_admitted(classifier, members[:, 1]) == 1


@pytest.mark.parametrize("people", [1, 2, 5])
def test_a_few_people_are_safe_from_strangers_in_their_studio(muct, people):
    rates = []
    for members, strangers in draws(muct, people, 8):
        classifier = learned(members[:, :1], fpir=0.01).classifier
        rates.append(share_admitted(classifier, strangers))
        assert share_admitted(classifier, members[:, 1]) == 1
    assert np.mean(rates) <= 0.01


def test_a_sites_own_strangers_set_the_threshold(muct):
    people = on_one_camera(muct, 0.6)
    alone = people[:1, :1]
    seen = np.concatenate(people[1::2])
    unseen = np.concatenate(people[2::2])
    assert share_admitted(learned(alone, fpir=0.05).classifier, unseen) > 0.2
    result = learned(alone, fpir=0.05, strangers=seen)
    assert 0.01 < share_admitted(result.classifier, unseen) < 0.12  # 68 people measure a rate only roughly.
    assert "measured on 272 of your strangers" in result.calibration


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
