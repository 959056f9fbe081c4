"""From frames to decisions, in four steps: track, sample, associate, decide."""

import math
from collections.abc import Callable
from functools import cache, partial

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.events import Decision, Hint
from doorsight.edge.liveness.cues import CueReader
from doorsight.edge.liveness.fusion import STALE, WEIGHTS, WITHOUT_CLOSEUP, Cues, Evidence
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.motion import GLANCE
from doorsight.edge.vision.quality import flaw, is_dim
from doorsight.edge.watch.approach import NOT_ENROLLED, AccessCheck, Observation
from doorsight.edge.watch.collector import Collector
from doorsight.edge.watch.posters import Posters
from doorsight.edge.watch.reid import Association, Reidentifier, Visitor
from doorsight.edge.watch.sampler import Sample, Sampler
from doorsight.edge.watch.second_look import is_near
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.subject import Subject
from doorsight.edge.watch.tracker import CALM_GLANCE, NEARLY, RETRY, CropTracker, Track, Tracker, tracker_for
from doorsight.edge.watch.view import Ignored, Seen, hint_for, too_far

# Seconds
COLOR_CHECK = 5.0  # between checks for a camera that has switched to infrared
HINT_AFTER = 0.5  # most people are in by then, and need no hint
HINT_IF_UNSURE = 10.0  # for which hints are given to what may be a face in bad light, or only a pattern on the wall

ReadLiveness = Callable[[], Evidence | None]  # of one face in one frame; a second call costs nothing


class Pipeline:
    """`access` says whether a person may enter now. It may be replaced, and by default allows all who are enrolled."""

    def __init__(
        self,
        networks: Networks,
        classifier: Classifier,
        settings: WatchSettings,
        collector: Collector | None = None,
        *,
        weights: Cues | None = None,
    ) -> None:
        self.access: AccessCheck = self._enrolled
        self._settings = settings
        self._collector = collector
        self._weights = weights
        self._timed = Stopwatch()
        self.stage_seconds = self._timed.seconds
        self.stage_calls = self._timed.calls
        self._reid = Reidentifier(classifier, settings.away, lambda person: self.access(person))
        self._networks = networks
        self._cues = CueReader(networks, self._timed)
        self._tracker: Tracker | CropTracker | None = None
        self._posters = Posters()
        self._shape: tuple[int, ...] = ()
        self._subjects: dict[Track, Subject] = {}
        self._lost: list[Subject] = []  # whose heads may still be there, turned away
        self._decisions: list[Decision | None] = []
        self._glanced = -math.inf
        self._color_checked = -math.inf

    def step(self, frame: Frame) -> list[Decision]:
        now = frame.time
        if self._can_skip(now):
            return []
        image = frame.image
        if abs(now - self._color_checked) >= COLOR_CHECK:
            self._color_checked = now
            self._cues.check_camera(image)

        self._follow(image, now)
        for subject in self._glance(image, now):
            self._look(subject, image)
            self._advise(subject, image)
            subject.track.is_calm = subject.is_calm
        return self._take_decisions()

    def reset(self) -> list[Decision]:
        """Frames were lost, so no track goes on. Someone who is still there is known again by their face."""
        self._drop_tracks()
        return self._take_decisions()

    def finish(self) -> list[Decision]:
        """The stream has ended, and every approach with it."""
        self._drop_tracks()
        self._end_approaches(math.inf)
        return self._take_decisions()

    def use(self, networks: Networks, classifier: Classifier) -> None:
        """Go on with a new bundle. Nothing that spoke for a face carries over, so no one is admitted by the old one."""
        if networks is not self._networks:
            self._cues = CueReader(networks, self._timed)
            self._tracker = None
            self._subjects = {}
            self._lost = []
        self._reid.use(classifier, same_features=networks is self._networks)
        self._networks = networks

    def aim(self, settings: WatchSettings, collector: Collector | None) -> list[Decision]:
        """Go on with other settings. Faces are found anew, so none that is now outside the region goes on."""
        self._drop_tracks()
        self._settings = settings
        self._collector = collector
        return self._take_decisions()

    @property
    def problem(self) -> str | None:
        return self._settings.misfit(*self._shape[:2]) if self._shape else None

    @property
    def unchecked(self) -> str | None:
        """Why liveness can't be judged at present."""
        return self._cues.unchecked

    @property
    def hint(self) -> Hint | None:
        """For the nearest face that needs one."""
        hints = [(track.box[3], subject.hint) for track, subject in self._subjects.items() if subject.hint]
        return max(hints)[1] if hints else None

    @property
    def in_view(self) -> list[Seen]:
        """The faces that are followed, then those that the latest scan passed over."""
        faces = [subject.as_seen() for subject in self._subjects.values()]
        if isinstance(self._tracker, Tracker):
            faces += [Seen(box, ignored="too_small") for box in self._tracker.too_small]
            faces += [Seen(box, ignored="outside_region") for box in self._tracker.outside]
        return faces

    def _enrolled(self, person: str) -> str | None:
        return None if person in self._reid.classifier.people else NOT_ENROLLED

    def _can_skip(self, now: float) -> bool:
        tracker = self._tracker
        if not isinstance(tracker, Tracker):
            return False
        return 0 <= now - self._glanced < (CALM_GLANCE if tracker.is_calm else GLANCE)

    def _follow(self, image: Image, now: float) -> None:
        """Move the tracks on to this frame, and end what did not last until it."""
        detector = self._networks.detector
        is_resized = image.shape != self._shape
        is_unbroken = 0 <= now - self._glanced <= self._settings.away
        if (detector and is_resized) or not is_unbroken:
            self._drop_tracks()
        if is_resized:
            self._posters = Posters()
        is_new_stream = now < self._glanced  # nothing else makes time go back
        self._end_approaches(math.inf if is_new_stream else now)
        self._glanced = now
        self._shape = image.shape

        self._tracker = self._tracker or tracker_for(detector, self._settings, image.shape, self._timed)
        self._tracker.update(image, now)
        tracks = self._tracker.tracks
        for track in [track for track in self._subjects if track not in tracks]:
            self._lose(track)
        self._lost = [subject for subject in self._lost if _may_remain(subject.track, tracks, now)]
        for track in tracks:
            if track not in self._subjects:
                self._subjects[track] = Subject(track, Sampler(self._networks, self._timed), now)

    def _glance(self, image: Image, now: float) -> list[Subject]:
        """Take the cheap look at each face that was found in this frame, and return those faces."""
        assert self._tracker
        tracks = self._tracker.tracks
        posters = self._posters.among([track for track in tracks if not (track.is_missing or track.is_walking)], image)
        for subject in self._subjects.values():
            if subject.track.is_missing and subject.is_admitted:
                subject.sampler.expire()  # The face that is found there next may be the next member's.
        found = [self._subjects[track] for track in tracks if track.seen == now]
        for subject in found:
            subject.has_other_track = False
            subject.is_poster = subject.track in posters
            subject.sampler.glance(subject.track, image)
            if subject.visitor:
                subject.visitor.note_seen(now)
        return found

    def _too_far(self, height: float, *, count_lost: bool = True) -> Ignored | None:
        """Why a face of this height would not be at the door."""
        if self._networks.detector is None:
            return None
        everyone = list(self._subjects.values())
        if count_lost:
            everyone += self._lost
        nearest = max((subject.track.box[3] for subject in everyone if subject.keeps_others_out), default=0)
        return too_far(height, self._settings.face_at_door(*self._shape[:2]), nearest)

    def _is_held_back(self, subject: Subject) -> bool:
        """Whether the face would be at the door, but for someone in front who has just gone out of view."""
        return bool(subject.too_far) and not self._too_far(subject.track.box[3], count_lost=False)

    def _look(self, subject: Subject, image: Image) -> None:
        """Spend on a face what could bring a decision nearer. An embedding costs three readings of liveness."""
        track = subject.track
        subject.too_far = self._too_far(track.box[3])
        if subject.sampler.is_turned_away:
            return
        read_liveness = cache(partial(self._read_liveness, subject, image))
        pace = subject.embedding_pace(is_collecting=self._collector is not None)
        is_due = track.seen - subject.sampler.sampled >= pace
        look = self._look_from_afar if subject.too_far else self._look_at_door
        if look(subject, read_liveness, is_due=is_due):
            self._identify(subject, image, read_liveness)

    def _look_from_afar(self, subject: Subject, read_liveness: ReadLiveness, *, is_due: bool) -> bool:
        """Gather evidence of a face that is about to arrive. Returns whether to identify the face in this frame."""
        track = subject.track
        height = track.box[3]
        if track.is_waiting or self._is_held_back(subject):
            # The face can open nothing from there, but a member must not be refused in silence.
            return is_due and height >= self._settings.smallest_face(*self._shape[:2])
        is_a_step_away = not self._too_far(height / NEARLY)
        if is_a_step_away and not subject.is_admitted and track.seen - subject.read_at >= RETRY:
            evidence = read_liveness()
            if evidence:
                subject.keep(evidence)
        return False

    def _look_at_door(self, subject: Subject, read_liveness: ReadLiveness, *, is_due: bool) -> bool:
        """Read liveness where that may spare an embedding. Returns whether to identify the face in this frame."""
        track = subject.track
        approach = subject.approach
        if approach is None:
            evidence = read_liveness()
            if evidence is None:
                return is_due
            if is_due and subject.needs_name(evidence):
                return True
            subject.keep(evidence)
            return False
        if is_due or not approach.awaits_liveness or track.seen - subject.read_at < approach.reading_pace:
            return is_due
        evidence = read_liveness()
        if not approach.can_do_without_name(evidence):
            return True
        self._decisions.append(approach.observe_unnamed(track.seen, track.box, evidence))
        return False

    def _read_liveness(self, subject: Subject, image: Image) -> Evidence | None:
        track = subject.track
        subject.read_at = track.seen
        others = [other.box for other in self._subjects if other is not track]
        reading = self._cues.read(image, track.seen, track.box, others, subject.motion)
        if reading is None:
            return None
        shipped_weights = WEIGHTS if self._networks.closeup else WITHOUT_CLOSEUP
        return reading.weigh(self._weights or shipped_weights)

    def _identify(self, subject: Subject, image: Image, read_liveness: ReadLiveness) -> None:
        """Embed the face, and show its approach what this frame says."""
        has_changed = subject.sampler.has_changed
        has_name = subject.approach is not None and subject.approach.person is not None
        may_look_twice = not (has_name or subject.too_far)
        sample = subject.sampler.take(subject.track, image, self._reid.classifier if may_look_twice else None)
        association = self._associate(sample, subject)
        match = association.match
        approach = association.visitor.approach
        is_at_door = not subject.too_far

        may_collect = self._collector and is_at_door and approach.person in (None, match.person)
        shots = association.visitor.shots if may_collect else None
        wants_shot = shots is not None and shots.wants(association.appearance)
        # Liveness is read only where it could open the door, or let a picture be kept.
        is_tested = approach.wants_evidence(match.person) and (match.person is not None or shots is not None)
        evidence = read_liveness() if is_at_door and (is_tested or wants_shot) else None

        is_crop = self._networks.detector is None
        resembles = is_near(self._reid.classifier, match)
        is_poor = flaw(image, sample.box) or (resembles and is_dim(image, sample.box))
        observation = Observation(
            sample.time,
            sample.box,
            match.person,
            match.score,
            evidence,
            is_at_door=is_at_door,
            is_held_back=self._is_held_back(subject),
            continues=association.continues,
            has_changed=has_changed,
            is_clear=is_crop or not is_poor,
            resembles=resembles,
            earlier=subject.unnamed_evidence if evidence else (),
        )
        subject.unnamed_evidence = []
        self._decisions.append(approach.observe(observation))
        if shots:
            shots.offer(sample, association.appearance, evidence, approach.liveness, is_crop=is_crop)

    def _associate(self, sample: Sample, subject: Subject) -> Association:
        """Find the sample's visitor, and take that visitor off any other track."""
        others = [other for other in self._subjects.values() if other is not subject]
        taken = [other.visitor for other in others if other.visitor and other.is_surely_there(sample.time)]
        previous = subject.visitor
        before_previous = previous.follows if previous else None
        with self._timed("classify"):
            association = self._reid.associate(sample, previous, taken)
        visitor = association.visitor
        subject.visitor = visitor
        if previous and visitor not in (previous, before_previous):
            self._leave(previous, is_face=not previous.is_tentative)
        for other in others + self._lost:
            if other.visitor and (other.visitor is visitor or not other.visitor.faces):
                other.visitor = None
                other.has_other_track = True
        subject.too_far = self._too_far(subject.track.box[3])
        return association

    def _advise(self, subject: Subject, image: Image) -> None:
        track = subject.track
        approach = subject.visitor.approach if subject.visitor else None
        is_face = (track.is_sure and not subject.is_poster) or (approach and approach.person)
        age = track.seen - subject.since
        if age >= HINT_AFTER and (is_face or age < HINT_IF_UNSURE):
            subject.hint = hint_for(approach, image, track.box, is_far=bool(subject.too_far), unchecked=self.unchecked)
        else:
            subject.hint = None

    def _leave(self, visitor: Visitor, *, is_face: bool) -> None:
        """The face is out of view, for now or for good. Nothing is said of what may have been only a hand."""
        if is_face and not (visitor.follows and visitor.is_tentative):
            self._decisions.append(visitor.approach.leave())
        visitor.restart()

    def _lose(self, track: Track) -> None:
        subject = self._subjects.pop(track)
        subject.sampler.has_changed = False  # every face changes as it goes out of view
        self._lost.append(subject)
        if subject.visitor:
            self._leave(subject.visitor, is_face=track.is_sure)

    def _drop_tracks(self) -> None:
        for track in list(self._subjects):
            self._lose(track)
        self._tracker = None
        self._lost = []

    def _end_approaches(self, now: float) -> None:
        for visitor in self._reid.expire(now):
            approach = visitor.approach
            self._decisions.append(approach.end())
            if self._collector and visitor.shots:
                self._collector.keep(visitor.shots, approach.person, approach.liveness, approach.number)
            visitor.shots = None
            for subject in self._subjects.values():
                if subject.visitor is visitor:
                    subject.visitor = None

    def _take_decisions(self) -> list[Decision]:
        decisions = [decision for decision in self._decisions if decision]
        self._decisions = []
        return decisions


def _may_remain(lost: Track, tracks: list[Track], now: float) -> bool:
    """Whether a lost face may only have turned round. It has gone if another face is seen in its place."""
    is_replaced = any(lost.face.overlaps(track.face)[0, 0] > 0 for track in tracks)
    return lost.is_sure and now - lost.seen <= STALE and not is_replaced
