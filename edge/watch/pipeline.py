"""From frames to decisions: follow the faces, look at some of them, and say one thing about each approach."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.events import Box, Decision, EventType
from doorsight.edge.liveness.minifasnet import SpoofScorer
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.refine import Refiner
from doorsight.edge.watch.approach import Approach
from doorsight.edge.watch.collector import Collector
from doorsight.edge.watch.reid import Reidentifier
from doorsight.edge.watch.sampler import Observation, is_clear, sketch
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import GLANCE, CropTracker, Track, Tracker, tracker_for

MAX_SKIPPED = 2  # frames in a row, while no one is in view
SAME_SKETCH = 0.65  # cosine under which a face has changed, and its next look comes sooner
HURRY = 3  # times sooner
DOUBTFUL_LOOKS = 6  # before what may not be a face is called unknown

# Seconds
COLOR_CHECK = 5.0  # between checks for a camera that has switched to infrared


class Seen(NamedTuple):
    """A face in view, and what has been said about it."""

    track: int
    box: Box
    type: EventType | None
    person: str | None


@dataclass
class Subject:
    """Whom a track showed at its latest look."""

    approach: Approach
    sketch: Floats
    has_changed: bool = False  # since that look, so it may be someone else by now


class Pipeline:
    def __init__(
        self, networks: Networks, classifier: Classifier, settings: WatchSettings, collector: Collector | None = None
    ) -> None:
        self._settings = settings
        self._timed = Stopwatch()
        self.stage_seconds, self.stage_calls = self._timed.seconds, self._timed.calls
        self._reid = Reidentifier(classifier, settings.away, collector)
        self._networks = networks
        self._scorer = SpoofScorer(networks, self._timed)
        self._tracker: Tracker | CropTracker | None = None
        self._shape: tuple[int, ...] = ()
        self._subjects: dict[Track, Subject] = {}
        self._glanced = self._color_checked = -math.inf
        self._skipped = 0

    def step(self, frame: Frame) -> list[Decision]:
        now = frame.time
        if self._can_skip(now):
            self._skipped += 1
            return []
        image = frame.image
        tracker = self._tracker_for(image, now)
        self._glanced, self._skipped = now, 0
        self._reid.expire(now)

        tracker.update(image, now)
        for track in [track for track in self._subjects if track not in tracker.tracks]:
            self._lose(track)
        for track in tracker.tracks:
            if track.seen == now:
                self._consider(track, tracker.tracks, image, now)

        if abs(now - self._color_checked) >= COLOR_CHECK:
            self._color_checked = now
            self._scorer.check_camera(image)
        return self._take_decisions()

    def reset(self) -> list[Decision]:
        """Frames were lost, so no track goes on. Someone who is still there is known again by their face."""
        self._drop_tracks()
        return self._take_decisions()

    def finish(self) -> list[Decision]:
        """The stream has ended, and every approach with it."""
        self._drop_tracks()
        self._reid.expire(math.inf)
        return self._take_decisions()

    def use(self, networks: Networks, classifier: Classifier) -> None:
        """Go on with a new bundle. No evidence carries over, so no one is named by the old one."""
        if networks is not self._networks:
            self._scorer, self._tracker, self._subjects = SpoofScorer(networks, self._timed), None, {}
        self._reid.use(classifier, same_features=networks is self._networks)
        self._networks = networks

    @property
    def unchecked(self) -> str | None:
        """Why liveness can't be judged at present."""
        return self._scorer.unchecked

    @property
    def frozen(self) -> bool:
        """Whether the camera keeps sending one and the same picture."""
        return self._tracker is not None and self._tracker.stillness.is_frozen

    @property
    def in_view(self) -> list[Seen]:
        faces = []
        for track, subject in self._subjects.items():
            said = None if subject.has_changed else subject.approach.standing
            faces.append(
                Seen(subject.approach.number, track.box, *((said.type, said.person) if said else (None, None)))
            )
        return faces

    def _can_skip(self, now: float) -> bool:
        if not isinstance(self._tracker, Tracker) or not 0 <= now - self._glanced < GLANCE:
            return False
        return bool(self._tracker.tracks) or self._skipped < MAX_SKIPPED

    def _tracker_for(self, image: Image, now: float) -> Tracker | CropTracker:
        detector = self._networks.detector
        if (detector and image.shape != self._shape) or not 0 <= now - self._glanced <= self._settings.away:
            self._drop_tracks()
        if now < self._glanced:  # another stream, on its own clock
            self._reid.expire(math.inf)
        if self._tracker is None:
            self._shape = image.shape
            self._tracker = tracker_for(detector, self._settings, image.shape, self._timed)
        return self._tracker

    def _consider(self, track: Track, tracks: list[Track], image: Image, now: float) -> None:
        """Observe a face, if this frame is likely to add something."""
        subject = self._subjects.get(track)
        if subject:
            subject.approach.seen = now
            if subject.approach.follows:
                subject.approach.follows.seen = now
        detector, embedder = self._networks.detector, self._networks.embedder
        if detector and not is_clear(track.face):
            return
        crop = embedder.crop(image, track.face.landmarks[0]) if detector else image
        lines = sketch(crop)
        if subject:
            subject.has_changed = bool(lines @ subject.sketch < SAME_SKETCH)
            hurry = HURRY if subject.has_changed else 1
            if (now - subject.approach.looked) * hurry < subject.approach.pace:
                return
        if detector:
            with self._timed("follow"):  # tracking is blind to most of a head's tilt
                level = Refiner(detector, image).refine(track.face, exact=True) or track.face
            crop = embedder.crop(image, level.landmarks[0])
        with self._timed("embed"):
            feature = embedder.embed([crop])[0]
        company = [other.box for other in tracks if other is not track]
        look = Observation(
            now, image, track.box, company, feature, self._reid.classifier.comparable(feature), self._scorer
        )
        others = {other.approach: elsewhere for elsewhere, other in self._subjects.items() if elsewhere is not track}
        taken = [approach for approach, elsewhere in others.items() if elsewhere.seen == now]
        approach = self._reid.add(look, subject.approach if subject else None, taken)
        approach.seen = now
        if approach in others:  # the face has outrun its old track
            del self._subjects[others[approach]]
        self._subjects[track] = Subject(approach, lines)

    def _lose(self, track: Track) -> None:
        self._reid.lose(self._subjects.pop(track).approach, 1 if track.is_sure else DOUBTFUL_LOOKS)

    def _drop_tracks(self) -> None:
        for track in list(self._subjects):
            self._lose(track)
        self._tracker = None

    def _take_decisions(self) -> list[Decision]:
        decisions, self._reid.decisions = self._reid.decisions, []
        return decisions
