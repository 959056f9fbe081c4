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
    if found := AGO.fullmatch(text):
        return now.astimezone(timezone.utc) - timedelta(**{UNITS[found[2][0]]: int(found[1])})
    if re.match(r"\d{4}-\d\d-\d\d[ t]\d\d:", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    if found := DAY_AND_TIME.fullmatch(text):
        return datetime.combine(_day(found[1].strip() or "today", now.date()), time(int(found[2]), int(found[3])))
    return _day(text, now.date())


def _day(text: str, today: date) -> date:
    if text in ("today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    if found := re.fullmatch(f"(last )?({DAY_NAME})", text):
        return today - timedelta(days=(today.weekday() - DAYS.index(found[2][:3])) % 7 or 7 * bool(found[1]))
    return read_date(text)
