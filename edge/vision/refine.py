"""A closer look at a face that a scan proposed: is it one, how is it tilted, and where exactly are its landmarks?

The detector places landmarks best, and is surest of a covered face, when the face is about 75 pixels high. But at that
size it reports only a sixth of a head's tilt, so the tilt is found at a larger one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.media.pixels import crop, shrink
from doorsight.edge.vision.detector import Detector, trust
from doorsight.edge.vision.faces import Faces

# Detector scores
CANDIDATE = 0.3
PORTRAIT = 0.6  # enough for what is large, central and upright: a masked face may reach no more
FACE = 0.81  # enough for anything else; things that resemble a face stay under it
CLEAR = 0.87  # more detections would add little

# Views, as the side of the window and the height of the face in it
EXACT = (128, 72)
LEVELING = (160, 124)
THOROUGH_VIEWS = (EXACT, (128, 88))
ALIGNING_VIEWS = (((128, 88), True), (EXACT, False), ((224, 168), True))  # and whether each is mirrored
ALL_VIEWS = ((96, 60), (128, 84), (160, 112), (192, 136), (224, 168))

# Tilts
HINT = np.radians(3)  # as reported for a small face
LEVEL = np.radians(5)  # too little to be worth another look
STEEP = np.radians(30)

MIRRORED = [1, 0, 2, 4, 3]
DARK = 60  # mean gray level


@dataclass(frozen=True)
class Refiner:
    """Each method takes one face of `image`, and returns one or none."""

    detector: Detector
    image: Image
    rescue: bool = False  # nothing was found the usual way: even out the light, and follow faint leads

    def refine(self, face: Faces, *, exact: bool = False) -> Faces:
        """As few detections as will do. `exact` says that `face` was detected at about the best size already."""
        seen = face if exact else self._detect_in_view(face, 0.0, EXACT)
        if seen.top_score >= CLEAR and _seems_level(seen):
            return seen
        if max(seen.top_score, face.top_score) < PORTRAIT and not self.rescue:
            return Faces.none()
        face, tilt = self._level(seen or face)
        seen = self._detect_in_view(face, tilt, EXACT) if tilt else seen
        return seen if seen.top_score >= FACE else _agreed(self._detect_in_views(face, tilt, THOROUGH_VIEWS))

    def refine_thoroughly(self, face: Faces) -> Faces:
        """What several detections agree on."""
        face, tilt = self._level(face)
        detections = self._detect_in_views(face, tilt, THOROUGH_VIEWS)
        if len(detections) and (detections.scores >= FACE).sum() < 3:
            detections = Faces.join([detections, self._detect_in_views(face, tilt, ALL_VIEWS)])
        return _agreed(detections)

    def align(self, face: Faces) -> Floats:
        """(5, 2) landmarks from views of four sizes. Each size errs in its own way, which costs likeness."""
        leveling = self._detect_in_view(face, tilt_of(face), LEVELING)
        tilt = tilt_of(leveling if leveling.top_score >= PORTRAIT else face)
        seen = Faces.join([face, leveling, *(self._detect_in_view(face, tilt, *view) for view in ALIGNING_VIEWS)])
        landmarks: Floats = np.average(seen.landmarks, axis=0, weights=trust(seen.scores))
        return landmarks

    def _level(self, face: Faces) -> tuple[Faces, float]:
        """The face, and its tilt. Even a large view sees only a part of a tilt, so it follows in steps."""
        best = self._detect_in_view(face, 0.0, LEVELING)
        tilt = 0.0
        if max(best.top_score, face.top_score) < CLEAR + 0.02:
            for steep in (-STEEP, STEEP):
                other = self._detect_in_view(face, steep, LEVELING)
                if other.top_score >= max(FACE, best.top_score + 0.03):
                    best = other
                    tilt = steep
        if best.top_score < FACE:
            return face, 0.0
        for _ in range(4):
            rest = tilt_of(best) - tilt
            if abs(rest) < LEVEL:
                break
            other = self._detect_in_view(best, tilt + 1.3 * rest, LEVELING)
            if other.top_score < best.top_score - 0.02:
                break
            best = other
            tilt = tilt + 1.3 * rest
        return best, tilt

    def _detect_in_views(self, face: Faces, tilt: float, views: tuple[tuple[int, int], ...]) -> Faces:
        return Faces.join(
            [self._detect_in_view(face, tilt, view, mirrored) for view in views for mirrored in (False, True)]
        )

    def _detect_in_view(self, face: Faces, tilt: float, view: tuple[int, int], mirrored: bool = False) -> Faces:
        """Detect `face` again, in a tilted window around it."""
        side, height = view
        size = face.boxes[0, 2:]
        center = face.boxes[0, :2] + size / 2
        step = float(size.max()) / height
        reach = side * step * (0.7 if tilt else 0.5)
        region, corner = crop(self.image, center - reach, center + reach + 1)
        if not region.size:
            return Faces.none()
        small = lit(shrink(region, 1 / step), self.rescue)

        cosine = np.cos(tilt)
        sine = np.sin(tilt)
        axes = step * np.array([[cosine, -sine], [sine, cosine]]) * (-1 if mirrored else 1, 1)
        origin = center - axes @ (side / 2, side / 2)
        # From the window's pixels to those of `small`. Ours count from a pixel's corner, OpenCV's from its center.
        ratio = np.divide(small.shape[1::-1], region.shape[1::-1])[:, None]
        to_small = np.column_stack([axes, origin + axes @ (0.5, 0.5) - corner]) * ratio - (0, 0, 0.5)
        sampling = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        found = self.detector.detect(cv2.warpAffine(small, to_small, (side, side), flags=sampling), min_score=CANDIDATE)

        sizes = found.boxes[:, 2:] * step
        centers = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) @ axes.T + origin
        landmarks = (found.landmarks[:, MIRRORED] if mirrored else found.landmarks) @ axes.T + origin
        found = Faces(np.hstack([centers - sizes / 2, sizes]), landmarks, found.scores)
        return found[np.flatnonzero(found.overlaps(face)[:, 0] > 0.25)[:1]]


def lit(image: Image, always: bool) -> Image:
    """A dark picture with its light made even and its noise smoothed."""
    if not always and max(cv2.mean(image)) >= DARK:
        return image
    coarse = cv2.resize(image, (16, 16), interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    light = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 2.5), image.shape[1::-1])
    even: Image = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7) * (110 / (light + 2))[..., None]
    return cv2.convertScaleAbs(even)


def _agreed(detections: Faces) -> Faces:
    """The mean of the best detections. What only happens to resemble a face does so in one look."""
    second = np.sort(detections.scores)[-2] if len(detections) >= 2 else 0.0
    if second < PORTRAIT:
        return Faces.none()
    detections = detections[detections.scores >= second - 0.05]
    return Faces(
        *(rows.mean(axis=0, keepdims=True) for rows in (detections.boxes, detections.landmarks, detections.scores))
    )


def tilt_of(face: Faces) -> float:
    """The angle of the eyes and the mouth."""
    marks = face.landmarks[0]
    across, down = marks[1] - marks[0] + marks[4] - marks[3]
    return float(np.arctan2(down, across))


def _seems_level(face: Faces) -> bool:
    marks = face.landmarks[0]
    across, down = marks[3] - marks[0] + marks[4] - marks[1]  # from the eyes to the mouth
    return bool(abs(0.7 * tilt_of(face) + 0.3 * np.arctan2(-across, down)) < HINT)
