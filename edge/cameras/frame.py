"""One picture from a camera, converted to color only if somebody looks at it."""

import threading
from collections.abc import Callable, Generator
from typing import TypeAlias

import cv2

from doorsight.edge.arrays import Image
from doorsight.edge.errors import DoorsightError

TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}

MakeImage: TypeAlias = Callable[[], Image | None]


class CameraError(DoorsightError):
    """A source of frames could not be opened, or stopped giving them."""


class BrokenFrame(CameraError):
    """One frame is undecodable; the next may be fine."""


class CameraRefused(CameraError):
    """A network camera answered with an error status, of HTTP or of RTSP."""

    def __init__(self, status: int, cause: str = "") -> None:
        self.status = status
        if cause:
            remedy = cause
        elif self.is_login:
            remedy = (
                "refuses the login: set username and password under [camera], exactly as you would type them, and "
                "restart the door. A few wrong logins lock this machine out of many cameras for half an hour, "
                "even with the right password, so the next try is minutes away"
            )
        elif status == 404:
            remedy = "has no stream at that path: look up the end of the URL in its manual"
        else:
            remedy = f"answers with error {status}: check the URL, or restart the camera"
        super().__init__(f"The network camera {remedy}.")

    @property
    def is_login(self) -> bool:
        return self.status in (401, 403)


class Frame:
    """`Frame(time, image)`, where `image` is a BGR array or a function that makes one, or `None` if it can't.

    `time` is in seconds: a file's own timestamp, or the monotonic time of arrival. Read `image` before asking for the
    next frame, as the decoder then moves on, unless the frame is `lasting`. The array is never reused, so may be kept.
    `gray` makes a gray picture of any size, for much less than `image` costs. Not every source has one.
    """

    def __init__(
        self, time: float, image: Image | MakeImage, *, lasting: bool = False, gray: MakeImage | None = None
    ) -> None:
        self.time = time
        self.lasting = lasting  # It holds its own data, so it can be converted at any time.
        self.gray = gray
        self._image: Image | MakeImage | None = image
        self._lock = threading.Lock()  # a live camera's thread may convert it too

    @property
    def image(self) -> Image:
        image = self.convert()
        if image is None:
            raise BrokenFrame("A frame could not be decoded: check the source and its cable.")
        return image

    @property
    def is_converted(self) -> bool:
        return not callable(self._image)

    def convert(self) -> Image | None:
        """Make the picture now, once, so that this frame outlives the decoder's next one."""
        with self._lock:
            if callable(self._image):
                self._image = self._image()
            return self._image

    def turned(self, degrees: int) -> "Frame":
        """This frame, turned clockwise."""

        def turn() -> Image | None:
            image = self.convert()
            return None if image is None else cv2.rotate(image, TURNS[degrees])

        return Frame(self.time, turn, lasting=self.lasting) if degrees else self


Frames: TypeAlias = Generator[Frame, None, None]
