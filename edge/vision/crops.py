"""From a photo or a video to the faces in it, each cut out and ready to embed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.media.images import read_reduced
from doorsight.edge.media.scan import is_video
from doorsight.edge.vision.detector import shrink
from doorsight.edge.vision.embedder import Embedder
from doorsight.edge.vision.faces import Faces
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.search import Found, find_faces, prominence

Shares = tuple[float, float, float, float]  # x, y, width and height, as shares of a picture's width and height

READ_SIDE = 1000  # a larger JPEG is first decoded at a fraction of its size


@dataclass(eq=False)
class FaceCrop:
    embedder: Embedder = field(repr=False)
    image: Image  # upright, with a margin around the face
    landmarks: Floats | None  # in `image`; None if the picture was a crop already
    box: Shares  # in the upright picture
    size: tuple[int, int]  # the upright picture's width and height, in the file's pixels
    prominence: float  # comparable within one file
    track: int  # one face of the file; a video has several crops of each
    turns: int = 0  # the k of `np.rot90` that sets the picture upright
    frame: int | None = None
    score: float = 1.0
    _feature: Floats | None = field(default=None, init=False, repr=False)

    @property  # before Python 3.12, `cached_property` would let only one thread embed at a time
    def feature(self) -> Floats:
        if self._feature is None:
            crop = self.image if self.landmarks is None else self.embedder.crop(self.image, self.landmarks)
            self._feature = self.embedder.embed([crop])[0]
        return self._feature

    @property
    def pixel_box(self) -> tuple[int, int, int, int]:
        """The box in the picture as a viewer shows it, before any turn."""
        (x, y, width, height), (across, down) = self.box, self.size
        for _ in range(self.turns):
            x, y, width, height, across, down = 1 - y - height, x, height, width, down, across
        return round(x * across), round(y * down), round(width * across), round(height * down)


def file_crops(networks: Networks, path: Path, *, thorough: bool = False) -> list[FaceCrop]:
    """The faces of a photo, the most prominent first, or a few looks at each face of a video."""
    if is_video(path):
        from doorsight.edge.watch.video import video_crops

        return video_crops(networks, path)
    photo, reduction = read_reduced(path, READ_SIDE)
    crops = photo_crops(networks, photo, thorough=thorough, reduction=reduction)
    smallest = min((crop.box[3] * crop.size[1] for crop in crops), default=0)
    if reduction > 1 and smallest / reduction < 0.8 * networks.embedder.size[1]:
        return photo_crops(networks, read_reduced(path)[0], thorough=thorough)
    return crops


def photo_crops(networks: Networks, photo: Image, *, thorough: bool = False, reduction: int = 1) -> list[FaceCrop]:
    if networks.detector is None:
        size = (photo.shape[1] * reduction, photo.shape[0] * reduction)
        return [FaceCrop(networks.embedder, photo, None, (0, 0, 1, 1), size, 1.0, 0)]
    return list(cut_out(networks.embedder, find_faces(networks.detector, photo, thorough=thorough), reduction))


def cut_out(embedder: Embedder, found: Found, reduction: int = 1) -> Iterator[FaceCrop]:
    height, width = found.image.shape[:2]
    size = (width * reduction, height * reduction)
    for row, weight in enumerate(prominence(found.faces, found.image.shape).tolist()):
        face = found.faces[row : row + 1]
        x, y, across, down = (face.boxes[0] / (width, height, width, height)).tolist()
        left, top = max(x, 0.0), max(y, 0.0)
        box = (left, top, min(x + across, 1.0) - left, min(y + down, 1.0) - top)
        image, landmarks = _close_up(found.image, face, embedder.size[1])
        yield FaceCrop(embedder, image, landmarks, box, size, weight, row, found.turns, score=float(face.scores[0]))


def _close_up(image: Image, face: Faces, wanted: int) -> tuple[Image, Floats]:
    """A face with its surroundings. A large one is shrunk, since aligning it would skip most of its pixels."""
    corner, size = face.boxes[0].reshape(2, 2)
    left, top = np.maximum(corner - 0.75 * size.max(), 0).astype(int)
    right, bottom = (corner + 1.75 * size.max() + 1).astype(int)
    region, landmarks = image[top:bottom, left:right], face.landmarks[0] - (left, top)
    if size.max() < 1.5 * wanted:
        return region.copy(), landmarks
    small = shrink(region, 1.2 * wanted / size.max())
    return small, (landmarks + 0.5) * np.divide(small.shape[1::-1], region.shape[1::-1]) - 0.5
