"""One picture from a camera, converted to color only if somebody looks at it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator

import numpy as np
from numpy.typing import NDArray

from edge.errors import DoorsightError

Image = NDArray[np.uint8]


class CameraError(DoorsightError):
    """A source of frames could not be opened, or stopped giving them."""


class Frame:
    """`Frame(time, image)`, where `image` is a BGR array or a function that makes one.

    `time` is in seconds: a file's own timestamp, or the monotonic time of arrival.
    Read `image` before asking for the next frame, as the decoder then moves on.
    The array itself is never reused, so it may be kept.
    """

    def __init__(self, time: float, image: Image | Callable[[], Image]) -> None:
        self.time = time
        self._image = image
        self._lock = threading.Lock()  # A live camera's thread may convert it too.

    @property
    def image(self) -> Image:
        with self._lock:
            if callable(self._image):
                self._image = self._image()
            return self._image


Frames = Generator[Frame, None, None]
