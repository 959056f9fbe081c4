"""The relay: for each event, decide whether to open, act, and say why."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing

from doorsight.edge.bus.subscriber import Subscriber, serving
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Event, timestamp
from doorsight.edge.relay.lock import Lock
from doorsight.edge.relay.rules import Rule, refusal
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.relay.switches import open_switch
from doorsight.edge.schedule import WallClock
from doorsight.edge.text import printable

log = logging.getLogger(__name__)

REFUSALS = {"spoof": "the face is a print or a screen", "unverified": "they left before the door could verify them"}


class Relay:
    """With no lock, it is a dry run. `rules` is called for every person, so a change of rules counts at once."""

    def __init__(
        self, settings: RelaySettings, subscriber: Subscriber, lock: Lock | None, rules: Callable[[], Iterable[Rule]]
    ) -> None:
        self.clock = WallClock(trusted=settings.trust_clock)
        self._settings = settings
        self._subscriber = subscriber
        self._lock = lock
        self._rules = rules
        self._seen: deque[tuple[str, str, int]] = deque(maxlen=1024)  # one door may be reached by two addresses

    def handle(self, event: Event) -> str:
        """Open if all is in order. Returns the line for the log."""
        try:
            reason = self._objection(event) or self._open_if_fresh(event)
        except DoorsightError as error:
            verdict, reason = "Failed", str(error).rstrip(".")
        else:
            verdict = "Refused" if reason else "Granted"
        reason = reason or f"fresh, live and allowed{'' if self._lock else ' (dry run)'}"
        who = event.person or "someone"
        return printable(f"{timestamp()} {verdict} {who} at {event.door}, seq {event.seq}: {reason}.")

    def _objection(self, event: Event) -> str | None:
        if event.type != "recognized" or not event.person:
            return REFUSALS.get(event.type, "the face is unknown")
        if event.recording and self._lock and not self._settings.recordings:
            return "the event is from a recording, or the camera is being aimed"
        if event.caught_up:
            return "the event is old, as it was caught up from the journal"
        if (identity := (event.door, event.journal, event.seq)) in self._seen:
            return "the event is a repeat"
        self._seen.append(identity)
        if event.liveness != "live":
            return "the door could not check that the face is live"
        try:
            rules = list(self._rules())
        except DoorsightError as error:  # the edit that broke the file may have been meant to shut this person out
            return f"the rules can't be read. {str(error).rstrip('.')}"
        return refusal(rules, event.person, event.door, self.clock.now(self._settings.zone()))

    def _open_if_fresh(self, event: Event) -> str | None:
        limit, asked_at = self._settings.max_age_seconds, time.monotonic()
        age = self._subscriber.age(event, limit)
        if age is None:
            return "the event may be old, as the door's catch-up socket did not vouch for it"
        if age > limit:
            return f"the event is {age:.1f} s old"
        if self._lock:
            self._lock.pulse(event, too_late_at=asked_at + limit - age)
        return None


def run_relay(
    settings: RelaySettings, rules: Callable[[], Iterable[Rule]], report: Callable[[str], None], *, dry_run: bool
) -> None:
    """Serve until a signal asks to stop, and lock however it ends."""
    if not settings.keys and not dry_run:
        raise DoorsightError(
            "Without keys any program could pose as the door: run `doorsight keys`, and pass relay.client as --keys."
        )
    if not list(rules()):
        raise DoorsightError("No rule lets anyone in: add a [[relay.allow]] table, or pass --allow NAME or --everyone.")
    with ExitStack() as stack:
        subscriber = stack.enter_context(Subscriber(settings.endpoints or DEFAULT_ENDPOINT, keys=settings.keys))
        messages = stack.enter_context(serving(subscriber))
        lock = None if dry_run else stack.enter_context(closing(Lock(open_switch(settings), settings.pulse_seconds)))
        relay = Relay(settings, subscriber, lock, rules)
        if not relay.clock.check() and any(rule.hours or rule.until for rule in rules()):
            log.warning("The clock is not synchronized: until it is, rules with hours or an end date admit nobody.")
        heard = set()
        for message in messages:
            relay.clock.check()
            if isinstance(message, Event):
                report(relay.handle(message))
            elif message and message.door not in heard:
                heard.add(message.door)
                log.info("Following the door %s.", printable(message.door))


def switch_off(settings: RelaySettings) -> None:
    """Lock, for a relay that was killed and could not."""
    with closing(open_switch(settings)) as switch:
        switch.off()
