"""Limits in time: how hours are written, whether a moment is within them, and whether the clock can be believed."""

import re
import time
from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from doorsight.edge.system.timing import steady_time

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES
DAY_NAME = "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
DAY_RUN = rf"(?:{DAY_NAME})(?:-(?:{DAY_NAME}))?"
CLOCK_TIME = r"(?:[01]?\d|2[0-3]|24(?=:00)):[0-5]\d"
HOURS = re.compile(rf"({DAY_RUN}(?:,{DAY_RUN})*)?\s*(?:({CLOCK_TIME})-({CLOCK_TIME}))?", re.ASCII)
DAWN = 7 * 60

SYNC_MARK = Path("/run/systemd/timesync/synchronized")  # systemd-timesyncd touches it at each synchronization
CLOCK_TOLERANCE = 120.0


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    """When someone may enter. A limit that is None does not apply. Raises ValueError for one that is unclear."""

    hours: tuple[str, ...] | None = None  # such as "Mon-Fri 08:00-18:00"; any one is enough
    first_day: date | None = None
    last_day: date | None = None

    def __post_init__(self) -> None:
        weekly_spans(self.hours or ())
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError(f"it ends on {self.last_day}, before it starts on {self.first_day}")

    @property
    def needs_clock(self) -> bool:
        return (self.hours, self.first_day, self.last_day) != (None, None, None)

    def objection(self, now: datetime | None) -> str | None:
        """Why this is no time to enter. `now` is the site's local time, or None if the clock can't be believed."""
        if not self.needs_clock:
            return None
        if now is None:
            return "the rule depends on the time, and the clock is not synchronized (see trust_clock)"
        if self.first_day and now.date() < self.first_day:
            return f"access starts on {self.first_day}"
        if self.last_day and now.date() > self.last_day:
            return f"access ended on {self.last_day}"
        minute = now.weekday() * DAY_MINUTES + now.hour * 60 + now.minute
        if self.hours is None or any((minute - at) % WEEK_MINUTES < length for at, length in weekly_spans(self.hours)):
            return None
        return "outside the allowed hours"


class _Hours(NamedTuple):
    text: str
    days: str | None
    start: str | None
    end: str | None


def weekly_spans(hours: Sequence[str]) -> list[tuple[int, int]]:
    """Read entries like "Mon-Wed,Sat 22:00-06:00" as (start, length), in minutes from Monday 00:00.

    Days or times may be left out, unless a reader could take them from another entry.
    """
    entries, spans = [_parse(text) for text in hours], []
    for index, entry in enumerate(entries):
        lends_days = [other for other in entries if other.days and not entry.days]
        lends_times = [other for other in entries[index:] if other.start and not entry.start]
        if other := next(iter(lends_days + lends_times), None):
            raise ValueError(
                f"{entry.text!r} beside {other.text!r} is ambiguous: give each entry both its days and its times, "
                'like "Mon-Fri 08:00-18:00", "Mon-Sun 07:00-09:00" or "Sat 00:00-24:00"'
            )
        start, end = _minutes(entry.start or "00:00"), _minutes(entry.end or "24:00")
        for run in (entry.days or "mon-sun").split(","):
            numbers = [DAYS.index(name[:3]) for name in run.split("-")]
            for offset in range((numbers[-1] - numbers[0]) % 7 + 1):
                day = (numbers[0] + offset) % 7
                spans.append((day * DAY_MINUTES + start, (end - start) % DAY_MINUTES or DAY_MINUTES))
    return spans


@lru_cache(maxsize=4096)  # many people have the same hours, and each reading of a bundle checks them all
def _parse(text: str) -> _Hours:
    tidy = re.sub(r" ?([-,]) ?", r"\1", " ".join(text.lower().replace("\N{EN DASH}", "-").split()))
    found = HOURS.fullmatch(tidy) if tidy else None
    if not found or (found[2] and _minutes(found[2]) in (_minutes(found[3]), DAY_MINUTES)):  # never, or always?
        raise ValueError(f'{text!r} is not a span of hours: write it like "Mon-Fri 08:00-18:00"')
    if found[2] and _may_mean_afternoon(found[2], found[3]):
        raise ValueError(
            f'{text!r} is ambiguous, and would open at night: use the 24-hour clock with two digits, like "09:00-17:00"'
            ' or "22:00-06:00", and split a span from one morning to the next at 24:00'
        )
    return _Hours(text, found[1], found[2], found[3])


def _may_mean_afternoon(start_text: str, end_text: str) -> bool:
    """Whether someone who thinks in the 12-hour clock may have written this for daytime, as 9:00-5:00 or 1:00-5:00."""
    start, end, noon = _minutes(start_text), _minutes(end_text), DAY_MINUTES // 2
    if end < start:
        return 60 <= end < noon and start < end + noon and (start < noon + 60 or len(end_text) < len("00:00"))
    return 60 <= start < DAWN and end < noon + 60 and len(start_text) < len("00:00")


def _minutes(clock_time: str) -> int:
    hour, minute = clock_time.split(":")
    return int(hour) * 60 + int(minute)


def time_zone(name: str | None) -> tzinfo | None:
    """None stands for the system's zone. Raises ValueError for a name that is not known."""
    if name is None:
        return None
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(f'{name!r} is not a time zone: write it like "Europe/Berlin"') from error


class WallClock:
    """Believes the wall clock from a synchronization on, for as long as it keeps step with the steady clock.

    Most boards have no clock battery, and start in the past.
    """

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
        if mark is not None and mark != self._mark and mark <= time.time() + CLOCK_TOLERANCE:
            self._mark, self._offset = mark, offset
        if self._offset is None or abs(offset - self._offset) > CLOCK_TOLERANCE:
            return False
        self._offset = offset  # drift that is corrected in small steps is no jump
        return True

    def now(self, zone: tzinfo | None) -> datetime | None:
        return datetime.fromtimestamp(time.time(), zone) if self.check() else None
