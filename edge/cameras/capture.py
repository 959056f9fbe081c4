"""Frames from OpenCV's decoders: what video files, streams and USB cameras share."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import cast

import cv2

from edge.cameras.frame import CameraError, Frame, Frames, Image


def silence_decoders() -> None:
    """Keep FFmpeg and OpenCV off stderr: their messages can hold a camera's password."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def grab_frames(capture: cv2.VideoCapture, clock: Callable[[], float]) -> Frames:
    """Decode until the source ends, leaving color conversion to `Frame.image`."""

    def convert() -> Image:
        converted, image = capture.retrieve()
        if not converted:
            raise CameraError("A frame could not be decoded. Check the source and its cable.")
        return cast(Image, image)

    try:
        while capture.grab():
            yield Frame(clock(), convert)
    finally:
        capture.release()
