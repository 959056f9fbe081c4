"""What a relay tells its doors: that it is there, what is wrong with it, and whether the lock opened for each event."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from doorsight.edge.bus.client import Client, Unreachable
from doorsight.edge.bus.connection import REPLY_TIME, Connection
from doorsight.edge.bus.holding import LEASE_SECONDS, RENEW_EVERY
from doorsight.edge.bus.judge import REPEAT
from doorsight.edge.bus.protocol import STATUS_INTERVAL, Reply, Request
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import MAX_REASON, Event, LockState, Outcome, Seq
from doorsight.edge.system.files import private_file
from doorsight.edge.text import printable

UNSENT_OUTCOMES = 256
MAX_RULES = 20  # in a report
RELAY_SILENCE = 15.0  # longer than a lock's command may take
PARTING_SECONDS = 0.3
HAD_RELAY_FILE = "had-relay"  # empty, in the door's state

Sentence = Annotated[str, Meta(max_length=MAX_REASON)]


class RelayReport(Request, tag="relay"):
    open_to_clients: ClassVar[bool] = True

    problem: Sentence | None = None  # why a member might not get in
    outcome: Outcome | None = None
    rules: Annotated[tuple[Sentence, ...], Meta(max_length=MAX_RULES)] = ()  # that admit fewer than the door does
    holding: Seq | None = None  # the event by which it holds the lock open


class Renewal(NamedTuple):
    """The door's latest answer about a hold."""

    seq: int
    until: float  # by `time.monotonic()`; 0 if the hold has ended


class Reporter:
    """The relay's side, for one door. It never blocks, and sends each outcome until the door has journaled it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.is_answered = False
        self.renewal: Renewal | None = None
        self._outcomes: deque[Outcome] = deque(maxlen=UNSENT_OUTCOMES)
        self._client: Client | None = None  # It awaits the answer to `_sent`.
        self._sent = RelayReport()
        self._sent_at = 0.0

    def note_outcome(self, event: Event, *, opened: bool, reason: str) -> None:
        """Only an event that could open has an outcome, and only the first time that it comes."""
        if event.type in ("recognized", "opened") and reason != REPEAT:
            self._outcomes.append(Outcome(seq=event.seq, time=event.time, opened=opened, reason=reason[:MAX_REASON]))

    def advance(self, problem: str | None, rules: Sequence[str] = (), holding: int | None = None) -> None:
        """Take the door's answer, and send the next report if there is news or one is due."""
        if self._client:
            if not self._client.has_answer and time.monotonic() < self._sent_at + REPLY_TIME:
                return
            with closing(self._client):
                self._take_answer(self._client)
            self._client = None
        if not self.connection.is_heard:
            self.is_answered = False
            return
        report = RelayReport(
            problem=problem and problem[:MAX_REASON],
            outcome=self._outcomes[0] if self._outcomes else None,
            rules=tuple(rule[:MAX_REASON] for rule in rules[:MAX_RULES]),
            holding=holding,
        )
        is_news = report not in (self._sent, replace(self._sent, outcome=None))
        interval = STATUS_INTERVAL if holding is None else RENEW_EVERY
        if is_news or time.monotonic() >= self._sent_at + interval:
            self._client = self.connection.send(report)
            self._sent = report
            self._sent_at = time.monotonic()

    def sign_off(self) -> None:
        """Say that the relay is stopping, which the door would otherwise learn only from its silence."""
        with suppress(DoorsightError):
            self.connection.ask(
                RelayReport("It has stopped, so its lock won't open: start it."), Reply, PARTING_SECONDS
            )

    def _take_answer(self, client: Client) -> None:
        try:
            reply = client.answer(Reply)
        except DoorsightError as error:  # A hold that is not renewed runs out by itself.
            self.is_answered = not isinstance(error, Unreachable)
            return
        self.is_answered = True
        if self._sent.holding is not None:
            # The lease counts from the question, so an answer that was held up stretches nothing.
            until = self._sent_at + LEASE_SECONDS if reply.hold == self._sent.holding else 0
            self.renewal = Renewal(self._sent.holding, until)
        if self._outcomes and self._outcomes[0] is self._sent.outcome:
            self._outcomes.popleft()


class Relays:
    """The door's side: the latest word of each relay since the door started, and whether one is missing."""

    def __init__(self, state: Path | None, *, is_configured: bool) -> None:
        """`is_configured` says that the door's own settings give a relay a pin or a command."""
        self._latest: dict[str, tuple[RelayReport, float]] = {}
        self._started_at = time.monotonic()
        self._is_configured = is_configured
        self._mark = state / HAD_RELAY_FILE if state else None
        self._had_relay = bool(self._mark and self._mark.exists())

    def note(self, name: str, report: RelayReport) -> None:
        if self._mark and not self._latest:
            with suppress(OSError):  # a full disk has its own complaint
                private_file(self._mark)
        self._latest = self._latest | {name: (report, time.monotonic())}  # another thread may be reading the old one

    def ages(self) -> dict[str, float]:
        return {name: round(time.monotonic() - heard_at, 1) for name, (_, heard_at) in self._latest.items()}

    def rules(self) -> dict[str, tuple[str, ...]]:
        return {name: report.rules for name, (report, _) in self._latest.items()}

    def holds(self) -> list[int]:
        """The events by which relays say that they hold a lock open."""
        recent = (report for report, heard_at in self._latest.values() if time.monotonic() < heard_at + LEASE_SECONDS)
        return [report.holding for report in recent if report.holding is not None]

    def lock(self) -> LockState:
        if self._latest:
            return "failed" if self.problems() else "ok"
        if self._had_relay and self._is_overdue(self._started_at):
            return "failed"
        return "waiting" if self._had_relay or self._is_configured else "none"

    def problems(self) -> list[str]:
        found = []
        for name, (report, heard_at) in self._latest.items():
            if self._is_overdue(heard_at):
                found.append(f"The relay {name!r} has gone silent, so its lock won't open: start it.")
            elif report.problem:
                found.append(printable(f"The relay {name!r} reports: {report.problem}"))
        if self._had_relay and not self._latest and self._is_overdue(self._started_at):
            found.append(
                "No relay has reported since the door started, so its lock won't open: start it. "
                f"If this door no longer has one, delete {self._mark} and restart the door."
            )
        return found

    @staticmethod
    def _is_overdue(since: float) -> bool:
        return time.monotonic() > since + RELAY_SILENCE
