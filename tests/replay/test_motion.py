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
    assert not door.in_view and not door.frozen

    image[60:170, 280:360] = clip("a/help")[0][60:170, 280:360]
    for index in range(arrival, arrival + 3):
        door.step(Frame(index / 30, image))
    assert len(door.in_view) == 1


def test_an_empty_scene_is_frozen_only_after_long_and_a_black_one_never(pipeline, clip):
    scene = next(empty_scene(clip("a/help")[0], 1, np.random.default_rng(0)))
    for image, is_frozen in ((scene, True), (np.zeros_like(scene), False)):
        door, states = pipeline(), []
        for second in range(40):
            door.step(Frame(second, image))
            states.append(door.frozen)
        assert (states[10], states[-1]) == (False, is_frozen)
