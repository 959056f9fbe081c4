"""The ribbon-cable cameras of a Pi and a Jetson, which OpenCV can't open: raw frames from the maker's own program."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import IO

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import CameraError, Frame, Frames
from doorsight.edge.cameras.settings import PROGRAMS, CameraSettings

ROW_ALIGNMENT = 128  # other widths arrive with padding, which differs between boards
START_SECONDS = 5.0  # for the program to find the sensor and settle its exposure
DRAIN_SECONDS = 3.0  # for it to hand the camera back


def picamera_frames(settings: CameraSettings) -> Frames:
    width = settings.width
    height = settings.height
    mode = full_view_mode(_list_cameras(settings.timeout + START_SECONDS), width, height)

    def command(descriptor: int) -> str:
        return (
            f"rpicam-vid -t 0 -n -v 0 --flush --codec yuv420 --width {width} --height {height} "
            f"--framerate {settings.fps} {f'--mode {mode} ' if mode else ''}-o -"
        )

    with closing(_read_program(command, (height * 3 // 2, width), settings.timeout, on_stdout=True)) as buffers:
        for planes in buffers:
            color = partial(full_range_i420_to_bgr, planes)
            yield Frame(time.monotonic(), color, lasting=True, gray=partial(_brightness, planes))


def full_view_mode(listing: str, width: int, height: int) -> str | None:
    """Of the first camera's modes in `rpicam-vid --list-cameras`, the smallest that is enough and crops the least.

    Left to choose, the program takes the mode that is nearest in size, which may show only the middle of the view.
    """
    first_camera = re.split(r"^1 : ", listing, flags=re.MULTILINE)[0]
    found = re.findall(r"(\d+)x(\d+) \[[\d.]+ fps - \(\d+, \d+\)/(\d+)x\d+ crop\]", first_camera)
    if not found:
        return None

    def cost(mode: tuple[str, ...]) -> tuple[int, bool, int, int]:
        mode_width, mode_height, view_width = map(int, mode)
        is_too_small = mode_width < width or mode_height < height
        return -view_width, is_too_small, mode_width, mode_height

    best_width, best_height, _ = min(found, key=cost)
    return f"{best_width}:{best_height}"


def _list_cameras(timeout: float) -> str:
    try:
        listed = subprocess.run(
            ["rpicam-vid", "--list-cameras"], stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise CameraError("rpicam-vid hangs while it looks for cameras: check the cable.") from None
    return (listed.stdout + listed.stderr).decode(errors="replace")


def jetson_frames(settings: CameraSettings) -> Frames:
    size = f"width={settings.width},height={settings.height}"

    def command(descriptor: int) -> str:
        return (
            f"gst-launch-1.0 -q -e nvarguscamerasrc ! video/x-raw(memory:NVMM),{size},framerate={settings.fps}/1 "
            f"! nvvidconv ! video/x-raw,format=BGRx,{size} ! fdsink fd={descriptor} sync=false"
        )

    # The camera plugin prints to stdout itself, so frames need a descriptor of their own.
    shape = (settings.height, settings.width, 4)
    with closing(_read_program(command, shape, settings.timeout, on_stdout=False)) as buffers:
        for pixels in buffers:
            yield Frame(time.monotonic(), partial(cv2.cvtColor, pixels, cv2.COLOR_BGRA2BGR), lasting=True)


def full_range_i420_to_bgr(planes: Image) -> Image:
    """OpenCV's own I420 conversion assumes 16-235, and would clip this stream's shadows and highlights."""
    brightness = _brightness(planes)
    height, width = brightness.shape
    blue, red = (cv2.resize(plane, (width, height)) for plane in planes[height:].reshape(2, height // 2, width // 2))
    return cv2.cvtColor(cv2.merge([brightness, red, blue]), cv2.COLOR_YCrCb2BGR)


def _brightness(i420_planes: Image) -> Image:
    return i420_planes[: len(i420_planes) * 2 // 3]


def _read_program(
    command: Callable[[int], str], shape: tuple[int, ...], timeout: float, *, on_stdout: bool
) -> Generator[Image, None, None]:
    """Arrays of `shape` from the program `command(descriptor)`, until it ends or stalls."""
    reading, writing = os.pipe()
    arguments = command(writing).split()
    with open(reading, "rb", buffering=0) as pipe:  # noqa: PTH123 (a descriptor)
        try:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=writing if on_stdout else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[writing],
                bufsize=0,
                start_new_session=True,  # Ctrl-C would be a second SIGINT, at which gst-launch quits uncleanly
            )
        finally:
            os.close(writing)
        with process:
            assert process.stderr
            reader = _Reader(arguments[0], pipe, process.stderr)
            try:
                yield reader.read(shape, timeout + START_SECONDS)
                while True:
                    yield reader.read(shape, timeout)
            finally:
                # A Jetson's camera stays blocked unless its pipeline is interrupted, and can run to its end.
                process.send_signal(signal.SIGINT)
                reader.drain(DRAIN_SECONDS)
                process.kill()


class _Reader:
    """Reads whole frames, and meanwhile the program's complaints, so that neither pipe fills."""

    def __init__(self, program: str, frames: IO[bytes], complaints: IO[bytes]) -> None:
        self._program = program
        self._frames = frames.fileno()
        self._complaints = complaints.fileno()
        self._open = [self._complaints, self._frames]
        self._said = b""

    def read(self, shape: tuple[int, ...], timeout: float) -> Image:
        buffer = np.empty(shape, np.uint8)
        missing = buffer.data.cast("B")
        deadline = time.monotonic() + timeout
        while missing:
            left = deadline - time.monotonic()
            ready = select.select(self._open, [], [], left)[0] if self._open and left > 0 else []
            if not ready:
                raise self._failure()
            if ready[0] == self._frames:
                count = os.readv(self._frames, [missing])
                missing = missing[count:]
            else:
                said = os.read(self._complaints, 4096)
                count = len(said)
                self._said = (self._said + said)[-4096:]
            if not count:
                self._open.remove(ready[0])
        return buffer

    def drain(self, timeout: float) -> None:
        """Discard what comes until the program has ended."""
        deadline = time.monotonic() + timeout
        while self._open and (left := deadline - time.monotonic()) > 0:
            for descriptor in select.select(self._open, [], [], left)[0]:
                if not os.read(descriptor, 1 << 20):
                    self._open.remove(descriptor)

    def _failure(self) -> CameraError:
        lines = self._said.decode(errors="replace").strip().splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        said = f" (it said {(errors or lines)[-1][-200:]!r})" if lines else ""
        remedy = "check the cable, and that no other program uses the camera"
        if self._program == PROGRAMS["jetson"]:
            remedy += "; enable a new one with jetson-io.py, and free a blocked one by restarting nvargus-daemon"
        return CameraError(f"{self._program} gives no picture{said}: {remedy}.")
