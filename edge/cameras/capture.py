"""Frames from OpenCV's decoders: network streams, USB cameras, and what video files share with them."""

import math
import os
import sys
import time

import cv2

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import CameraError, Frame, Frames
from doorsight.edge.cameras.settings import CameraSettings

LIVE_DECODERS = 2  # threads; FFmpeg holds back a frame for each one after the first


def stream_frames(url: str, settings: CameraSettings, threads: int) -> Frames:
    """One connection to an RTSP or HTTP camera. No message quotes the URL: any part of it may hold a password."""
    silence_decoders()
    # Lost UDP packets smear faces, and measuring the frame rate would only delay the first frame.
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_transport;tcp|fpsprobesize;0")
    milliseconds = round(settings.timeout * 1000)
    options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, milliseconds, cv2.CAP_PROP_READ_TIMEOUT_MSEC, milliseconds]
    capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, min(threads, LIVE_DECODERS)])
    if not capture.isOpened():
        raise CameraError("The network camera sends no video: check its address, its password and the network.")
    yield from _arrivals(capture)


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
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)
    if not capture.grab():
        capture.release()
        raise CameraError(
            f"Camera {device} opens but gives no picture: for a ribbon-cable camera, use the source picamera or jetson."
        )
    yield from _arrivals(capture)


def grabbed(capture: cv2.VideoCapture, at: float) -> Frame:
    """The frame that was just decoded. Color conversion is left to whoever looks at it."""

    def convert() -> Image | None:
        try:
            return capture.retrieve()[1]
        except cv2.error:  # a USB camera's empty JPEG
            return None

    return Frame(at, convert)


def _arrivals(capture: cv2.VideoCapture) -> Frames:
    try:
        while capture.grab():
            yield grabbed(capture, time.monotonic())
    finally:
        capture.release()


def silence_decoders() -> None:
    """Keep FFmpeg and OpenCV off stderr: their messages can hold a camera's password."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
