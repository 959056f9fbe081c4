"""What a relay tells its doors: that it is there, what is wrong with it, and whether the lock opened for each event."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Annotated, ClassVar

from msgspec import Meta

from doorsight.edge.bus.connection import REPLY_TIME, Connection, read_reply
from doorsight.edge.bus.protocol import INVALID, STATUS_INTERVAL, Request, Socket
from doorsight.edge.events import MAX_REASON, Outcome
from doorsight.edge.text import printable

UNSENT_OUTCOMES = 256
MAX_RULES = 20  # in a report
RELAY_SILENCE = 15.0  # longer than a lock's command may take
OLD_DOOR_INTERVAL = 60.0  # a door of 0.1.0 logs each report as junk

Sentence = Annotated[str, Meta(max_length=MAX_REASON)]


class RelayReport(Request, tag="relay"):
    open_to_clients: ClassVar[bool] = True

    problem: Sentence | None = None  # why a member might not get in
    outcome: Outcome | None = None
    rules: Annotated[tuple[Sentence, ...], Meta(max_length=MAX_RULES)] = ()  # that admit fewer than the door does


class Reporter:
    """The relay's side, for one door. It never blocks, and sends each outcome until the door has journaled it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.is_answered = False
        self.outcomes: deque[Outcome] = deque(maxlen=UNSENT_OUTCOMES)
        self._socket: Socket | None = None
        self._sent = RelayReport()
        self._sent_at = self._due = 0.0

    def advance(self, problem: str | None, rules: Sequence[str] = ()) -> None:
        if self._socket:
            reply = read_reply(self._socket) if self._socket.poll(0) else None
            if not reply and time.monotonic() < self._sent_at + REPLY_TIME:
                return
            self._socket.close()
            self._socket, self.is_answered = None, reply is not None
            if reply and not reply.error and self.outcomes and self.outcomes[0] is self._sent.outcome:
                self.outcomes.popleft()
            elif reply and (reply.error or "").startswith(INVALID):
                self.outcomes.clear()
                self._due = time.monotonic() + OLD_DOOR_INTERVAL
        self.is_answered &= self.connection.is_heard
        shown = tuple(rule[:MAX_REASON] for rule in rules[:MAX_RULES])
        report = RelayReport(problem and problem[:MAX_REASON], next(iter(self.outcomes), None), shown)
        is_news = report != self._sent and report != RelayReport(self._sent.problem, None, self._sent.rules)
        if self.connection.is_heard and (is_news or time.monotonic() >= self._due):
            self._socket = self.connection.ask(report)
            self._sent, self._sent_at = report, time.monotonic()
            self._due = self._sent_at + STATUS_INTERVAL


class Relays:
    """The door's side: the latest word of each relay since the door started."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[RelayReport, float]] = {}

    def note(self, name: str, report: RelayReport) -> None:
        self._latest = self._latest | {name: (report, time.monotonic())}  # another thread may be reading the old one

    def ages(self) -> dict[str, float]:
        return {name: round(time.monotonic() - heard_at, 1) for name, (_, heard_at) in self._latest.items()}

    def rules(self) -> dict[str, tuple[str, ...]]:
        return {name: report.rules for name, (report, _) in self._latest.items()}

    def problems(self) -> list[str]:
        found = []
        for name, (report, heard_at) in self._latest.items():
            if time.monotonic() > heard_at + RELAY_SILENCE:
                found.append(f"The relay {name!r} has gone silent, so its lock won't open: start it.")
            elif report.problem:
                found.append(printable(f"The relay {name!r} reports: {report.problem}"))
        return found
