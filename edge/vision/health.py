"""Whether a camera's picture could let anyone in: it must not be dark, frozen, or turned on its side or head."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Image
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import shrink
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.motion import has_changed, scene_thumbnail
from doorsight.edge.vision.refine import CANDIDATE, Refiner
from doorsight.edge.vision.search import SURE, upright

SAMPLE = (64, 48)  # points across and down
CAPTION_SHARE = 0.2  # of the rows: a clock or a name that the camera draws over its picture takes no more
DARK_LEVEL = 24  # gray levels; many cameras' black is 16
FLAT_SPREAD = 2  # gray levels within a row that shows nothing
STILL_CHANGE = 2.0  # gray levels by which an encoder goes on refining a frozen face
SCAN_SIDE = 256  # pixels
TURN_MARGIN = 0.03  # by which a turned face's score must beat the upright one's
VOTES = 2

# Seconds
INTERVAL = 0.5
DARK_AFTER = 0.5
FROZEN_WITH_FACE = 1.0
FROZEN_EMPTY = 30.0
MAX_SCAN_PAUSE = 30.0


class PictureHealth:
    """Looks at a few thousand pixels, twice a second. `state` is what is wrong, or None."""

    def __init__(self, rotation: int = 0) -> None:
        self.state: str | None = None
        self.problem: str | None = None
        self._rotation = rotation
        self._orientation = Orientation()
        self._checked = -math.inf
        self._restart(-math.inf)

    def is_due(self, now: float) -> bool:
        return not 0 <= now - self._checked < INTERVAL

    def update(
        self, image: Image, now: float, faces: Sequence[Box], detector: Detector | None, *, is_named: bool
    ) -> None:
        """`is_named` says that one of the `faces` was recognized, which only an upright one can be."""
        if not 0 <= now - self._checked < FROZEN_EMPTY:  # another clock, or the camera was away
            self._restart(now)
        self._checked = now
        sample = cv2.cvtColor(cv2.resize(image, SAMPLE, interpolation=cv2.INTER_NEAREST), cv2.COLOR_BGR2GRAY)
        brightest = cv2.blur(sample, (5, 1)).max(axis=1)  # of each row; a sensor is at its noisiest in the dark
        if faces or np.mean(brightest > DARK_LEVEL) > CAPTION_SHARE:
            self._lit = now
            if detector:
                self._orientation.update(image, now, detector, is_upright=is_named)
        repeats = self._repeats(sample, now)
        is_still = self._is_still(image, faces, now)

        if now - self._lit >= DARK_AFTER:
            self.state = "dark"
            self.problem = "The picture is black: uncover the lens, or add light."
        elif self._orientation.turns:
            turns = self._orientation.turns
            self.state = "upside_down" if turns == 2 else "sideways"
            remedy = f"set rotation = {(self._rotation - 90 * turns) % 360} under [camera], or turn it in the live view"
            self.problem = f"The picture is {self.state.replace('_', ' ')}: {remedy}."
        elif repeats or is_still:
            self.state = "frozen"
            self.problem = "The picture is frozen: restart the camera or its recorder."
        else:
            self.state = None
            self.problem = None

    def _restart(self, now: float) -> None:
        self._lit = now
        self._new_at = now
        self._face_moved_at = now
        self._rows: set[int] = set()
        self._face: tuple[Box, Image] | None = None

    def _repeats(self, sample: Image, now: float) -> bool:
        """Whether only a caption has shown anything new for long.

        A live sensor's noise makes new rows with every key frame, even where an encoder repeats all those in between.
        """
        shows: Flags = np.ptp(sample, axis=1) > FLAT_SPREAD
        rows = [hash(row.tobytes()) for row in sample[shows]]
        if len(rows) < len(sample) / 2 or sum(row not in self._rows for row in rows) > CAPTION_SHARE * len(sample):
            self._new_at = now
        if len(self._rows) > len(sample) * 2 * FROZEN_EMPTY / INTERVAL:
            self._rows = set() if self._new_at == now else set(rows)
        self._rows.update(rows)
        return now - self._new_at >= FROZEN_EMPTY

    def _is_still(self, image: Image, faces: Sequence[Box], now: float) -> bool:
        """Whether a face, and all but a caption around it, has kept stiller than a living one can."""
        if not faces:
            self._face = None
            return False
        cells = cv2.resize(image, (2 * SAMPLE[0], 2 * SAMPLE[1]))
        cells = cv2.resize(cv2.cvtColor(cells, cv2.COLOR_BGR2GRAY).astype(np.float32), SAMPLE)
        if self._face:
            (x, y, width, height), before = self._face
            changed = cv2.absdiff(cells, before) > STILL_CHANGE
            top, bottom = (max(0, round(edge * SAMPLE[1] / image.shape[0])) for edge in (y, y + height))
            left, right = (max(0, round(edge * SAMPLE[0] / image.shape[1])) for edge in (x, x + width))
            if changed.any(axis=1).mean() <= CAPTION_SHARE and not changed[top : bottom + 1, left : right + 1].any():
                return now - self._face_moved_at >= FROZEN_WITH_FACE
        self._face = (faces[0], cells)
        self._face_moved_at = now
        return False


class Orientation:
    """Only a face tells which way is up. When something moves and nobody is named, look for one in each direction."""

    def __init__(self) -> None:
        self.turns = 0  # counter-clockwise quarter turns that would make the picture upright
        self._votes: list[int] = []
        self._scanned: Image | None = None
        self._scanned_at = -math.inf
        self._pause = 0.0

    def update(self, image: Image, now: float, detector: Detector, *, is_upright: bool) -> None:
        if is_upright:
            self.turns = 0
            self._votes = []
            self._scanned_at = now
            self._pause = MAX_SCAN_PAUSE
        if 0 <= now - self._scanned_at < self._pause:
            return
        is_undecided = 0 < len(self._votes) < VOTES
        scene = scene_thumbnail(image)
        if not is_undecided and not has_changed(self._scanned, scene):
            return
        self._scanned = scene
        self._scanned_at = now
        turns = _turns_of_best_face(image, detector)
        self._votes = [*(vote for vote in self._votes if vote == turns), turns] if turns else []
        if turns == 0 or len(self._votes) >= VOTES:
            self.turns = turns or 0
            self._votes = []
            self._pause = MAX_SCAN_PAUSE
        else:  # leaves in the wind must not keep it busy
            self._pause = 0 if turns else min(1.5 * self._pause + INTERVAL, MAX_SCAN_PAUSE)


def _turns_of_best_face(image: Image, detector: Detector) -> int | None:
    """None if no face is clear, or clearly best one way up."""
    small = shrink(image, min(1, SCAN_SIDE / max(image.shape)))
    scores = []
    for turns in range(4):
        turned = upright(small, turns)
        faces = detector.detect(turned, min_score=CANDIDATE)
        best = faces[[int(faces.scores.argmax())]] if len(faces) else None
        scores.append(Refiner(detector, turned).refine(best).top_score if best else 0.0)
        if scores[0] >= SURE:
            return 0
    second, first = sorted(scores)[-2:]
    return scores.index(first) if first >= SURE - TURN_MARGIN and first - second >= TURN_MARGIN else None
