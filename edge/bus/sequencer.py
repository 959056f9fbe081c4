"""Putting one door's events in order, each once, from a live feed with holes and from pages of its journal."""

import logging
from collections import deque

from doorsight.edge.bus.protocol import Position, Replay, Reply
from doorsight.edge.events import Event, Message, Runs, Status, Unfamiliar
from doorsight.edge.text import printable

log = logging.getLogger(__name__)

MISFITS = 100


class Sequencer:
    """Every method returns the messages that can now be handed on."""

    def __init__(self, since: int | None) -> None:
        self._since = since
        self._door = ""
        self._journal = ""
        self._done = 0  # Every event up to this number has been handed on, or is known to be gone.
        self._latest = 0  # The highest number that the door is known to have given.
        self._stated = 0  # The number in the latest status.
        self._held: deque[Event | Unfamiliar] = deque()  # Live events that wait behind a hole.
        self._runs: Runs = ()
        # These are repeats, or belong to a journal that no status has announced yet.
        self._misfits: deque[Event | Unfamiliar] = deque(maxlen=MISFITS)

    @property
    def missing(self) -> Replay | None:
        """The first hole. It ends before the next live event, so that one is never fetched twice."""
        until = self._held[0].seq - 1 if self._held else self._latest
        return Replay(self._done, until) if until > self._done else None

    def take(self, message: Message | Unfamiliar) -> list[Message]:
        if not message.journal:  # its number means nothing without one
            return [] if isinstance(message, Unfamiliar) else [message]
        if not self._journal:
            self._start_at(message)
        if isinstance(message, Status):
            return self._take_status(message) + self._release()
        if not self._hold(message):
            self._misfits.append(message)
        return self._release()

    def fill(self, reply: Reply) -> list[Message] | None:
        """Take a page of the journal. None means that it was no help."""
        hole = self.missing
        if not hole or reply.journal != self._journal or reply.until <= hole.since:
            return None
        until = min(reply.until, hole.until)
        found: list[Message] = [event for event in reply.events if hole.since < event.seq <= until]
        gone = until - hole.since - len(found)
        if gone:
            log.info("%d events of %s have expired or were erased, or need a later doorsight.", gone, self._door)
        self._done = until
        return found + self._release()

    def give_up(self) -> list[Message]:
        """Go on without the events that are missing."""
        lost = self._latest - self._done - len(self._held)
        if lost:
            log.warning("Missed %d events of %s after number %d, and can't fetch them.", lost, self._door, self._done)
        ready: list[Message] = [event for event in self._held if isinstance(event, Event)]
        self._held.clear()
        self._done = self._latest
        return ready

    def _start_at(self, first: Message | Unfamiliar) -> None:
        if self._since is not None:
            start = self._since
        elif isinstance(first, Status):
            start = first.seq
        else:
            start = first.seq - 1
        self._door = printable(first.door)
        self._journal = first.journal
        self._done = max(start, 0)
        self._latest = self._done

    def _hold(self, event: Event | Unfamiliar) -> bool:
        """Returns whether the event is new."""
        is_new = event.journal == self._journal and event.seq > self._latest
        if is_new:
            self._held.append(event)
            self._latest = event.seq
        return is_new

    def _take_status(self, status: Status) -> list[Message]:
        ready: list[Message] = []
        known = self._latest
        if status.journal == self._journal and status.runs and self._latest <= status.seq:
            # Events since the last status may be of the run that this one is the first to name. They show no restore.
            known = max(self._stated, min(self._latest, status.runs[-1][1]))
        agreed = Position(self._journal, known, self._runs).within(status.journal, status.runs).seq
        shared = min(agreed if agreed < known else self._latest, status.seq)
        if shared < self._latest:
            log.warning("The journal of %s was restored or replaced: this goes on from event %d.", self._door, shared)
            ready = self._fall_back(shared)
        self._journal = status.journal
        self._runs = status.runs
        self._stated = status.seq
        while self._misfits:
            self._hold(self._misfits.popleft())
        self._latest = max(self._latest, status.seq)
        return [*ready, status]

    def _fall_back(self, shared: int) -> list[Message]:
        """What came after number `shared` is no longer in the door's journal."""
        still_valid = deque(event for event in self._held if event.seq <= shared)
        done = min(self._done, shared)
        # The live events after that number did happen, so they are handed on, without those that are missing.
        self._held = deque(event for event in self._held if event.seq > shared)
        self._done = max(self._done, shared)
        ready = self.give_up()
        self._held = still_valid
        self._done = done
        self._latest = shared
        return ready

    def _release(self) -> list[Message]:
        ready: list[Message] = []
        while self._held and self._held[0].seq == self._done + 1:
            event = self._held.popleft()
            if isinstance(event, Event):
                ready.append(event)
            self._done += 1
        return ready
