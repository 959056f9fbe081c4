"""Recorded sources, read to their end on their own timestamps: a video or a folder of frames."""

import logging
import re
from collections.abc import Generator
from pathlib import Path

import cv2

from doorsight.edge.cameras.capture import grabbed, silence_decoders
from doorsight.edge.cameras.containers import is_cut
from doorsight.edge.cameras.frame import CameraError, Frame, Frames
from doorsight.edge.cameras.settings import DEFAULT_FPS
from doorsight.edge.media.images import ImageError, read_image
from doorsight.edge.media.scan import PHOTO_SUFFIXES, is_clutter

log = logging.getLogger(__name__)

MAX_LOST_FRAMES = 1000  # in a row


def video_frames(path: Path, threads: int = 1) -> Frames:
    """Every frame of a video. One that is cut short or damaged gives what it has, then raises."""
    silence_decoders()
    try:
        file = path.open("rb")
    except OSError as error:
        raise CameraError(f"Cannot open {path} ({error.strerror}): check the path.") from None
    with file:
        cut = is_cut(file)
        # Given a name, OpenCV crashes on bytes that are not UTF-8 and FFmpeg expands patterns.
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])  # type: ignore[call-overload]
        try:
            end, damaged = yield from _decode_all(capture)
        finally:
            capture.release()
    if end is None:
        raise CameraError(f"{path} is not a video, or is damaged: copy or record it again.")
    if cut or damaged:
        flaw = f"is cut short after {end:.1f} s" if cut else "is damaged, and some frames were lost"
        raise CameraError(f"{path} {flaw}: copy or record it again.")


def _decode_all(capture: cv2.VideoCapture) -> Generator[Frame, None, tuple[float | None, bool]]:
    """Returns the time of the last frame, and whether there was damage before it."""
    fps, unread = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    interval = 1 / (fps if fps > 0 else DEFAULT_FPS)
    latest, failures, damaged = None, 0, False
    while failures <= min(max(unread, 0), MAX_LOST_FRAMES):  # OpenCV reports a bad frame just as it does the end
        if not capture.grab():
            failures += 1
            continue
        damaged, failures, unread = damaged or failures > 0, 0, unread - 1
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        # Raw streams have no timestamps, and those of joined files start again.
        latest = stamp if latest is None or stamp > latest else latest + interval
        yield grabbed(capture, latest)
    return latest, damaged


def folder_frames(folder: Path, fps: float = DEFAULT_FPS) -> Frames:
    """A folder's pictures in natural order (2.jpg before 10.jpg), `fps` to the second."""
    try:
        paths = sorted(filter(_is_frame, folder.iterdir()), key=_natural_order)
    except OSError as error:
        raise CameraError(f"Cannot open {folder} ({error.strerror}): check the path.") from None
    readable = 0
    for index, path in enumerate(paths):
        try:
            image = read_image(path)
        except ImageError as error:
            log.warning("Skipped a frame: %s", error)
            continue
        readable += 1
        yield Frame(index / fps, image)
    if not readable:
        raise CameraError(f"{folder} holds no readable picture: put JPEG or PNG frames in it.")


def _is_frame(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and not is_clutter(path.name) and path.is_file()


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
