"""Where the faces are, from frame to frame. Who they are is not decided here."""

from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Image
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop
from doorsight.edge.system.host import release_memory
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.faces import Faces, whole_pixels
from doorsight.edge.vision.motion import has_moved, is_blank, thumbnail
from doorsight.edge.watch.settings import WatchSettings

SCAN_FACE = 19  # pixels that the smallest face has in a scan of the whole picture
SCAN_REACH = 1.6  # times as far as the door is: a scan is made no larger for the sake of faces beyond that
SCAN_SCORE = 0.5  # low, as every candidate then gets a closer look
FOLLOW_WINDOW = 128  # pixels across that closer look, half of them on the face
FOLLOW_SCORE, SURE_SCORE = 0.7, 0.85
SAME_PLACE = 0.3  # overlap at which two boxes are one face
LARGE_PICTURE = 4 << 20  # bytes
MAX_TRACKS = 16

# Seconds
GLANCE = 0.09  # between the frames that are used at all
BUSY_SCAN = 0.25  # between scans for newcomers while somebody is in view
CALM = 2  # times that both of these grow, while no one in view waits for a decision
QUIET_SCAN = 3.0  # between scans of a picture that does not change
LOST = 0.5  # that a track waits for its face


@dataclass(eq=False)
class Track:
    face: Faces  # one row
    seen: float  # when the face was last found
    is_sure: bool = False  # that it is a face: the detector also takes a passing hand or a pattern for one

    @property
    def box(self) -> Box:
        return whole_pixels(self.face.boxes[0])


class Tracker:
    """Scans a small copy of the picture when it changes, and follows each face in a window around it."""

    def __init__(self, detector: Detector, settings: WatchSettings, shape: tuple[int, ...], timed: Stopwatch) -> None:
        self._detector = detector
        self._timed = timed
        height, width = shape[:2]
        self._min_face = settings.smallest_face(height, width)
        self._scale = scan_scale(settings, height, width)
        region = np.reshape(settings.region, (2, 2)) * (width, height)
        self._low, self._high = region[0], region[0] + region[1]
        overhang = min(height, width) / 5  # of a face whose center is just inside
        self._scanned = self._low - overhang, self._high + overhang
        self._scan_picture: Image | None = None
        self._scan_time = 0.0
        self.tracks: list[Track] = []
        self.is_calm = False
        self._passed_over = Faces.none()  # by the latest scan

    @property
    def outside(self) -> list[Box]:
        """The faces that the latest scan saw just beyond the region."""
        return [whole_pixels(box) for box in self._passed_over.boxes[~self._counts(self._passed_over, 0)]]

    @property
    def too_small(self) -> list[Box]:
        """And those in it that are too small to follow."""
        inside = self._passed_over.boxes[self._counts(self._passed_over, 0)]
        return [whole_pixels(box) for box in inside if box[3] < self._min_face]

    def update(self, image: Image, now: float) -> None:
        self._follow(image, now)
        with self._timed("motion"):
            small = thumbnail(crop(image, *self._scanned)[0], self._min_face)
            due = self._scan_is_due(small, now)
        if due:
            self._scan_picture, self._scan_time = small, now
            self._scan(image, now)

    def _scan_is_due(self, small: Image, now: float) -> bool:
        waited = now - self._scan_time
        if self._scan_picture is None or waited >= QUIET_SCAN:
            return True
        all_found = bool(self.tracks) and all(track.seen == now for track in self.tracks)
        return (waited >= BUSY_SCAN * (CALM if self.is_calm else 1) or not all_found) and has_moved(
            self._scan_picture, small
        )

    def _follow(self, image: Image, now: float) -> None:
        # Freshest first: where two tracks meet on one face, the one that has had it keeps it.
        for track in sorted(self.tracks, key=lambda track: -track.seen):
            if face := self._find_near(track.face, image, now):
                track.face, track.seen = face, now
                track.is_sure |= bool(face.scores[0] >= SURE_SCORE)
        self.tracks = [track for track in self.tracks if now - track.seen < LOST]

    def _scan(self, image: Image, now: float) -> None:
        region, corner = crop(image, *self._scanned)
        if region.size > LARGE_PICTURE:  # this is the peak of a door's memory, to which freed frames must not add
            release_memory()
        with self._timed("detect"):
            found = self._detector.detect(region, scale=self._scale, min_score=SCAN_SCORE)
        found = self._unclaimed(found.placed(1, *corner), now)
        likely = found[found.scores >= FOLLOW_SCORE]
        found = found[self._counts(found, 0.7 * self._min_face)].largest_first()  # a scan's sizes are rough
        for row in range(min(len(found), MAX_TRACKS)):
            if face := self._find_near(found[[row]], image, now):
                self.tracks.append(Track(face, now))
        # In a crowd the nearest faces are the ones at the door.
        self.tracks = sorted(self.tracks, key=lambda track: -track.box[3])[:MAX_TRACKS]
        self._passed_over = self._unclaimed(likely, now)

    def _find_near(self, face: Faces, image: Image, now: float) -> Faces:
        """The face that no track has yet in this frame and that best overlaps `face`, or none."""
        corner, size = face.boxes[0].reshape(2, 2)
        center, reach = corner + size / 2, float(size.max())
        region, corner = crop(image, center - reach, center + reach)
        with self._timed("follow"):
            scale = FOLLOW_WINDOW / (2 * reach + 1)
            found = self._detector.detect(region, scale=scale, min_score=FOLLOW_SCORE)
        found = self._unclaimed(found.placed(1, *corner), now)
        overlaps = found.overlaps(face)[:, 0] * self._counts(found, self._min_face)
        return found[[int(overlaps.argmax())]] if overlaps.max(initial=0) > 0.1 else Faces.none()

    def _unclaimed(self, faces: Faces, now: float) -> Faces:
        claimed = [track.face for track in self.tracks if track.seen == now]
        return faces[faces.overlaps(Faces.join(claimed)).max(axis=1) < SAME_PLACE] if claimed else faces

    def _counts(self, faces: Faces, min_face: float) -> Flags:
        centers = faces.boxes[:, :2] + faces.boxes[:, 2:] / 2
        inside: Flags = ((centers >= self._low) & (centers < self._high)).all(axis=1)
        return inside & (faces.boxes[:, 3] >= min_face)


def scan_scale(settings: WatchSettings, height: int, width: int) -> float:
    """By how much a picture of this size is shrunk for a scan."""
    return SCAN_FACE / max(settings.smallest_face(height, width), settings.face_at_door(height, width) / SCAN_REACH)


def tracker_for(
    detector: Detector | None, settings: WatchSettings, shape: tuple[int, ...], timed: Stopwatch
) -> "Tracker | CropTracker":
    return Tracker(detector, settings, shape, timed) if detector else CropTracker()


class CropTracker:
    """For bundles without a detector: each frame is one face, unless it is blank."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, image: Image, now: float) -> None:
        small = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (24, 24)).astype(np.float32)
        if is_blank(cv2.blur(small, (3, 3))):
            self.tracks = []
            return
        box = np.array([[0, 0, image.shape[1], image.shape[0]]], np.float32)
        face = Faces(box, np.zeros((1, 5, 2), np.float32), np.ones(1, np.float32))
        self.tracks = self.tracks or [Track(face, now, is_sure=True)]
        self.tracks[0].face, self.tracks[0].seen = face, now
