"""Three cues from how a face moves, which need no training.

Any view of a flat picture is nearly an affine map of any other, while a real face turns, blinks and speaks. And behind
a real head the scene stays put, while a print or a phone takes its own background and edges along.

Lengths are in face heights, from the center of the face.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean, median
from typing import NamedTuple

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Image, middle
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop

FACE_PIXELS = 32  # the face's height in the pictures that are compared
REACH = 3.0
HEAD_WIDTH, HEAD_HEIGHT, SHOULDERS, BODY_WIDTH = 0.8, 1.05, 0.5, 1.3  # what a real face moves along
HOOD, NEAR = 1.35, 1.6  # times the head: what hair or a hood may fill, and what is right beside it

# Shifts of the face: what noise can feign, what makes a frame wholly new, and what is enough to measure the cues well
NOISE_SHIFT, NEW_SHIFT, CLEAR_SHIFT = 0.002, 0.004, 0.025
LIVE_GAIN = 3.0  # times by which aligning two views of a real face may well shrink their difference
MOST_RIGID, MOST_FREE = 1.0, 2.0
SLIVER, SCENE = 0.01, 0.3  # areas: of a carried edge, and of a scene that is surely seen to stay put

BACKWARD = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
NO_MASK = np.empty(0, np.uint8)
STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-4)


def _grid(left: float, right: float, top: float, bottom: float) -> Floats:
    return np.stack(np.meshgrid(np.linspace(left, right, 4), np.linspace(top, bottom, 4)), axis=-1).reshape(-1, 2)


# In a replayed video the head moves within the screen, but the chest mostly moves with it.
FACE_POINTS, CHEST_POINTS = _grid(-0.3, 0.3, -0.3, 0.45), _grid(-0.8, 0.8, 0.7, 1.4)


class Motion(NamedTuple):
    novelty: float  # from 0, for a frame that repeats the last one, to 1
    rigid: float = 0.0  # above 0 where the face moved and kept its shape, and below where it changed
    carried: float = 0.0  # how much of what is beyond the head moved with the face or the chest, in a still scene
    free: float = 0.0  # how much of what is right beside the head stayed where it was


class FaceMotion:
    """Compares each frame of one face with an earlier one."""

    def __init__(self) -> None:
        self._view: _View | None = None
        self._counted: Floats = np.zeros(2)  # how far the face had shifted in the last frame that was new

    def add(self, image: Image, box: Box, others: Sequence[Box] = ()) -> Motion | None:
        """None if this frame can't be compared with an earlier one. `others` are the other faces in view."""
        view = self._view
        if view is None or view.shape != image.shape:
            self._start(image, box, others)
            return None
        later = view.cut(image)
        move = view.follow(FACE_POINTS, later)
        if move is None:  # it went too far, or is too dark to follow
            self._start(image, box, others)
            return None if math.dist(box, view.box) > box[3] / 4 else Motion(0.0)
        shift = view.shift(move)
        if (step := math.dist(shift, self._counted)) < NOISE_SHIFT:
            return Motion(0.0)
        self._counted = shift
        # Until the face has clearly moved, the earlier view stays, so that slow motion adds up.
        if math.hypot(*shift) >= CLEAR_SHIFT:
            self._start(image, box, others)
        return Motion(min(step / NEW_SHIFT, 1.0), view.rigid(later, move), *view.surroundings(later, move))

    def _start(self, image: Image, box: Box, others: Sequence[Box]) -> None:
        self._view, self._counted = _View(image, box, others), np.zeros(2)


class _View:
    """A small gray picture of a face and its surroundings, and the place that it was cut from."""

    def __init__(self, image: Image, box: Box, others: Sequence[Box]) -> None:
        self.shape, self.box = image.shape, box
        corner, size = np.reshape(box, (2, 2))
        center, scale = corner + size / 2, FACE_PIXELS / box[3]
        self._corners = center - REACH * box[3], center + REACH * box[3]
        region, low = crop(image, *self._corners)
        self._size = tuple(int(np.ceil(side * scale)) for side in region.shape[1::-1])
        self._center = (center - low) * scale
        self._picture = self.cut(image)

        x = (np.arange(self._size[0], dtype=np.float32) - float(self._center[0])) / FACE_PIXELS
        y = (np.arange(self._size[1], dtype=np.float32)[:, None] - float(self._center[1])) / FACE_PIXELS
        self._face = cv2.boundingRect(((abs(x) < 0.4) & (abs(y) < 0.5)).astype(np.uint8))
        self._around = around = ~_head(x, y) & (y < SHOULDERS)
        for left, top, width, height in others:
            # People who stand together often move together. Whoever is right behind may be holding the picture.
            across, down = (np.array([left + width / 2, top + height / 2]) - center) / box[3]
            their_x, their_y = (x - across) * box[3] / height, (y - down) * box[3] / height
            is_beside = abs(across) > HEAD_WIDTH
            around &= ~(_head(their_x, their_y) | (is_beside & (abs(their_x) < BODY_WIDTH) & (their_y > 0)))
        self._near = _head(x / NEAR, y / NEAR)
        self._far = ~_head(x / HOOD, y / HOOD) & ((abs(x) > BODY_WIDTH) | (y < 0))  # from above, shoulders are level
        self._sides = [around & (x < -HEAD_WIDTH), around & (x > HEAD_WIDTH), around & (abs(x) <= HEAD_WIDTH)]

    def cut(self, image: Image) -> Image:
        gray = cv2.cvtColor(crop(image, *self._corners)[0], cv2.COLOR_BGR2GRAY)
        while gray.shape[1] >= 2 * self._size[0]:
            gray = cv2.pyrDown(gray)
        return cv2.GaussianBlur(cv2.resize(gray, self._size), (5, 5), 0.8)

    def follow(self, points: Floats, later: Image) -> Floats | None:
        """The rigid motion (2, 3) of some points by the time of `later`."""
        before = (points * FACE_PIXELS + self._center).astype(np.float32)
        after, found, _ = cv2.calcOpticalFlowPyrLK(self._picture, later, before, before.copy(), winSize=(9, 9))
        before, after = before[found[:, 0] > 0], after[found[:, 0] > 0]
        move = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)[0] if len(before) >= 6 else None
        return None if move is None else move.astype(float)

    def shift(self, move: Floats) -> Floats:
        center = middle(FACE_POINTS) * FACE_PIXELS + self._center
        shift: Floats = (move @ (*center, 1) - center) / FACE_PIXELS
        return shift

    def rigid(self, later: Image, move: Floats) -> float:
        """The logarithm of how much better an affine map explains the face's change than it would a real face's."""
        left, top, width, height = self._face
        part = slice(top, top + height), slice(left, left + width)
        face, later = self._picture[part].astype(np.float32), later.astype(np.float32)
        fitted = np.column_stack([move[:, :2], move @ (left, top, 1)]).astype(np.float32)
        with suppress(cv2.error):
            # With no blur of its own: that would treat the edge of `face` unlike `later`, and misalign the two.
            aligning = cv2.findTransformECC(face, later, fitted.copy(), cv2.MOTION_AFFINE, STEPS, NO_MASK, 1)
            fitted = aligning[1].astype(np.float32)
        aligned, shown = (
            cv2.warpAffine(it, fitted, (width, height), flags=BACKWARD) for it in (later, np.ones_like(later))
        )
        if (shared := shown > 0.99).sum() < 2 * FACE_PIXELS:
            return 0.0
        # Light and blur are no change of shape. To first order, a blur in any direction adds second derivatives.
        layers = (np.ones_like(face), face, *(cv2.Sobel(face, -1, across, 2 - across) for across in range(3)))
        causes = np.column_stack([layer[shared] for layer in layers])
        seen = np.column_stack([later[part][shared], aligned[shared]])
        unexplained = (seen - causes @ np.linalg.lstsq(causes, seen, rcond=None)[0]).std(axis=0)
        before, after = unexplained / (seen.std(axis=0) + 1e-3) + 1e-4
        return min(math.log(max(before / after, 0.5) / LIVE_GAIN), MOST_RIGID)

    def surroundings(self, later: Image, move: Floats) -> tuple[float, float]:
        """`carried` and `free`, as in `Motion`."""
        unmoved = self._mismatch(later)
        carried, stayed = self._split(later, move, unmoved)
        if (chest := self.follow(CHEST_POINTS, later)) is not None:
            carried = max(carried, self._split(later, chest, unmoved)[0])
        return carried, min(median(self._by_side(stayed & self._near)), MOST_FREE)

    def _split(self, later: Image, move: Floats, unmoved: Image) -> tuple[float, Flags]:
        """How much of the surroundings `move` took along, and the pixels that it left behind."""
        moved = self._mismatch(cv2.warpAffine(later, move, self._size, flags=BACKWARD, borderMode=cv2.BORDER_REPLICATE))
        carried, stayed = (unmoved > 3 * moved + 1) & self._far, (moved > 10 * unmoved + 4) & self._around
        is_anchored = min(_area(stayed[4:-4, 4:-4]) / SCENE, 1.0)  # else the camera itself may have moved
        return fmean(self._by_side(carried)) * is_anchored, stayed

    def _by_side(self, pixels: Flags) -> list[float]:
        """Logarithms favor what is on every side: a raised hand, a shadow or a passer-by is on one only."""
        return [math.log1p(_area(pixels & side) / SLIVER) for side in self._sides]

    def _mismatch(self, other: Image) -> Image:
        return cv2.sqrBoxFilter(cv2.absdiff(self._picture, other), cv2.CV_32F, (5, 5))


def _head(x: Floats, y: Floats) -> Flags:
    inside: Flags = (x / HEAD_WIDTH) ** 2 <= 1 - ((y + 0.1) / HEAD_HEIGHT) ** 2
    return inside


def _area(pixels: Flags) -> float:
    return float(np.count_nonzero(pixels)) / FACE_PIXELS**2
