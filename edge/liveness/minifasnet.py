"""What the liveness networks make of one face, as log-odds that it is live."""

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop_inside, shrink
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.runtime import Network

WIDE_SIDE = 80
WIDE_LIVE_CLASS = 1
CLOSEUP_SIDE = 128
CLOSEUP_LIVE_CLASS = 0
CLOSEUP_GROWTH = 1.5

SURE = 5.0  # log-odds beyond which, either way, the close-up network is not asked


def network_odds(networks: Networks, image: Image, box: Box) -> tuple[float, float]:
    """The mean of the two networks that see the face's surroundings, and how far below that the close-up one is.

    Blind to a phone's edges, that one takes many a screen for live. So only its doubt counts.
    """
    crops = (
        (net, cv2.resize(grown(image, box, growth), (WIDE_SIDE,) * 2)) for growth, net in networks.liveness.items()
    )
    wide = sum(_log_odds(net, crop, WIDE_LIVE_CLASS) for net, crop in crops) / len(networks.liveness)
    if networks.closeup is None or abs(wide) >= SURE:
        return wide, 0.0
    closeup = _log_odds(networks.closeup, _closeup(image, box), CLOSEUP_LIVE_CLASS)
    return wide, max(wide - closeup, 0.0)


def grown(image: Image, box: Box, growth: float) -> Image:
    """The box grown about its center, by less if the picture is too small, and slid to lie inside it."""
    growth = min(growth, image.shape[1] / box[2], image.shape[0] / box[3])
    return crop_inside(image, box, int(box[2] * growth), int(box[3] * growth))


def _closeup(image: Image, box: Box) -> Image:
    """A square about the face, mirrored at the picture's edge, as the network was trained."""
    side = int(CLOSEUP_GROWTH * max(box[2:]))
    left = box[0] + (box[2] - side) // 2
    top = box[1] + (box[3] - side) // 2
    below = top + side - image.shape[0]
    beyond = left + side - image.shape[1]
    inside = image[max(top, 0) : top + side, max(left, 0) : left + side]
    square = cv2.copyMakeBorder(
        inside, max(-top, 0), max(below, 0), max(-left, 0), max(beyond, 0), cv2.BORDER_REFLECT_101
    )
    if side > CLOSEUP_SIDE:
        return shrink(square, CLOSEUP_SIDE / side)
    return cv2.resize(square, (CLOSEUP_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)


def _log_odds(network: Network, crop: Image, live_class: int) -> float:
    logits: Floats = network(crop.transpose(2, 0, 1)[None].astype(np.float32, order="C"))[0].ravel()
    if not np.isfinite(logits).all():
        return -np.inf
    return float(logits[live_class] - np.logaddexp.reduce(np.delete(logits, live_class)))
