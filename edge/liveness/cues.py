"""Reading the liveness cues from a frame, or saying why they can't be read."""

from collections.abc import Sequence

import cv2
import numpy as np

from doorsight.edge.arrays import Image, middle
from doorsight.edge.events import Box
from doorsight.edge.liveness.face_motion import FaceMotion
from doorsight.edge.liveness.fusion import Cues, Reading, Scene
from doorsight.edge.liveness.minifasnet import grown, network_odds
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.motion import is_blank
from doorsight.edge.vision.quality import brightness, flaw

NO_MODELS = "the bundle has no liveness models"
CROPPED = "the bundle is for face crops, which show nothing around the face"
NO_COLOR = "the picture is gray or infrared"

MIN_COLOR = 3.0  # levels of chroma


class CueReader:
    def __init__(self, networks: Networks, timed: Stopwatch) -> None:
        self._networks = networks
        self._timed = timed
        self._never: str | None = None  # why this bundle can judge no frame
        if networks.detector is None:
            self._never = CROPPED
        elif not networks.liveness:
            self._never = NO_MODELS
        self.unchecked = self._never  # why liveness could not be judged, when last asked

    def check_camera(self, image: Image) -> None:
        if not self._never and not is_blank(cv2.cvtColor(cv2.resize(image, (32, 24)), cv2.COLOR_BGR2GRAY)):
            self.unchecked = None if has_color(image) else NO_COLOR

    def read(self, image: Image, now: float, box: Box, others: Sequence[Box], motion: FaceMotion) -> Reading | None:
        """None if the frame can't be judged. `motion` has this face's earlier frames."""
        # The networks know only color. Color anywhere will do: a gray face in a colored scene is a gray print.
        self.unchecked = self._never or (None if has_color(image) or has_color(grown(image, box, 2)) else NO_COLOR)
        if self.unchecked:
            return None
        with self._timed("flatness"):
            moved = motion.add(image, box, others)
        with self._timed("liveness"):
            odds = network_odds(self._networks, image, box)
        scene = Scene(box[3] / min(image.shape[:2]), brightness(image, box) + 1)
        is_clear = flaw(image, box) is None
        if moved is None:
            return Reading(now, Cues(*odds), None, scene, is_clear)
        return Reading(now, Cues(*odds, moved.rigid, moved.carried, moved.free), moved.has_moved, scene, is_clear)


def has_color(image: Image) -> bool:
    """False for gray pictures, and for the one tint that infrared light gives a color sensor."""
    small = cv2.resize(cv2.resize(image, (96, 72)), (24, 18), interpolation=cv2.INTER_AREA).reshape(1, -1, 3)
    pixels = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb)[0].astype(np.float32)
    brightness = pixels[:, :1] + 1
    chroma = pixels[:, 1:] - 128
    unclipped = small[0].max(axis=1) < 250
    tints = middle(chroma), middle(chroma / brightness) * brightness
    # A few cells may have color all the same, such as a clock that the camera draws.
    return all(((np.hypot(*(chroma - tint).T) > MIN_COLOR) & unclipped).mean() > 0.05 for tint in tints)
