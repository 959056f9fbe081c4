"""A liveness cue that needs no training: does the face carry its surroundings with it?

Behind a real head the scene stays put. A hand-held print or phone takes its own background and edges along,
while the scene beyond it stays put. Lengths here are in face heights from the center of the face.
"""

from enum import Enum

import cv2
import numpy as np

from edge.arrays import Flags, Floats, Image
from edge.events import Box

FACE_PIXELS = 32  # the face's height in the pictures that are compared
REACH = 3.0
HEAD_WIDTH, HEAD_HEIGHT, SHOULDERS = 0.8, 1.05, 0.5  # what moves with a real face too: hair, hat and body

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
    UNCLEAR = "it moved a little, or the camera itself did"
    FLAT = "the face carried its surroundings along"
    FREE = "the face moved against its surroundings"


class Flatness:
    """Compares each look at a face with an earlier one."""

    def __init__(self) -> None:
        self._view: _View | None = None
        self._latest: Image | None = None

    def add(self, image: Image, box: Box) -> Motion:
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
            self._view = _View(image, box)
            self._latest = self._view.picture
        return motion


class _View:
    """A small gray picture of a face and its surroundings, and the place that it was cut from."""

    def __init__(self, image: Image, box: Box) -> None:
        self.shape = image.shape
        corner, size = np.reshape(box, (2, 2))
        center, scale = corner + size / 2, FACE_PIXELS / box[3]
        low = np.maximum(center - REACH * box[3], 0).astype(int)
        high = np.minimum(center + REACH * box[3], image.shape[1::-1]).astype(int)
        self._window = slice(low[1], high[1]), slice(low[0], high[0])
        self._size = tuple(int(side) for side in np.ceil((high - low) * scale))
        self._center = (center - low) * scale
        self.picture = self.cut(image)

        x = (np.arange(self._size[0], dtype=np.float32) - float(self._center[0])) / FACE_PIXELS
        y = (np.arange(self._size[1], dtype=np.float32)[:, None] - float(self._center[1])) / FACE_PIXELS
        self.face = (abs(x) < 0.4) & (abs(y) < 0.5)
        around = ((x / HEAD_WIDTH) ** 2 + ((y + 0.1) / HEAD_HEIGHT) ** 2 > 1) & (y < SHOULDERS)
        self._sides = [around & (x < -HEAD_WIDTH), around & (x > HEAD_WIDTH), around & (abs(x) <= HEAD_WIDTH)]

    def cut(self, image: Image) -> Image:
        gray = cv2.cvtColor(image[self._window], cv2.COLOR_BGR2GRAY)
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
            return Motion.UNCLEAR, shift
        if not _surrounds(carried) and (chest_move := self._follow(CHEST_POINTS, later)[0]) is not None:
            carried = max(carried, self._split(later, chest_move, unmoved)[0], key=sum)
        if _surrounds(carried):
            return Motion.FLAT, shift
        return Motion.FREE if shift >= CLEAR_SHIFT and sum(carried) < NOTHING_CARRIED else Motion.UNCLEAR, shift

    def _follow(self, points: Floats, later: Image) -> tuple[Floats | None, float]:
        """The rigid motion of some points, and how far they went."""
        before = (points * FACE_PIXELS + self._center).astype(np.float32)
        after, found, _ = cv2.calcOpticalFlowPyrLK(self.picture, later, before, before.copy(), winSize=(9, 9))
        before, after = before[found[:, 0] > 0], after[found[:, 0] > 0]
        move = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)[0] if len(before) >= 6 else None
        if move is None:
            return None, np.inf
        return move.astype(float), float(np.hypot(*np.median(after - before, axis=0))) / FACE_PIXELS

    def _split(self, later: Image, move: Floats, unmoved: Image) -> tuple[list[float], float]:
        """The areas that `move` explains, on each side of the head, and the area that stayed where it was."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        moved = self._mismatch(cv2.warpAffine(later, move, self._size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
        carried = unmoved > 3 * moved + 1
        return [_area(carried & side) for side in self._sides], _area((moved > 10 * unmoved + 4)[4:-4, 4:-4])

    def _mismatch(self, other: Image) -> Image:
        return cv2.sqrBoxFilter(cv2.absdiff(self.picture, other), cv2.CV_32F, (5, 5))


def _area(pixels: Flags) -> float:
    return float(np.count_nonzero(pixels)) / FACE_PIXELS**2


def _surrounds(carried: list[float]) -> bool:
    """A raised hand, or a companion who keeps pace, is on one side only."""
    return sum(carried) >= CARRIED and sorted(carried)[-2] >= CARRIED_SECOND_SIDE
