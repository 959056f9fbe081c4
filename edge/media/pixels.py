"""Cropping, shrinking and encoding pictures."""

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image, Ints
from doorsight.edge.events import Box


def crop(image: Image, low: Floats, high: Floats) -> tuple[Image, Ints]:
    """What the picture has between two (x, y) corners, and the corner at which that begins."""
    left, top, right, bottom = (max(0, int(value)) for value in (*low, *high))
    return image[top:bottom, left:right], np.array([left, top])


def crop_inside(image: Image, box: Box, width: int, height: int) -> Image:
    """A window of this size about the box's center, slid to lie inside the picture."""
    left = min(max(box[0] + (box[2] - width) // 2, 0), image.shape[1] - width)
    top = min(max(box[1] + (box[3] - height) // 2, 0), image.shape[0] - height)
    return image[top : top + height, left : left + width]


def shrink(image: Image, scale: float) -> Image:
    """Resize without aliasing. Exact halvings are many times faster than averaging over any other ratio."""
    size = _scaled_size(image, scale)
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size)


def jpeg(image: Image, *, max_side: int | None = None, quality: int = 95) -> bytes:
    scale = max_side / max(image.shape[:2]) if max_side else 1
    if scale < 1:
        image = cv2.resize(image, _scaled_size(image, scale), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _scaled_size(image: Image, scale: float) -> tuple[int, int]:
    return max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
