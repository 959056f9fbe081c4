"""Sampling a tracked face, which costs an embedding, and noticing for far less that it may have become another."""

import math
from collections import deque
from dataclasses import dataclass
from statistics import median_low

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

MAX_TURN = 1.0  # the nose's distance from the midline, in distances between the eyes: nearly a profile
JUMP = 0.14  # between two thumbnails, as a share of their brightness, from which they may be of two people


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
        self._thumbnail: Floats | None = None
        self._changes: deque[float] = deque(maxlen=4)  # from each of the latest glances to the next
        self.sampled = -math.inf
        self.is_turned_away = False
        self.has_changed = False  # since the latest sample, so it may be someone else by now

    def glance(self, track: Track, image: Image) -> None:
        """Note whether the face can be sampled in this frame, and whether it may be another by now."""
        self.is_turned_away = self._networks.detector is not None and not is_clear(track.face)
        if self.is_turned_away:
            return
        before = self._thumbnail
        self._thumbnail = thumbnail(image, track.box)
        if before is None:
            return
        # Walking and flicker change a face at every glance, so only an unusual change of one that stands counts.
        change = _distance(self._thumbnail, before) + track.step / 4  # people in like clothes differ in their places
        is_unusual = change > max(JUMP, 2 * median_low(self._changes or [0.0]))
        self.has_changed |= is_unusual and not track.is_walking
        self._changes.append(change)

    def expire(self) -> None:
        """Make the next sample due at once."""
        self.sampled = -math.inf

    def take(self, track: Track, image: Image, classifier: Classifier | None) -> Sample:
        """With a `classifier`, a face that is a close call for it gets a second look."""
        self.sampled = track.seen
        self.has_changed = False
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
    """Whether a detection is turned enough to the camera to say who it is."""
    left_eye, right_eye, nose, left_corner, right_corner = face.landmarks[0]
    across = right_eye - left_eye
    off_center = nose - (left_eye + right_eye + left_corner + right_corner) / 4
    return bool(abs(off_center @ across) <= MAX_TURN * (across @ across))


def thumbnail(image: Image, box: Box) -> Floats:
    """The colors of a head and shoulders, in 8 x 8 cells. They tell people apart better than a face's lines do."""
    left, top, width, height = box
    scale = 16 / height
    move = np.array([[scale, 0, 16 - scale * (left + width / 2)], [0, scale, 16 - scale * (top + 0.7 * height)]])
    small = cv2.warpAffine(image, move, (32, 32), borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(small, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32)


def _distance(first: Floats, second: Floats) -> float:
    return float(np.abs(first - second).max(axis=2).mean() / (first.mean() + 1))
