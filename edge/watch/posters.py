"""Faces on the wall. A poster must not pass for a stranger who stands in front, and so keep the members out."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image, unit_rows
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop
from doorsight.edge.watch.tracker import MAX_TRACKS, SAME_PLACE, Track

STILL_FOR = 60.0  # seconds; for a few, a real person can be as still as a poster
# Cosines between sketches of one place
UNMOVED = 0.97  # all that time, for a face to become a poster
UNCHANGED = 0.9  # for it to remain one, whatever the light does


class _Spot(NamedTuple):
    track: Track  # as it was then
    lines: Floats

    def likeness(self, image: Image) -> float:
        return float(_sketch(image, self.track.box) @ self.lines)


class Posters:
    """A place stays known while someone hides it, but counts as a poster only while it looks as it did."""

    def __init__(self) -> None:
        self._known: deque[_Spot] = deque(maxlen=MAX_TRACKS)
        self._resting: dict[Track, _Spot] = {}

    def among(self, tracks: list[Track], image: Image) -> set[Track]:
        """`tracks` are those that were found in this picture."""
        posters = {track for track in tracks if self._is_known(track, image)}
        before = self._resting
        self._resting = {}
        for track in (track for track in tracks if track not in posters):
            spot = before.get(track)
            if spot is None or spot.likeness(image) < UNMOVED:
                spot = _Spot(Track(track.face, track.seen), _sketch(image, track.box))
            self._resting[track] = spot
            if track.seen - spot.track.seen >= STILL_FOR:
                self._known.append(spot)
                posters.add(track)
        return posters

    def _is_known(self, track: Track, image: Image) -> bool:
        here = (spot for spot in self._known if spot.track.face.overlaps(track.face)[0, 0] > SAME_PLACE)
        return any(spot.likeness(image) >= UNCHANGED for spot in here)


def _sketch(image: Image, box: Box) -> Floats:
    """The main lines within a box, as a unit vector that a change of light hardly moves."""
    corner, size = np.reshape(box, (2, 2))
    gray = cv2.cvtColor(cv2.resize(crop(image, corner, corner + size)[0], (56, 56)), cv2.COLOR_BGR2GRAY)
    small = cv2.resize(gray.astype(np.float32), (28, 28))
    return unit_rows((small - cv2.GaussianBlur(small, (0, 0), 2)).ravel())
