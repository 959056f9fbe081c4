"""Dates as spreadsheets spell them. One that can be read in two ways is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Literal

Order = Literal["day first", "month first"]

MIDNIGHT = re.compile(r"[ t]+(?:0?0:00(?::00(?:\.0+)?)?z?|12:00(?::00)? ?am)$")
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?|(20\d\d)(\d\d)(\d\d)", re.ASCII)
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|[2-9]\d)", re.ASCII)
WORDED = [f"{start} {year}" for start in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")]


def read_date(text: str, order: Order | None = None) -> date:
    """`order` settles a date like 03/04/2027. Raises ValueError, with the remedy."""
    readings = _readings(text)
    days = {readings[order]} if order and len(readings) > 1 else set(readings.values())
    if not days and text.isdecimal() and len(text) == 5:  # spreadsheets count days from 1900 or from 1904
        raise ValueError(f"{text!r} is not a date: format the cell as a date in the spreadsheet, or write 2027-03-01")
    if not days:
        raise ValueError(f"{text!r} is not a date: write it like 2027-03-01 or 1 Mar 2027")
    if len(days) > 1:
        choices = " or ".join(f"{day.day} {day:%b %Y}" for day in sorted(days))
        raise ValueError(f"the date {text!r} is ambiguous: write {choices}")
    return days.pop()


def order_of(texts: Iterable[str]) -> Order | None:
    """The order that a file's dates show, as 25/03/2027 does, unless they show both."""
    found = [_readings(text) for text in texts if "." not in text]
    orders = {order for readings in found if len(readings) == 1 for order in readings if order}
    return orders.pop() if len(orders) == 1 else None


def _readings(text: str) -> dict[Order | None, date]:
    tidy = WEEKDAY.sub("", MIDNIGHT.sub("", text.lower().strip()))
    numbers: dict[Order | None, tuple[int, ...]] = {}
    if found := YEAR_FIRST.fullmatch(tidy):
        numbers[None] = tuple(int(part) for part in found.groups() if part)
    elif (found := YEAR_LAST.fullmatch(tidy)) and (found[2] != "-" or len(found[4]) == 4):  # 27-03-21 may start with it
        first, second, year = int(found[1]), int(found[3]), int(found[4]) + 2000 * (len(found[4]) == 2)
        numbers["day first"] = year, second, first
        if found[2] != ".":  # no spreadsheet puts the month first with dots
            numbers["month first"] = year, first, second
    readings: dict[Order | None, date] = {}
    for order, (year, month, day) in numbers.items():
        with suppress(ValueError):
            readings[order] = date(year, month, day)
    words = " ".join(re.split(r"[-/., ]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=sep)t\b", "", tidy)))
    for form in WORDED if re.search("[a-z]", words) else ():
        with suppress(ValueError):
            return {None: datetime.strptime(words, form).date()}
    return readings
