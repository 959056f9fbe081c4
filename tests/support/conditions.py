"""What weather, lamps and mounts do to a camera's picture. Each condition takes a frame, its time and a generator."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image

Condition = Callable[[Image, float, np.random.Generator], Image]


def flicker(image: Image, seconds: float, _: np.random.Generator) -> Image:
    """Three dark bands, 25% deep, roll down the picture."""
    return _lit_by_row(image, 0.875 + 0.125 * _waves(image, seconds))


def hard_flicker(image: Image, seconds: float, _: np.random.Generator) -> Image:
    """The same with sharp edges, as from dimmed LEDs."""
    return _lit_by_row(image, 0.875 + 0.125 * np.sign(_waves(image, seconds)))


def swinging_exposure(image: Image, seconds: float, _: np.random.Generator) -> Image:
    return cv2.convertScaleAbs(image, alpha=1 + 0.35 * np.sin(5 * seconds))


def shadows(image: Image, seconds: float, _: np.random.Generator) -> Image:
    """Soft shadows, each about as wide as a face, cross the picture at a slant."""
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    light = 0.8 + 0.2 * np.sin((columns + rows / 2) / 25 - 6 * seconds)
    return cv2.convertScaleAbs(image * light[..., None].astype(np.float32))


def rain(image: Image, _: float, rng: np.random.Generator) -> Image:
    streaked = image.copy()
    for left, top in rng.integers(0, image.shape[1::-1], (300, 2)).tolist():
        cv2.line(streaked, (left, top), (left + 4, top + 25), (220, 220, 220))
    return cv2.addWeighted(image, 0.5, streaked, 0.5, 0)


def shake(image: Image, _: float, rng: np.random.Generator) -> Image:
    move = np.column_stack([np.eye(2), rng.normal(0, 2.5, 2)])
    return cv2.warpAffine(image, move, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def shake_under_a_clock(image: Image, seconds: float, rng: np.random.Generator) -> Image:
    """The camera writes the time and its name on the picture, and these do not shake."""
    shaken = shake(image, seconds, rng)
    for text, corner in ((f"2027-01-02 12:00:{int(seconds):02}", (10, 35)), ("Front door", (420, 200))):
        cv2.putText(shaken, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 5)
        cv2.putText(shaken, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    return shaken


def glass(image: Image, _: float, __: np.random.Generator) -> Image:
    """A pane in front of the camera reflects a blurred room, for which the picture itself stands in, upside down."""
    room = cv2.resize(cv2.flip(image, -1), (8, 6), interpolation=cv2.INTER_AREA)
    return cv2.addWeighted(image, 0.7, cv2.resize(room, image.shape[1::-1], interpolation=cv2.INTER_CUBIC), 0.35, 0)


def motion_blur(image: Image, _: float, __: np.random.Generator) -> Image:
    return cv2.blur(image, (9, 1))


def dusk(image: Image, _: float, rng: np.random.Generator) -> Image:
    noise = 5 * rng.standard_normal(image.shape, np.float32)
    return np.clip(image * np.float32(0.25) + noise, 0, 255).astype(np.uint8)


def sun(image: Image, _: float, __: np.random.Generator) -> Image:
    return cv2.convertScaleAbs(image, alpha=2)


# None of these may pass for motion.
CHANGING = (flicker, hard_flicker, swinging_exposure, shadows, rain, shake, shake_under_a_clock)
BEARABLE = (flicker, glass, shake)  # under which a member should get in
POOR = (motion_blur, dusk, sun)  # under which a member gets in, or gets a hint


def under(condition: Condition, images: Iterable[Image], fps: float, seed: int = 0) -> Iterator[Image]:
    rng = np.random.default_rng(seed)
    return (condition(image, index / fps, rng) for index, image in enumerate(images))


def _waves(image: Image, seconds: float) -> Floats:
    waves: Floats = np.sin(2 * np.pi * (3 * np.arange(len(image)) / len(image) - 1.7 * seconds))
    return waves


def _lit_by_row(image: Image, gains: Floats) -> Image:
    return cv2.convertScaleAbs(image * gains[:, None, None].astype(np.float32))
