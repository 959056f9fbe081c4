import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.trainer.idgl.variation import compress, learn_variation


def generic(each):
    """Sixty people who vary in the same four directions."""
    rng = np.random.default_rng(0)
    directions = np.linalg.qr(rng.normal(size=(80, 4)))[0].T
    labels = np.arange(60).repeat(each)
    identities = unit_rows(rng.normal(size=(60, 80)))
    return unit_rows(identities[labels] + 0.25 * rng.normal(size=(len(labels), 4)) @ directions), labels, directions


@pytest.mark.parametrize("each", [2, 5, 30])
def test_v_holds_the_variations_and_not_the_people(each):
    features, labels, directions = generic(each)
    variation = learn_variation(features, labels)
    assert len(variation) > 0.45 * len(features)
    assert ((variation @ directions.T) ** 2).sum(axis=1).mean() > 0.75
    assert np.linalg.norm(unit_rows(compress(variation, 4)) @ directions.T, axis=1).min() > 0.97


def test_compressing_to_the_rank_loses_nothing():
    rng = np.random.default_rng(0)
    variation = unit_rows(rng.normal(size=(500, 6)) @ rng.normal(size=(6, 40)))
    compact = compress(variation, 6)
    assert compact.shape == (6, 40)
    np.testing.assert_allclose(compact.T @ compact, variation.T @ variation, atol=1e-4)


def test_duplicates_black_pictures_and_lone_photos_vary_in_no_way():
    features = np.array([[1.0, 2, 3], [1, 2, 3], [0, 0, 0], [0, 0, 0], [3, 1, 0]])
    assert learn_variation(features, np.array([0, 0, 1, 1, 2])).shape == (0, 3)
