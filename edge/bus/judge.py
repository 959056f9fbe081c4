"""The one check of whether an event means "open now". The relay, the card reader and the MQTT bridge all use it."""

import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.events import Event
from doorsight.edge.wording import why_shut

REPEAT = "the event is a repeat"
REMEMBERED_EVENTS = 1024


class Verdict(NamedTuple):
    refusal: str | None  # None means yes
    expires_at: float = 0.0  # by `time.monotonic()`; after that moment a yes must not be acted on


class EventJudge:
    """Judges the events of one subscriber. With `recordings`, a door that plays a file or is being aimed counts too."""

    def __init__(self, subscriber: Subscriber, max_age_seconds: float, *, recordings: bool = False) -> None:
        self._subscriber = subscriber
        self._max_age_seconds = max_age_seconds
        self._accepts_recordings = recordings
        self._seen: deque[Event] = deque(maxlen=REMEMBERED_EVENTS)  # One door may be reached by two addresses.

    def open_now(self, event: Event, objection: Callable[[Event], str | None] | None = None) -> Verdict:
        """Yes, once, for a fresh event of a live face that the door allows, or of an opening by hand.

        `objection` gives the caller's own reason to refuse, if any. It is asked before the door is, because the door
        takes a question about an event's age as a sign that someone will act on the event.
        """
        refusal = self._refusal(event)
        if not refusal and objection:
            refusal = objection(event)
        if refusal:
            return Verdict(refusal)
        return self.freshness(event)

    def freshness(self, event: Event) -> Verdict:
        """Yes if the door vouches that an event of any type has just happened. That alone opens nothing."""
        asked_at = time.monotonic()
        age = self._subscriber.age(event, self._max_age_seconds)
        if age is None:
            return Verdict("the event may be old, as the door's catch-up socket did not vouch for it")
        if age > self._max_age_seconds:
            return Verdict(f"the event is {age:.1f} s old")
        return Verdict(None, expires_at=asked_at + self._max_age_seconds - age)

    def _refusal(self, event: Event) -> str | None:
        reason = why_shut(event)
        if reason:
            return reason
        if event.recording and not self._accepts_recordings:
            return "the event is from a recording, or the camera is being aimed"
        if event.caught_up:
            return "the event is old, as it was caught up from the journal"
        if event in self._seen:
            return REPEAT
        self._seen.append(event)
        return None
