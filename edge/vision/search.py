"""Finding the faces in a photo, which may be huge, dark, sideways or all face.

Scans of small copies propose faces. `doorsight.edge.vision.refine` then looks at each closely.
"""

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Image
from doorsight.edge.media.pixels import shrink
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.faces import Faces, covers_center
from doorsight.edge.vision.refine import CANDIDATE, CLEAR, FACE, PORTRAIT, Refiner, lit, tilt_of

# Detector scores
FAINT = 0.15  # earns a closer look as a last resort
SURE = 0.9  # a face that is upside down stays under it
CERTAIN = 0.915  # what enrollment asks for before it tries no other turn
NOT_SIDEWAYS = 0.86  # mostly; enrollment does not rely on it
SCORE_GAP = 0.07  # under the best face's, from which a face can't be taken for the subject by its size
TURN_MARGIN = 0.1  # by which a turned picture must beat the upright one, short of being sure

LYING = np.radians(50)  # a face that is tilted by more is nearer to upright in another turn
MAX_CANDIDATES = 200
EXACT_HEIGHTS = (56, 110)  # of a face in a scan, at which a closer look would place it no better
PAGE = 2000  # pixels; a larger picture may be a scanned page, on which a face is both small and sideways
TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


def find_faces(detector: Detector, photo: Image, *, thorough: bool = False) -> tuple[Faces, int]:
    """The faces in `upright(photo, turns)`, the photo's subject first, and `turns`.

    `thorough` spends a few times longer, as enrollment can.
    """
    photo = np.ascontiguousarray(photo)
    best = Faces.none()
    best_score = 0.0
    best_turns = 0
    for rescue in (False, True):
        for turns in (0, 2, 1, 3) if thorough or not rescue or max(photo.shape) > PAGE else (0,):
            if turns % 2 and best_score >= NOT_SIDEWAYS and not best_turns and not thorough:
                break
            least = FAINT if thorough and rescue else CANDIDATE
            if turns:
                least = max(least, best_score - SCORE_GAP)
            faces = _search(Refiner(detector, upright(photo, turns), rescue), least, thorough, turned=turns > 0)
            lying = thorough and len(faces) and abs(tilt_of(faces)) > LYING
            score = min(faces.top_score, FACE) if lying else faces.top_score
            if score >= (CERTAIN if thorough else SURE):
                return faces, turns
            against_upright = turns and not best_turns and len(best) and score < SURE
            if score > (max(best_score + TURN_MARGIN, CLEAR) if against_upright else best_score):
                best = faces
                best_score = score
                best_turns = turns
        if best_score >= FACE:
            break
    return best, best_turns


def upright(photo: Image, turns: int) -> Image:
    """`np.rot90(photo, turns)`, laid out as OpenCV wants it."""
    return cv2.rotate(photo, TURNS[turns]) if turns else photo


def prominence(faces: Faces, shape: tuple[int, ...]) -> Floats:
    """How much each face is the picture's subject: its visible area, unless it is doubtful or only peeks in."""
    size = np.array(shape[1::-1])
    low = faces.boxes[:, :2]
    high = faces.boxes[:, :2] + faces.boxes[:, 2:]
    area = _visible_areas(faces, shape)
    central = covers_center(faces.boxes, shape[1::-1])
    margin = 0.1 * faces.boxes[:, 2:]
    peeking = ~central & ((low < margin) | (high > size - margin)).any(axis=1)
    doubtful = (faces.scores < faces.top_score - SCORE_GAP) & ~_is_portrait(faces, shape)  # such as a print on a shirt
    plain = area[~peeking & ~doubtful]
    if len(plain):
        area[peeking] = np.minimum(area[peeking], plain.max()) / (3 if central.any() else 1.5)
        area[doubtful] = np.minimum(area[doubtful], plain.max() / 1.5)
    return area


def _search(refiner: Refiner, least: float, thorough: bool, *, turned: bool) -> Faces:
    """The faces that hold up to a closer look, of those that score `least` in a scan."""
    faces = Faces.none()
    image = refiner.image
    for scale, padding in _scans(image.shape, thorough, rescue=refiner.rescue):
        small = lit(shrink(image, scale), refiner.rescue)
        small = cv2.copyMakeBorder(small, padding, padding, padding, padding, cv2.BORDER_CONSTANT)
        candidates = refiner.detector.detect(small, min_score=least)
        candidates = candidates.placed(1 / scale, -padding / scale, -padding / scale)
        for row in range(min(len(candidates), MAX_CANDIDATES)):
            face = candidates[row : row + 1]
            if _is_among(face, faces) or (not thorough and _is_scenery(face, faces, image.shape)):
                continue
            exact = EXACT_HEIGHTS[0] <= face.boxes[0, 3] * scale <= EXACT_HEIGHTS[1]
            face = refiner.refine_thoroughly(face) if thorough else refiner.refine(face, exact=exact)
            if not len(face) or _is_among(face, faces):
                continue
            if face.scores[0] >= FACE or (not turned and _is_portrait(face, image.shape)[0]):
                faces = Faces.join([faces, face])
    return faces[np.argsort(-prominence(faces, image.shape), kind="stable")] if len(faces) > 1 else faces


def _visible_areas(faces: Faces, shape: tuple[int, ...]) -> Floats:
    low = faces.boxes[:, :2]
    high = faces.boxes[:, :2] + faces.boxes[:, 2:]
    areas: Floats = np.maximum(np.minimum(high, shape[1::-1]) - np.maximum(low, 0), 0).prod(axis=1)
    return areas


def _is_scenery(face: Faces, found: Faces, shape: tuple[int, ...]) -> bool:
    """Beside a sure face, one that is faint, or unclear and cut by the frame, is too poor to be named."""
    if found.top_score < SURE or face.scores[0] >= SURE or _is_portrait(face, shape)[0]:
        return False
    return bool(face.scores[0] < PORTRAIT or _visible_areas(face, shape)[0] < 0.95 * face.areas[0])


def _is_portrait(faces: Faces, shape: tuple[int, ...]) -> Flags:
    portrait: Flags = covers_center(faces.boxes, shape[1::-1]) & (faces.areas >= 0.12 * shape[0] * shape[1])
    return portrait


def _scans(shape: tuple[int, ...], thorough: bool, *, rescue: bool) -> list[tuple[float, int]]:
    """The scale of each scan, and the padding around it. One scan sees faces of about 20 to 250 pixels."""
    short, long = sorted(shape[:2])
    usual = min(max(128, min(0.64 * long, 320), long / 2), 960) / long
    if rescue:
        return [(80 / long, 24), (1.4 * usual, 0)] + [(2.2 * usual, 0)] * thorough
    return [(160 / long, 0)] * (usual * short > 250) + [(usual, 0)]


def _is_among(face: Faces, faces: Faces) -> bool:
    """Whether most of `face` lies in one of `faces`, or the other way round."""
    if not len(faces):
        return False
    overlaps = face.overlaps(faces)[0]
    shared = overlaps * (face.areas + faces.areas) / (1 + overlaps)
    return bool((shared > 0.6 * np.minimum(face.areas, faces.areas)).any())
