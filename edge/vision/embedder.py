"""Turning a face into a feature vector."""

from collections.abc import Sequence

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image, unit_rows
from doorsight.edge.vision.runtime import Network

# Where SFace and the ArcFace family expect the five landmarks, in a crop of 112 x 112.
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
TEMPLATE_SIZE = 112


def similarity(source: Floats, target: Floats) -> Floats:
    """The 2 x 3 rotation, scale and shift that takes `source` points closest to `target`, without mirroring."""
    z, w = ([complex(x, y) for x, y in points.tolist()] for points in (source, target))  # too few to repay numpy
    center = sum(z) / len(z)
    spread = sum(abs(point - center) ** 2 for point in z)
    turn = sum((point - center).conjugate() * aim for point, aim in zip(z, w, strict=True)) / max(spread, 1e-12)
    shift = sum(w) / len(w) - turn * center
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


class Embedder:
    def __init__(self, network: Network, size: tuple[int, int], dimensions: int) -> None:
        self.network = network
        self.size = size  # width, height
        self.dimensions = dimensions
        width, height = size  # a crop that is not square shows less or more at the sides
        self._target = TEMPLATE * height / TEMPLATE_SIZE + ((width - height) / 2, 0)

    def crop(self, image: Image, landmarks: Floats) -> Image:
        """The face at `landmarks` (5, 2), aligned and at the network's size."""
        return cv2.warpAffine(image, similarity(landmarks, self._target), self.size)

    def embed(self, crops: Sequence[Image]) -> Floats:
        """Unit-length features (len(crops), dimensions). A crop of another size is resized."""
        return unit_rows(self.outputs(crops))

    def outputs(self, crops: Sequence[Image]) -> Floats:
        """Features as long as the network makes them, which is shorter for a poor picture."""
        features = np.empty((len(crops), self.dimensions), np.float32)
        for row, crop in enumerate(crops):
            if crop.shape[1::-1] != self.size:
                crop = cv2.resize(crop, self.size, interpolation=cv2.INTER_AREA)
            rgb = np.array([cv2.split(crop)[::-1]], np.float32)
            features[row] = self.network(rgb)[0].ravel()
        return features
