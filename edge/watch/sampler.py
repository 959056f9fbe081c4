"""Which frames of a tracked face are sampled. Each sample costs an embedding."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image, unit_rows
from doorsight.edge.events import Box
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.faces import Faces
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.refine import Refiner
from doorsight.edge.watch.tracker import Track

CLEAR_SCORE = 0.75
MAX_TURN = 1.0  # the nose's distance from the midline, in distances between the eyes: nearly a profile
SAME_SKETCH = 0.65  # cosine under which a face has changed, and its next sample comes sooner
HURRY = 3  # times sooner


@dataclass(frozen=True, eq=False)
class Sample:
    """One face in one frame. Don't keep it: it holds the frame."""

    time: float
    image: Image
    box: Box
    feature: Floats


class Sampler:
    """Takes the samples of one track."""

    def __init__(self, networks: Networks, timed: Stopwatch) -> None:
        self._networks = networks
        self._timed = timed
        self._sketch: Floats | None = None  # of the latest look, which need not have been sampled
        self._looked = self.sampled = -math.inf
        self.is_turned_away = False
        self.has_changed = False  # since the latest look, so it may be someone else by now

    def is_due(self, track: Track, image: Image, pace: float) -> bool:
        """Whether to look at the face now: it is clear, and `pace` seconds have passed or it has changed."""
        self.is_turned_away = self._networks.detector is not None and not is_clear(track.face)
        if self.is_turned_away:
            return False
        lines = sketch(self._crop(image, track.face))
        self.has_changed = self._sketch is not None and bool(lines @ self._sketch < SAME_SKETCH)
        if (track.seen - self._looked) * (HURRY if self.has_changed else 1) < pace:
            return False
        self._looked, self._sketch = track.seen, lines
        return True

    def take(self, track: Track, image: Image) -> Sample:
        self.sampled, self.has_changed, face = track.seen, False, track.face
        if detector := self._networks.detector:
            with self._timed("follow"):  # tracking is blind to most of a head's tilt
                face = Refiner(detector, image).refine(face, exact=True) or face
        with self._timed("embed"):
            feature = self._networks.embedder.embed([self._crop(image, face)])[0]
        return Sample(track.seen, image, track.box, feature)

    def _crop(self, image: Image, face: Faces) -> Image:
        return self._networks.embedder.crop(image, face.landmarks[0]) if self._networks.detector else image


def is_clear(face: Faces) -> bool:
    """Whether a detection is sure enough, and turned enough to the camera, to say who it is."""
    left_eye, right_eye, nose, left_corner, right_corner = face.landmarks[0]
    across = right_eye - left_eye
    off_center = nose - (left_eye + right_eye + left_corner + right_corner) / 4
    return bool(face.scores[0] >= CLEAR_SCORE and abs(off_center @ across) <= MAX_TURN * (across @ across))


def sketch(crop: Image) -> Floats:
    """The main lines of an aligned face, as a unit vector. When it changes, another sample is worth its cost."""
    gray = cv2.cvtColor(cv2.resize(crop, (56, 56)), cv2.COLOR_BGR2GRAY)
    small = cv2.resize(gray.astype(np.float32), (28, 28))
    return unit_rows((small - cv2.GaussianBlur(small, (0, 0), 2))[3:-1, 4:-4].ravel())
