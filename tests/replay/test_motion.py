"""An empty scene costs next to nothing, and is still watched."""

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras.frame import Frame
from tests.support.spoof_scenes import photograph
from tests.support.video_scenes import empty_scene


@pytest.mark.parametrize("arrival", [60, 61, 62])
def test_noise_and_light_wake_nothing_but_a_face_does(pipeline, clip, arrival):
    door, converted = pipeline(), []
    for index, image in enumerate(empty_scene(clip("a/help")[0], arrival, np.random.default_rng(arrival))):
        door.step(Frame(index / 30, lambda image=image: (converted.append(1), image)[1]))
    assert door.stage_calls["detect"] == 1
    assert len(converted) <= arrival // 3 + 1
    assert not door.in_view

    image[60:170, 280:360] = clip("a/help")[0][60:170, 280:360]
    for index in range(arrival, arrival + 3):
        door.step(Frame(index / 30, image))
    assert len(door.in_view) == 1


def test_a_face_that_only_the_light_reveals_is_found_all_the_same(pipeline, clip):
    door = pipeline()
    rng = np.random.default_rng(0)
    dark, lit = (cv2.convertScaleAbs(clip("a/help")[0], alpha=gain) for gain in (0.05, 0.3))
    door.step(Frame(0, photograph(dark, rng)))
    assert not door.in_view

    for second in range(1, 5):
        door.step(Frame(second, photograph(lit, rng)))
    assert len(door.in_view) == 1
