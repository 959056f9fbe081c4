"""From a photo to the faces in it, each cut out and ready to embed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from doorsight.edge.arrays import Floats, Image, unit_rows
from doorsight.edge.media.images import read_reduced
from doorsight.edge.media.pixels import crop, shrink
from doorsight.edge.vision.faces import Faces, FileFace
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.refine import Refiner
from doorsight.edge.vision.search import find_faces, prominence, upright

READ_SIDE = 1000  # a larger JPEG is first decoded at a fraction of its size


@dataclass(eq=False)
class FaceCrop:
    """The pixels of a `FileFace`."""

    networks: Networks = field(repr=False)
    image: Image  # upright, with a margin around the face
    detection: Faces | None  # one row, in `image`; None if the picture was a crop already
    face: FileFace
    # Before Python 3.12, `cached_property` would let only one thread embed at a time.
    _feature: Floats | None = field(default=None, init=False, repr=False)

    @property
    def aligned(self) -> Image:
        embedder = self.networks.embedder
        return self.image if self.detection is None else embedder.crop(self.image, self.detection.landmarks[0])

    @property
    def feature(self) -> Floats:
        if self._feature is None:
            self._feature = self.networks.embedder.embed([self.aligned])[0]
        return self._feature

    def exact_landmarks(self) -> Floats | None:
        detector = self.networks.detector
        return Refiner(detector, self.image).align(self.detection) if detector and self.detection else None

    def exact_feature(self) -> Floats:
        """The mean of `feature` and that of a mirrored view, aligned with care. It costs as much again, and more."""
        landmarks = self.exact_landmarks()
        if landmarks is None:
            return self.feature
        embedder = self.networks.embedder
        return unit_rows(self.feature + embedder.embed([cv2.flip(embedder.crop(self.image, landmarks), 1)])[0])


def photo_file_crops(networks: Networks, path: Path, *, thorough: bool = False) -> list[FaceCrop]:
    photo, reduction = read_reduced(path, READ_SIDE)
    crops = photo_crops(networks, photo, thorough=thorough, reduction=reduction)
    smallest = min((each.face.box[3] for each in crops), default=0)
    if reduction > 1 and smallest / reduction < 0.8 * networks.embedder.size[1]:
        return photo_crops(networks, read_reduced(path)[0], thorough=thorough)
    return crops


def photo_crops(networks: Networks, photo: Image, *, thorough: bool = False, reduction: int = 1) -> list[FaceCrop]:
    """The most prominent first."""
    if networks.detector is None:
        size = (photo.shape[1] * reduction, photo.shape[0] * reduction)
        return [FaceCrop(networks, photo, None, FileFace((0, 0, *size), size))]
    faces, turns = find_faces(networks.detector, photo, thorough=thorough)
    return list(cut_out(networks, upright(photo, turns), faces, turns, reduction))


def cut_out(networks: Networks, image: Image, faces: Faces, turns: int = 0, reduction: int = 1) -> Iterator[FaceCrop]:
    size = (image.shape[1] * reduction, image.shape[0] * reduction)
    across, down = size
    for row, weight in enumerate(prominence(faces, image.shape).tolist()):
        x, y, width, height = (reduction * value for value in faces.boxes[row].tolist())
        left = max(x, 0.0)
        top = max(y, 0.0)
        box = (left, top, min(x + width, across) - left, min(y + height, down) - top)
        face = FileFace(box, size, weight, float(faces.scores[row]), row, turns)
        yield FaceCrop(networks, *_close_up(image, faces[row : row + 1], networks.embedder.size[1]), face)


def _close_up(image: Image, face: Faces, wanted: int) -> tuple[Image, Faces]:
    """A face with its surroundings. A large one is shrunk, since aligning it would skip most of its pixels."""
    corner, size = face.boxes[0].reshape(2, 2)
    region, origin = crop(image, corner - 0.75 * size.max(), corner + 1.75 * size.max() + 1)
    face = face.placed(1, *-origin)
    if size.max() < 1.5 * wanted:
        return region.copy(), face
    small = shrink(region, 1.2 * wanted / size.max())
    scale = small.shape[0] / region.shape[0]
    return small, face.placed(scale, (scale - 1) / 2, (scale - 1) / 2)
