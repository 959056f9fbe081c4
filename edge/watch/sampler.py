"""Which frames of a tracked face are sampled. Each sample costs an embedding."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.events import Box
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.crops import FaceCrop, cut_out, photo_crops
from doorsight.edge.vision.faces import Faces
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.refine import Refiner
from doorsight.edge.watch.second_look import features_to_judge
from doorsight.edge.watch.tracker import Track

CLEAR_SCORE = 0.75
MAX_TURN = 1.0  # the nose's distance from the midline, in distances between the eyes: nearly a profile
JUMP = 0.11  # between two thumbnails, as a share of their brightness, from which they may be of two people
HURRY, SOON = 3, 0.4  # the next sample then comes this many times sooner, and within these seconds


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
        self._thumbnails: list[Floats] = []  # of the latest look, and of the latest glance
        self._is_hurried = False  # by a change since the latest look, which need not have been sampled
        self._looked = self.sampled = -math.inf
        self.is_turned_away = False
        self.has_changed = False  # since the latest sample, so it may be someone else by now

    def is_due(self, track: Track, image: Image, pace: float) -> bool:
        """Whether to look at the face now: it is clear, and `pace` seconds have passed or it has changed."""
        self.is_turned_away = self._networks.detector is not None and not is_clear(track.face)
        if self.is_turned_away:
            return False
        latest = thumbnail(image, track.box)
        if min((_distance(latest, before) for before in self._thumbnails), default=0) > JUMP:
            self.has_changed = self._is_hurried = True
        self._thumbnails[1:] = [latest]
        if track.seen - self._looked < (min(pace / HURRY, SOON) if self._is_hurried else pace):
            return False
        self._looked, self._thumbnails, self._is_hurried = track.seen, [latest], False
        return True

    def take(self, track: Track, image: Image, classifier: Classifier | None) -> Sample:
        """With a `classifier`, a face that is a close call for it gets a second look."""
        self.sampled, self.has_changed = track.seen, False
        with self._timed("follow"):
            crop = self._cut(track, image)
        with self._timed("embed"):
            feature = features_to_judge(classifier, [crop])[0] if classifier else crop.feature
        return Sample(track.seen, image, track.box, feature)

    def _cut(self, track: Track, image: Image) -> FaceCrop:
        if self._networks.detector is None:
            return photo_crops(self._networks, image)[0]
        level = Refiner(self._networks.detector, image).refine(track.face, exact=True)  # tracking misses most of a tilt
        return next(cut_out(self._networks, image, level or track.face))


def is_clear(face: Faces) -> bool:
    """Whether a detection is sure enough, and turned enough to the camera, to say who it is."""
    left_eye, right_eye, nose, left_corner, right_corner = face.landmarks[0]
    across = right_eye - left_eye
    off_center = nose - (left_eye + right_eye + left_corner + right_corner) / 4
    return bool(face.scores[0] >= CLEAR_SCORE and abs(off_center @ across) <= MAX_TURN * (across @ across))


def thumbnail(image: Image, box: Box) -> Floats:
    """The colors of a head and shoulders, in 8 x 8 cells. They tell people apart better than a face's lines do."""
    left, top, width, height = box
    scale = 16 / height
    move = np.array([[scale, 0, 16 - scale * (left + width / 2)], [0, scale, 16 - scale * (top + 0.7 * height)]])
    small = cv2.warpAffine(image, move, (32, 32), borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(small, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32)


def _distance(first: Floats, second: Floats) -> float:
    return float(np.abs(first - second).max(axis=2).mean() / (first.mean() + 1))
