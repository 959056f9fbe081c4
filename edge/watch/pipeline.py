"""From frames to decisions, in four steps: track, sample, associate, decide."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.events import Decision, Hint
from doorsight.edge.liveness.cues import CueReader
from doorsight.edge.liveness.face_motion import FaceMotion
from doorsight.edge.liveness.fusion import STALE, WEIGHTS, WITHOUT_CLOSEUP, Cues, Evidence, LivenessTest
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.motion import GLANCE
from doorsight.edge.vision.quality import flaw, is_dim
from doorsight.edge.watch.approach import NOT_ENROLLED, AccessCheck, Approach, Observation, State
from doorsight.edge.watch.collector import Collector
from doorsight.edge.watch.posters import Posters
from doorsight.edge.watch.reid import Association, Reidentifier, Visitor
from doorsight.edge.watch.sampler import Sample, Sampler
from doorsight.edge.watch.second_look import is_near
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import CALM_GLANCE, NEARLY, RETRY, WAITING, CropTracker, Track, Tracker, tracker_for
from doorsight.edge.watch.view import Ignored, Seen, hint_for, too_far

MAX_SKIPPED = 2  # frames in a row, while no one is in view

# Seconds
COLOR_CHECK = 5.0  # between checks for a camera that has switched to infrared
HINT_AFTER = 0.5  # most people are in by then, and need none
HINT_IF_UNSURE = 10.0  # for so long, to what may be a face in bad light, or may be a pattern on the wall


@dataclass(eq=False)
class Subject:
    """What is known of one track."""

    sampler: Sampler
    since: float
    visitor: Visitor | None = None  # whom its latest sample showed
    is_outrun: bool = False  # its face has turned up on another track
    is_poster: bool = False
    too_far: Ignored | None = None
    hint: Hint | None = None
    motion: FaceMotion = field(default_factory=FaceMotion)
    read_at: float = -math.inf  # when liveness was last read
    earlier: list[Evidence] = field(default_factory=list)  # what it read since the latest sample, under no name

    @property
    def approach(self) -> Approach | None:
        """Its visitor's, unless it may be someone else by now."""
        return self.visitor.approach if self.visitor and not self.sampler.has_changed else None

    @property
    def is_admitted(self) -> bool:
        return self.approach is not None and self.approach.standing == "recognized" and self.approach.liveness == "live"

    @property
    def keeps_others_out(self) -> bool:
        return not (self.is_outrun or self.is_poster or self.is_admitted)

    def keep(self, evidence: Evidence) -> None:
        """Until the face is identified."""
        self.earlier = [*(it for it in self.earlier if evidence.time - it.time <= STALE), evidence]

    def needs_name(self, track: Track, evidence: Evidence) -> bool:
        """Whether this frame could admit the face, or the wait for one that could has been long enough."""
        if self.earlier and (track.is_walking or evidence.time - self.earlier[0].time >= RETRY):
            return True
        test = LivenessTest()
        for earlier in self.earlier:
            test.add(earlier, is_named=False)
        return test.would_admit(evidence)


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
        self.stage_seconds, self.stage_calls = self._timed.seconds, self._timed.calls
        self._reid = Reidentifier(classifier, settings.away, lambda person: self.access(person))
        self._networks = networks
        self._cues = CueReader(networks, self._timed)
        self._tracker: Tracker | CropTracker | None = None
        self._posters = Posters()
        self._shape: tuple[int, ...] = ()
        self._subjects: dict[Track, Subject] = {}
        self._lost: dict[Track, Subject] = {}  # and maybe still there
        self._decisions: list[Decision | None] = []
        self._glanced = self._color_checked = -math.inf
        self._skipped = 0

    def step(self, frame: Frame) -> list[Decision]:
        now = frame.time
        if self._can_skip(now):
            self._skipped += 1
            return []
        image = frame.image
        if abs(now - self._color_checked) >= COLOR_CHECK:
            self._color_checked = now
            self._cues.check_camera(image)

        tracks = self._track(image, now)
        for track in tracks:
            if track.seen != now:
                continue
            self._look(track, image)
            self._advise(track, image)
            track.is_calm = self._is_calm(self._subjects[track])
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
            self._cues, self._tracker, self._subjects, self._lost = CueReader(networks, self._timed), None, {}, {}
        self._reid.use(classifier, same_features=networks is self._networks)
        self._networks = networks

    def aim(self, settings: WatchSettings, collector: Collector | None) -> list[Decision]:
        """Go on with other settings. Faces are found anew, so none that is now outside the region goes on."""
        self._drop_tracks()
        self._settings = settings
        self._collector = collector
        self._tracker = None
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
        faces = []
        for track, subject in self._subjects.items():
            ignored = subject.too_far or ("turned_away" if subject.sampler.is_turned_away else None)
            seen = Seen(track.box, ignored=ignored, hint=subject.hint, is_poster=subject.is_poster)
            if subject.visitor:
                approach = subject.visitor.approach
                said = None if subject.sampler.has_changed else approach.standing
                seen = seen._replace(track=approach.number)
                if said:
                    seen = seen._replace(type=said, person=approach.person, liveness=approach.liveness)
            faces.append(seen)
        if isinstance(self._tracker, Tracker):
            faces += [Seen(box, ignored="too_small") for box in self._tracker.too_small]
            faces += [Seen(box, ignored="outside_region") for box in self._tracker.outside]
        return faces

    def _enrolled(self, person: str) -> str | None:
        return None if person in self._reid.classifier.people else NOT_ENROLLED

    def _can_skip(self, now: float) -> bool:
        if not isinstance(tracker := self._tracker, Tracker):
            return False
        is_soon = 0 <= now - self._glanced < (CALM_GLANCE if tracker.is_calm else GLANCE)
        return is_soon and (bool(tracker.tracks) or self._skipped < MAX_SKIPPED)

    def _track(self, image: Image, now: float) -> list[Track]:
        detector, away = self._networks.detector, self._settings.away
        if (detector and image.shape != self._shape) or not 0 <= now - self._glanced <= away:
            self._drop_tracks()
        if image.shape != self._shape:
            self._posters = Posters()
        self._end_approaches(math.inf if now < self._glanced else now)  # time goes back only on another stream
        self._glanced, self._skipped, self._shape = now, 0, image.shape
        self._tracker = self._tracker or tracker_for(detector, self._settings, image.shape, self._timed)
        self._tracker.update(image, now)

        tracks = self._tracker.tracks
        for track in [track for track in self._subjects if track not in tracks]:
            self._lose(track)
        self._lost = {track: it for track, it in self._lost.items() if _may_remain(track, tracks, now)}
        posters = self._posters.among([track for track in tracks if not (track.is_missing or track.is_walking)], image)
        for track in tracks:
            if track not in self._subjects:
                self._subjects[track] = Subject(Sampler(self._networks, self._timed), now)
            if track.seen != now:
                continue
            self._subjects[track].is_outrun, self._subjects[track].is_poster = False, track in posters
            self._subjects[track].sampler.glance(track, image)
            if visitor := self._subjects[track].visitor:
                visitor.seen = now
                if visitor.follows:
                    visitor.follows.seen = now
        return tracks

    def _too_far(self, height: float, *, only_in_view: bool = False) -> Ignored | None:
        """Why a face of this height would not be at the door."""
        if self._networks.detector is None:
            return None
        everyone = (self._subjects if only_in_view else self._subjects | self._lost).items()
        nearest = max((other.box[3] for other, it in everyone if it.keeps_others_out), default=0)
        return too_far(height, self._settings.face_at_door(*self._shape[:2]), nearest)

    def _is_held_back(self, track: Track) -> bool:
        return bool(self._subjects[track].too_far) and not self._too_far(track.box[3], only_in_view=True)

    def _look(self, track: Track, image: Image) -> None:
        """Spend on a face what could bring a decision nearer. An embedding costs three readings of liveness."""
        subject = self._subjects[track]
        subject.too_far = self._too_far(track.box[3])
        if subject.sampler.is_turned_away:
            return
        approach = subject.approach
        read = cache(partial(self._read_liveness, track, image))
        is_due = track.seen - subject.sampler.sampled >= self._pace(track)
        since_read = track.seen - subject.read_at

        if subject.too_far and (track.is_waiting or self._is_held_back(track)):
            # It can open nothing, but it is not to be refused in silence.
            is_due = is_due and track.box[3] >= self._settings.smallest_face(*self._shape[:2])
        elif subject.too_far:
            is_due = False
            is_next = not self._too_far(track.box[3] / NEARLY)
            if is_next and not subject.is_admitted and since_read >= RETRY and (evidence := read()):
                subject.keep(evidence)
        elif approach is None and (evidence := read()) and not (is_due and subject.needs_name(track, evidence)):
            subject.keep(evidence)
            is_due = False
        elif approach and approach.awaits_liveness and not is_due and since_read >= approach.reading_pace:
            is_due = not approach.can_do_without_name(read())
            if not is_due:
                self._decisions.append(approach.observe_unnamed(track.seen, track.box, read()))
        if is_due:
            self._identify(track, image, read)

    def _pace(self, track: Track) -> float:
        """Seconds from one embedding of this face to the next."""
        subject = self._subjects[track]
        visitor, approach = subject.visitor, subject.approach
        if visitor is None:
            return 0.0
        if approach is None or approach.latest is None:
            return RETRY
        if approach.state is State.ADMITTED:
            is_collected = self._collector and visitor.shots and not visitor.shots.is_full
            return approach.retry_pace if is_collected else approach.pace
        has_arrived = not subject.too_far and not approach.latest.is_at_door
        # Of a face that stands there, it should soon be clear that it is no passing hand.
        is_unsettled = visitor.is_tentative and not (subject.too_far or track.is_walking)
        return 0.0 if has_arrived or is_unsettled else approach.pace

    def _is_calm(self, subject: Subject) -> bool:
        if subject.too_far:
            return True
        return subject.approach is not None and not subject.approach.is_pending

    def _read_liveness(self, track: Track, image: Image) -> Evidence | None:
        subject = self._subjects[track]
        subject.read_at = track.seen
        others = [other.box for other in self._subjects if other is not track]
        reading = self._cues.read(image, track.seen, track.box, others, subject.motion)
        return reading and reading.weigh(self._weights or (WEIGHTS if self._networks.closeup else WITHOUT_CLOSEUP))

    def _identify(self, track: Track, image: Image, read: Callable[[], Evidence | None]) -> None:
        subject = self._subjects[track]
        has_changed = subject.sampler.has_changed
        has_name = subject.approach is not None and subject.approach.person is not None
        sample = subject.sampler.take(track, image, None if has_name or subject.too_far else self._reid.classifier)
        association = self._associate(sample, track)

        visitor, match = association.visitor, association.match
        approach, is_at_door = visitor.approach, not subject.too_far
        shots = visitor.shots if self._collector and is_at_door and approach.person in (None, match.person) else None
        wants_shot = shots is not None and shots.wants(association.appearance)
        # Liveness is read only where it could open the door, or let a picture be kept.
        is_tested = approach.wants_evidence(match.person) and (match.person is not None or shots is not None)
        evidence = read() if is_at_door and (is_tested or wants_shot) else None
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
            is_held_back=self._is_held_back(track),
            continues=association.continues,
            has_changed=has_changed,
            is_clear=is_crop or not is_poor,
            resembles=resembles,
            earlier=subject.earlier if evidence else (),
        )
        subject.earlier = []
        self._decisions.append(approach.observe(observation))
        if shots:
            shots.offer(sample, association.appearance, evidence, approach.liveness, is_crop=is_crop)

    def _associate(self, sample: Sample, track: Track) -> Association:
        subject = self._subjects[track]
        others = [(other, it) for other, it in self._subjects.items() if other is not track and it.visitor]
        taken = [it.visitor for other, it in others if it.visitor and _is_surely_there(other, it, sample.time)]
        before, followed = subject.visitor, subject.visitor and subject.visitor.follows
        with self._timed("classify"):
            association = self._reid.associate(sample, before, taken)
        subject.visitor = visitor = association.visitor
        if before and visitor not in (before, followed):
            self._part(before, is_face=not before.is_tentative)
        for _, it in [*others, *self._lost.items()]:
            if it.visitor and (it.visitor is visitor or not it.visitor.faces):
                it.visitor, it.is_outrun = None, True
        subject.too_far = self._too_far(track.box[3])
        return association

    def _advise(self, track: Track, image: Image) -> None:
        subject = self._subjects[track]
        approach, subject.hint = subject.visitor.approach if subject.visitor else None, None
        is_face = (track.is_sure and not subject.is_poster) or (approach and approach.person)
        if HINT_AFTER <= track.seen - subject.since < (math.inf if is_face else HINT_IF_UNSURE):
            subject.hint = hint_for(approach, image, track.box, is_far=bool(subject.too_far), unchecked=self.unchecked)

    def _part(self, visitor: Visitor, *, is_face: bool) -> None:
        """The face is out of view, for now or for good. Nothing is said of what may have been only a hand."""
        if is_face and not (visitor.follows and visitor.is_tentative):
            self._decisions.append(visitor.approach.leave())
        visitor.restart()

    def _lose(self, track: Track) -> None:
        subject = self._subjects.pop(track)
        subject.sampler.has_changed = False  # a face changes as it goes out of view
        self._lost[track] = subject
        if subject.visitor:
            self._part(subject.visitor, is_face=track.is_sure)

    def _drop_tracks(self) -> None:
        for track in list(self._subjects):
            self._lose(track)
        self._tracker, self._lost = None, {}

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
        decisions, self._decisions = self._decisions, []
        return [decision for decision in decisions if decision]


def _is_surely_there(track: Track, subject: Subject, now: float) -> bool:
    """Whether its visitor can't be on another track. One who was admitted is followed too loosely to tell for long."""
    if track.is_missing or subject.sampler.has_changed:
        return False
    return not subject.is_admitted or now - subject.sampler.sampled < WAITING


def _may_remain(lost: Track, tracks: list[Track], now: float) -> bool:
    """Whether its head may still be there. It is not, if another face is seen in its place."""
    is_replaced = any(lost.face.overlaps(track.face)[0, 0] > 0 for track in tracks)
    return lost.is_sure and now - lost.seen <= STALE and not is_replaced
