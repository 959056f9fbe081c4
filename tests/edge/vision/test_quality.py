import numpy as np
import pytest

from doorsight.edge.vision.quality import flaw, is_dim


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (-50, -50, 40, 40), (95, 95, 40, 40), (200, 10, 40, 40)])
def test_a_face_that_is_hardly_in_the_picture_is_not_seen_well(box):
    image = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
    assert flaw(image, (20, 20, 50, 60)) is None
    assert flaw(image, box) == "more_light"
    assert is_dim(image, box)
