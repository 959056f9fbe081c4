"""A liveness cue that needs no training: does the face carry its surroundings with it?

Behind a real head the scene stays put. A hand-held print or phone takes its own background and edges along,
while the scene beyond it stays put. Lengths here are in face heights from the center of the face.
"""

from collections.abc import Sequence
from enum import Enum

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Image, middle
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop

FACE_PIXELS = 32  # the face's height in the pictures that are compared
REACH = 3.0
HEAD_WIDTH, HEAD_HEIGHT, SHOULDERS, BODY_WIDTH = 0.8, 1.05, 0.5, 1.3  # what a real face moves along
HOOD = 1.35  # times the head

MIN_CHANGE = 0.25  # mean gray levels by which a live face differs from one look to the next
LEAST_SHIFT, CLEAR_SHIFT = 0.005, 0.025  # of the face
# Areas
CARRIED, CARRIED_SECOND_SIDE, NOTHING_CARRIED, SCENE = 0.2, 0.04, 0.08, 0.3


def _grid(left: float, right: float, top: float, bottom: float) -> Floats:
    return np.stack(np.meshgrid(np.linspace(left, right, 4), np.linspace(top, bottom, 4)), axis=-1).reshape(-1, 2)


# In a replayed video the head moves within the screen, but the chest mostly moves with it.
FACE_POINTS, CHEST_POINTS = _grid(-0.3, 0.3, -0.3, 0.45), _grid(-0.8, 0.8, 0.7, 1.4)


class Motion(Enum):
    REPEAT = "the same picture again"
    STILL = "the face has not moved"
    SHAKEN = "it moved, but no scene is seen to stay put: the camera itself may have moved"
    UNCLEAR = "it moved, and may or may not have carried something along"
    FLAT = "the face carried its surroundings along"
    HOODED = "it carried along only what is close to the head: a hood, big hair, or a closely cut picture"
    FREE = "the face moved against its surroundings"


class ContextMotion:
    """Compares each look at a face with an earlier one."""

    def __init__(self) -> None:
        self._view: _View | None = None
        self._latest: Image | None = None

    def add(self, image: Image, box: Box, others: Sequence[Box] = ()) -> Motion:
        """`others` are the other faces in view."""
        view = self._view
        motion, shift = Motion.STILL, np.inf
        if view and self._latest is not None and view.shape == image.shape:
            picture = view.cut(image)
            if cv2.absdiff(picture, self._latest)[view.face].mean() < MIN_CHANGE:
                return Motion.REPEAT
            self._latest = picture
            motion, shift = view.compare(picture)
        # Until the face has clearly moved, the earlier view stays, so that slow motion adds up.
        if shift >= CLEAR_SHIFT:
            self._view = _View(image, box, others)
            self._latest = self._view.picture
        return motion


class _View:
    """A small gray picture of a face and its surroundings, and the place that it was cut from."""

    def __init__(self, image: Image, box: Box, others: Sequence[Box]) -> None:
        self.shape = image.shape
        corner, size = np.reshape(box, (2, 2))
        center, scale = corner + size / 2, FACE_PIXELS / box[3]
        self._corners = center - REACH * box[3], center + REACH * box[3]
        region, low = crop(image, *self._corners)
        self._size = tuple(int(np.ceil(side * scale)) for side in region.shape[1::-1])
        self._center = (center - low) * scale
        self.picture = self.cut(image)

        x = (np.arange(self._size[0], dtype=np.float32) - float(self._center[0])) / FACE_PIXELS
        y = (np.arange(self._size[1], dtype=np.float32)[:, None] - float(self._center[1])) / FACE_PIXELS
        self.face = (abs(x) < 0.4) & (abs(y) < 0.5)
        around = ~_head(x, y) & (y < SHOULDERS)
        for left, top, width, height in others:
            # People who stand together often move together. Whoever is right behind may be holding the picture.
            across, down = (np.array([left + width / 2, top + height / 2]) - center) / box[3]
            their_x, their_y = (x - across) * box[3] / height, (y - down) * box[3] / height
            is_beside = abs(across) > HEAD_WIDTH
            around &= ~(_head(their_x, their_y) | (is_beside & (abs(their_x) < BODY_WIDTH) & (their_y > 0)))
        # Seen from above, shoulders are level with the face.
        self._far = ~_head(x / HOOD, y / HOOD) & ((abs(x) > BODY_WIDTH) | (y < 0))
        self._sides = [around & (x < -HEAD_WIDTH), around & (x > HEAD_WIDTH), around & (abs(x) <= HEAD_WIDTH)]

    def cut(self, image: Image) -> Image:
        gray = cv2.cvtColor(crop(image, *self._corners)[0], cv2.COLOR_BGR2GRAY)
        while gray.shape[1] >= 2 * self._size[0]:
            gray = cv2.pyrDown(gray)
        return cv2.GaussianBlur(cv2.resize(gray, self._size), (5, 5), 0.8)

    def compare(self, later: Image) -> tuple[Motion, float]:
        """How the face has moved by the time of `later`, and how far."""
        face_move, shift = self._follow(FACE_POINTS, later)
        if face_move is None or shift < LEAST_SHIFT:
            return Motion.STILL, shift
        unmoved = self._mismatch(later)
        carried, anchored = self._split(later, face_move, unmoved)
        if anchored < SCENE:
            return Motion.SHAKEN, shift
        candidates = [carried]
        if not self._surrounds(carried & self._far) and (chest := self._follow(CHEST_POINTS, later)[0]) is not None:
            candidates.append(self._split(later, chest, unmoved)[0])
        if any(self._surrounds(pixels & self._far) for pixels in candidates):
            return Motion.FLAT, shift
        if any(self._surrounds(pixels) for pixels in candidates):
            return Motion.HOODED, shift
        is_free = shift >= CLEAR_SHIFT and all(sum(self._by_side(pixels)) < NOTHING_CARRIED for pixels in candidates)
        return Motion.FREE if is_free else Motion.UNCLEAR, shift

    def _follow(self, points: Floats, later: Image) -> tuple[Floats | None, float]:
        """The rigid motion of some points, and how far they went."""
        before = (points * FACE_PIXELS + self._center).astype(np.float32)
        after, found, _ = cv2.calcOpticalFlowPyrLK(self.picture, later, before, before.copy(), winSize=(9, 9))
        before, after = before[found[:, 0] > 0], after[found[:, 0] > 0]
        move = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)[0] if len(before) >= 6 else None
        if move is None:
            return None, np.inf
        return move.astype(float), float(np.hypot(*middle(after - before))) / FACE_PIXELS

    def _split(self, later: Image, move: Floats, unmoved: Image) -> tuple[Flags, float]:
        """The pixels that `move` explains, and the area that stayed where it was."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        moved = self._mismatch(cv2.warpAffine(later, move, self._size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
        return unmoved > 3 * moved + 1, _area((moved > 10 * unmoved + 4)[4:-4, 4:-4])

    def _by_side(self, pixels: Flags) -> list[float]:
        return sorted(_area(pixels & side) for side in self._sides)

    def _surrounds(self, pixels: Flags) -> bool:
        """A raised hand, a shadow or a passer-by is on one side only."""
        areas = self._by_side(pixels)
        return sum(areas) >= CARRIED and areas[-2] >= CARRIED_SECOND_SIDE

    def _mismatch(self, other: Image) -> Image:
        return cv2.sqrBoxFilter(cv2.absdiff(self.picture, other), cv2.CV_32F, (5, 5))


def _head(x: Floats, y: Floats) -> Flags:
    inside: Flags = (x / HEAD_WIDTH) ** 2 <= 1 - ((y + 0.1) / HEAD_HEIGHT) ** 2
    return inside


def _area(pixels: Flags) -> float:
    return float(np.count_nonzero(pixels)) / FACE_PIXELS**2
