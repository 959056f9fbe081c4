import cv2
import numpy as np
import pytest

from doorsight.edge.liveness.face_motion import FaceMotion
from tests.support.conditions import CHANGING, under
from tests.support.spoof_scenes import photograph

BOX = (280, 190, 80, 100)


def blotches(rng):
    return cv2.resize(rng.integers(60, 200, (30, 40, 3), np.uint8), (640, 480), interpolation=cv2.INTER_CUBIC)


def mean_rigidity(rng, bend):
    """Of a strip of a blotchy picture that sways, and whose rows also ripple by `bend` pixels."""
    picture = blotches(rng)
    rows, columns = np.mgrid[:480, :640].astype(np.float32)
    motion, readings = FaceMotion(), []
    for step in range(8):
        across = columns + (4 * (step % 2) + bend * np.sin(rows / 8 + 2 * step)) * (abs(columns - 320) < 70)
        readings.append(motion.add(photograph(cv2.remap(picture, across, rows, cv2.INTER_LINEAR), rng), BOX))
    return np.mean([reading.rigid for reading in readings[1:]])


@pytest.mark.parametrize("seed", range(3))
def test_a_picture_keeps_its_shape_and_what_bends_does_not(seed):
    assert mean_rigidity(np.random.default_rng(seed), bend=0) > 0.5
    assert mean_rigidity(np.random.default_rng(seed), bend=3) < 0.2


@pytest.mark.parametrize("condition", CHANGING)
def test_only_a_face_that_moves_against_its_scene_has_moved(condition):
    def has_moved(sway):
        images, motion = [scene.copy() for _ in range(8)], FaceMotion()
        for step, image in enumerate(images):
            image[170:310, 260 + sway * (step % 2) :][:, :120] = head
        return [motion.add(photograph(image, rng), BOX) for image in under(condition, images, 10)][1:]

    rng = np.random.default_rng(0)
    scene, head = blotches(rng), blotches(rng)[:140, :120]
    assert [motion.has_moved for motion in has_moved(sway=0)] == [False] * 7
    assert [motion.has_moved for motion in has_moved(sway=6)] == [True] * 7


def test_another_face_in_the_same_place_is_not_compared():
    rng, motion = np.random.default_rng(0), FaceMotion()
    assert [motion.add(blotches(rng), BOX) for _ in range(5)] == [None] * 5
