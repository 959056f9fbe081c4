"""Giving a squeezed picture its true shape. A face at half its width is neither recognized nor judged live."""

import cv2

from doorsight.edge.arrays import Image

# What surveillance recorders call 720N, 1080N, 4M-N, 5M-N and 4K-N: half the columns, often without saying so.
HALF_WIDTH_SIZES = {(640, 720), (960, 1080), (1280, 1440), (1296, 1944), (1920, 2160)}
MAX_STRETCH = 4  # a stream that states more is mistaken
MIN_STRETCH = 1.02  # less is not worth a copy


def unsqueezed(image: Image, pixel_aspect: float, aspect: float | None = None) -> Image:
    """Stretch one side until the pixels are square.

    `pixel_aspect` is a pixel's width over its height as the source states it, or 0 if it doesn't. `aspect` is the whole
    picture's width over its height as the operator states it, and wins.
    """
    height, width = image.shape[:2]
    if aspect:
        pixel_aspect = aspect * height / width
    elif not 1 / MAX_STRETCH <= pixel_aspect <= MAX_STRETCH:
        pixel_aspect = 2 if (width, height) in HALF_WIDTH_SIZES else 1
    if 1 / MIN_STRETCH < pixel_aspect < MIN_STRETCH:
        return image
    return cv2.resize(image, (round(width * max(pixel_aspect, 1)), round(height / min(pixel_aspect, 1))))
