"""The times that people type to ask for a stretch of history."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from doorsight.edge.errors import DoorsightError
from doorsight.edge.schedule import DAY_NAME, DAYS
from doorsight.site.access.dates import read_date

Moment = str | date | datetime

UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
AGO = re.compile(r"(\d{1,5}) ?(m|min|minutes?|h|hours?|d|days?|w|weeks?)(?: ago)?", re.ASCII)
DAY_AND_TIME = re.compile(r"(.*?)[ t]?\b([01]?\d|2[0-3]):([0-5]\d)", re.ASCII)
ALIASES = {"last night": "yesterday 18:00", "last week": "7 days ago"}


def seconds_of(moment: Moment, zone: tzinfo, *, is_end: bool = False) -> float:
    """Since 1970. A day without a time means its start, or with `is_end` its end."""
    try:
        found = _read(moment, datetime.now(zone)) if isinstance(moment, str) else moment
        if not isinstance(found, datetime):
            found = datetime.combine(found, time.max if is_end else time.min)
        return (found if found.tzinfo else found.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError) as error:
        raise DoorsightError(f'{error}; yesterday, monday, "3 days ago" and "today 18:00" will do too.') from error


def _read(typed: str, now: datetime) -> date | datetime:
    text = " ".join(typed.lower().split())
    text = ALIASES.get(text, text)
    ago = AGO.fullmatch(text)
    if ago:
        number, unit = ago.groups()
        return now.astimezone(timezone.utc) - timedelta(**{UNITS[unit[0]]: int(number)})
    if re.match(r"\d{4}-\d\d-\d\d[ t]\d\d:", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    day_and_time = DAY_AND_TIME.fullmatch(text)
    if day_and_time:
        day, hour, minute = day_and_time.groups()
        return datetime.combine(_day(day.strip() or "today", now.date()), time(int(hour), int(minute)))
    return _day(text, now.date())


def _day(text: str, today: date) -> date:
    if text == "today":
        return today
    if text == "yesterday":
        return today - timedelta(days=1)
    weekday = re.fullmatch(f"(last )?({DAY_NAME})", text)
    if not weekday:
        return read_date(text)
    days_ago = (today.weekday() - DAYS.index(weekday[2][:3])) % 7
    if days_ago == 0 and weekday[1]:  # On a Monday, "monday" is today, and "last monday" is not.
        days_ago = 7
    return today - timedelta(days=days_ago)
