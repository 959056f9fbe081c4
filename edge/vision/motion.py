"""Telling, for far less than a detection costs, whether a picture has changed."""

import cv2
import numpy as np

from doorsight.edge.arrays import Image

GLANCE = 0.09  # seconds between the frames that are looked at
CELLS_PER_FACE = 3  # across the smallest face
SCENE_FACES = 16  # such faces fit in the shorter side of a scene
LIGHT_CELLS = (9, 9)  # a change that is smooth over this many cells is one of light
NOISE_MARGIN = 7.0  # times the mean change of a cell
LEAST_STEP = 5.0  # gray levels: a smaller change never counts
MOST_STEP = 20.0  # gray levels: a larger change always counts
BLANK_SPREAD = 2.0  # gray levels


def thumbnail(image: Image, face: int) -> Image:
    """A gray picture with a few cells to a face of this size. Sixteen pixels make a cell, which tames noise."""
    height, width = (max(2, side * CELLS_PER_FACE // face) for side in image.shape[:2])
    small = cv2.resize(image, (2 * width, 2 * height))
    gray = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    return cv2.resize(gray.astype(np.float32), (width, height))


def scene_thumbnail(image: Image) -> Image:
    """A thumbnail in which someone's coming shows, well before they are near enough to open the door."""
    return thumbnail(image, max(1, min(image.shape[:2]) // SCENE_FACES))


def has_changed(before: Image | None, after: Image) -> bool:
    """As `has_moved`, where the earlier thumbnail may be missing, or of another size."""
    return before is None or before.shape != after.shape or has_moved(before, after)


def is_blank(small: Image) -> bool:
    return bool(cv2.meanStdDev(small)[1][0, 0] < BLANK_SPREAD)


def has_moved(before: Image, after: Image) -> bool:
    """Whether two thumbnails differ by more than noise and lighting explain."""
    light = cv2.blur(after + 1, LIGHT_CELLS) / cv2.blur(before + 1, LIGHT_CELLS)
    change = cv2.absdiff(after + 1, (before + 1) * light)
    step = min(max(NOISE_MARGIN * cv2.mean(change)[0], LEAST_STEP), MOST_STEP)
    return bool(np.count_nonzero(change > step) >= 2)
