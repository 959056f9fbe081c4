"""The results of `identify` as lines and as pictures."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2
import msgspec

from doorsight.edge.arrays import Image
from doorsight.edge.events import printable
from doorsight.edge.media.images import read_image
from doorsight.edge.media.overlay import AMBER, GREEN, Mark, annotate
from doorsight.edge.media.scan import is_video
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.tools.identify import Face, Identified


def as_json_line(result: Identified) -> str:
    outcome = {"error": result.error} if result.error else {"faces": msgspec.to_builtins(result.faces)}
    return json.dumps({"file": str(result.file), **outcome})  # ASCII, which also spells names that are not UTF-8


def as_text(result: Identified) -> str:
    faces = ", ".join(map(_described, result.faces)) or "no face"
    return printable(result.error or f"{result.file}: {faces}")


def _described(face: Face) -> str:
    return f"{face.person} ({face.score:.2f})" if face.person else f"unknown ({face.score:.2f}, closest {face.closest})"


class AnnotatedCopies:
    """Annotated copies in one folder. It never overwrites a file, since that might be the original."""

    def __init__(self, folder: Path) -> None:
        self._folder = private_folder(folder)
        self._numbers: dict[str, Iterator[int]] = {}

    def add(self, result: Identified) -> None:
        if result.error:
            return
        for frame, image in _pictures(result):
            marks = [
                Mark(face.box, f"{face.person or 'unknown'} {face.score:.2f}", GREEN if face.person else AMBER)
                for face in result.faces
                if face.frame == frame
            ]
            stem = result.file.stem if frame is None else f"{result.file.stem}-frame{frame}"
            write_private(self._free_path(stem), cv2.imencode(".jpg", annotate(image, marks))[1].tobytes())

    def _free_path(self, stem: str) -> Path:
        numbers = self._numbers.setdefault(stem, count(1))
        paths = (self._folder / (f"{stem}.jpg" if number == 1 else f"{stem}-{number}.jpg") for number in numbers)
        return next(path for path in paths if not path.exists())


def _pictures(result: Identified) -> Iterator[tuple[int | None, Image]]:
    if not is_video(result.file):
        yield None, read_image(result.file)
        return
    from doorsight.edge.cameras.recorded import video_frames

    wanted = {face.frame for face in result.faces}
    yield from ((number, frame.image) for number, frame in enumerate(video_frames(result.file)) if number in wanted)
