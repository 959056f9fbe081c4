"""Finding the faces in a photo, which may be huge, dark, sideways or all face.

Scans of small copies propose faces. Each is then looked at closely, at the size at which the detector is most exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from edge.arrays import Flags, Floats, Image
from edge.detector import Detector, shrink
from edge.faces import Faces

# Detector scores
CANDIDATE = 0.3  # in a scan, to earn a closer look
FAINT = 0.15  # the same, as a last resort
PORTRAIT = 0.6  # in closer looks, for what is large, central and upright: a masked face may reach no more
FACE = 0.81  # in closer looks, for anything else; things that resemble a face stay under it
SURE = 0.9  # a face that is sideways or upside down stays under it
DOUBT = 0.07  # under the best face's, from which a face can't be taken for the subject by its size
TURN_MARGIN = 0.1  # by which a turned picture must beat the upright one, short of being sure

MAX_CANDIDATES = 200
# Closer looks, as the side of the window and the height of the face in it. The detector places landmarks best, and is
# surest of a covered face, at about 75 pixels; but there it sees almost no tilt.
EXACT_HEIGHTS = (56, 110)
LEVELING = (160, 124)
STARE = ((128, 72), (128, 88))
PEER = ((96, 60), (128, 84), (160, 112), (192, 136), (224, 168))
TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
MIRRORED = [1, 0, 2, 4, 3]
LEVEL = np.radians(5)  # a tilt that is too small to be worth another look
STEEP = np.radians(30)
PAGE = 2000  # pixels; a larger picture may be a scan, in which a face is both small and sideways
DARK = 60  # mean gray level


@dataclass(frozen=True)
class Found:
    image: Image  # upright: the photo after `np.rot90(photo, turns)`
    turns: int
    faces: Faces  # in `image`, the most prominent first

    @property
    def score(self) -> float:
        return _score(self.faces)


def find_faces(detector: Detector, photo: Image, *, thorough: bool = False) -> Found:
    """The faces in a photo; the first is its subject. `thorough` spends a few times longer, as enrollment can."""
    photo = np.ascontiguousarray(photo)
    best = Found(photo, 0, Faces.none())
    for rescue in (False, True):
        for turns in (0, 2, 1, 3) if thorough or not rescue or max(photo.shape) > PAGE else (0,):
            image = cv2.rotate(photo, TURNS[turns]) if turns else photo
            found = Found(image, turns, _search(detector, image, thorough, rescue, turned=turns > 0))
            if found.score >= SURE:
                return found
            if found.score > best.score + (TURN_MARGIN if turns and not best.turns else 0):
                best = found
        if best.score >= FACE:
            break
    return best


def prominence(faces: Faces, shape: tuple[int, ...]) -> Floats:
    """How much each face is the picture's subject: its visible area, unless it is doubtful or only peeks in."""
    size = np.array(shape[1::-1])
    low, high = faces.boxes[:, :2], faces.boxes[:, :2] + faces.boxes[:, 2:]
    area: Floats = np.maximum(np.minimum(high, size) - np.maximum(low, 0), 0).prod(axis=1)
    central, margin = _is_central(faces, shape), 0.1 * faces.boxes[:, 2:]
    peeking = ~central & ((low < margin) | (high > size - margin)).any(axis=1)
    doubtful = (faces.scores < _score(faces) - DOUBT) & ~_is_portrait(faces, shape)  # such as a print on a shirt
    if len(plain := area[~peeking & ~doubtful]):
        area[peeking] = np.minimum(area[peeking], plain.max()) / (3 if central.any() else 1.5)
        area[doubtful] = np.minimum(area[doubtful], plain.max() / 1.5)
    return area


def _search(detector: Detector, image: Image, thorough: bool, rescue: bool, *, turned: bool) -> Faces:
    faces = Faces.none()
    side = max(image.shape[:2])
    for scanned, padding in _scans(side, thorough, rescue):
        scale = scanned / side
        small = _lit(shrink(image, scale), rescue)
        small = cv2.copyMakeBorder(small, padding, padding, padding, padding, cv2.BORDER_CONSTANT)
        candidates = detector.detect(small, min_score=FAINT if thorough and rescue else CANDIDATE)
        candidates = candidates.placed(1 / scale, -padding / scale, -padding / scale)
        for row in range(min(len(candidates), MAX_CANDIDATES)):
            face = candidates[row : row + 1]
            if _is_among(face, faces):
                continue
            exact = EXACT_HEIGHTS[0] <= face.boxes[0, 3] * scale <= EXACT_HEIGHTS[1]
            face = _look_closer(detector, image, face, exact, thorough, rescue)
            if not len(face) or _is_among(face, faces):
                continue
            if face.scores[0] >= FACE or (not turned and _is_portrait(face, image.shape)[0]):
                faces = Faces.join([faces, face])
    return faces[np.argsort(-prominence(faces, image.shape), kind="stable")] if len(faces) > 1 else faces


def _is_central(faces: Faces, shape: tuple[int, ...]) -> Flags:
    low, size = faces.boxes[:, :2], np.array(shape[1::-1])
    central: Flags = ((low < 0.5 * size) & (low + faces.boxes[:, 2:] > 0.5 * size)).all(axis=1)
    return central


def _is_portrait(faces: Faces, shape: tuple[int, ...]) -> Flags:
    portrait: Flags = _is_central(faces, shape) & (faces.areas >= 0.12 * shape[0] * shape[1])
    return portrait


def _scans(side: int, thorough: bool, rescue: bool) -> list[tuple[float, int]]:
    """The long side of each scan, and the padding around it. One scan sees faces of about 12 to 250 pixels."""
    usual = min(max(128, min(0.7 * side, 320), side / 2), 960)
    if rescue:
        return [(80, 24), (1.4 * usual, 0)] + [(2.2 * usual, 0)] * thorough
    return [(128, 0)] * (usual > 224) + [(usual, 0)]


def _is_among(face: Faces, faces: Faces) -> bool:
    """Whether most of `face` lies in one of `faces`, or the other way round."""
    if not len(faces):
        return False
    overlaps = face.overlaps(faces)[0]
    shared = overlaps * (face.areas + faces.areas) / (1 + overlaps)
    return bool((shared > 0.6 * np.minimum(face.areas, faces.areas)).any())


def _look_closer(detector: Detector, image: Image, face: Faces, exact: bool, thorough: bool, rescue: bool) -> Faces:
    """`face` as a few looks agree on it, or none."""
    look = partial(_look, detector, image, rescue)
    leveled, tilt = _leveled(look, face)
    if not thorough and not tilt and exact and _score(face) >= SURE:
        return face
    face = leveled if _score(leveled) >= FACE else face
    if not thorough and _score(glance := look(face, tilt, *STARE[0])) >= SURE:
        return glance
    looks = Faces.none()
    for views in (STARE, PEER) if thorough else (STARE,):
        more = [look(face, tilt, *view, mirrored) for view in views for mirrored in (False, True)]
        looks = Faces.join([looks, *more])
        looks = looks[np.argsort(-looks.scores)]
        if not len(looks) or (looks.scores >= FACE).sum() >= 3:
            break
    # What only happens to resemble a face does so in one look.
    if len(looks) < 2 or looks.scores[1] < PORTRAIT:
        return Faces.none()
    looks = looks[looks.scores >= looks.scores[1] - 0.05]
    return Faces(*(rows.mean(axis=0, keepdims=True) for rows in (looks.boxes, looks.landmarks, looks.scores)))


def _leveled(look: Callable[..., Faces], face: Faces) -> tuple[Faces, float]:
    """A look at `face` with the window tilted as the head is, and that tilt. One look sees only a part of it."""
    best, tilt = look(face, 0.0, *LEVELING), 0.0
    if max(_score(best), _score(face)) < SURE:
        for steep in (-STEEP, STEEP):
            if _score(other := look(face, steep, *LEVELING)) >= max(FACE, _score(best) + 0.03):
                best, tilt = other, steep
    for _ in range(4):
        if _score(best) < FACE or abs(_tilt(best) - tilt) < LEVEL:
            break
        further = tilt + 1.3 * (_tilt(best) - tilt)
        if _score(other := look(best, further, *LEVELING)) < _score(best) - 0.02:
            break
        best, tilt = other, further
    return best, tilt


def _look(
    detector: Detector,
    image: Image,
    lit: bool,
    face: Faces,
    tilt: float,
    side: int,
    height: int,
    mirrored: bool = False,
) -> Faces:
    """Detect `face` again, in a tilted window in which it is `height` pixels high."""
    size = face.boxes[0, 2:]
    center, step = face.boxes[0, :2] + size / 2, float(size.max()) / height
    left, top = np.maximum(center - 0.7 * side * step, 0).astype(int)
    right, bottom = np.maximum(center + 0.7 * side * step + 1, 0).astype(int)
    region = image[top:bottom, left:right]
    if not region.size:
        return Faces.none()
    small = _lit(shrink(region, 1 / step), lit)

    cosine, sine = np.cos(tilt), np.sin(tilt)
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
    """The angle of the eyes and the mouth."""
    marks = face.landmarks[0]
    across, down = marks[1] - marks[0] + marks[4] - marks[3]
    return float(np.arctan2(down, across))


def _score(faces: Faces) -> float:
    return float(faces.scores.max(initial=0))


def _lit(image: Image, always: bool) -> Image:
    """A dark picture with its light made even and its noise smoothed."""
    if not always and max(cv2.mean(image)) >= DARK:
        return image
    coarse = cv2.resize(image, (16, 16), interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    light = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 2.5), image.shape[1::-1])
    even: Image = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7) * (110 / (light + 2))[..., None]
    return cv2.convertScaleAbs(even)
