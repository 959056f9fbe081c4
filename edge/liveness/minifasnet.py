"""What the liveness networks make of one look, or why they can't tell."""

from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Image, middle
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop_inside
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.motion import is_blank
from doorsight.edge.vision.runtime import Network

NO_MODELS = "the bundle has no liveness models"
CROPPED = "the bundle is for face crops, which show nothing around the face"
NO_COLOR = "the picture is gray or infrared"
NO_ROOM = "the face fills the picture"

INPUT_SIZE = (80, 80)
LIVE_CLASS = 1
MIN_ROOM = 2.0  # the picture's size, in face boxes
MIN_COLOR = 3.0  # levels of chroma
# Shares of a face's brightness. Real faces show about three times this much of a second color.
MIN_SECOND_COLOR, SKIN_REDNESS = 0.008, 0.1


@dataclass(frozen=True)
class SpoofScore:
    """What one look shows."""

    live: float  # the networks' chance that the face is live
    cramped: bool  # too little is seen around the face to call it live, though a plain fake still shows


Finding = SpoofScore | str  # or the reason why there is no reading


class SpoofScorer:
    def __init__(self, networks: Networks, timed: Stopwatch) -> None:
        self._networks = networks.liveness
        self.timed = timed
        self._never = CROPPED if networks.detector is None else None if networks.liveness else NO_MODELS
        self.unchecked = self._never  # why liveness could not be judged, when last asked

    def check_camera(self, image: Image) -> None:
        if self._never or is_blank(cv2.cvtColor(cv2.resize(image, (32, 24)), cv2.COLOR_BGR2GRAY)):
            return
        # Lack of room stays the reason until a face is seen that has enough.
        self.unchecked = (NO_ROOM if self.unchecked == NO_ROOM else None) if has_color(image) else NO_COLOR

    def examine(self, image: Image, box: Box) -> Finding:
        # Color anywhere will do: a gray face in a colored scene is a gray print.
        if self._never or not (has_color(image) or has_color(grown(image, box, 2))):
            self.unchecked = self._never or NO_COLOR
            return self.unchecked
        with self.timed("liveness"):
            chances = (_live_chance(net, grown(image, box, growth)) for growth, net in self._networks.items())
            # The networks know only color, and take many a gray picture for live.
            live = 0.0 if is_gray(grown(image, box, 0.8)) else sum(chances) / len(self._networks)
        reading = SpoofScore(live, cramped=room(image, box) < MIN_ROOM)
        self.unchecked = NO_ROOM if reading.cramped else None
        return reading


def room(image: Image, box: Box) -> float:
    """How far the box can grow before it is as wide or as high as the picture."""
    return float(min(image.shape[1] / box[2], image.shape[0] / box[3]))


def grown(image: Image, box: Box, growth: float) -> Image:
    """The box grown about its center, by less if the picture is too small, and slid to lie inside it."""
    growth = min(growth, room(image, box))
    return crop_inside(image, box, int(box[2] * growth), int(box[3] * growth))


def has_color(image: Image) -> bool:
    """False for gray pictures, and for the one tint that infrared light gives a color sensor."""
    small = cv2.resize(cv2.resize(image, (96, 72)), (24, 18), interpolation=cv2.INTER_AREA).reshape(1, -1, 3)
    pixels = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb)[0].astype(np.float32)
    brightness, chroma = pixels[:, :1] + 1, pixels[:, 1:] - 128
    unclipped = small[0].max(axis=1) < 250
    tints = middle(chroma), middle(chroma / brightness) * brightness
    # A few cells may have color all the same, such as a clock that the camera draws.
    return all(((np.hypot(*(chroma - tint).T) > MIN_COLOR) & unclipped).mean() > 0.05 for tint in tints)


def is_gray(face: Image) -> bool:
    """Whether a face is all shades of one color, and that color is not skin's. The room's light may tint a print."""
    cells = cv2.resize(cv2.resize(face, (24, 24)).astype(np.float32), (6, 6), interpolation=cv2.INTER_AREA)
    colors = cells.reshape(-1, 3) / (cells.mean() + 1)
    _, green, red = mean = colors.mean(axis=0)
    spreads = np.linalg.svd(colors - mean, compute_uv=False) / len(colors) ** 0.5
    return bool(spreads[1] < MIN_SECOND_COLOR and red - green < SKIN_REDNESS)


def _live_chance(network: Network, crop: Image) -> float:
    tensor = cv2.resize(crop, INPUT_SIZE).transpose(2, 0, 1)[None].astype(np.float32, order="C")
    logits = network(tensor)[0].ravel()
    odds = np.exp(logits - logits.max())
    return float(np.nan_to_num(odds[LIVE_CLASS] / odds.sum()))
