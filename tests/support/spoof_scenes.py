"""Simulated presentations: a picture of one person, held up in the scene of another's clip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from tests.support.footage import FPS

DETAIL = 2  # the medium is drawn at this many times the camera's resolution


@dataclass(frozen=True)
class Medium:
    screen: bool  # or a print
    border: bool
    replay: bool = False  # a video, rather than one frame
    gray: bool = False
    close: bool = False  # cut close around the head
    flawless: bool = False  # with no trace of paper or display, so that only its motion can give it away

    def __str__(self) -> str:
        kind = "phone video" if self.replay else "phone photo" if self.screen else "print"
        edge = "cut close" if self.close else "with border" if self.border else "no border"
        return f"{'flawless ' * self.flawless}{'gray ' * self.gray}{kind}, {edge}"


MEDIA = [
    Medium(screen, border, replay)
    for screen, replay in ((False, False), (True, False), (True, True))
    for border in (True, False)
]
CUT_CLOSE = [Medium(screen=False, border=False, gray=gray, close=True) for gray in (False, True)]
FLAWLESS = Medium(screen=False, border=False, close=True, flawless=True)


def present(
    source: Sequence[Image],
    box: Floats,
    scene: Sequence[Image],
    medium: Medium,
    rng: np.random.Generator,
    fps: float = FPS,
) -> Iterator[Image]:
    """`scene`, with the face at `box` in `source` held up in it on `medium`."""
    face = rng.uniform(60, 130)  # its height in the camera's picture
    across = rng.uniform(*((1.1, 1.5) if medium.close else (1.5, 2.8 if medium.screen else 4.5)))  # in face heights
    extent = np.array([across, across * (rng.uniform(1.5, 1.9) if medium.screen else rng.uniform(1.0, 1.4))])
    finish = _Finish(extent * face * DETAIL, medium, rng)
    height, width = scene[0].shape[:2]
    center = np.array([width * rng.uniform(0.3, 0.7), height * rng.uniform(0.45, 0.6)])
    tilt = rng.uniform(-1, 1, 3) * (0.3, 0.3, 0.12)
    shake = tremor(len(scene), 6, rng, fps) * rng.uniform(0.3, 1.5)

    sheet = None
    for index, background in enumerate(scene):
        if sheet is None or medium.replay:
            portrait = _portrait(source[index % len(source)], box, extent)
            sheet = finish.resized(portrait) if medium.flawless else finish(portrait)
        shift = center + shake[index, :2] * 0.04 * face
        distance = 1 + 0.01 * shake[index, 2]
        outline = _project(extent * face / distance, tilt + 0.015 * shake[index, 3:], width) + shift
        yield photograph(_paste(sheet, outline, background), rng)


def shaky(still: Image, count: int, rng: np.random.Generator, fps: float = FPS) -> Iterator[Image]:
    """A photo as a hand-held camera would film it."""
    height, width = still.shape[:2]
    for right, down, turn in tremor(count, 3, rng, fps):
        motion = cv2.getRotationMatrix2D((width / 2, height / 2), 0.7 * turn, 1.03)
        motion[:, 2] += (4 * right, 4 * down)
        yield photograph(cv2.warpAffine(still, motion, (width, height), borderMode=cv2.BORDER_REFLECT), rng)


def tremor(count: int, axes: int, rng: np.random.Generator, fps: float = FPS) -> Floats:
    """(count, axes) of a hand's slow sway and quick tremble, with a spread of about 1."""
    seconds = np.arange(count)[:, None, None] / fps
    hertz = np.array([0.3, 0.8, 2.0, 8.0]) * rng.uniform(0.7, 1.3, (axes, 4))
    waves: Floats = np.sin(2 * np.pi * (hertz * seconds + rng.random((axes, 4)))) @ np.array([1.2, 0.6, 0.25, 0.08])
    return waves


def photograph(picture: Image, rng: np.random.Generator, noise: float = 1.5) -> Image:
    """Add a sensor's noise and a webcam's compression."""
    cv2.setRNGSeed(int(rng.integers(2**31)))
    grain = cv2.randn(np.empty(picture.shape[:2], np.int16), np.zeros(1), np.full(1, noise))
    noisy = cv2.add(picture, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR))


class _Finish:
    """What paper or a display does to a picture: tone, color, texture, glare and a border."""

    def __init__(self, size: Floats, medium: Medium, rng: np.random.Generator) -> None:
        self._width, self._height = (int(side) for side in size)
        rows, columns = np.ogrid[: self._height, : self._width]
        if medium.screen:
            self._gamma, self._saturation = rng.uniform(0.8, 1.15), rng.uniform(0.95, 1.25)
            gain = rng.uniform(0.95, 1.25) * (1 + np.array([1, 0.3, -0.6]) * rng.uniform(0, 0.1))
            # The beat between the display's pixels and the sensor's: curved bands, out of step in each color.
            angle, period = rng.uniform(0, np.pi), rng.uniform(4, 24) * DETAIL
            along = (columns * np.cos(angle) + rows * np.sin(angle) + (rows - columns) ** 2 / 2000) / period
            texture = 1 + rng.uniform(0.005, 0.05) * np.sin(2 * np.pi * along[..., None] + (0, 0.7, 1.4))
            black = rng.uniform(0, 12)
        else:
            self._gamma, self._saturation = rng.uniform(0.9, 1.2), 0 if medium.gray else rng.uniform(0.7, 1.0)
            gain = rng.uniform(0.75, 0.95) * (1 + rng.uniform(-0.04, 0.04, 3))
            texture = 1 + rng.normal(0, rng.uniform(0.005, 0.03), (self._height, self._width, 1))
            black = rng.uniform(8, 30)
        x, y = rng.random(2) * size
        glare = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (rng.uniform(0.1, 0.5) * self._width) ** 2)
        self._gain = (gain * texture).astype(np.float32)
        self._light = (black + rng.uniform(0, 60) * glare[..., None]).astype(np.float32)
        self._edge = round(self._width * rng.uniform(0.03, 0.07)) if medium.border else 0
        self._edge_color = rng.uniform(10, 35) if medium.screen else rng.uniform(190, 235)

    def __call__(self, portrait: Image) -> Image:
        gray = cv2.cvtColor(cv2.cvtColor(portrait, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        colored = cv2.addWeighted(portrait, self._saturation, gray, 1 - self._saturation, 0)
        toned = cv2.LUT(colored, (255 * np.linspace(0, 1, 256) ** self._gamma).astype(np.uint8))
        sheet: Image = cv2.convertScaleAbs(self.resized(toned) * self._gain + self._light)
        if self._edge:
            cv2.rectangle(sheet, (0, 0), (self._width, self._height), (self._edge_color,) * 3, 2 * self._edge)
        return sheet

    def resized(self, portrait: Image) -> Image:
        return cv2.resize(portrait, (self._width, self._height), interpolation=cv2.INTER_CUBIC)


def _portrait(frame: Image, box: Floats, extent: Floats) -> Image:
    """The part of `frame` around a face that is `extent` face heights wide and high, slid to lie inside it."""
    size = np.minimum(extent * box[3], frame.shape[1::-1])
    corner = np.clip(box[:2] + box[2:] / 2 - size * (0.5, 0.4), 0, frame.shape[1::-1] - size)
    (left, top), (right, bottom) = corner.astype(int), (corner + size).astype(int)
    return frame[top:bottom, left:right]


def _project(size: Floats, tilt: Floats, focal: float) -> Floats:
    """The corners of a tilted sheet, about its center, as a pinhole camera sees them."""
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * (*size / 2, 0)
    turned = corners @ cv2.Rodrigues(tilt)[0].T
    seen: Floats = turned[:, :2] * focal / (focal + turned[:, 2:])
    return seen


def _paste(sheet: Image, outline: Floats, background: Image) -> Image:
    small = cv2.resize(sheet, None, fx=1 / DETAIL, fy=1 / DETAIL, interpolation=cv2.INTER_AREA)
    height, width = small.shape[:2]
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    view = cv2.getPerspectiveTransform(corners, outline.astype(np.float32))
    size = background.shape[1::-1]
    cover = cv2.warpPerspective(np.ones((height, width), np.float32), view, size)
    held = cv2.warpPerspective(small, view, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.blendLinear(held, background, cover, 1 - cover)
