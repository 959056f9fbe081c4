"""Finding faces with YuNet."""

from functools import lru_cache

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.media.pixels import shrink
from doorsight.edge.vision.faces import Faces
from doorsight.edge.vision.runtime import Network

STRIDES = (8, 16, 32)
CELL_PARTS = ("cls", "obj", "bbox", "kps")  # a cell's 16 values: two logits, a box and five landmarks
MAX_OVERLAP = 0.3


class Detector:
    def __init__(self, network: Network) -> None:
        self._network = network

    def detect(self, image: Image, *, scale: float = 1.0, min_score: float = 0.9) -> Faces:
        """The faces in `image`, most confident first. `scale` resizes what the network sees, not the result."""
        if scale != 1:
            image = shrink(image, scale)
        levels = self._network(_padded_planes(image))
        cells = np.concatenate([level.reshape(-1, level.shape[-1]) for level in levels])
        odds_against = np.exp(np.minimum(-cells[:, :2].T, 40, order="C"))
        scores = ((1 + odds_against[0]) * (1 + odds_against[1])) ** -0.5  # the geometric mean of two sigmoids
        found = np.flatnonzero(scores >= min_score)
        if not len(found):
            return Faces.none()

        grid = _grid(*levels[-1].shape[1:3])[found]
        cells, corners, strides = cells[found], grid[:, :2], grid[:, 2:]
        sizes = np.exp(cells[:, 4:6])
        boxes = np.hstack([corners + cells[:, 2:4] - sizes / 2, sizes]) * strides
        kept = list(cv2.dnn.NMSBoxes(boxes.astype(int).tolist(), scores[found].tolist(), 0, MAX_OVERLAP))
        landmarks = (cells[kept, 6:].reshape(-1, 5, 2) + corners[kept, None]) * strides[kept, None]
        return Faces(boxes[kept] / scale, landmarks / scale, scores[found[kept]])


def _padded_planes(image: Image) -> Floats:
    height, width = image.shape[:2]
    planes = np.zeros((1, 3, height + -height % STRIDES[-1], width + -width % STRIDES[-1]), np.float32)
    for plane, channel in zip(planes[0], cv2.split(image), strict=True):
        plane[:height, :width] = channel
    return planes


@lru_cache(16)
def _grid(rows: int, columns: int) -> Floats:
    """The column, row and stride of every cell, given the size of the coarsest level."""
    levels = []
    for stride in STRIDES:
        row, column = np.indices(np.multiply((rows, columns), STRIDES[-1] // stride).tolist()).reshape(2, -1)
        levels.append(np.column_stack([column, row, np.full_like(row, stride)]))
    return np.concatenate(levels, dtype=np.float32)
