"""A liveness cue for a picture that is cut too close to carry any surroundings: it never changes its shape.

Any view of a flat picture is nearly an affine map of any other. A real face turns, blinks and speaks.
"""

from contextlib import suppress

import cv2
import numpy as np

from edge.arrays import Image
from edge.detector import shrink
from edge.events import Box

FACE_PIXELS = 48  # the face's height, in the middle of a picture twice that size
LEFT, TOP, RIGHT, BOTTOM = 28, 26, 67, 72  # the part of it that is compared
BLUR = 1.3  # pixels, which takes out most noise and compression
STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)


class Rigidity:
    """`change` is the most that a look has differed from the first, as a share of the face's contrast."""

    def __init__(self) -> None:
        self._first: Image | None = None
        self.change = 0.0

    def add(self, image: Image, box: Box) -> None:
        picture = _around(image, box)
        if self._first is None:
            self._first = picture[TOP:BOTTOM, LEFT:RIGHT]
            return
        start = np.array([[1, 0, LEFT], [0, 1, TOP]], np.float32)
        with suppress(cv2.error):  # no alignment was found, which proves nothing
            likeness, _ = cv2.findTransformECC(self._first, picture, start, cv2.MOTION_AFFINE, STEPS, None, 1)  # type: ignore[call-overload]
            self.change = max(self.change, max(1 - likeness**2, 0) ** 0.5)


def _around(image: Image, box: Box) -> Image:
    left, top, width, height = box
    square = cv2.getRectSubPix(image, (2 * height, 2 * height), (left + width / 2, top + height / 2))
    small = shrink(cv2.cvtColor(square, cv2.COLOR_BGR2GRAY), FACE_PIXELS / height)
    return cv2.GaussianBlur(small.astype(np.float32), (0, 0), BLUR)
