"""What the frame loop publishes through. A decision goes to the journal first, and then to the subscribers."""

import logging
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
    Status,
    timestamp,
    to_frames,
)
from doorsight.edge.journal.writer import Journal, JournalError
from doorsight.edge.schedule import WallClock
from doorsight.edge.system.timing import steady_time
from doorsight.edge.text import checked_name

log = logging.getLogger(__name__)

RECENT_EVENTS = 256  # whose age a subscriber can ask
UNWRITTEN_EVENTS = 1000  # held in memory while the journal can't be written
STATUS_RUNS = 8
MIN_STATUS_GAP = 0.1  # between the greetings to new subscribers
DAMAGE_NOTE = "The journal was damaged and has been replaced: check the disk."
LOST_NOTE = "{} decisions were lost while the journal could not be written; no lock opened for them."


class Publisher:
    """One door's feed. Its methods are for one thread, and none of them waits for a subscriber."""

    def __init__(
        self,
        bind: str = DEFAULT_ENDPOINT,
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
        self.door = checked_name(door if door is not None else keys.name if keys else DEFAULT_DOOR)
        if keys and keys.name != self.door:
            raise DoorsightError(
                f"{settings.keys} is for the door {keys.name!r}, not {self.door!r}: "
                "make this door's own with `doorsight keys --door NAME`."
            )
        endpoint = Endpoint.parse(bind)
        self.has_workstation = bool(keys and keys.workstation)
        self.admits = sorted(keys.callers()) if keys else []  # public keys
        self._recording = recording
        self._fault: str | None = None
        self._unwritten: deque[Event] = deque(maxlen=UNWRITTEN_EVENTS)
        self._recent: deque[tuple[Event, float]] = deque(maxlen=RECENT_EVENTS)
        self._takers: deque[tuple[int, str]] = deque(maxlen=RECENT_EVENTS)
        self.relays = Relays(state, is_configured=expects_relay)
        self.hold: Hold | None = None
        self._reported: tuple[object, ...] = ()
        self._reported_at = self._joins = 0.0
        with ExitStack() as stack:
            self._journal = stack.enter_context(closing(Journal(state, settings.keep_days, clock)))
            handlers: dict[type[Request], Handler] = {
                Replay: self._replay,
                Age: self._age,
                RelayReport: self._take_report,
                Outcomes: self._outcomes,
            }
            self._server = stack.enter_context(closing(Server(endpoint, settings.catchup_port, keys, handlers)))
            stack.callback(self._finish_backlog)
            self._resources = stack.pop_all()
        self.endpoint = str(self._server.endpoint)

    @property
    def problems(self) -> tuple[str, ...]:
        """What is wrong with the journal or a relay. Every status carries these."""
        damage = DAMAGE_NOTE if self._journal.was_damaged else None
        loss = LOST_NOTE.format(self._journal.lost) if self._journal.lost else None
        return tuple(filter(None, [self._fault, damage, loss, *self.relays.problems()]))

    def serve(self, handlers: Mapping[type[Request], Handler]) -> None:
        """Answer further requests. A handler gets the request and its `Caller`, on the server's thread."""
        self._server.serve(handlers)

    def publish(
        self, decision: Decision, bundle_id: str, *, seen_at: float | None = None, person_id: str | None = None
    ) -> Event | None:
        """Journal a decision and send it. `seen_at` is when its frame arrived, by `time.monotonic()`.

        If the journal can't be written, nothing is sent and the result is None: nobody gets in unrecorded. The event is
        written once there is room again, and subscribers then get it by catching up.
        """
        seen = steady_time() - (0 if seen_at is None else time.monotonic() - seen_at)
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
        self._write_backlog()
        written = None if self._unwritten else self._write(event) or self._write(event)  # a new journal may take it
        if not written:
            dropped = int(len(self._unwritten) == UNWRITTEN_EVENTS)
            self._unwritten.append(event)
            self._journal.note_unwritten(len(self._unwritten), dropped)
            return None
        return self._send(written, seen)

    def announce(self, kind: EventType, bundle_id: str, asked_at: float, hold_seconds: float | None = None) -> Event:
        """Journal and send what the workstation has asked for. If the journal can't take it, it does not happen."""
        seen = steady_time() - (time.monotonic() - asked_at)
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
        self._write_backlog()
        if self._unwritten or not (written := self._write(faceless) or self._write(faceless)):
            raise JournalError(f"The door does nothing that it can't record. {self._fault}")
        if hold_seconds:
            self.hold = Hold.starting(written.seq, hold_seconds)
        return self._send(written, seen)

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
        now, joins, problems = time.monotonic(), self._server.joins, tuple(problems)
        held_seconds = self._keep_holding()
        health = (camera, bundle, provider, liveness_note, hint, problems, self.relays.lock(), not held_seconds)
        interval = STATUS_INTERVAL if joins == self._joins else MIN_STATUS_GAP
        if (*health, self.problems, self._journal.runs[-1]) == self._reported and now < self._reported_at + interval:
            return None
        self._write_backlog()
        self._prune()
        self._reported, self._reported_at, self._joins = (*health, self.problems, self._journal.runs[-1]), now, joins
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
            catchup_port=self._server.catchup.port or None,
            recording=self._recording,
            runs=self._journal.runs[-STATUS_RUNS:],
            relays=self.relays.ages(),
            lock=self.relays.lock(),
            lockdown=lockdown,
            held_seconds=held_seconds,
        )
        self._server.send(to_frames(status))
        return status

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _keep_holding(self) -> float | None:
        """Returns for how much longer a relay says that it holds the door."""
        hold = self.hold
        if hold and hold.seconds_left:
            hold.turned_at = time.monotonic()
        else:
            self.hold = None
        held = self.relays.holds()
        if hold and hold.seconds_left and hold.seq in held:
            return round(hold.seconds_left, 1) or 0.1
        return 0.1 if held else None  # It has ended, and a relay has yet to lock.

    def _send(self, event: Event, seen: float) -> Event:
        self._recent.append((event, seen))
        self._server.send(to_frames(event))
        return event

    def _write(self, event: Event) -> Event | None:
        try:
            written = self._journal.append(event)
        except JournalError as error:
            self._note_fault(str(error))
            return None
        self._note_fault(None)
        return written

    def _write_backlog(self) -> None:
        while self._unwritten and self._write(self._unwritten[0]):
            self._unwritten.popleft()
            self._journal.note_unwritten(len(self._unwritten))

    def _finish_backlog(self) -> None:
        self._write_backlog()
        if self._unwritten:
            log.error("%s", LOST_NOTE.format(len(self._unwritten)))

    def _prune(self) -> None:
        try:
            self._journal.prune()
        except JournalError as error:
            self._note_fault(str(error))
        else:
            if not self._unwritten:
                self._note_fault(None)

    def _note_fault(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            log.error("%s No decision is published until it is in the journal.", fault)
        elif self._fault and not fault:
            log.info("The journal can be written again.")
        self._fault = fault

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
