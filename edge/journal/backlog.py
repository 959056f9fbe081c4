"""Events that wait in memory while the journal can't be written, as on a full disk."""

import logging
from collections import deque

from doorsight.edge.events import Event
from doorsight.edge.journal.writer import Journal, JournalError

log = logging.getLogger(__name__)

MAX_WAITING = 1000
DAMAGE_NOTE = "The journal was damaged and has been replaced: check the disk."
LOST_NOTE = "{} decisions were lost while the journal could not be written; no lock opened for them."


class Backlog:
    """Writes events to a journal in the order in which they came. Its methods are for one thread."""

    def __init__(self, journal: Journal) -> None:
        self.fault: str | None = None  # why the journal can't be written
        self._journal = journal
        self._waiting: deque[Event] = deque(maxlen=MAX_WAITING)

    @property
    def problems(self) -> list[str]:
        problems = []
        if self.fault:
            problems.append(self.fault)
        if self._journal.was_damaged:
            problems.append(DAMAGE_NOTE)
        if self._journal.lost:
            problems.append(LOST_NOTE.format(self._journal.lost))
        return problems

    def write_now(self, event: Event) -> Event | None:
        """The event with its number, or None if it is not in the journal."""
        self._write_waiting()
        if self._waiting:
            return None
        # A first failure may have put a new journal in the place of a damaged one.
        return self._write(event) or self._write(event)

    def write_later(self, event: Event) -> None:
        dropped = 1 if len(self._waiting) == MAX_WAITING else 0
        self._waiting.append(event)
        self._journal.note_unwritten(len(self._waiting), dropped)

    def tidy(self) -> None:
        """Write what waits, and delete the events that have expired."""
        self._write_waiting()
        try:
            self._journal.prune()
        except JournalError as error:
            self._note_fault(str(error))
            return
        if not self._waiting:
            self._note_fault(None)

    def close(self) -> None:
        self._write_waiting()
        if self._waiting:
            log.error("%s", LOST_NOTE.format(len(self._waiting)))

    def _write_waiting(self) -> None:
        while self._waiting and self._write(self._waiting[0]):
            self._waiting.popleft()
            self._journal.note_unwritten(len(self._waiting))

    def _write(self, event: Event) -> Event | None:
        try:
            written = self._journal.append(event)
        except JournalError as error:
            self._note_fault(str(error))
            return None
        self._note_fault(None)
        return written

    def _note_fault(self, fault: str | None) -> None:
        if fault and fault != self.fault:
            log.error("%s No decision is published until it is in the journal.", fault)
        elif self.fault and not fault:
            log.info("The journal can be written again.")
        self.fault = fault
