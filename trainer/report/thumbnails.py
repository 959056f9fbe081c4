"""Pictures of faces for the operator, cut from the source files each time they are needed."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import read_reduced
from doorsight.trainer.record import Spot

log = logging.getLogger(__name__)

GROWTH = 1.45  # of the face's box, to take in hair and chin
FACE_PIXELS = 320  # a larger face is decoded at a fraction of its size


def cut_out(spots: Iterable[Spot]) -> Iterator[tuple[Spot, Image]]:
    """Each face with a margin, reading each file once. Faces whose file is gone or unreadable are left out."""
    places: dict[Path, dict[int | None, list[Spot]]] = defaultdict(lambda: defaultdict(list))
    for spot in spots:
        places[spot.file][spot.frame].append(spot)
    for file, frames in places.items():
        try:
            for number, picture in _pictures(file, frames):
                yield from ((spot, _around(spot, picture)) for spot in frames[number])
        except DoorsightError as error:
            log.debug("%s", error)


def jpeg(face: Image, size: int, quality: int = 85) -> bytes:
    """`face`, shrunk if a side is longer than `size`."""
    if (scale := size / max(face.shape[:2])) < 1:
        shape = (max(1, round(face.shape[1] * scale)), max(1, round(face.shape[0] * scale)))
        face = cv2.resize(face, shape, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", face, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _pictures(file: Path, frames: dict[int | None, list[Spot]]) -> Iterator[tuple[int | None, Image]]:
    if None in frames:
        smallest = min(max(spot.box[2:]) for spot in frames[None])
        yield None, read_reduced(file, round(FACE_PIXELS / smallest))[0]
        return
    wanted = set(frames)
    # Seeking can land on another frame, and so show another face than the one asked about.
    for number, frame in enumerate(video_frames(file)):
        if number in wanted:
            yield number, frame.image
            wanted.remove(number)
        if not wanted:
            return


def _around(spot: Spot, picture: Image) -> Image:
    picture = np.rot90(picture, spot.turns)
    size = np.array(picture.shape[1::-1])
    corner, extent = np.reshape(spot.box, (2, 2)) * size
    # A square that slides in from the picture's edge, but never cuts into the face's box.
    sides = np.clip(min(extent.max() * GROWTH, *size), np.maximum(extent, 1), size).round().astype(int)
    left, top = np.clip(corner + (extent - sides) / 2, 0, size - sides).round().astype(int)
    return picture[top : top + sides[1], left : left + sides[0]].copy()
