"""Synthetic degradations of a face, to learn what each does to its features."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.vision.embedder import TEMPLATE, similarity


def face_scale(marks: Floats) -> float:
    """The picture's pixels per pixel of the aligned face."""
    return float(np.hypot(*similarity(TEMPLATE, marks)[0, :2]))


def _moved(points: Floats, source: Floats, target: Floats) -> Floats:
    """`points`, moved by the similarity that takes `source` to `target`."""
    matrix = similarity(source, target)
    return points @ matrix[:, :2].T + matrix[:, 2]


def _covered(image: Image, marks: Floats, shapes: list[Floats], shade: float, rng: Generator) -> Image:
    """Paint ovals, from round to boxy. Each shape is (x, y, half width, half height) in the aligned face."""
    angles = np.linspace(0, 2 * np.pi, 40)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    outline = np.sign(circle) * np.abs(circle) ** rng.uniform(0.6, 1.1)
    cover = np.zeros(image.shape[:2], np.uint8)
    for shape in shapes:
        points = _moved(shape[:2] + outline * shape[2:], TEMPLATE, marks)
        cv2.fillPoly(cover, [np.round(points * 16).astype(np.int32)], (255,), cv2.LINE_AA, shift=4)
    folds = cv2.resize(rng.normal(0, rng.uniform(0, 8), (24, 12)), image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    opacity = cover[..., None] / 255
    return _pixels(image * (1 - opacity) + (shade + folds[..., None]) * opacity)


def masked(image: Image, marks: Floats, rng: Generator) -> Image:
    mouth = _moved(marks, marks, TEMPLATE)[3:].mean(axis=0) + rng.normal(0, (1, 2))
    shape = np.array([*mouth, rng.uniform(29, 41), rng.uniform(20, 30)])
    return _covered(image, marks, [shape], rng.uniform(20, 70) if rng.random() < 0.2 else rng.uniform(140, 240), rng)


def sunglasses(image: Image, marks: Floats, rng: Generator) -> Image:
    size, shift = (rng.uniform(14, 19), rng.uniform(9, 14)), rng.normal(0, 1, 2)
    lenses = [np.array([*(eye + shift), *size]) for eye in _moved(marks, marks, TEMPLATE)[:2]]
    return _covered(image, marks, lenses, rng.uniform(5, 45), rng)


def dark(image: Image, marks: Floats, rng: Generator) -> Image:
    left, right = rng.permutation([rng.uniform(0.03, 0.2), rng.uniform(0.2, 0.55)])
    light = np.linspace(left, right, image.shape[1])
    return _pixels(image * light[:, None] + rng.normal(0, rng.uniform(2, 5.5), (*image.shape[:2], 1)))


def tiny(image: Image, marks: Floats, rng: Generator) -> Image:
    scale = float(np.clip(rng.uniform(0.17, 0.3) / face_scale(marks), 2 / min(image.shape[:2]), 1))
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def blurred(image: Image, marks: Floats, rng: Generator) -> Image:
    across, down = rng.uniform(1.5, 4, 2) * face_scale(marks)
    return cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)


def _pixels(values: Floats) -> Image:
    return np.clip(values, 0, 255).astype(np.uint8)


DEGRADATIONS: dict[str, Callable[[Image, Floats, Generator], Image]] = {
    degrade.__name__: degrade for degrade in (masked, sunglasses, dark, tiny, blurred)
}
CONDITIONS = ["plain", *DEGRADATIONS]
