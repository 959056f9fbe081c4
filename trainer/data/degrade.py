"""Synthetic degradations of a face, to learn what each does to its features."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.vision.embedder import TEMPLATE, similarity

MASK_COLORS = [(225, 195, 160), (225, 225, 225), (35, 32, 32)]  # surgical blue, white and black
FRACTION_BITS = 4  # of an outline's coordinates, which OpenCV takes as integers


def face_scale(marks: Floats) -> float:
    """The picture's pixels per pixel of the aligned face."""
    return float(np.hypot(*similarity(TEMPLATE, marks)[0, :2]))


def _moved(points: Floats, source: Floats, target: Floats) -> Floats:
    """`points`, moved by the similarity that takes `source` to `target`."""
    matrix = similarity(source, target)
    return points @ matrix[:, :2].T + matrix[:, 2]


def _painted(image: Image, marks: Floats, outlines: list[Floats], paint: Floats, opacity: float = 1.0) -> Image:
    """Fill outlines, which are given in the aligned face, with a color or with a picture as large as `image`."""
    cover = np.zeros(image.shape[:2], np.uint8)
    for outline in outlines:
        corners = np.round(_moved(outline, TEMPLATE, marks) * 2**FRACTION_BITS).astype(np.int32)
        cv2.fillPoly(cover, [corners], (255,), cv2.LINE_AA, FRACTION_BITS)
    share = cv2.GaussianBlur(cover.astype(np.float32), (0, 0), 0.5 * face_scale(marks)) * (opacity / 255)
    # numpy is several times slower when it broadcasts over the three channels.
    return _pixels(image + (paint - image) * cv2.merge([share] * 3))


def _oval(center: Floats, size: tuple[float, float], roundness: float) -> Floats:
    """A `roundness` of 1 gives an ellipse, and less a boxier shape."""
    angles = np.linspace(0, 2 * np.pi, 40)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    outline: Floats = center + np.sign(circle) * np.abs(circle) ** roundness * size
    return outline


def _cloth(image: Image, marks: Floats, color: Floats, rng: Generator) -> Floats:
    """A picture of folded cloth, lit about as brightly as the face."""
    height, width = image.shape[:2]
    rows, columns = (max(2, round(side / face_scale(marks) / step)) for side, step in ((height, 6), (width, 25)))
    folds = cv2.resize(rng.normal(1, rng.uniform(0.02, 0.07), (rows, columns)), (width, height))
    from_nose = (np.arange(width) - marks[2, 0]) / (45 * face_scale(marks))
    shading = 1 - rng.uniform(0.1, 0.35) * np.minimum(from_nose**2, 1.5)
    light = folds * shading
    cloth: Floats = cv2.merge([(light * channel).astype(np.float32) for channel in color])
    return cloth


def with_mask(image: Image, marks: Floats, rng: Generator, color: Floats, top: float) -> Image:
    """A mask from cheek to cheek and under the chin. `top` is where it crosses the nose, in the aligned face."""
    nose = _moved(marks, marks, TEMPLATE)[2, 0]
    middle = 56 - 0.5 * (nose - 56)
    half = rng.uniform(36, 43)
    sag = rng.uniform(3, 10)
    left = middle - half
    right = middle + half
    chin = 56 + 0.3 * (nose - 56)
    bridge = 56 + 0.6 * (nose - 56)
    upper = [(left, top + sag), (bridge - 16, top + 0.6 * sag), (bridge - 5, top), (bridge + 5, top)]
    upper += [(bridge + 16, top + 0.6 * sag), (right, top + sag)]
    lower = [(right - 2, 90), (right - 10, 108), (chin + 12, 122), (chin - 12, 122), (left + 10, 108), (left + 2, 90)]
    return _painted(image, marks, [np.array(upper + lower)], _cloth(image, marks, color, rng))


def masked(image: Image, marks: Floats, rng: Generator) -> Image:
    """Most are surgical, white or black, and the rest of any color. Some are small, and leave the cheeks free."""
    color = np.array([*MASK_COLORS, rng.uniform(20, 220, 3)][rng.integers(len(MASK_COLORS) + 1)])
    color = color * rng.uniform(0.8, 1.1)
    if rng.random() < 0.75:
        return with_mask(image, marks, rng, color, rng.uniform(58, 69))
    mouth = _moved(marks, marks, TEMPLATE)[3:].mean(axis=0) + rng.normal(0, (1, 2))
    outline = _oval(mouth, (rng.uniform(29, 41), rng.uniform(20, 30)), rng.uniform(0.6, 1.1))
    return _painted(image, marks, [outline], _cloth(image, marks, color, rng))


def sunglasses(image: Image, marks: Floats, rng: Generator) -> Image:
    size = (rng.uniform(14, 19), rng.uniform(9, 14))
    shift = rng.normal(0, 1, 2)
    roundness = rng.uniform(0.6, 1.1)
    lenses = [_oval(eye + shift, size, roundness) for eye in _moved(marks, marks, TEMPLATE)[:2]]
    return _painted(image, marks, lenses, rng.uniform(5, 45) * rng.uniform(0.8, 1.2, 3), min(rng.uniform(0.85, 1.2), 1))


def dark(image: Image, marks: Floats, rng: Generator) -> Image:
    left, right = rng.permutation([rng.uniform(0.03, 0.2), rng.uniform(0.2, 0.55)])
    light = np.linspace(left, right, image.shape[1])
    return _pixels(image * light[:, None] + rng.normal(0, rng.uniform(2, 5.5), (*image.shape[:2], 1)))


def tiny(image: Image, marks: Floats, rng: Generator) -> Image:
    scale = float(np.clip(rng.uniform(0.17, 0.3) / face_scale(marks), 2 / min(image.shape[:2]), 1))
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def blurred(image: Image, marks: Floats, rng: Generator) -> Image:
    across, down = rng.uniform(1.5, 4.5) * rng.uniform(0.8, 1.2, 2) * face_scale(marks)
    return cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)


def _pixels(values: Floats) -> Image:
    return np.clip(values, 0, 255).astype(np.uint8)


DEGRADATIONS: dict[str, Callable[[Image, Floats, Generator], Image]] = {
    degrade.__name__: degrade for degrade in (masked, sunglasses, dark, tiny, blurred)
}
CONDITIONS = ["plain", *DEGRADATIONS]
