import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from doorsight.trainer.openset import clustering
from tests.support.galleries import faces


def together(groups):
    return groups[:, None] == groups


def test_it_is_average_linkage():
    rows = np.concatenate(faces(40, 4))
    expected = fcluster(linkage(rows, "average", "cosine"), 1 - 0.2, "distance")
    assert 1 < expected.max() < 40
    groups = clustering.group_faces(rows, 0.2, np.zeros(160, int), between_groups=0.2)
    np.testing.assert_array_equal(together(groups), together(expected))


@pytest.mark.parametrize("block", [50, 2000])
def test_people_are_found_however_the_blocks_cut_them(monkeypatch, block):
    monkeypatch.setattr(clustering, "BLOCK", block)
    hints = np.random.default_rng(0).permutation(300)
    groups = clustering.group_faces(np.concatenate(faces(60, 5)), 0.45, hints, between_groups=0.55)
    np.testing.assert_array_equal(together(groups), together(np.repeat(np.arange(60), 5)))
