"""Which frames of a tracked face are sampled. Each sample costs an embedding."""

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
    others: list[Box]  # the other faces in view
    feature: Floats


class Sampler:
    """Takes the samples of one track."""

    def __init__(self, networks: Networks, timed: Stopwatch) -> None:
        self._networks = networks
        self._timed = timed
        self._latest: tuple[float, Floats] | None = None  # the time and the sketch
        self.is_turned_away = False
        self.has_changed = False  # since the latest sample, so it may be someone else by now

    def take(self, track: Track, tracks: list[Track], image: Image, pace: float) -> Sample | None:
        """A sample, if the face is clear, and `pace` seconds have passed or it has changed."""
        detector, embedder, now = self._networks.detector, self._networks.embedder, track.seen
        self.is_turned_away = detector is not None and not is_clear(track.face)
        if self.is_turned_away:
            return None
        crop = embedder.crop(image, track.face.landmarks[0]) if detector else image
        lines = sketch(crop)
        if self._latest:
            then, earlier = self._latest
            self.has_changed = bool(lines @ earlier < SAME_SKETCH)
            if (now - then) * (HURRY if self.has_changed else 1) < pace:
                return None
        self._latest, self.has_changed = (now, lines), False
        if detector:
            with self._timed("follow"):  # tracking is blind to most of a head's tilt
                level = Refiner(detector, image).refine(track.face, exact=True) or track.face
            crop = embedder.crop(image, level.landmarks[0])
        with self._timed("embed"):
            feature = embedder.embed([crop])[0]
        return Sample(now, image, track.box, [other.box for other in tracks if other is not track], feature)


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
