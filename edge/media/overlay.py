"""Boxes and names on a picture."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.events import Box
from doorsight.edge.text import printable

Color = tuple[int, int, int]
GREEN = (70, 150, 30)
AMBER = (0, 120, 210)
RED = (40, 40, 200)
GRAY = (110, 110, 110)


class Mark(NamedTuple):
    box: Box
    text: str
    color: Color


def annotate(image: Image, marks: Iterable[Mark]) -> Image:
    """A copy of `image` with each box drawn, and its text above it."""
    canvas = image.copy()
    line = max(1, round(max(image.shape[:2]) / 400))
    for (left, top, width, height), text, color in marks:
        cv2.rectangle(canvas, (left, top), (left + width, top + height), color, line)
        if text:
            label = _label(printable(text), color, 8 + 4 * line)[: image.shape[0], : image.shape[1]]
            x = int(np.clip(left, 0, image.shape[1] - label.shape[1]))
            y = int(np.clip(top - label.shape[0], 0, image.shape[0] - label.shape[0]))
            canvas[y : y + label.shape[0], x : x + label.shape[1]] = label
    return canvas


@lru_cache(maxsize=64)
def _label(text: str, color: Color, size: int) -> Image:
    scale = size / 30
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    margin = size // 4
    label = np.full((height + descent + 2 * margin, width + 2 * margin, 3), color, np.uint8)
    cv2.putText(label, text, (margin, margin + height), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA)
    return label
