"""Choosing the few crops of an approach that are worth learning from."""

import cv2

from doorsight.edge.arrays import Floats
from doorsight.edge.liveness.fusion import LIKELY_FAKE, LivenessTest
from doorsight.edge.liveness.minifasnet import CROPPED, SpoofScore
from doorsight.edge.watch.sampler import Observation

MAX_CROPS = 4
# Cosines. Training takes the shots for one person, so it asks for more likeness than tracking does.
SURELY_SAME_FACE, SAME_PICTURE = 0.6, 0.92
MARGIN = 0.4  # of the face's height, on each side: enough for the detector to find it again
MAX_SIDE = 320


class BestShots:
    def __init__(self) -> None:
        self.test = LivenessTest()
        self.jpegs: list[bytes] = []
        self._faces: list[Floats] = []

    def offer(self, look: Observation) -> None:
        if self._faces and look.appearance @ self._faces[0] < SURELY_SAME_FACE:
            if self.test.verdict:
                return
            self.test, self.jpegs, self._faces = LivenessTest(), [], []
        wanted = len(self.jpegs) < MAX_CROPS and all(look.appearance @ kept < SAME_PICTURE for kept in self._faces)
        if self.test.verdict == "spoof" or (self.test.verdict and not wanted):
            return
        if not self.test.verdict:
            self.test.add(look)
        finding = look.finding
        if wanted and not (isinstance(finding, SpoofScore) and (finding.cramped or finding.live < LIKELY_FAKE)):
            self._faces.append(look.appearance)
            self.jpegs.append(_jpeg(look))


def _jpeg(look: Observation) -> bytes:
    crop = look.image
    if look.finding != CROPPED:
        left, top, width, height = look.box
        margin = round(2 * MARGIN * height)
        crop = cv2.getRectSubPix(crop, (width + margin, height + margin), (left + width / 2, top + height / 2))
    if (scale := MAX_SIDE / max(crop.shape)) < 1:
        size = (max(1, round(crop.shape[1] * scale)), max(1, round(crop.shape[0] * scale)))
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()
