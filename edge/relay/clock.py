"""The time of day, when it can be believed. Most boards have no clock battery, and start in the past."""

import time
from datetime import datetime, tzinfo
from pathlib import Path

from doorsight.edge.bus.protocol import steady_time

SYNC_MARK = Path("/run/systemd/timesync/synchronized")  # systemd-timesyncd touches it at each synchronization
TOLERANCE = 120.0


class WallClock:
    """Believes the wall clock from a synchronization on, for as long as it keeps step with the steady clock."""

    def __init__(self, *, trusted: bool) -> None:
        self._mark: float | None = None
        self._offset = time.time() - steady_time() if trusted else None

    def check(self) -> bool:
        """Whether the clock can be believed. Call it often, so that a jump is told apart from a synchronization."""
        offset = time.time() - steady_time()
        try:
            mark = SYNC_MARK.stat().st_mtime
        except OSError:
            mark = None
        if mark is not None and mark != self._mark and mark <= time.time() + TOLERANCE:
            self._mark, self._offset = mark, offset
        if self._offset is None or abs(offset - self._offset) > TOLERANCE:
            return False
        self._offset = offset  # drift that is corrected in small steps is no jump
        return True

    def now(self, zone: tzinfo | None) -> datetime | None:
        return datetime.fromtimestamp(time.time(), zone) if self.check() else None
