"""Finding the faces in a photo, which may be huge, dark, sideways or all face.

Scans of small copies propose faces. Each is then looked at closely, at the size at which the detector is most exact.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Floats, Image
from edge.detector import Detector
from edge.faces import Faces

# Detector scores
CANDIDATE = 0.3  # in a scan, to earn a closer look
FACE = 0.65  # in a closer look; things that are no face stay under it
BESIDE_FACE = 0.8  # for a face that is smaller than a surer one
SURE = 0.9  # a face that is sideways or upside down stays under it
TURN_MARGIN = 0.015  # by which a turned picture must win

MAX_CANDIDATES = 200
EXACT_HEIGHTS = (56, 130)  # of a face, in the detector's input, at which its landmarks are at their best
GLANCE = ((128, 72, False),)  # side of the window, height of the face in it, mirrored
STARE = (*GLANCE, (128, 72, True), (160, 96, False), (160, 96, True))
MIRRORED = [1, 0, 2, 4, 3]
MAX_TILT = np.radians(15)  # past it, the detector's landmarks lean toward upright
DARK = 60  # mean gray level


@dataclass(frozen=True)
class Found:
    image: Image  # upright: the photo after `np.rot90(photo, turns)`
    turns: int
    faces: Faces  # in `image`, the most prominent first

    @property
    def score(self) -> float:
        return float(self.faces.scores.max(initial=0))


def find_faces(detector: Detector, photo: Image, *, thorough: bool = False) -> Found:
    """The faces in a photo; the first is its subject. `thorough` spends a few times longer, as enrollment can."""
    best = Found(photo, 0, Faces.none())
    for rescue in (False, True):
        for turns in (0, 2, 1, 3) if thorough or not rescue else (0,):
            image = np.ascontiguousarray(np.rot90(photo, turns))
            found = Found(image, turns, _search(detector, image, thorough, rescue))
            if found.score > best.score + TURN_MARGIN * ((turns > 0) - (best.turns > 0)) and len(found.faces):
                best = found
            if best.score >= SURE:
                return best
        if best.score >= BESIDE_FACE:
            break
    return best


def prominence(faces: Faces, shape: tuple[int, ...]) -> Floats:
    """How much each face is the picture's subject: its visible area, less for one that peeks in beside another."""
    size = np.array(shape[1::-1])
    low, high = faces.boxes[:, :2], faces.boxes[:, :2] + faces.boxes[:, 2:]
    area: Floats = np.maximum(np.minimum(high, size) - np.maximum(low, 0), 0).prod(axis=1)
    central = ((low < 0.45 * size) & (high > 0.55 * size)).all(axis=1)
    if central.any():
        margin = 0.1 * faces.boxes[:, 2:]
        area[~central & ((low < margin) | (high > size - margin)).any(axis=1)] /= 3
    return area


def shrink(image: Image, scale: float) -> Image:
    """Resize without aliasing. Exact halvings are many times faster than averaging over any other ratio."""
    size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size)


def _search(detector: Detector, image: Image, thorough: bool, rescue: bool) -> Faces:
    faces = Faces.none()
    side = max(image.shape[:2])
    for scanned, padding in _scans(side, thorough, rescue):
        scale = scanned / side
        small = cv2.copyMakeBorder(_lit(shrink(image, scale), rescue), *[padding] * 4, cv2.BORDER_CONSTANT)
        candidates = detector.detect(small, min_score=CANDIDATE).placed(1 / scale, -padding / scale, -padding / scale)
        for row in range(min(len(candidates), MAX_CANDIDATES)):
            face = candidates[row : row + 1]
            if _is_among(face, faces):
                continue
            exact = face.scores[0] >= SURE and EXACT_HEIGHTS[0] <= face.boxes[0, 3] * scale <= EXACT_HEIGHTS[1]
            if thorough or not exact or _tilt(face):
                face = _look_closer(detector, image, face, thorough, rescue)
            if len(face) and not _is_among(face, faces):
                faces = Faces.join([faces, face])
    if len(faces) < 2:
        return faces
    faces = faces[np.argsort(-prominence(faces, image.shape), kind="stable")]
    return faces[faces.scores >= np.minimum(np.maximum.accumulate(faces.scores), BESIDE_FACE)]


def _scans(side: int, thorough: bool, rescue: bool) -> list[tuple[float, int]]:
    """The long side of each scan, and the padding around it. One scan sees faces of about 12 to 250 pixels."""
    usual = min(max(128, min(0.7 * side, 320), side / 2), 960)
    if rescue:
        return [(80, 24), (1.4 * usual, 0)] + [(2.5 * usual, 0)] * thorough
    return [(128, 0)] * (usual > 224) + [(usual, 0)]


def _is_among(face: Faces, faces: Faces) -> bool:
    """Whether most of `face` lies in one of `faces`, or the other way round."""
    if not len(faces):
        return False
    overlaps = face.overlaps(faces)[0]
    shared = overlaps * (face.areas + faces.areas) / (1 + overlaps)
    return bool((shared > 0.6 * np.minimum(face.areas, faces.areas)).any())


def _look_closer(detector: Detector, image: Image, face: Faces, thorough: bool, rescue: bool) -> Faces:
    """`face` as a few looks agree on it, or none."""
    looks = Faces.join([_look(detector, image, face, *view, rescue) for view in GLANCE])
    if len(looks) and (thorough or looks.scores[0] < BESIDE_FACE or _tilt(looks)):
        looks = Faces.join([_look(detector, image, looks, *view, rescue) for view in STARE])
        # Something that only happens to resemble a face does so in one look.
        if len(looks) < 2 or np.sort(looks.scores)[-2] < FACE:
            return Faces.none()
        looks = looks[looks.scores >= looks.scores.max() - 0.06]
        return Faces(*(rows.mean(axis=0, keepdims=True) for rows in (looks.boxes, looks.landmarks, looks.scores)))
    return looks


def _look(detector: Detector, image: Image, face: Faces, side: int, height: int, mirrored: bool, lit: bool) -> Faces:
    """Detect `face` again, in a window in which it is level and `height` pixels high."""
    size = face.boxes[0, 2:]
    center, step = face.boxes[0, :2] + size / 2, float(size.max()) / height
    left, top = np.maximum(center - 0.7 * side * step, 0).astype(int)
    right, bottom = np.maximum(center + 0.7 * side * step + 1, 0).astype(int)
    region = image[top:bottom, left:right]
    if not region.size:
        return Faces.none()
    small = _lit(shrink(region, 1 / step), lit)

    cosine, sine = np.cos(tilt := _tilt(face)), np.sin(tilt)
    axes = step * np.array([[cosine, -sine], [sine, cosine]]) * (-1 if mirrored else 1, 1)
    origin = center - axes @ (side / 2, side / 2)
    # From the window's pixels to those of `small`; coordinates count from a pixel's corner, OpenCV's from its center.
    ratio = np.divide(small.shape[1::-1], region.shape[1::-1])[:, None]
    to_small = np.column_stack([axes, origin + axes @ (0.5, 0.5) - (left, top)]) * ratio - (0, 0, 0.5)
    window = cv2.warpAffine(small, to_small, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    found = detector.detect(window, min_score=CANDIDATE)
    sizes = found.boxes[:, 2:] * step
    centers = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) @ axes.T + origin
    landmarks = (found.landmarks[:, MIRRORED] if mirrored else found.landmarks) @ axes.T + origin
    found = Faces(np.hstack([centers - sizes / 2, sizes]), landmarks, found.scores)
    return found[found.overlaps(face)[:, 0] > 0.25][:1]


def _tilt(face: Faces) -> float:
    """The angle of the eyes and mouth, if it is one that matters."""
    marks = face.landmarks[0]
    across, down = marks[1] - marks[0] + marks[4] - marks[3]
    angle = float(np.arctan2(down, across))
    return angle if abs(angle) > MAX_TILT else 0.0


def _lit(image: Image, always: bool) -> Image:
    """A dark picture with its light made even and its noise smoothed."""
    if not always and max(cv2.mean(image)) >= DARK:
        return image
    coarse = cv2.resize(image, (16, 16), interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    light = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 2.5), image.shape[1::-1])
    return cv2.convertScaleAbs(cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7) * (110 / (light + 2))[..., None])
