"""Frames from OpenCV's decoders: USB cameras, single pictures, and what video files share with them."""

import math
import os
import sys
import time
from functools import partial

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.aspect import unsqueezed
from doorsight.edge.cameras.frame import CameraError, Frame, Frames
from doorsight.edge.cameras.settings import CameraSettings

MJPEG = cv2.VideoWriter.fourcc(*"MJPG")


def usb_frames(device: int | str, settings: CameraSettings) -> Frames:
    silence_decoders()
    os.environ["OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT"] = str(math.ceil(settings.timeout))
    capture = cv2.VideoCapture(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    if not capture.isOpened():
        raise CameraError(
            f"Camera {device} can't be opened: check that it is plugged in, that no other program uses it, "
            "and that this user is in the video group."
        )
    # Uncompressed video fills USB 2 at a few frames a second. A camera ignores the wishes that it can't meet.
    capture.set(cv2.CAP_PROP_FOURCC, MJPEG)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)
    if not capture.grab():
        capture.release()
        raise CameraError(
            f"Camera {device} opens but gives no picture: for a ribbon-cable camera, use the source picamera or jetson."
        )
    # Ask for the JPEGs themselves, so that those which nobody looks at are never decoded.
    undecoded = (
        sys.platform == "linux"
        and capture.get(cv2.CAP_PROP_FOURCC) == MJPEG
        and capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    )
    try:
        while capture.grab():
            if not undecoded:
                yield grabbed(capture, time.monotonic(), aspect=settings.aspect_ratio)
            elif (jpeg := _retrieve(capture)) is not None:
                yield encoded(jpeg.tobytes(), settings.aspect_ratio)
    finally:
        capture.release()


def grabbed(capture: cv2.VideoCapture, at: float, pixel_aspect: float = 1, aspect: float | None = None) -> Frame:
    """The frame that was just decoded. Color conversion is left to whoever looks at it."""

    def convert() -> Image | None:
        image = _retrieve(capture)
        return None if image is None else unsqueezed(image, pixel_aspect, aspect)

    return Frame(at, convert)


def encoded(picture: bytes, aspect: float | None, pixel_aspect: float = 0) -> Frame:
    """A JPEG or PNG that has just arrived. Decoding is left to whoever looks at it."""

    def decode() -> Image | None:
        image = _decoded(picture, cv2.IMREAD_COLOR)
        return None if image is None else unsqueezed(image, pixel_aspect, aspect)

    gray = partial(_decoded, picture, cv2.IMREAD_REDUCED_GRAYSCALE_4)
    return Frame(time.monotonic(), decode, lasting=True, gray=gray)


def _decoded(picture: bytes, mode: int) -> Image | None:
    try:
        return cv2.imdecode(np.frombuffer(picture, np.uint8), mode)
    except cv2.error:  # The picture is empty.
        return None


def _retrieve(capture: cv2.VideoCapture) -> Image | None:
    try:
        return capture.retrieve()[1]
    except cv2.error:  # a USB camera's empty JPEG
        return None


def silence_decoders() -> None:
    """Keep FFmpeg and OpenCV off stderr: what goes wrong is said in a sentence of our own."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 4.11, the last for numpy 1, has it at the top
