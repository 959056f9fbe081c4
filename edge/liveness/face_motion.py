"""How a face moves, apart from how the light and the camera do, and three cues from that which need no training.

Any view of a flat picture is nearly an affine map of any other, while a real face turns, blinks and speaks. And behind
a real head the scene stays put, while a print or a phone takes its own background and edges along.

Lengths are in face heights, from the center of the face. A move is an affine map (2, 3) from a view to a later one.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from statistics import fmean, median
from typing import NamedTuple

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Image, middle
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop

FACE_PIXELS = 32  # the face's height in the pictures that are compared
REACH = 3.0  # from the face's center to the edge of those pictures

# The outline of a person, which moves along with a real face
HEAD_WIDTH = 0.8  # The body is taken to be as wide.
HEAD_HEIGHT = 1.05
SHOULDERS = 0.5
HOOD = 1.4  # times the head: what is right beside it, and what hair or a hood may fill

# Factors by which a motion must shrink the difference between two views
CLEAR_FIT = 1.45  # in one frame
FAIR_FIT = 1.25  # in two frames running
# Correlations of two aligned views of a face
SAME_TEXTURE = 0.6  # under this they may be of two faces
FRESH_TEXTURE = 0.9  # under this they are too unlike to show small motion, and the earlier one is replaced

# The scales of the cues
LIVE_GAIN = 3.0  # times by which aligning two views of a real face may well shrink their difference
SLIVER = 0.01  # the area of a carried edge
SCENE = 0.3  # of a view's rows, or as an area: so much must stay put to show that the camera does

BACKWARD = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
INNER = np.s_[4:-4, 4:-4]  # things come and go at a view's border
NO_MASK = np.empty(0, np.uint8)
NO_MOVE = np.eye(2, 3)
STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-4)


def _grid(left: float, right: float, top: float, bottom: float) -> Floats:
    return np.stack(np.meshgrid(np.linspace(left, right, 4), np.linspace(top, bottom, 4)), axis=-1).reshape(-1, 2)


# In a replayed video the head moves within the screen, but the chest mostly moves with it.
FACE_POINTS = _grid(-0.3, 0.3, -0.3, 0.45)
CHEST_POINTS = _grid(-0.8, 0.8, 0.7, 1.4)


class Motion(NamedTuple):
    has_moved: bool  # against its scene
    rigid: float = 0.0  # above 0 where the face moved and kept its shape, and below where it changed
    carried: float = 0.0  # how much of what is beyond the head moved with the face or the chest, in a still scene
    free: float = 0.0  # how much of what is right beside the head stayed where it was


class FaceMotion:
    """Compares each frame of one face with the last one in which it moved, so that slow motion adds up."""

    def __init__(self) -> None:
        self._view: _View | None = None

    def add(self, image: Image, box: Box, others: Sequence[Box] = ()) -> Motion | None:
        """None if this frame does not show the face of the earlier one. `others` are the other faces in view."""
        motion = self._view.compare(image, box) if self._view else None
        if self._view is None or motion is None or self._view.is_spent:
            self._view = _View(image, box, others)
        return motion


class _View:
    """A small gray picture of a face and its surroundings, and the place that it was cut from."""

    def __init__(self, image: Image, box: Box, others: Sequence[Box]) -> None:
        self._shape = image.shape
        self._box = box
        center = _center(box)
        scale = FACE_PIXELS / box[3]
        self._corners = center - REACH * box[3], center + REACH * box[3]
        region, low = crop(image, *self._corners)
        self._size = tuple(int(np.ceil(side * scale)) for side in region.shape[1::-1])
        self._center = (center - low) * scale
        self._picture = self._cut(image)
        self._texture = _texture(self._picture)
        self.is_spent = False  # a later frame is better to compare with
        self._fit = 0.0  # in the latest frame that was compared
        self._contrast = self._mismatch(cv2.blur(self._picture, (5, 5)))

        x = (np.arange(self._size[0], dtype=np.float32) - float(self._center[0])) / FACE_PIXELS
        y = (np.arange(self._size[1], dtype=np.float32)[:, None] - float(self._center[1])) / FACE_PIXELS
        left, top, width, height = cv2.boundingRect(((abs(x) < 0.4) & (abs(y) < 0.5)).astype(np.uint8))
        self._face = slice(top, top + height), slice(left, left + width)
        self._beyond = (abs(x) > 0.5) | (abs(y) > 0.6)
        around = ~_head(x, y) & (y < SHOULDERS)
        for other in others:
            # People who stand together often move together. Whoever is right behind may be holding the picture.
            across, down = (_center(other) - center) / box[3]
            their_x = (x - across) * box[3] / other[3]
            their_y = (y - down) * box[3] / other[3]
            is_beside = abs(across) > HEAD_WIDTH
            around &= ~(_head(their_x, their_y) | (is_beside & (abs(their_x) < HEAD_WIDTH) & (their_y > 0)))
        self._around = around
        self._near = _head(x / HOOD, y / HOOD)
        self._far = ~self._near & ((abs(x) > HEAD_WIDTH) | (y < 0))  # from above, shoulders are level
        self._sides = [around & (x < -HEAD_WIDTH), around & (x > HEAD_WIDTH), around & (abs(x) <= HEAD_WIDTH)]

    def compare(self, image: Image, box: Box) -> Motion | None:
        if image.shape != self._shape:
            return None
        later = self._cut(image)
        relit = self._relit(later)
        texture = _texture(later)
        guess = (_center(box) - _center(self._box)) / self._box[3]
        move = self._move_of(FACE_POINTS, texture, guess)
        if move is None:
            return None
        likeness = self._likeness(texture, move)
        if not likeness >= SAME_TEXTURE:
            return None

        unmoved = self._mismatch(relit)
        camera, is_scene_seen = self._camera_move(later, texture, unmoved, move)
        # Rain can fit a motion fairly well by chance, but hardly in two frames running.
        fit_before = self._fit
        self._fit = self._fit_of_own_motion(texture, move, camera)
        has_moved = self._fit >= CLEAR_FIT or min(self._fit, fit_before) >= FAIR_FIT
        self.is_spent = has_moved or likeness < FRESH_TEXTURE

        if camera is not NO_MOVE and not is_scene_seen:  # the camera shakes, and carries everything along
            return Motion(True, self._rigid(relit, move, camera)) if has_moved else Motion(False)
        # With any of the scene in its place, what seemed to be the camera's move may be a large picture's.
        rigid = self._rigid(relit, move, NO_MOVE)
        carried, stayed = self._split(relit, move, unmoved)
        chest = self._move_of(CHEST_POINTS, texture, guess)
        if chest is not None:
            carried = max(carried, self._split(relit, chest, unmoved)[0])
        if not has_moved:  # then the cues can only speak against it
            return Motion(False, max(rigid, 0.0), carried)
        return Motion(True, rigid, carried, median(self._by_side(stayed & self._near)))

    def _cut(self, image: Image) -> Image:
        gray = cv2.cvtColor(crop(image, *self._corners)[0], cv2.COLOR_BGR2GRAY)
        while gray.shape[1] >= 2 * self._size[0]:
            gray = cv2.pyrDown(gray)
        return cv2.GaussianBlur(cv2.resize(gray, self._size), (5, 5), 0.8)

    def _relit(self, later: Image) -> Image:
        """In this view's light. A sensor is read row by row, so lamps that flicker give each row a gain of its own."""
        ratios = (self._picture[:, ::4] + np.float32(1)) / (later[:, ::4] + np.float32(1))
        return cv2.convertScaleAbs(later * middle(ratios.T)[:, None])

    def _follow(self, points: Floats, texture: Image, guess: Floats) -> tuple[Floats, Floats]:
        """Those of these pixels that are found again, and where. They are first looked for at a distance of `guess`."""
        before = points.astype(np.float32)
        start = before + (guess * FACE_PIXELS).astype(np.float32)
        after, found, _ = cv2.calcOpticalFlowPyrLK(
            self._texture, texture, before, start, winSize=(9, 9), maxLevel=1, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        return before[found[:, 0] > 0], after[found[:, 0] > 0].astype(np.float32)

    def _move_of(self, points: Floats, texture: Image, guess: Floats) -> Floats | None:
        return _rigid_move(*self._follow(points * FACE_PIXELS + self._center, texture, guess))

    def _move_of_corners(self, texture: Image, ignored: Flags) -> Floats | None:
        near_ignored = cv2.dilate(ignored.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
        mask = (self._beyond & ~near_ignored).astype(np.uint8)
        corners = cv2.goodFeaturesToTrack(self._texture, 40, 0.02, 8, mask=mask)
        if corners is None:
            return None
        return _rigid_move(*self._follow(corners[:, 0].astype(np.float32), texture, np.zeros(2)))

    def _likeness(self, texture: Image, move: Floats) -> float:
        faces = self._texture[self._face], self._undone(texture, move)[self._face]
        return float(cv2.matchTemplate(*faces, cv2.TM_CCOEFF_NORMED)[0, 0])

    def _camera_move(self, later: Image, texture: Image, unmoved: Image, face_move: Floats) -> tuple[Floats, bool]:
        """The camera's move, and whether any sliver of the scene is seen to stay put all the same.

        The move is chosen by rows, not by pixels, as the time that a camera writes on its picture never shakes.
        """
        moves = [NO_MOVE, face_move]
        mismatches = [unmoved, self._mismatch_after(later, face_move)]
        carried, stayed = self._sort_pixels(mismatches[1], unmoved)
        if _share_of_rows(stayed & self._beyond) - _share_of_rows(carried) >= SCENE:
            return NO_MOVE, True

        corners_move = self._move_of_corners(texture, ignored=stayed)
        if corners_move is not None:
            moves.append(corners_move)
            mismatches.append(self._mismatch_after(later, corners_move))
            stayed &= self._sort_pixels(mismatches[2], unmoved)[1]
        row_errors = np.array([(np.sqrt(mismatch) * self._beyond).sum(axis=1) for mismatch in mismatches])
        errors = (row_errors / (row_errors.sum(axis=0) + 1)).sum(axis=1)  # every row has the same say
        return moves[int(errors.argmin())], _area((stayed & self._beyond)[INNER]) >= SCENE / 10

    def _mismatch_after(self, later: Image, move: Floats) -> Image:
        return self._mismatch(self._relit(self._undone(later, move)))

    def _fit_of_own_motion(self, texture: Image, move: Floats, camera: Floats) -> float:
        """How many times better the motion of the face and of its parts explains its change than the camera's does.

        No motion explains light, rain or noise, and the camera's explains all that shaking does to a still picture.
        """
        earlier = self._texture.astype(np.float32)
        later = texture.astype(np.float32)
        change = (self._undone(later, camera) - earlier)[self._face].ravel()
        rest = (self._undone(later, move) - earlier)[self._face].ravel()
        # To first order, a small motion of one part of the face adds a multiple of the slopes there.
        slopes = [cv2.Sobel(earlier, -1, *order, scale=1 / 8)[self._face] for order in ((1, 0), (0, 1))]
        causes = np.hstack([slope.reshape(-1, 1) * _parts(*slope.shape) for slope in slopes])
        unexplained = _residuals(causes, rest)
        # Absolute differences, as squares would let a few bright streaks of rain pass for motion.
        return float(np.abs(change).sum() / (np.abs(unexplained).sum() + 1))

    def _rigid(self, later: Image, move: Floats, camera: Floats) -> float:
        """The logarithm of how much better an affine map explains the face's change than it would a real face's."""
        face = self._picture[self._face].astype(np.float32)
        unaligned = self._undone(later, camera)[self._face]
        later = later.astype(np.float32)
        corner = (self._face[1].start, self._face[0].start, 1)
        fitted = np.column_stack([move[:, :2], move @ corner]).astype(np.float32)
        with suppress(cv2.error):
            # With no blur of its own: that would treat the edge of `face` unlike `later`, and misalign the two.
            aligning = cv2.findTransformECC(face, later, fitted.copy(), cv2.MOTION_AFFINE, STEPS, NO_MASK, 1)
            fitted = aligning[1].astype(np.float32)
        aligned, shown = (
            cv2.warpAffine(it, fitted, face.shape[::-1], flags=BACKWARD) for it in (later, np.ones_like(later))
        )
        shared = shown > 0.99
        if shared.sum() < 2 * FACE_PIXELS:
            return 0.0
        # Light and blur are no change of shape. To first order, a blur in any direction adds second derivatives.
        layers = (np.ones_like(face), face, *(cv2.Sobel(face, -1, across, 2 - across) for across in range(3)))
        causes = np.column_stack([layer[shared] for layer in layers])
        seen = np.column_stack([unaligned[shared], aligned[shared]])
        unexplained = _residuals(causes, seen).std(axis=0)
        before, after = unexplained / (seen.std(axis=0) + 1e-3) + 1e-4
        return math.log(max(before / after, 0.5) / LIVE_GAIN)

    def _split(self, later: Image, move: Floats, unmoved: Image) -> tuple[float, Flags]:
        """How much of the surroundings `move` took along, and the pixels that it left behind."""
        carried, stayed = self._sort_pixels(self._mismatch(self._undone(later, move)), unmoved)
        anchoring = min(_area((stayed & self._around)[INNER]) / SCENE, 1.0)  # else the camera itself may have moved
        return fmean(self._by_side(carried)) * anchoring, stayed

    def _sort_pixels(self, moved: Image, unmoved: Image) -> tuple[Flags, Flags]:
        """By their mismatches with a move and without: the far pixels that went along, and all that stayed put.

        Either must fit well. A raindrop that has come or gone did neither.
        """
        carried = (unmoved > 3 * moved + 1) & (moved < self._contrast) & self._far
        stayed = (moved > 10 * unmoved + 4) & (unmoved < self._contrast)
        return carried, stayed

    def _undone(self, later: Image, move: Floats) -> Image:
        return cv2.warpAffine(later, move, self._size, flags=BACKWARD, borderMode=cv2.BORDER_REPLICATE)

    def _by_side(self, pixels: Flags) -> list[float]:
        """Logarithms favor what is on every side: a raised hand, a shadow or a passer-by is on one only."""
        return [math.log1p(_area(pixels & side) / SLIVER) for side in self._sides]

    def _mismatch(self, other: Image) -> Image:
        return cv2.sqrBoxFilter(cv2.absdiff(self._picture, other), cv2.CV_32F, (5, 5))


def _texture(picture: Image) -> Image:
    """Each pixel as a share of those around it, which light hardly changes. A flat area is 128."""
    lifted = picture + np.float32(8)  # so that noise in black does not count
    in_row = lifted / cv2.blur(lifted, (FACE_PIXELS + 1, 1))  # however sharp the bands of a flicker
    return cv2.convertScaleAbs(in_row / cv2.blur(in_row, (9, 9)), alpha=128)


@cache
def _parts(height: int, width: int) -> Floats:
    """(pixels, 9) the weight of each pixel of a face in each of three by three parts, which blend into each other."""
    parts = np.eye(9, dtype=np.float32).reshape(3, 3, 9)
    return np.dstack([cv2.resize(part, (width, height)) for part in parts.T]).reshape(-1, 9).astype(np.float32)


def _residuals(causes: Image, seen: Image) -> Floats:
    """What a least-squares fit of the columns of `causes` leaves of `seen`."""
    # The normal equations are small. Solving the tall system would wake BLAS threads, which then spin on every core.
    columns = causes.astype(float)
    weights = np.linalg.lstsq(columns.T @ columns, columns.T @ seen, rcond=None)[0]
    residuals: Floats = seen - columns @ weights
    return residuals


def _rigid_move(before: Floats, after: Floats) -> Floats | None:
    """The shift, turn and scale that most of these points made."""
    move = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)[0] if len(before) >= 6 else None
    return None if move is None else move.astype(float)


def _center(box: Box) -> Floats:
    return np.array([box[0] + box[2] / 2, box[1] + box[3] / 2])


def _head(x: Floats, y: Floats) -> Flags:
    inside: Flags = (x / HEAD_WIDTH) ** 2 <= 1 - ((y + 0.1) / HEAD_HEIGHT) ** 2
    return inside


def _share_of_rows(pixels: Flags) -> float:
    return float(pixels[INNER].any(axis=1).mean())


def _area(pixels: Flags) -> float:
    return float(np.count_nonzero(pixels)) / FACE_PIXELS**2
