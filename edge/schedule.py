"""Limits in time: how hours are written, whether a moment is within them, and whether the clock can be believed."""

import re
import time
from contextlib import suppress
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

# Minutes from midnight
ONE_AM = 60
DAWN = 7 * 60
NOON = 12 * 60
ONE_PM = 13 * 60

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
        if self.hours is None:
            return None
        minute = now.weekday() * DAY_MINUTES + now.hour * 60 + now.minute
        for start, length in weekly_spans(self.hours):
            minutes_since_start = (minute - start) % WEEK_MINUTES
            if minutes_since_start < length:
                return None
        return "outside the allowed hours"


class _Hours(NamedTuple):
    text: str
    days: str  # Like the times, it is empty if it was left out.
    start: str
    end: str


@lru_cache(maxsize=4096)  # Each reading of a policy checks everyone's hours.
def weekly_spans(hours: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
    """Read entries like "Mon-Wed,Sat 22:00-06:00" as (start, length), in minutes from Monday 00:00.

    Days or times may be left out, unless a reader could take them from another entry.
    """
    entries = [_parse(text) for text in hours]
    _refuse_ambiguous(entries)
    spans = []
    for entry in entries:
        start = _minutes(entry.start or "00:00")
        end = _minutes(entry.end or "24:00")
        length = (end - start) % DAY_MINUTES or DAY_MINUTES
        for day in _day_numbers(entry.days or "mon-sun"):
            spans.append((day * DAY_MINUTES + start, length))
    return tuple(spans)


def _refuse_ambiguous(entries: list[_Hours]) -> None:
    """A reader could take an entry's missing days from any other entry, and its missing times from a later one."""
    for index, entry in enumerate(entries):
        lenders = []
        if not entry.days:
            lenders += [other for other in entries if other.days]
        if not entry.start:
            lenders += [other for other in entries[index:] if other.start]
        if lenders:
            raise ValueError(
                f"{entry.text!r} beside {lenders[0].text!r} is ambiguous: give each entry both its days and its times, "
                'like "Mon-Fri 08:00-18:00", "Mon-Sun 07:00-09:00" or "Sat 00:00-24:00"'
            )


def _day_numbers(days: str) -> list[int]:
    """Monday is 0. A run such as "sat-mon" may go on into the next week."""
    numbers = []
    for run in days.split(","):
        ends = [DAYS.index(name[:3]) for name in run.split("-")]
        count = (ends[-1] - ends[0]) % 7 + 1
        numbers += [(ends[0] + offset) % 7 for offset in range(count)]
    return numbers


@lru_cache(maxsize=4096)  # many people have the same hours, and each reading of a bundle checks them all
def _parse(text: str) -> _Hours:
    tidy = " ".join(text.lower().replace("\N{EN DASH}", "-").split())
    tidy = re.sub(r" ?([-,]) ?", r"\1", tidy)
    found = HOURS.fullmatch(tidy) if tidy else None
    days, start, end = found.groups("") if found else ("", "", "")
    # A span that ends as it starts, or starts at 24:00, could mean never or always.
    if not found or (start and _minutes(start) in (_minutes(end), DAY_MINUTES)):
        raise ValueError(f'{text!r} is not a span of hours: write it like "Mon-Fri 08:00-18:00"')
    if start and _may_mean_afternoon(start, end):
        raise ValueError(
            f'{text!r} is ambiguous, and would open at night: use the 24-hour clock with two digits, like "09:00-17:00"'
            ' or "22:00-06:00", and split a span from one morning to the next at 24:00'
        )
    return _Hours(text, days, start, end)


def _may_mean_afternoon(start_text: str, end_text: str) -> bool:
    """Whether someone who thinks in the 12-hour clock may have written this for daytime, as 9:00-5:00 or 1:00-5:00."""
    start = _minutes(start_text)
    end = _minutes(end_text)
    if end < start:
        ends_later_if_pm = ONE_AM <= end < NOON and start < end + NOON
        return ends_later_if_pm and (start < ONE_PM or _has_one_digit_hour(end_text))
    return ONE_AM <= start < DAWN and end < ONE_PM and _has_one_digit_hour(start_text)


def _has_one_digit_hour(clock_time: str) -> bool:
    return clock_time.index(":") == 1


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
        self._synchronized_at: float | None = None
        # The wall clock's lead over the steady clock, when it was last believed
        self._offset = time.time() - steady_time() if trusted else None

    def check(self) -> bool:
        """Whether the clock can be believed. Call it often, so that a jump is told apart from a synchronization."""
        offset = time.time() - steady_time()
        with suppress(OSError):
            synchronized_at = SYNC_MARK.stat().st_mtime
            is_in_future = synchronized_at > time.time() + CLOCK_TOLERANCE
            if synchronized_at != self._synchronized_at and not is_in_future:
                self._synchronized_at = synchronized_at
                self._offset = offset
        if self._offset is None or abs(offset - self._offset) > CLOCK_TOLERANCE:
            return False
        self._offset = offset  # Drift that is corrected in small steps is no jump.
        return True

    def now(self, zone: tzinfo | None) -> datetime | None:
        return datetime.fromtimestamp(time.time(), zone) if self.check() else None
