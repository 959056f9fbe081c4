"""Whether the picture of a face is good enough to call it a stranger or a fake, and if not, what would help."""

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.events import Box, Hint
from doorsight.edge.media.pixels import crop

DARK = 70  # a face's mean level
BACKLIT = 0.65  # that level, as a share of its surroundings'
LEAST_SHARPNESS = 0.6  # the spread of second differences over that of first ones, in the more blurred direction


def flaw(image: Image, box: Box) -> Hint | None:
    """None if the face is seen well."""
    face = _inner_face(image, box)
    gray = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY).astype(np.float32)
    if cv2.countNonZero(cv2.inRange(face, (0, 0, 0), (249, 249, 249))) < gray.size / 2:  # most of it is burnt out
        return "less_light"
    if gray.mean() < DARK / 2:
        return "more_light"
    for lines in (gray, cv2.transpose(gray)):
        lines = cv2.blur(lines, (1, 5))  # across the direction that is measured, so that noise is not taken for detail
        if _spread(np.diff(lines, 2)) < LEAST_SHARPNESS * _spread(np.diff(lines)):
            return "hold_still"
    return None


def is_dim(image: Image, box: Box) -> bool:
    """Whether more light on the face would help, though it may be seen well enough."""
    level = brightness(image, box)
    if level < DARK:
        return True
    corner, size = np.reshape(box, (2, 2))
    around = crop(image, corner - 1.5 * size, corner + 2.5 * size)[0][::4, ::4]
    return level < BACKLIT * float(around.mean())


def brightness(image: Image, box: Box) -> float:
    """The face's mean level, from 0 to 255."""
    return float(_inner_face(image, box).mean())


def _spread(values: Image) -> float:
    return float(cv2.meanStdDev(values)[1][0, 0])


def _inner_face(image: Image, box: Box) -> Image:
    """From the brows to the mouth, at 32 pixels or fewer. Enlarging it would pass for blur."""
    corner, size = np.reshape(box, (2, 2))
    face = crop(image, corner + size * (1 / 6, 0.2), corner + size * (5 / 6, 0.9))[0]
    if min(face.shape[:2]) < 3:  # it lies outside the picture
        return np.zeros((3, 3, 3), np.uint8)
    return cv2.resize(face, (min(face.shape[1], 32), min(face.shape[0], 32)), interpolation=cv2.INTER_AREA)
