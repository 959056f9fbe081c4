"""A lock that opens for a set time."""

import logging
import threading
import time

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event
from doorsight.edge.relay.switches import Switch

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0


class Lock:
    """Locks at the start, after each pulse and at the end. A thread times the pulse, so no wait can stretch it."""

    def __init__(self, switch: Switch, pulse_seconds: float) -> None:
        self.problem: str | None = None  # why it could not be locked, until it has been
        self._switch = switch
        self._pulse_seconds = pulse_seconds
        self._changed = threading.Condition()
        self._lock_at: float | None = None
        self._pulse_ends_at = 0.0
        self._closing = False
        self._lock()
        self._timer = threading.Thread(target=self._keep_time, name="pulse", daemon=True)
        self._timer.start()

    def pulse(self, event: Event, too_late_at: float, at_least: float = 0) -> None:
        """Unlock, unless `time.monotonic()` passes `too_late_at` first, as it may while a slow lock command runs.

        It stays unlocked for `at_least` so many seconds, if that is longer than a pulse.
        """
        with self._changed:
            if self.problem:
                self._lock()  # the fault may have just gone
            if self.problem:
                raise DoorsightError(f"It is not unlocked while it can't be locked. {self.problem}")
            if time.monotonic() > too_late_at:
                raise DoorsightError("The event grew too old while the lock was busy.")
            try:
                self._switch.on(event)
            finally:  # a command that failed may have unlocked all the same
                now = time.monotonic()
                self._pulse_ends_at = now + self._pulse_seconds
                self._lock_at = max(self._pulse_ends_at, now + at_least, self._lock_at or 0)
                self._changed.notify()

    def hold(self, until: float | None = None) -> bool:
        """Move the moment of locking, but cut no pulse short. It never unlocks: False means that it has locked."""
        with self._changed:
            if self._lock_at is None or self.problem:
                return False
            if until is not None:
                self._lock_at = max(self._pulse_ends_at, until)
                self._changed.notify()
            return True

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._timer.join()
        try:
            self._switch.off()
        finally:
            self._switch.close()

    def _keep_time(self) -> None:
        with self._changed:
            while not self._closing:
                if self._lock_at is None:
                    self._changed.wait()
                elif time.monotonic() < self._lock_at:
                    self._changed.wait(self._lock_at - time.monotonic())
                else:
                    self._lock()

    def _lock(self) -> None:
        try:
            self._switch.off()
            self._lock_at = None
            self.problem = None
        except Exception as error:  # whatever it is, the door is open and this thread must live to try again
            self._lock_at = time.monotonic() + RETRY_SECONDS
            problem = f"Locking failed, and is tried again: {error}"
            if problem != self.problem:
                self.problem = problem
                log.error("%s", problem)
