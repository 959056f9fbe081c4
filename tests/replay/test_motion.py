"""An empty scene costs next to nothing, and is still watched."""

import numpy as np
import pytest

from doorsight.edge.cameras.frame import Frame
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
