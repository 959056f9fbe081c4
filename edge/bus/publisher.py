"""What the frame loop publishes through. A decision goes to the journal first, and then to the subscribers."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from doorsight.edge.bus.holding import Hold
from doorsight.edge.bus.keys import Caller, load_keys
from doorsight.edge.bus.protocol import PAGE, STATUS_INTERVAL, Age, Endpoint, Outcomes, Replay, Reply, Request
from doorsight.edge.bus.reports import RelayReport, Relays
from doorsight.edge.bus.server import Handler, Server
from doorsight.edge.bus.settings import BusSettings
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import (
    DEFAULT_DOOR,
    DEFAULT_ENDPOINT,
    Decision,
    Event,
    EventType,
    Hint,
    Message,
    Status,
    timestamp,
    to_frames,
)
from doorsight.edge.journal.backlog import Backlog
from doorsight.edge.journal.writer import Journal, JournalError
from doorsight.edge.schedule import WallClock
from doorsight.edge.system.timing import steady_time
from doorsight.edge.text import checked_name

RECENT_EVENTS = 256  # A subscriber can ask the age of so many.
STATUS_RUNS = 8
MIN_STATUS_GAP = 0.1  # Seconds between the statuses that greet new subscribers.
ENDING_HOLD_SECONDS = 0.1  # What the status gives for a hold that has ended, until its relay has locked.


class Publisher:
    """One door's feed. Its methods are for one thread, and none of them waits for a subscriber.

    With no `bind`, events are numbered and journaled, and sent nowhere.
    """

    def __init__(
        self,
        bind: str | None = DEFAULT_ENDPOINT,
        *,
        door: str | None = None,
        state: Path | None = None,
        settings: BusSettings | None = None,
        recording: bool = False,
        expects_relay: bool = False,
        clock: WallClock | None = None,
    ) -> None:
        settings = settings or BusSettings()
        keys = load_keys(settings.keys, "door") if settings.keys else None
        if door is None:
            door = keys.name if keys else DEFAULT_DOOR
        self.door = checked_name(door)
        if keys and keys.name != self.door:
            raise DoorsightError(
                f"{settings.keys} is for the door {keys.name!r}, not {self.door!r}: "
                "make this door's own with `doorsight keys --door NAME`."
            )
        endpoint = None if bind is None else Endpoint.parse(bind)
        self.endpoint = ""
        self.has_workstation = bool(endpoint and keys and keys.workstation)
        self.admits = sorted(keys.callers()) if keys else []  # public keys
        self.relays = Relays(state, is_configured=expects_relay)
        self.hold: Hold | None = None
        self.latest_status: Status | None = None
        self._recording = recording
        self._recent: deque[tuple[Event, float]] = deque(maxlen=RECENT_EVENTS)
        self._takers: deque[tuple[int, str]] = deque(maxlen=RECENT_EVENTS)
        self._server: Server | None = None
        self._reported: tuple[object, ...] = ()
        self._reported_at = 0.0
        self._reported_joins = 0
        with ExitStack() as stack:
            self._journal = stack.enter_context(closing(Journal(state, settings.keep_days, clock)))
            if endpoint:
                handlers: dict[type[Request], Handler] = {
                    Replay: self._replay,
                    Age: self._age,
                    RelayReport: self._take_report,
                    Outcomes: self._outcomes,
                }
                self._server = stack.enter_context(closing(Server(endpoint, settings.catchup_port, keys, handlers)))
                self.endpoint = str(self._server.endpoint)
            self._backlog = stack.enter_context(closing(Backlog(self._journal)))
            self._resources = stack.pop_all()

    @property
    def problems(self) -> tuple[str, ...]:
        """What is wrong with the journal or a relay. Every status carries these."""
        return (*self._backlog.problems, *self.relays.problems())

    def serve(self, handlers: Mapping[type[Request], Handler]) -> None:
        """Answer further requests. A handler gets the request and its `Caller`, on the server's thread."""
        if self._server:
            self._server.serve(handlers)

    def publish(
        self, decision: Decision, bundle_id: str, *, seen_at: float | None = None, person_id: str | None = None
    ) -> Event | None:
        """Journal a decision and send it. `seen_at` is when its frame arrived, by `time.monotonic()`.

        If the journal can't be written, nothing is sent and the result is None: nobody gets in unrecorded. The event is
        written once there is room again, and subscribers then get it by catching up.
        """
        left, top, width, height = map(int, decision.box)
        event = Event(
            door=self.door,
            seq=0,
            time=timestamp(),
            type=decision.type,
            person=decision.person,
            score=round(float(decision.score), 4),
            liveness=decision.liveness,
            track=int(decision.track),
            box=(left, top, width, height),
            bundle=bundle_id,
            recording=self._recording,
            person_id=person_id,
            reason=decision.reason,
        )
        written = self._backlog.write_now(event)
        if written:
            self._send_event(written, time.monotonic() if seen_at is None else seen_at)
        else:
            self._backlog.write_later(event)
        return written

    def announce(self, kind: EventType, bundle_id: str, asked_at: float, hold_seconds: float | None = None) -> Event:
        """Journal and send what the workstation has asked for. If the journal can't take it, it does not happen."""
        faceless = Event(
            door=self.door,
            seq=0,
            time=timestamp(),
            type=kind,
            person=None,
            score=None,
            liveness="unchecked",
            track=0,
            box=(0, 0, 0, 0),
            bundle=bundle_id,
            hold_seconds=hold_seconds,
        )
        written = self._backlog.write_now(faceless)
        if not written:
            raise JournalError(f"The door does nothing that it can't record. {self._backlog.fault}")
        if hold_seconds:
            self.hold = Hold.starting(written.seq, hold_seconds)
        self._send_event(written, asked_at)
        return written

    def status(
        self,
        *,
        camera: str,
        fps: float,
        bundle: str,
        provider: str = "",
        liveness_note: str | None = None,
        hint: Hint | None = None,
        problems: Iterable[str] = (),
        lockdown: bool = False,
    ) -> Status | None:
        """Call this on every turn of the frame loop. It returns the status if one was due, and so was sent.

        One is due every two seconds, when anything but the frame rate changed, and when a subscriber has joined.
        """
        problems = tuple(problems)
        held_seconds = self._keep_holding()
        health = (camera, bundle, provider, liveness_note, hint, problems, not held_seconds, lockdown)
        joins = self._server.joins if self._server else 0
        interval = STATUS_INTERVAL if joins == self._reported_joins else MIN_STATUS_GAP
        now = time.monotonic()
        if (health, self._own_health()) == self._reported and now < self._reported_at + interval:
            return None
        self._backlog.tidy()
        self._reported = (health, self._own_health())
        self._reported_at = now
        self._reported_joins = joins
        catchup_port = self._server.catchup.port if self._server else None
        status = Status(
            door=self.door,
            seq=self._journal.seq,
            time=timestamp(),
            camera=camera,
            fps=round(float(fps), 1),
            bundle=bundle,
            provider=provider,
            liveness_note=liveness_note,
            hint=hint,
            problems=problems + self.problems,
            journal=self._journal.id,
            catchup_port=catchup_port or None,
            recording=self._recording,
            runs=self._journal.runs[-STATUS_RUNS:],
            relays=self.relays.ages(),
            lock=self.relays.lock(),
            lockdown=lockdown,
            held_seconds=held_seconds,
        )
        self.latest_status = status  # It is kept first, since whoever hears it may ask for it at once.
        self._send(status)
        return status

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _own_health(self) -> tuple[object, ...]:
        return self.problems, self.relays.lock(), self._journal.runs[-1]

    def _keep_holding(self) -> float | None:
        """Returns for how much longer a relay says that it holds the door."""
        held_events = self.relays.holds()
        hold = self.hold
        if not hold or not hold.seconds_left:
            self.hold = None
        else:
            hold.turned_at = time.monotonic()
            if hold.seq in held_events:
                return max(round(hold.seconds_left, 1), ENDING_HOLD_SECONDS)
        return ENDING_HOLD_SECONDS if held_events else None

    def _send_event(self, event: Event, caused_at: float) -> None:
        """An event's age counts from `caused_at`, by `time.monotonic()`."""
        age = time.monotonic() - caused_at
        self._recent.append((event, steady_time() - age))
        self._send(event)

    def _send(self, message: Message) -> None:
        if self._server:
            self._server.send(to_frames(message))

    def _age(self, request: Age, caller: Caller) -> Reply:
        for event, seen in self._recent.copy():
            if (event.journal, event.seq) == (self._journal.id, request.seq):
                self._takers.append((event.seq, caller.name))
                return Reply(journal=event.journal, age=steady_time() - seen)
        return Reply(journal=self._journal.id)

    def _replay(self, request: Replay, caller: Caller) -> Reply:
        events, until = self._journal.between(request.since, request.until, PAGE)
        timings = self._journal.timings(request.since, until) if caller.role == "workstation" else []
        return Reply(journal=self._journal.id, events=events, until=until, runs=self._journal.runs, timings=timings)

    def _outcomes(self, request: Outcomes, caller: Caller) -> Reply:
        outcomes = self._journal.outcomes(request.since, PAGE, request.seq)
        takers = [name for seq, name in self._takers if seq == request.seq]
        return Reply(journal=self._journal.id, outcomes=outcomes, runs=self._journal.runs, takers=takers)

    def _take_report(self, report: RelayReport, caller: Caller) -> Reply:
        if not caller.name:
            raise DoorsightError("A door without keys takes no relay's word: give it its file as --keys.")
        self.relays.note(caller.name, report)
        if report.outcome:
            self._journal.add_outcome(msgspec.structs.replace(report.outcome, relay=caller.name))
        hold = self.hold
        return Reply(journal=self._journal.id, hold=hold.seq if hold and hold.seconds_left else None)
