"""The relay: for each event, decide whether to open, act, and say why."""

import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from doorsight.edge.bus.holding import LEASE_SECONDS, MAX_HOLD_SECONDS
from doorsight.edge.bus.judge import EventJudge
from doorsight.edge.bus.protocol import STATUS_INTERVAL
from doorsight.edge.bus.reports import Reporter
from doorsight.edge.bus.subscriber import Subscriber, serving
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Event, timestamp
from doorsight.edge.relay.lock import Lock
from doorsight.edge.relay.rules import AllowRule, checked_rules, leftover, refusal
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.relay.switches import check_programs, open_switch
from doorsight.edge.relay.wiring import noting
from doorsight.edge.system.systemd import Notifier, PatientWatchdog, logs_output
from doorsight.edge.text import printable

log = logging.getLogger(__name__)

MAX_TURN_SECONDS = 40.0  # of the loop, which may wait for a door and for a lock's commands
NO_RULE = "No rule lets anyone in: add a [[relay.allow]] table, or pass --allow NAME or --everyone."


class HeldOpen(NamedTuple):
    door: str
    seq: int  # of the event that began the hold
    ends_at: float  # at the latest, by `time.monotonic()`


class Relay:
    """With no lock, it is a dry run. `rules` is called for every person, so a change of rules counts at once."""

    def __init__(
        self,
        settings: RelaySettings,
        subscriber: Subscriber,
        lock: Lock | None,
        rules: Callable[[], Sequence[AllowRule]],
    ) -> None:
        self._settings = settings
        self._subscriber = subscriber
        self._lock = lock
        self._read_rules = rules
        self._judge = EventJudge(subscriber, settings.max_age_seconds, recordings=settings.recordings or not lock)
        self._reporters = [Reporter(connection) for connection in subscriber.connections] if lock else []
        self._failure: str | None = None  # of the latest attempt to unlock
        self._flaw: str | None = None  # in the rules or the commands
        self._hold: HeldOpen | None = None
        self._limits: list[str] = []
        self._checked_at = -STATUS_INTERVAL
        self._shows_names = not logs_output()  # the journal has the name for each seq, until it is erased

    @property
    def problem(self) -> str | None:
        """Why a member might not get in, or the lock not shut. It names no one."""
        return (self._lock and self._lock.problem) or self._flaw or self._failure

    @property
    def is_in_touch(self) -> bool:
        """Whether a door both speaks to this relay and answers it."""
        if not self._lock:
            return any(connection.is_heard for connection in self._subscriber.connections)
        return any(reporter.is_answered for reporter in self._reporters)

    def tend(self) -> None:
        """Watch the set-up, and report to the doors. Call it several times a second."""
        if time.monotonic() >= self._checked_at + STATUS_INTERVAL:
            self._check_set_up()
        for reporter in self._reporters:
            reporter.advance(self.problem, self._limits, self._keep_holding(reporter))

    def sign_off(self) -> None:
        for reporter in self._reporters:
            reporter.sign_off()

    def handle(self, event: Event) -> str:
        """Open if all is in order. Returns the line for the log."""
        try:
            refusal = self._open_if_allowed(event)
        except DoorsightError as error:
            return self._conclude(event, "Failed", str(error).rstrip("."))
        if refusal:
            return self._conclude(event, "Refused", refusal)
        grounds = "fresh, and from the workstation" if event.type == "opened" else "fresh, live and allowed"
        return self._conclude(event, "Granted", grounds if self._lock else f"{grounds} (dry run)")

    def _conclude(self, event: Event, result: Literal["Granted", "Refused", "Failed"], reason: str) -> str:
        """Tell the event's door what was done, and return the line for the log."""
        for reporter in self._reporters:
            if reporter.connection.door == event.door:
                reporter.note_outcome(event, opened=result == "Granted", reason=reason)
        if event.person and self._shows_names:
            who = event.person
        else:
            who = "an opening by hand" if event.type == "opened" else "someone"
        return printable(f"{timestamp()} {result} {who} at {event.door}, seq {event.seq}: {reason}.")

    def _check_set_up(self) -> None:
        flaw = self._find_flaw()
        if flaw and flaw != self._flaw:
            log.warning("%s", flaw)
        self._flaw = flaw
        self._checked_at = time.monotonic()
        with suppress(DoorsightError):  # The flaw says that the rules can't be read.
            self._limits = leftover(self._rules())

    def _keep_holding(self, reporter: Reporter) -> int | None:
        """Keep the lock open for as long as this door renews its hold. Returns the hold's event, while it lasts."""
        hold = self._hold
        if not self._lock or not hold or hold.door != reporter.connection.door:
            return None
        renewal = reporter.renewal
        until = min(renewal.until, hold.ends_at) if renewal and renewal.seq == hold.seq else None
        if not self._lock.hold(until):
            self._hold = None
            return None
        return hold.seq

    def _rules(self) -> Sequence[AllowRule]:
        return checked_rules(self._read_rules())

    def _objection(self, event: Event) -> str | None:
        """Why this relay, by its own settings, does not open."""
        try:
            rules = self._rules()
        except DoorsightError as error:  # the edit that broke the file may have been meant to shut this person out
            return f"the rules can't be read. {str(error).rstrip('.')}"
        if event.hold_seconds and self._settings.command and not self._settings.lock_command:
            return "it has no lock_command, so it could not end a hold"
        if event.type == "opened":  # this relay may follow doors whose lock it is not
            return None if any(rule.holds_at(event.door) for rule in rules) else "no rule names this door"
        return refusal(rules, event.person or "", event.door)

    def _open_if_allowed(self, event: Event) -> str | None:
        """Returns why it did not open, or None if it did."""
        verdict = self._judge.open_now(event, self._objection)
        if verdict.refusal or not self._lock:
            return verdict.refusal
        check_programs(self._settings.command, self._settings.lock_command)
        self._failure = None
        hold_seconds = min(event.hold_seconds or 0, MAX_HOLD_SECONDS) if event.type == "opened" else 0
        try:
            self._lock.pulse(event, verdict.expires_at, at_least=min(hold_seconds, LEASE_SECONDS))
        except DoorsightError as error:
            self._failure = None if self._lock.problem else f"The latest unlocking failed. {error}"
            raise
        if hold_seconds:
            happened_at = verdict.expires_at - self._settings.max_age_seconds
            self._hold = HeldOpen(event.door, event.seq, happened_at + hold_seconds)
        return None

    def _find_flaw(self) -> str | None:
        try:
            rules = self._rules()
            if self._lock:
                check_programs(self._settings.command, self._settings.lock_command)
        except DoorsightError as error:
            return f"Nobody gets in. {error}"
        return None if rules else NO_RULE


def check_startable(settings: RelaySettings, rules: Sequence[AllowRule], *, dry_run: bool) -> None:
    if not settings.keys and not dry_run:
        raise DoorsightError(
            "Without keys any program could pose as the door: run `doorsight keys`, and pass relay.client as --keys."
        )
    if not checked_rules(rules):
        raise DoorsightError(NO_RULE)


def run_relay(
    settings: RelaySettings,
    rules: Callable[[], Sequence[AllowRule]],
    report: Callable[[str], None],
    *,
    dry_run: bool,
    config: Path | None = None,
) -> None:
    """Serve until a signal asks to stop, and lock however it ends."""
    check_startable(settings, rules(), dry_run=dry_run)
    with ExitStack() as stack:
        subscriber = stack.enter_context(Subscriber(settings.endpoints or DEFAULT_ENDPOINT, keys=settings.keys))
        messages = stack.enter_context(serving(subscriber, is_ready=False))
        lock = None
        after_locking = stack.enter_context(ExitStack())  # It is entered before the lock, so it is left after it.
        watchdog = stack.enter_context(closing(PatientWatchdog(MAX_TURN_SECONDS)))
        if not dry_run:
            switch = open_switch(settings)
            stack.enter_context(_never_suspended())
            stack.enter_context(noting(config, settings))
            lock = stack.enter_context(closing(Lock(switch, settings.pulse_seconds)))
        relay = Relay(settings, subscriber, lock, rules)
        after_locking.callback(relay.sign_off)
        systemd = Notifier()
        doors_heard = set()
        is_ready = False
        for message in messages:
            if isinstance(message, Event):
                if message.type != "watched":  # A live view means that no one is at the door.
                    report(relay.handle(message))
            elif message and message.door not in doors_heard:
                doors_heard.add(message.door)
                log.info("Following the door %s.", printable(message.door))
            relay.tend()
            watchdog.note_turn()
            systemd.status(relay.problem or ("Following its door." if relay.is_in_touch else "No door answers."))
            can_lock = not (lock and lock.problem)
            if not is_ready and relay.is_in_touch and can_lock:
                is_ready = True
                systemd.ready()


@contextmanager
def _never_suspended() -> Iterator[None]:
    """A process that its terminal has stopped can't end a pulse."""
    handlers: dict[str, Any] = {
        "SIGTSTP": lambda *_: log.warning("A relay can't be suspended, as its lock could stay open: use Ctrl-C."),
        "SIGTTOU": signal.SIG_IGN,
    }
    numbers = {getattr(signal, name): handler for name, handler in handlers.items() if hasattr(signal, name)}
    previous = {number: signal.signal(number, handler) for number, handler in numbers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
