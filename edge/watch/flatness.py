"""How a face moves against its surroundings."""

import cv2

from edge.arrays import Image
from edge.events import Box


class Surroundings:
    def __init__(self, image: Image, box: Box) -> None:
        left, top, width, height = box
        face = image[max(top, 0) : top + height, max(left, 0) : left + width]
        self._face = cv2.resize(cv2.cvtColor(face, cv2.COLOR_BGR2GRAY), (48, 48))

    def change_since(self, earlier: "Surroundings") -> float:
        return cv2.mean(cv2.absdiff(self._face, earlier._face))[0]
