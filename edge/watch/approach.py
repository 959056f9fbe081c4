"""One person's time at the door, as a state machine. It alone makes decisions, and it needs no model and no picture."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from doorsight.edge.events import Box, Decision, EventType, Liveness
from doorsight.edge.liveness.fusion import Evidence, LivenessTest

SOLID = 3  # observations in a row: more than a hand or a blur would give
EAGER = 8  # readings of liveness that are taken at the quick pace, even if they settle nothing

# Seconds
PATIENCE = 1.5  # before a face that matches no one is called unknown
QUICK_PACE, STEADY_PACE, SLOW_PACE, SETTLED_PACE = 0.09, 0.35, 0.7, 1.2  # between observations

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
    UNVERIFIED = auto()  # it left while being tested
    OVER = auto()


class Signal(Enum):
    STRANGER = auto()  # the face was seen well, and matches no one
    MATCH = auto()  # it matches someone, and nothing more can be said yet
    BLIND = auto()  # it matches someone at the door, and liveness can't be read
    FAKE = auto()
    LIVE = auto()
    BARRED = auto()  # whom it matches may not enter now
    REMOVED = auto()  # whom it matches is no longer enrolled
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
    State.LOOKING: {**_MATCHES, Signal.STRANGER: State.UNKNOWN, Signal.END: State.OVER},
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
    """What one frame showed of one face. Whatever speaks for it is read from the same picture and box as its name."""

    time: float
    box: Box
    person: str | None
    score: float
    evidence: Evidence | None = None  # none where liveness was not read, or can't be
    is_at_door: bool = True
    continues: bool = True  # the face of the observation before, followed without a break


class Approach:
    """It belongs to the first person whom it matches, and observations of anyone else add nothing to it.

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
        self._began = 0.0
        self._misses = 0  # observations in a row that were not of `person`
        self._shown: tuple[Box, float] = (0, 0, 0, 0), 0.0  # the box and score that a decision reports

    def observe(self, observation: Observation) -> Decision | None:
        if not MOVES[self.state]:
            return None
        if self.latest is None:
            self._began = observation.time
        if self.person is None and observation.person and self._access(observation.person) == NOT_ENROLLED:
            observation = replace(observation, person=None)
        self.latest = observation
        if self.person is None and observation.person is not None:
            # Nothing that was seen before the match counts, so that no other face can vouch for this person.
            self.person, self.test, self.liveness = observation.person, self._new_test(observation.person), None
        if not (observation.continues and observation.is_at_door):
            self.test.interrupt()
        if observation.person != self.person:
            self._misses += 1
            return None
        self._shown = observation.box, observation.score
        verdict = self._judge(observation)
        self.liveness = verdict or self.liveness
        if self.person is not None:
            self._misses = 0
            return self._move(_SIGNALS[verdict])
        self._misses += 1
        return self.give_up(SOLID) if observation.time - self._began >= PATIENCE else None

    def give_up(self, enough: int) -> Decision | None:
        """Say `unknown` now, if at least this many observations have matched no one."""
        return self._move(Signal.STRANGER) if self._misses >= enough else None

    def end(self) -> Decision | None:
        decision = self._move(Signal.END)
        self._move(Signal.END)  # from UNKNOWN, if the person turned out to be removed
        return decision

    def wants_evidence(self, person: str | None) -> bool:
        """Whether reading liveness from a face that matches `person` could change anything."""
        if self.person is None:
            return person is not None or self.liveness != "live"
        return person == self.person and self.state is not State.ADMITTED

    def observe_unnamed(self, time: float, box: Box, evidence: Evidence) -> Decision | None:
        """A frame whose face was not identified, and is taken for the one before."""
        assert self.latest and self.can_do_without_name(evidence)
        return self.observe(replace(self.latest, time=time, box=box, evidence=evidence, continues=True))

    def can_do_without_name(self, evidence: Evidence) -> bool:
        """Whether it is no matter whose face gave this: it repeats a frame, or adds to doubt. Neither admits anyone."""
        return self.awaits_liveness and (not evidence.novelty or (evidence.log_ratio < 0 and self.test.log_odds < 0))

    @property
    def awaits_liveness(self) -> bool:
        """Whether its person was last seen at the door, and has not been found live."""
        is_there = self.latest is not None and self.latest.is_at_door and self.latest.person == self.person
        return is_there and self.state in (State.TESTING, State.REFUSED)

    @property
    def standing(self) -> EventType | None:
        """What has been said that still holds for the latest observation."""
        said = SAID_ON_ENTERING.get(self.state)
        return said[0] if said and not (self.person and self._misses) else None

    @property
    def pace(self) -> float:
        """Seconds until the next observation is worth its cost."""
        if self.latest is None:
            return 0.0
        age, evidence = self.latest.time - self._began, self.latest.evidence
        if self.state is State.ADMITTED:
            return 2 * SETTLED_PACE
        if self.state is State.DENIED or not self.latest.is_at_door:
            return min(max(SETTLED_PACE, age / 4), 2 * SETTLED_PACE)
        if self.latest.person is None:
            pace = min(max(0.7 * age, QUICK_PACE), STEADY_PACE if self.state is State.TESTING else SLOW_PACE)
        elif evidence and evidence.favors_live:
            return QUICK_PACE
        elif evidence and self.state is not State.REFUSED:
            pace = QUICK_PACE if self.test.readings < EAGER else STEADY_PACE
        else:
            pace = SLOW_PACE
        return max(pace, min(age / 10, SETTLED_PACE))  # whoever lingers costs less and less

    @property
    def is_pending(self) -> bool:
        """Whether someone at the door may be about to get a decision."""
        if self.latest is None or self.pace <= QUICK_PACE:
            return True
        return self.latest.is_at_door and self.state in (State.LOOKING, State.TESTING)

    def _judge(self, observation: Observation) -> Liveness | None:
        if not (observation.is_at_door and self.wants_evidence(observation.person)):
            return None
        return self.test.add(observation.evidence, observation.time)

    def _move(self, signal: Signal) -> Decision | None:
        state = MOVES[self.state].get(signal, self.state)
        if state is self.state:
            return None
        if state in SAID_ON_ENTERING and self.person is not None:
            self.reason = self._access(self.person)
            if self.reason == NOT_ENROLLED:
                self.person, self.test, self.liveness = None, self._new_test(None), None
                return self._move(Signal.REMOVED)
            if self.reason is not None and SAID_ON_ENTERING[state][0] == "recognized":
                state = MOVES[self.state].get(Signal.BARRED, self.state)
        if state is self.state:
            return None
        self.state = state
        if state not in SAID_ON_ENTERING:
            return None
        (kind, liveness), (box, score) = SAID_ON_ENTERING[state], self._shown
        if state is State.DENIED:
            return Decision(kind, self.person, score, self.liveness or liveness, self.number, box, self.reason)
        return Decision(kind, self.person, score, liveness, self.number, box)
