"""Which frames of a tracked face are observed. Each observation costs an embedding."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image, unit_rows
from doorsight.edge.events import Box
from doorsight.edge.liveness.minifasnet import Finding, SpoofScorer
from doorsight.edge.vision.faces import Faces

LOOK_SCORE = 0.75
MAX_TURN = 1.0  # the nose's distance from the midline, in distances between the eyes: nearly a profile
# Cosines between centered features, which are near 0 for two people whatever the extractor
MIN_COSINE_SAME_TRACK = 0.5  # two people seldom reach it, and successive observations of one seldom fall under it
MIN_COSINE_SAME_VISITOR = 0.4  # for observations that are seconds apart


@dataclass(eq=False)
class Observation:
    """Identity and liveness are both read from this one picture and box. Don't keep it: it holds the frame."""

    time: float
    image: Image
    box: Box
    others: list[Box]  # the other faces in view
    feature: Floats
    appearance: Floats  # the feature, in a form whose cosine tells one face from another with any extractor
    scorer: SpoofScorer

    @cached_property
    def finding(self) -> Finding:
        return self.scorer.examine(self.image, self.box)


def is_clear(face: Faces) -> bool:
    """Whether a detection is sure enough, and turned enough to the camera, to say who it is."""
    left_eye, right_eye, nose, left_corner, right_corner = face.landmarks[0]
    across = right_eye - left_eye
    off_center = nose - (left_eye + right_eye + left_corner + right_corner) / 4
    return bool(face.scores[0] >= LOOK_SCORE and abs(off_center @ across) <= MAX_TURN * (across @ across))


def sketch(crop: Image) -> Floats:
    """The main lines of an aligned face, as a unit vector. When it changes, another look is worth its cost."""
    gray = cv2.cvtColor(cv2.resize(crop, (56, 56)), cv2.COLOR_BGR2GRAY)
    small = cv2.resize(gray.astype(np.float32), (28, 28))
    return unit_rows((small - cv2.GaussianBlur(small, (0, 0), 2))[3:-1, 4:-4].ravel())
