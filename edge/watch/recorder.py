"""`run --record`: video of what the door sees and says, for aiming the camera."""

from pathlib import Path

import cv2

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.capture import silence_decoders
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.errors import DoorsightError
from doorsight.edge.watch.aiming import drawn_for_aiming
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.view import Seen

CODECS = {".avi": "MJPG", ".mkv": "mp4v", ".mp4": "mp4v"}
MAX_GAP_SECONDS = 1  # a longer loss of the camera is cut out


class Recorder:
    """Repeats or skips frames so that the video plays at life's speed. It keeps the size of the first frame."""

    def __init__(self, path: Path, fps: int) -> None:
        if path.suffix.lower() not in CODECS or not str(path).isprintable():
            raise DoorsightError(f"Can't record to {str(path)!r}: use a plain name that ends in .mp4, .mkv or .avi.")
        if path.exists():
            raise DoorsightError(f"{path} exists already: delete it, or record to another name.")
        path.touch(mode=0o600)  # the encoder keeps the mode
        self._path = path
        self._fps = fps
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._due: float | None = None

    def add(self, frame: Frame, in_view: list[Seen], watch: WatchSettings) -> None:
        self._due = frame.time if self._due is None else max(self._due, frame.time - MAX_GAP_SECONDS)
        repeats = round((frame.time - self._due) * self._fps) + 1
        if repeats < 1:
            return
        picture = drawn_for_aiming(frame.image, in_view, watch)
        self._writer = self._writer or self._open(picture)
        picture = cv2.resize(picture, self._size)
        for _ in range(repeats):
            self._writer.write(picture)
        self._due += repeats / self._fps

    def close(self) -> None:
        if self._writer:
            self._writer.release()
        else:
            self._path.unlink(missing_ok=True)

    def _open(self, picture: Image) -> cv2.VideoWriter:
        silence_decoders()
        self._size = (picture.shape[1] + picture.shape[1] % 2, picture.shape[0] + picture.shape[0] % 2)
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        writer = cv2.VideoWriter(str(self._path.absolute()), cv2.CAP_FFMPEG, codec, self._fps, self._size)
        if not writer.isOpened():
            raise DoorsightError(f"Can't write video to {self._path}: check the disk, or try a name that ends in .avi.")
        return writer
