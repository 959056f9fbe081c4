"""One person's time at the door, as a state machine. It alone makes decisions, and it needs no model and no picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from doorsight.edge.events import Box, Decision, EventType, Liveness
from doorsight.edge.liveness.fusion import DOUBT_KEPT, STALE, Evidence, LivenessTest
from doorsight.edge.watch.tracker import NEARLY, RETRY, WAITING

SOLID = 3  # observations in a row: more than a hand or a blur would give
LINGERING = 5  # looks are the time so far divided by this apart, so whoever lingers costs less and less

# Why a person may not enter now, or None if they may. It is asked at the last moment before any decision names them.
AccessCheck = Callable[[str], str | None]
NOT_ENROLLED = "not enrolled"  # the one reason for which a face also loses its name


class State(Enum):
    LOOKING = auto()  # the face has matched no one so far
    UNKNOWN = auto()  # nor has it after a good look
    TESTING = auto()  # it matched someone, and there is no verdict on liveness
    UNCHECKED = auto()  # it matched someone while liveness could not be read
    REFUSED = auto()  # it seems to be a fake
    DENIED = auto()  # it would be recognized, but its person may not enter now
    ADMITTED = auto()
    UNVERIFIED = auto()  # it left while being tested, or was never seen well
    OVER = auto()


class Signal(Enum):
    STRANGER = auto()  # the face was seen well, and matches no one
    MATCH = auto()  # it matches someone, and nothing more can be said yet
    BLIND = auto()  # it matches someone at the door, and liveness can't be read
    FAKE = auto()
    LIVE = auto()
    BARRED = auto()  # whom it matches may not enter now
    REMOVED = auto()  # whom it matches is no longer enrolled
    UNSEEN = auto()  # it came to the door and has gone, and was never seen well enough to be called a stranger
    END = auto()


_VERDICTS = {
    Signal.FAKE: State.REFUSED,
    Signal.LIVE: State.ADMITTED,
    Signal.BARRED: State.DENIED,
    Signal.REMOVED: State.UNKNOWN,
}
_MATCHES = {Signal.MATCH: State.TESTING, Signal.BLIND: State.UNCHECKED, **_VERDICTS}
# A signal that a state does not list leaves it as it is. No refusal is final: every open state can still admit.
MOVES: dict[State, dict[Signal, State]] = {
    State.LOOKING: {
        **_MATCHES,
        Signal.STRANGER: State.UNKNOWN,
        Signal.UNSEEN: State.UNVERIFIED,
        Signal.END: State.OVER,
    },
    State.UNKNOWN: {**_MATCHES, Signal.END: State.OVER},
    State.TESTING: {**_MATCHES, Signal.END: State.UNVERIFIED},
    State.UNCHECKED: {**_VERDICTS, Signal.END: State.OVER},
    State.REFUSED: {**_VERDICTS, Signal.END: State.OVER},
    State.DENIED: {**_VERDICTS, Signal.END: State.OVER},
    State.ADMITTED: {Signal.END: State.OVER},
    State.UNVERIFIED: {},
    State.OVER: {},
}
SAID_ON_ENTERING: dict[State, tuple[EventType, Liveness]] = {
    State.UNKNOWN: ("unknown", "unchecked"),
    State.UNCHECKED: ("recognized", "unchecked"),
    State.REFUSED: ("spoof", "spoof"),
    State.DENIED: ("denied", "unchecked"),  # or live, as `recognized` would have been
    State.ADMITTED: ("recognized", "live"),
    State.UNVERIFIED: ("unverified", "unchecked"),
}
_SIGNALS = {None: Signal.MATCH, "unchecked": Signal.BLIND, "spoof": Signal.FAKE, "live": Signal.LIVE}


@dataclass(frozen=True)
class Observation:
    """What one frame showed of one face. The frame that admits it is read from the same picture and box as its name."""

    time: float
    box: Box
    person: str | None
    score: float
    evidence: Evidence | None = None  # none where liveness was not read, or can't be
    is_at_door: bool = True
    is_held_back: bool = False  # it would be at the door, but for someone in front who has just gone out of view
    continues: bool = True  # the face of the observation before, followed without a break
    has_changed: bool = False  # it has, but it looks otherwise
    is_clear: bool = True  # the picture is good enough to show a stranger
    resembles: bool = False  # someone who is enrolled, with their name or without
    earlier: Sequence[Evidence] = ()  # of the same track, on its way here


class Approach:
    """An approach belongs to the first person whom it matches. Observations of anyone else add nothing to it.

    `new_test(person)` starts the liveness test of a person, or of a face that has no name.
    """

    def __init__(self, number: int, access: AccessCheck, new_test: Callable[[str | None], LivenessTest]) -> None:
        self.number = number
        self.state = State.LOOKING
        self.person: str | None = None
        self.test = new_test(None)
        self.liveness: Liveness | None = None  # the latest verdict, with a name or without
        self.reason: str | None = None  # why `person` may not enter, when last asked
        self.latest: Observation | None = None
        self._access = access
        self._new_test = new_test
        self._began = 0.0  # when the search for a name began, or the latest showing under that name
        self._misses = 0  # observations in a row that were not of `person`
        self._box: Box = (0, 0, 0, 0)  # this and the score are what a decision reports
        self._score = 0.0
        self._arrival: Observation | None = None  # the first at the door, since which the face has come no nearer
        self._looks_at_door = 0  # that matched no one
        self._good_looks = 0  # of those, that showed the face well
        self._has_resembled = False
        self._has_left_door = False

    def observe(self, observation: Observation) -> Decision | None:
        if not MOVES[self.state]:
            return None
        if self.latest is None or (self.person and not observation.continues):
            self._began = observation.time
        if self.person is None and observation.person and self._access(observation.person) == NOT_ENROLLED:
            observation = replace(observation, person=None, resembles=False)
        self.latest = observation
        if self.person is None and observation.person is not None:
            # No frame that failed to match counts, so that no other face can vouch for this person.
            self._belong_to(observation.person)
            self._began = observation.time
        if not (observation.continues and observation.is_at_door):
            self.test.interrupt()
        if observation.has_changed or not observation.continues:
            self.test.reconsider()
        if observation.person != self.person:
            self._misses += 1
            return None
        self._box = observation.box
        self._score = observation.score
        verdict = self._judge(observation)
        self.liveness = verdict or self.liveness
        if self.person is None:
            return self._note_miss(observation)
        self._misses = 0
        if self.state is State.DENIED and self._access(self.person) is None:
            self.reason = None
        return self._move(_SIGNALS[verdict])

    def leave(self) -> Decision | None:
        """The face is out of view, for now or for good. It is unknown if two good looks were like no member."""
        self._has_left_door = self._looks_at_door > 1
        if self._good_looks > 1 and not self._has_resembled:
            return self._move(Signal.STRANGER)
        return None

    def end(self) -> Decision | None:
        decision = self._move(Signal.UNSEEN) if self._has_left_door else None
        decision = decision or self._move(Signal.END)
        self._move(Signal.END)  # from UNKNOWN, if the person turned out to be removed
        return decision

    def wants_evidence(self, person: str | None) -> bool:
        """Whether reading liveness from a face that matches `person` could change anything."""
        if self.person is None:
            return person is not None or self.liveness != "live"
        return person == self.person and self.state is not State.ADMITTED

    def observe_unnamed(self, time: float, box: Box, evidence: Evidence | None) -> Decision | None:
        """A frame whose face was not identified, and is taken for the one before."""
        assert self.latest and self.can_do_without_name(evidence)
        return self.observe(Observation(time, box, self.person, self.latest.score, evidence))

    def can_do_without_name(self, evidence: Evidence | None) -> bool:
        """Whether this frame could not get its face recognized. A frame that could must itself be identified."""
        if not self.awaits_liveness:
            return False
        if evidence is None:
            return self.state in (State.UNCHECKED, State.REFUSED)
        return not self.test.would_admit(evidence)

    @property
    def awaits_liveness(self) -> bool:
        """Whether its person was last seen at the door, and lacks only the verdict that they are live."""
        if self.latest is None or not self.latest.is_at_door or self.latest.person != self.person:
            return False
        if self.state is State.DENIED:
            return self.reason is None
        return self.state in (State.TESTING, State.UNCHECKED, State.REFUSED)

    @property
    def standing(self) -> EventType | None:
        """What has been said that still holds for the latest observation."""
        has_stopped_matching = self.person is not None and self._misses > 0
        if has_stopped_matching or self.state not in SAID_ON_ENTERING:
            return None
        kind, _ = SAID_ON_ENTERING[self.state]
        return kind

    @property
    def pace(self) -> float:
        """Seconds from one embedding until the next is worth its cost."""
        if self.latest is None:
            return 0.0
        has_name = self.latest.person is not None and self.latest.person == self.person
        is_far = not (self.latest.is_at_door or self.latest.is_held_back)
        if has_name or is_far or self.state is State.ADMITTED:
            return STALE
        return self.retry_pace

    @property
    def retry_pace(self) -> float:
        age = self.latest.time - self._began if self.latest else 0.0
        return min(max(age / LINGERING, RETRY), STALE / 2)

    @property
    def reading_pace(self) -> float:
        """Seconds from one reading of liveness to the next.

        The pace follows the sum of the evidence, not the latest frame. Else a replay's good frames would be read more
        often than its bad ones.
        """
        is_gaining = self.test.log_odds > 0 and self.test.is_moving
        has_second_chance = self.state is State.REFUSED and self.test.log_odds >= -DOUBT_KEPT
        is_new = (self.state is State.TESTING or has_second_chance) and self.retry_pace == RETRY
        return 0.0 if is_gaining or is_new else self.retry_pace

    @property
    def is_pending(self) -> bool:
        """Whether it is worth a look at every glance."""
        return self.latest is None or (self.awaits_liveness and self.reading_pace == 0)

    def _belong_to(self, person: str | None) -> None:
        self.person = person
        self.test = self._new_test(person)
        self.liveness = None

    def _judge(self, observation: Observation) -> Liveness | None:
        if not (observation.is_at_door and self.wants_evidence(observation.person)):
            return None
        for evidence in observation.earlier:
            self.test.add(evidence, is_named=False)
        return self.test.add(observation.evidence)

    def _note_miss(self, observation: Observation) -> Decision | None:
        """Someone who is still walking up may match at the next step, so the wait starts where they stop."""
        if not (observation.is_at_door or observation.is_held_back):
            return None
        if self._arrival is None or NEARLY * observation.box[3] > self._arrival.box[3]:
            self._arrival = observation
        self._looks_at_door += 1
        if observation.is_clear:
            self._good_looks += 1
        if observation.resembles:
            self._has_resembled = True
        has_waited = observation.time - self._arrival.time >= WAITING
        return self._move(Signal.STRANGER) if has_waited and self._good_looks >= SOLID else None

    def _move(self, signal: Signal) -> Decision | None:
        """Follow `MOVES`. Before anything is said of a person, their access is checked, which may change the move."""
        state = MOVES[self.state].get(signal, self.state)
        if state is self.state:
            return None
        if state in SAID_ON_ENTERING and self.person is not None:
            self.reason = self._access(self.person)
            if self.reason == NOT_ENROLLED:
                self._belong_to(None)
                return self._move(Signal.REMOVED)
            kind, _ = SAID_ON_ENTERING[state]
            if self.reason is not None and kind == "recognized":
                state = MOVES[self.state].get(Signal.BARRED, self.state)
        if state is self.state:
            return None
        self.state = state
        return self._decision() if state in SAID_ON_ENTERING else None

    def _decision(self) -> Decision:
        kind, liveness = SAID_ON_ENTERING[self.state]
        if self.state is State.DENIED:
            liveness = self.liveness or liveness
            return Decision(kind, self.person, self._score, liveness, self.number, self._box, self.reason)
        return Decision(kind, self.person, self._score, liveness, self.number, self._box)
