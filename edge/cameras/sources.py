"""From what the user typed after `--camera` to a camera."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

import cv2

from doorsight.edge.cameras.capture import usb_frames
from doorsight.edge.cameras.csi import ROW_ALIGNMENT, jetson_frames, picamera_frames
from doorsight.edge.cameras.frame import CameraError, Frame, Frames
from doorsight.edge.cameras.idle import Demand
from doorsight.edge.cameras.live import LiveCamera, paced
from doorsight.edge.cameras.recorded import folder_frames, video_frames
from doorsight.edge.cameras.settings import DEVICE, PROGRAMS, STREAM, CameraSettings
from doorsight.edge.cameras.source import Source
from doorsight.edge.cameras.stillness import StillnessGate

SOURCES = "a USB camera's number, picamera, jetson, an rtsp:// or http:// URL, a video file or a folder of frames"


class RecordedCamera(Source):
    """A source that waits for its reader, and so drops no frame."""

    def __init__(self, frames: Frames, rotation: int = 0) -> None:
        super().__init__(rotation)
        self._frames = frames

    def __iter__(self) -> Iterator[Frame]:
        yield from self._frames
        self.state = "ended"

    def close(self) -> None:
        self._frames.close()


Camera: TypeAlias = LiveCamera | RecordedCamera


def open_camera(
    settings: CameraSettings, *, threads: int = 1, realtime: bool = False, skips_stillness: bool = False
) -> Camera:
    """Iterate over it once, and close it. With `skips_stillness`, a live camera gives few frames of a still scene."""
    if settings.source is None:
        raise CameraError(f"No camera is named: give --camera, or set source under [camera], as {SOURCES}.")
    source = str(settings.source)
    rotation = settings.rotation
    demand = Demand()
    connect = _live_source(source, settings, threads, demand)
    if connect:

        def live_frames() -> Frames:
            frames = StillnessGate(demand).wanted(connect()) if skips_stillness else connect()
            return _turned(frames, rotation)

        return LiveCamera(live_frames, settings.timeout, rotation=rotation, demand=demand)
    frames = _turned(_begun(_recorded_source(source, settings, threads)), rotation)
    if realtime:
        return LiveCamera(lambda: paced(frames), settings.timeout, reconnect=False, rotation=rotation)
    return RecordedCamera(frames, rotation)


def _live_source(source: str, settings: CameraSettings, threads: int, demand: Demand) -> Callable[[], Frames] | None:
    if STREAM.fullmatch(source):
        from doorsight.edge.cameras.network import NetworkCamera  # no other source pays for its imports

        return NetworkCamera(settings, threads, demand).frames
    if DEVICE.fullmatch(source):
        device = int(source) if source.isdigit() else source
        if sys.platform == "darwin":  # macOS asks the user for the camera only from the main thread
            cv2.VideoCapture(device).release()
        return lambda: usb_frames(device, settings)
    if source not in PROGRAMS:
        return None
    if not shutil.which(PROGRAMS[source]):
        package = "rpicam-apps-lite" if source == "picamera" else "gstreamer1.0-tools"
        raise CameraError(f"The source {source} needs the program {PROGRAMS[source]}: run sudo apt install {package}.")
    if settings.width % ROW_ALIGNMENT:
        raise CameraError(f"The source {source} needs a width divisible by {ROW_ALIGNMENT}: use 640, 1280 or 1920.")
    return lambda: picamera_frames(settings) if source == "picamera" else jetson_frames(settings)


def _recorded_source(source: str, settings: CameraSettings, threads: int) -> Frames:
    path = Path(source)
    if source and path.is_dir():
        return folder_frames(path, settings.fps, settings.aspect_ratio)
    if path.is_file():
        return video_frames(path, threads, settings.aspect_ratio)
    name = "given" if re.search("[@=]|:/", source) else repr(source)  # a mistyped URL still holds its password
    raise CameraError(f"The camera source {name} does not exist: name {SOURCES}.")


def _begun(frames: Frames) -> Frames:
    """Read the first frame now, so that a file with none is refused before anything else starts."""
    first = [next(frames)]

    def again() -> Frames:
        with closing(frames):
            yield first.pop()  # or its picture would stay in memory for good
            yield from frames

    return again()


def _turned(frames: Frames, degrees: int) -> Frames:
    with closing(frames):
        for frame in frames:
            yield frame.turned(degrees)
