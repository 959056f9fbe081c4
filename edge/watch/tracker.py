"""Where the faces are, from frame to frame. Who they are is not decided here."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Image
from doorsight.edge.events import Box
from doorsight.edge.media.pixels import crop
from doorsight.edge.system.host import release_memory
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.faces import Faces, whole_pixels
from doorsight.edge.vision.motion import GLANCE, has_moved, is_blank, thumbnail
from doorsight.edge.vision.refine import FACE
from doorsight.edge.watch.settings import WatchSettings

NEARLY = 0.85  # of a height: a face that has it is a step away, and within it a face has not come nearer
SCAN_FACE = 19  # pixels that the smallest face that is followed has in a scan of the whole picture
SCAN_SCORE = 0.5  # low, as every candidate then gets a closer look
FOLLOW_WINDOW = 128  # pixels across that closer look, half of them on the face
FOLLOW_SCORE = 0.7
SAME_PLACE = 0.3  # overlap at which two boxes are one face
LARGE_PICTURE = 4 << 20  # bytes
WALKING = 0.5  # face heights a second
MAX_TRACKS = 16

# Seconds
CALM_GLANCE = 2 * GLANCE  # between looks for a face that waits for no decision
RETRY = 3 * GLANCE  # between the dearer looks: scans for newcomers, and embeddings that have settled nothing
QUIET_SCAN = 3.0  # between scans of a picture that does not change
LOST = 0.5  # that a track waits for its face
WAITING = 1.0  # in one place, after which a face is not walking up


@dataclass(eq=False)
class Track:
    face: Faces  # one row
    seen: float  # when the face was last found
    is_sure: bool = False  # that it is a face: the detector also takes a passing hand or a pattern for one
    is_calm: bool = False  # it waits for no decision, and is looked for less often
    is_missing: bool = False  # it was not found when last looked for

    def __post_init__(self) -> None:
        self.box: Box = whole_pixels(self.face.boxes[0])
        self._place = self.face
        self._came = self.seen
        self._velocity: Floats = np.zeros(2)
        self.step = 0.0  # the length of its latest, in face heights
        self._speeds = deque([0.0], maxlen=2)  # of its latest steps, in face heights a second

    @property
    def is_waiting(self) -> bool:
        return self.seen - self._came >= WAITING

    @property
    def is_walking(self) -> bool:
        """One step is no walk: another face may have taken its place."""
        return min(self._speeds) >= WALKING

    def expected(self, now: float) -> Faces:
        """Where the face is if it has gone on as it was going, for no longer than a calm face goes unseen."""
        return self.face.placed(1, *self._velocity * min(now - self.seen, RETRY))

    def move_to(self, face: Faces, now: float) -> None:
        if now > self.seen:
            shift = (face.centers - self.face.centers)[0]
            self.step = math.hypot(*shift) / float(face.boxes[0, 3])
            self._velocity = shift / (now - self.seen)
            self._speeds.append(self.step / (now - self.seen))
        self.face = face
        self.seen = now
        self.box = whole_pixels(face.boxes[0])
        if face.overlaps(self._place)[0, 0] < SAME_PLACE or NEARLY * face.boxes[0, 3] > self._place.boxes[0, 3]:
            self._place = face
            self._came = now


class Tracker:
    """Scans a small copy of the picture when it changes, and follows each face in a window around it.

    Faces that are less than `followed` pixels high are left to the scans, until they come nearer or wait.
    """

    def __init__(
        self,
        detector: Detector,
        settings: WatchSettings,
        shape: tuple[int, ...],
        timed: Stopwatch,
        followed: float | None = None,
    ) -> None:
        self._detector = detector
        self._timed = timed
        height, width = shape[:2]
        self._followed = followed or NEARLY * settings.face_at_door(height, width)
        self._min_face = min(settings.smallest_face(height, width), round(self._followed))
        self.scale = SCAN_FACE / self._followed
        region = np.reshape(settings.region, (2, 2)) * (width, height)
        self._low = region[0]
        self._high = region[0] + region[1]
        overhang = min(height, width) / 5  # of a face whose center is just inside
        self._scanned = self._low - overhang, self._high + overhang
        self._scan_picture: Image | None = None
        self._scan_time = 0.0
        self.tracks: list[Track] = []
        self._distant: list[Track] = []
        self._passed_over = Faces.none()  # by the latest scan

    @property
    def is_calm(self) -> bool:
        """Whether faces are in view, and none of them waits for a decision."""
        return bool(self.tracks) and all(track.is_calm for track in self.tracks)

    @property
    def outside(self) -> list[Box]:
        """The faces that the latest scan saw just beyond the region."""
        return [whole_pixels(box) for box in self._passed_over.boxes[~self._counts(self._passed_over, 0)]]

    @property
    def too_small(self) -> list[Box]:
        """And those in it that are too small to follow."""
        inside = self._passed_over.boxes[self._counts(self._passed_over, 0)]
        return [whole_pixels(box) for box in inside if box[3] < self._followed]

    def update(self, image: Image, now: float) -> None:
        self._follow(image, now)
        with self._timed("motion"):
            small = thumbnail(crop(image, *self._scanned)[0], self._min_face)
            due = self._scan_is_due(small, now)
        if due:
            self._scan_picture = small
            self._scan_time = now
            self._scan(image, now)

    def _scan_is_due(self, small: Image, now: float) -> bool:
        waited = now - self._scan_time
        if self._scan_picture is None or waited >= QUIET_SCAN:
            return True
        if not all(track.is_waiting for track in self._distant):  # whether or not they move
            return waited >= RETRY
        is_anyone_found = not all(track.is_missing for track in self.tracks)
        is_quiet = self.is_calm and not any(track.is_walking for track in self.tracks)
        if is_anyone_found and waited < (WAITING - GLANCE if is_quiet else RETRY):
            return False
        return has_moved(self._scan_picture, small)

    def _follow(self, image: Image, now: float) -> None:
        found = [track for track in self.tracks if track.is_calm and now - track.seen < CALM_GLANCE]
        # Freshest first: where two tracks meet on one face, the one that has had it keeps it.
        for track in sorted(self.tracks, key=lambda track: (track.is_missing, -track.seen)):
            if track in found:
                continue
            face = self._find_near(track.expected(now), image, found)
            track.is_missing = not face
            if face:
                found.append(track)
                track.move_to(face, now)
                track.is_sure |= bool(face.scores[0] >= FACE)
        self.tracks = [track for track in self.tracks if now - track.seen < LOST]

    def _scan(self, image: Image, now: float) -> None:
        region, corner = crop(image, *self._scanned)
        if region.size > LARGE_PICTURE:  # this is the peak of a door's memory, to which freed frames must not add
            release_memory()
        with self._timed("detect"):
            found = self._detector.detect(region, scale=self.scale, min_score=SCAN_SCORE)
        found = self._unclaimed(found.placed(1, *corner))
        likely = found[found.scores >= FOLLOW_SCORE]
        found = found[self._counts(found, NEARLY * self._min_face)].largest_first()  # a scan's sizes are rough
        distant = self._distant
        self._distant = []
        for row in range(min(len(found), MAX_TRACKS)):
            face = found[[row]]
            track = next((far for far in distant if far.face.overlaps(face)[0, 0] >= SAME_PLACE), Track(face, now))
            track.move_to(face, now)
            is_wanted = track.is_waiting or face.boxes[0, 3] >= self._followed
            closer = self._find_near(face, image) if is_wanted else None
            if closer:
                track.move_to(closer, now)
                track.is_sure = bool(closer.scores[0] >= FACE)
                self.tracks.append(track)
                distant = [far for far in distant if far is not track]
            elif face.boxes[0, 3] < self._followed and face.scores[0] >= FOLLOW_SCORE:
                self._distant.append(track)
        # In a crowd the nearest faces are the ones at the door.
        self.tracks = sorted(self.tracks, key=lambda track: -track.box[3])[:MAX_TRACKS]
        self._passed_over = self._unclaimed(likely)

    def _find_near(self, face: Faces, image: Image, claims: list[Track] | None = None) -> Faces:
        """The unclaimed face that best overlaps `face`, or none."""
        corner, size = face.boxes[0].reshape(2, 2)
        center = corner + size / 2
        reach = float(size.max())
        region, corner = crop(image, center - reach, center + reach)
        with self._timed("follow"):
            scale = FOLLOW_WINDOW / (2 * reach + 1)
            found = self._detector.detect(region, scale=scale, min_score=FOLLOW_SCORE)
        found = self._unclaimed(found.placed(1, *corner), claims)
        overlaps = found.overlaps(face)[:, 0] * self._counts(found, self._min_face)
        return found[[int(overlaps.argmax())]] if overlaps.max(initial=0) > 0.1 else Faces.none()

    def _unclaimed(self, faces: Faces, claims: list[Track] | None = None) -> Faces:
        """Those that are not where any of `claims` is, which by default are all the tracks that have their face."""
        if claims is None:
            claims = [track for track in self.tracks if not track.is_missing]
        if not claims:
            return faces
        return faces[faces.overlaps(Faces.join([track.face for track in claims])).max(axis=1) < SAME_PLACE]

    def _counts(self, faces: Faces, min_face: float) -> Flags:
        inside: Flags = ((faces.centers >= self._low) & (faces.centers < self._high)).all(axis=1)
        return inside & (faces.boxes[:, 3] >= min_face)


def tracker_for(
    detector: Detector | None,
    settings: WatchSettings,
    shape: tuple[int, ...],
    timed: Stopwatch,
    followed: float | None = None,
) -> "Tracker | CropTracker":
    return Tracker(detector, settings, shape, timed, followed) if detector else CropTracker()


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
        self.tracks[0].move_to(face, now)
