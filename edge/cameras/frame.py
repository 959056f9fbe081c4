"""One picture from a camera, converted to color only if somebody looks at it."""

import threading
from collections.abc import Callable, Generator
from typing import TypeAlias

import cv2

from edge.arrays import Image
from edge.errors import DoorsightError

TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class CameraError(DoorsightError):
    """A source of frames could not be opened, or stopped giving them."""


class Frame:
    """`Frame(time, image)`, where `image` is a BGR array or a function that makes one.

    `time` is in seconds: a file's own timestamp, or the monotonic time of arrival. `gray` is the brightness, from a
    source that has it for free. Read `image` before asking for the next frame, as the decoder then moves on. The array
    itself is never reused, so it may be kept.
    """

    def __init__(self, time: float, image: Image | Callable[[], Image], gray: Image | None = None) -> None:
        self.time = time
        self._image = image
        self._gray = gray
        self._lock = threading.Lock()  # a live camera's thread may convert it too

    @property
    def image(self) -> Image:
        with self._lock:
            if callable(self._image):
                self._image = self._image()
            return self._image

    @property
    def preview(self) -> Image:
        """The cheapest picture of the whole frame: gray, of any size, or else `image`."""
        return self.image if self._gray is None else self._gray

    def detach(self) -> None:
        """Make this frame outlive the decoder's next one. Sources with a free `gray` own their pixels already."""
        _ = self.preview

    def turned(self, degrees: int) -> "Frame":
        """This frame, turned clockwise."""
        if not degrees:
            return self
        gray = None if self._gray is None else cv2.rotate(self._gray, TURNS[degrees])
        return Frame(self.time, lambda: cv2.rotate(self.image, TURNS[degrees]), gray)


Frames: TypeAlias = Generator[Frame, None, None]
