"""A liveness cue for a picture that is cut too close to carry any surroundings: it never changes its shape.

Any view of a flat picture is nearly an affine map of any other. A real face turns, blinks and speaks.
"""

from typing import NamedTuple

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Image
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import shrink

FACE_PIXELS = 48  # the face's height, in the middle of a picture twice that size
LEFT, TOP, RIGHT, BOTTOM = 28, 26, 67, 72  # the part of it that is compared
BLUR = 1.3  # pixels, which takes out most noise and compression
EDGE = 4  # pixels inside the frame that the blur mixes with what lies beyond it
LEAST_SHARED = 0.5  # of the compared part, that two looks must both show
STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)


class _Patch(NamedTuple):
    gray: Image
    shown: Flags  # false where the frame has ended, and the pixels are made up


class Deformation:
    """`change` is the most that a look has differed from the first, as a share of the face's contrast."""

    def __init__(self) -> None:
        self._first: _Patch | None = None
        self.change = 0.0

    def add(self, image: Image, box: Box) -> None:
        patch = _around(image, box)
        if self._first:
            self.change = max(self.change, _difference(self._first, patch))
        elif patch.shown[TOP:BOTTOM, LEFT:RIGHT].mean() >= LEAST_SHARED:
            self._first = patch


def _difference(first: _Patch, later: _Patch) -> float:
    """What neither a flat picture's motion, nor light, nor blur explains. Zero if the two can't be compared."""
    left, top, width, height = cv2.boundingRect(first.shown[TOP:BOTTOM, LEFT:RIGHT].astype(np.uint8))
    left, top = left + LEFT, top + TOP
    part = slice(top, top + height), slice(left, left + width)
    move, mask = np.array([[1, 0, left], [0, 1, top]], np.float32), later.shown.astype(np.uint8)
    try:
        fitted = cv2.findTransformECC(first.gray[part], later.gray, move, cv2.MOTION_AFFINE, STEPS, mask, 1)[1]
    except cv2.error:
        return 0.0
    aligned, shown = (
        cv2.warpAffine(layer, fitted, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        for layer in (later.gray, mask)
    )
    seen = aligned[shared := shown > 0]
    if shared.mean() < LEAST_SHARED or not seen.std():
        return 0.0
    # To first order, a blur in any direction adds second derivatives.
    blurs = (cv2.Sobel(first.gray, -1, across, 2 - across) for across in range(3))
    causes = np.column_stack([np.ones_like(seen), *(layer[part][shared] for layer in (first.gray, *blurs))])
    return float((seen - causes @ np.linalg.lstsq(causes, seen)[0]).std() / seen.std())


def _around(image: Image, box: Box) -> _Patch:
    left, top, width, height = box
    center, scale = (left + width / 2, top + height / 2), FACE_PIXELS / height
    square = cv2.cvtColor(cv2.getRectSubPix(image, (2 * height, 2 * height), center), cv2.COLOR_BGR2GRAY)
    gray = cv2.GaussianBlur(shrink(square, scale).astype(np.float32), (0, 0), BLUR)
    offsets = (np.arange(2 * FACE_PIXELS) - FACE_PIXELS) / scale
    columns, rows = (
        abs(at + offsets - side / 2) < side / 2 - EDGE / scale
        for at, side in zip(center, image.shape[1::-1], strict=True)
    )
    return _Patch(gray, np.outer(rows, columns))
