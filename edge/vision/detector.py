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
VOTING_OVERLAP = 0.5
VOTED_AT_ONCE = 64  # faces, which bounds the memory that a crowd takes
TRUST_STEP = 0.1  # of the score, for each factor of e in a detection's weight


class Detector:
    def __init__(self, network: Network) -> None:
        self._network = network

    def detect(self, image: Image, *, scale: float = 1.0, min_score: float = 0.9) -> Faces:
        """The faces in `image`, most confident first. `scale` resizes what the network sees, not the result.

        Several cells find each face. The best gives its box, and all vote on its landmarks, which steadies them.
        """
        cells = self.cells(image if scale == 1 else shrink(image, scale), min_score)
        if not len(cells):
            return cells
        best = cells[list(cv2.dnn.NMSBoxes(cells.boxes.astype(int).tolist(), cells.scores.tolist(), 0, MAX_OVERLAP))]
        blocks = [_voted(best[start : start + VOTED_AT_ONCE], cells) for start in range(0, len(best), VOTED_AT_ONCE)]
        return Faces(best.boxes / scale, np.concatenate(blocks) / scale, best.scores)

    def cells(self, image: Image, min_score: float) -> Faces:
        """What each cell of the network finds."""
        levels = self._network(_padded_planes(image))
        cells = np.concatenate([level.reshape(-1, level.shape[-1]) for level in levels])
        odds_against = np.exp(np.minimum(-cells[:, :2].T, 40, order="C"))
        scores = ((1 + odds_against[0]) * (1 + odds_against[1])) ** -0.5  # the geometric mean of two sigmoids
        found = np.flatnonzero(scores >= min_score)
        if not len(found):
            return Faces.none()
        grid = _grid(*levels[-1].shape[1:3])[found]
        cells = cells[found]
        corners = grid[:, :2]
        strides = grid[:, 2:]
        sizes = np.exp(cells[:, 4:6])
        boxes = np.hstack([corners + cells[:, 2:4] - sizes / 2, sizes]) * strides
        return Faces(boxes, (cells[:, 6:].reshape(-1, 5, 2) + corners[:, None]) * strides[:, None], scores[found])


def trust(scores: Floats) -> Floats:
    """The weight of each detection in a mean of landmarks."""
    weights: Floats = np.exp((scores - 1) / TRUST_STEP)
    return weights


def _voted(faces: Faces, cells: Faces) -> Floats:
    """(faces, 5, 2) the mean landmarks of the cells that have found each face."""
    votes = (faces.overlaps(cells) > VOTING_OVERLAP) * trust(cells.scores)
    sums = votes @ cells.landmarks.reshape(-1, 10)
    landmarks: Floats = (sums / np.maximum(votes.sum(axis=1, keepdims=True), 1e-12)).reshape(-1, 5, 2)
    return landmarks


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
