"""Pictures of faces for the operator, cut from the source files each time they are needed."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.recorded import numbered_pictures
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.pixels import crop_inside
from doorsight.edge.vision.faces import whole_pixels
from doorsight.trainer.data.spot import Spot

log = logging.getLogger(__name__)

GROWTH = 1.45  # of the face's box, to take in hair and chin
FACE_PIXELS = 320  # a larger face is decoded at a fraction of its size


def cut_out(spots: Iterable[Spot]) -> Iterator[tuple[Spot, Image]]:
    """Each face with a margin, reading each file once. Faces whose file is gone or unreadable are left out."""
    places: dict[Path, dict[int | None, list[Spot]]] = defaultdict(lambda: defaultdict(list))
    for spot in spots:
        places[spot.file][spot.frame].append(spot)
    for file, frames in places.items():
        smallest = min(max(spot.box[2:]) for spots in frames.values() for spot in spots)
        try:
            for number, picture in numbered_pictures(file, frames, round(FACE_PIXELS / smallest)):
                yield from ((spot, _around(spot, picture)) for spot in frames[number])
        except DoorsightError as error:
            log.debug("%s", error)


def _around(spot: Spot, picture: Image) -> Image:
    picture = np.rot90(picture, spot.turns)
    size = np.array(picture.shape[1::-1])
    corner, extent = np.reshape(spot.box, (2, 2)) * size
    # A square that slides in from the picture's edge, but never cuts into the face's box.
    sides = np.clip(min(extent.max() * GROWTH, *size), np.maximum(extent, 1), size).round().astype(int)
    return crop_inside(picture, whole_pixels([*corner, *extent]), *sides).copy()
