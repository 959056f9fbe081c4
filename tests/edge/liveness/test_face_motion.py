import cv2
import numpy as np
import pytest

from doorsight.edge.liveness.face_motion import FaceMotion
from tests.support.spoof_scenes import photograph

BOX = (280, 190, 80, 100)


def mean_rigidity(rng, bend):
    """Of a blotchy picture that sways, and whose rows also ripple by `bend` pixels."""
    picture = cv2.resize(rng.integers(60, 200, (30, 40, 3), np.uint8), (640, 480), interpolation=cv2.INTER_CUBIC)
    rows, columns = np.mgrid[:480, :640].astype(np.float32)
    motion, readings = FaceMotion(), []
    for step in range(8):
        across = columns + 2 * (step % 2) + bend * np.sin(rows / 8 + 2 * step)
        readings.append(motion.add(photograph(cv2.remap(picture, across, rows, cv2.INTER_LINEAR), rng), BOX))
    return np.mean([reading.rigid for reading in readings[1:]])


@pytest.mark.parametrize("seed", range(3))
def test_a_picture_keeps_its_shape_and_what_bends_does_not(seed):
    assert mean_rigidity(np.random.default_rng(seed), bend=0) > 0
    assert mean_rigidity(np.random.default_rng(seed), bend=2) < -0.5
