import cv2
import numpy as np
import pytest

from doorsight.edge.vision.models import Models, Networks
from doorsight.export.pixels import pixel_extractor, pixel_graph
from doorsight.tools.orl import orl_faces


def embed(crops, side=48, normalize=True):
    return Networks(Models(pixel_extractor(side), {"embedder": pixel_graph(side, normalize=normalize)})).embedder.embed(
        crops
    )


@pytest.mark.parametrize("side", [32, 48])
def test_raw_pixels_are_the_gray_picture_resized(side):
    image = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    expected = cv2.resize(cv2.cvtColor(image.astype(np.float32), cv2.COLOR_BGR2GRAY), (side, side)).ravel()
    np.testing.assert_allclose(embed([image], side, False)[0], expected / np.linalg.norm(expected), atol=1e-5)


def test_side_light_hides_people_from_raw_pixels_but_not_from_normalized_ones():
    faces = [crops[0] for crops in orl_faces().values()]
    light = np.geomspace(0.1, 1, faces[0].shape[1])[:, None]
    left, right = ([(face * gain).astype(np.uint8) for face in faces] for gain in (light, light[::-1]))

    def recognized(normalize):
        scores = embed(left, normalize=normalize) @ embed(right, normalize=normalize).T
        return (scores.argmax(axis=1) == np.arange(40)).sum()

    assert recognized(True) == 40
    assert recognized(False) < 20
    assert embed(left).min() >= 0


@pytest.mark.parametrize("shade", [0, 77, 255])
def test_a_blank_picture_has_no_features(shade):
    assert not embed([np.full((96, 96, 3), shade, np.uint8)]).any()
