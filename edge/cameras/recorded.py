"""Recorded sources, read to their end on their own timestamps: a video or a folder of frames."""

import logging
import os
import re
import struct
from collections.abc import Collection, Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import cv2

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.aspect import unsqueezed
from doorsight.edge.cameras.capture import grabbed, silence_decoders
from doorsight.edge.cameras.frame import CameraError, Frame, Frames
from doorsight.edge.cameras.settings import DEFAULT_FPS
from doorsight.edge.media.images import ImageError, read_image, read_reduced
from doorsight.edge.media.scan import PHOTO_SUFFIXES, is_clutter

log = logging.getLogger(__name__)

MAX_LOST_FRAMES = 1000  # in a row
_MATROSKA = b"\x1a\x45\xdf\xa3"
_SEGMENT = b"\x18\x53\x80\x67"
_MOST_BOXES = 100_000


def video_frames(path: Path, threads: int = 1, aspect: float | None = None) -> Frames:
    """Every frame of a video, as a player shows it. One that is cut short or damaged gives what it has, then raises."""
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
            end, damaged = yield from _decode_all(capture, aspect)
        finally:
            capture.release()
    if end is None:
        raise CameraError(f"{path} is not a video, or is damaged: copy or record it again.")
    if cut or damaged:
        flaw = f"is cut short after {end:.1f} s" if cut else "is damaged, and some frames were lost"
        raise CameraError(f"{path} {flaw}: copy or record it again.")


def numbered_pictures(
    path: Path, numbers: Collection[int | None], side: int | None = None
) -> Iterator[tuple[int | None, Image]]:
    """These frames of a video, or for the number None the photo, which may be reduced as far as `side`."""
    if None in numbers:
        yield None, read_reduced(path, side)[0]
        return
    # Seeking can land on another frame, and so show another face than the one that is meant.
    for number, frame in enumerate(islice(video_frames(path), max(filter(None, numbers), default=0) + 1)):
        if number in numbers:
            yield number, frame.image


def _decode_all(capture: cv2.VideoCapture, aspect: float | None) -> Generator[Frame, None, tuple[float | None, bool]]:
    """Returns the time of the last frame, and whether there was damage before it."""
    fps = capture.get(cv2.CAP_PROP_FPS)
    unread = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    interval = 1 / (fps if fps > 0 else DEFAULT_FPS)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # not the default in every OpenCV
    pixel_aspect = capture.get(cv2.CAP_PROP_SAR_NUM) / (capture.get(cv2.CAP_PROP_SAR_DEN) or 1)
    if pixel_aspect and capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180:
        pixel_aspect = 1 / pixel_aspect
    latest = None
    failures = 0
    damaged = False
    while failures <= min(max(unread, 0), MAX_LOST_FRAMES):  # OpenCV reports a bad frame just as it does the end
        if not capture.grab():
            failures += 1
            continue
        if failures:
            damaged = True
        failures = 0
        unread -= 1
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        # Raw streams have no timestamps, and those of joined files start again.
        latest = stamp if latest is None or stamp > latest else latest + interval
        yield grabbed(capture, latest, pixel_aspect, aspect)
    return latest, damaged


def folder_frames(folder: Path, fps: float = DEFAULT_FPS, aspect: float | None = None) -> Frames:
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
        yield Frame(index / fps, unsqueezed(image, 1, aspect))
    if not readable:
        raise CameraError(f"{folder} holds no readable picture: put JPEG or PNG frames in it.")


def _is_frame(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and not is_clutter(path.name) and path.is_file()


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def is_cut(file: BinaryIO) -> bool:
    """Whether an AVI, Matroska or MP4 file is shorter than it says. Rewinds the file.

    OpenCV ends a cut video as it does a short one, and its frame count is a guess. The container's lengths are exact.
    """
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(256)
    declared = 0
    if head.startswith(b"RIFF") and head[4:8] != b"\xff" * 4:
        declared = 8 + int.from_bytes(head[4:8], "little")
    elif head.startswith(_MATROSKA) and _SEGMENT in head[:-12]:
        declared = _segment_end(head)
    elif head[4:8] == b"ftyp":
        declared = _last_box_end(file)
    file.seek(0)
    return declared > size


def _segment_end(head: bytes) -> int:
    start = head.index(_SEGMENT) + len(_SEGMENT)
    width = 9 - head[start].bit_length()  # The first set bit tells the number's width.
    unknown = (1 << 7 * width) - 1  # What a live recorder writes.
    length = int.from_bytes(head[start : start + width], "big") & unknown
    return 0 if length == unknown else start + width + length


def _last_box_end(file: BinaryIO) -> int:
    end = 0
    for _ in range(_MOST_BOXES):
        file.seek(end)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        size = long_size if size == 1 else size
        if not 8 <= size < 1 << 42 or not kind.isalnum():  # The end, or a maker's own trailer.
            break
        end += size
    return end
