"""Dates as spreadsheets spell them. One that can be read in two ways is never guessed."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Literal

Order = Literal["day first", "month first", "year first"]

FIRST_YEAR = 1900
LAST_YEAR = 2199
NEVER = 9999  # the year by which databases say that there is no end
LAST_SHORT_YEAR = 49  # 70 might be 1970, 2070 or the Thai year 2570
FIRST_LEADING_YEAR = 20  # 15/03/27 is not taken for a day in 2015

MIDNIGHT = re.compile(r"[ t]+(?:0?0:00(?::00(?:\.0+)?)?z?|12:00(?::00)? ?am)$")
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=sep)t\b")
NUMBERS = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.ASCII)
# As 20270301, or with the signs for year, month and day of China, Japan or Korea.
YEAR_FIRST = re.compile(r"(20\d\d)(\d\d)(\d\d)|(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", re.ASCII)
WORDED = [f"{start} {year}" for start in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")]


class AmbiguousDate(ValueError):
    def __init__(self, text: str, days: Iterable[date]) -> None:
        choices = " or ".join(f"{day.day} {day:%b %Y}" for day in sorted(days))
        super().__init__(f"the date {text!r} is ambiguous: write {choices}")


def read_date(text: str, order: Order | None = None, *, is_stated: bool = False) -> date:
    """`order` settles a date like 03/04/2027. Raises ValueError, with the remedy.

    Only an order that the operator has stated settles whether 27/03/21 begins or ends with its year.
    """
    readings = _readings(text)
    if order in readings and (is_stated or "year first" not in readings):
        days = {readings[order]}
    else:
        days = set(readings.values())
    if not days and text.isdecimal() and len(text) == 5:  # Spreadsheets count days from 1900 or from 1904.
        raise ValueError(f"{text!r} is not a date: format the cell as a date in the spreadsheet, or write 2027-03-01")
    if not days:
        raise ValueError(f"{text!r} is not a date: write it like 2027-03-01 or 1 Mar 2027")
    if len(days) > 1:
        raise AmbiguousDate(text, days)
    day = days.pop()
    if not FIRST_YEAR <= day.year <= LAST_YEAR and day.year != NEVER:
        raise ValueError(f"the year of {text!r} is out of range: write it like 2027-03-01, by the Western calendar")
    return day


def order_of(texts: Iterable[str]) -> Order | None:
    """Whether a file's dates show the day or the month to be first, as 25/03/2027 does, unless they show both."""
    orders: set[Order] = set()
    for text in set(texts):
        readings = _readings(text)
        if len(readings) == 1 and "." not in text:
            orders.update(order for order in readings if order and order != "year first")
    return orders.pop() if len(orders) == 1 else None


@lru_cache(maxsize=4096)  # Many rows of a table have the same date.
def _readings(text: str) -> Mapping[Order | None, date]:
    """Each day that the text may stand for, by the order that it then has. A month's name needs no order."""
    tidy = WEEKDAY.sub("", MIDNIGHT.sub("", text.lower().strip()))
    readings: dict[Order | None, date] = {}
    for order, (year, month, day) in _numbers(tidy).items():
        is_short = len(year) == 2 and int(year) <= LAST_SHORT_YEAR
        if len(day) <= 2 and (is_short or len(year) == 4):
            with suppress(ValueError):
                readings[order] = date(int(year) + (2000 if is_short else 0), int(month), int(day))
    if re.search("[a-z]", tidy):
        words = " ".join(re.findall(r"[^-/., ]+", ORDINAL.sub("", tidy)))
        for form in WORDED:
            with suppress(ValueError):
                return {None: datetime.strptime(words, form).date()}
    return readings


def _numbers(text: str) -> dict[Order, tuple[str, ...]]:
    """The year, month and day, in each order that is in use with this punctuation."""
    found = YEAR_FIRST.fullmatch(text)
    if found:
        return {"year first": tuple(filter(None, found.groups()))}
    found = NUMBERS.fullmatch(text)
    if not found:
        return {}
    first, mark, second, third = found.groups()
    numbers: dict[Order, tuple[str, ...]] = {"day first": (third, second, first)}
    if mark != "." and len(first) <= 2:  # No spreadsheet puts the month first with dots.
        numbers["month first"] = third, first, second
    if int(first) >= FIRST_LEADING_YEAR:
        numbers["year first"] = first, second, third
    return numbers
