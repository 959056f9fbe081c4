"""Who may come in, at which doors and when."""

import re
from collections.abc import Iterable
from datetime import date, datetime

from msgspec import Struct

from doorsight.edge.text import composed

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES
DAY_NAME = "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
CLOCK_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[relay.allow]]` table. A limit that is left out does not apply; one that is empty admits nobody."""

    people: tuple[str, ...] = ()
    everyone: bool = False  # whom the door recognizes
    doors: tuple[str, ...] | None = None
    hours: tuple[str, ...] | None = None  # such as "Mon-Fri 08:00-18:00"
    until: date | None = None  # the last day

    def __post_init__(self) -> None:
        if self.people and self.everyone:
            raise ValueError("a rule takes either people or everyone = true, not both")
        for text in self.hours or ():
            weekly_spans(text)

    def covers(self, person: str) -> bool:
        return self.everyone or composed(person) in map(composed, self.people)

    def objection(self, door: str, now: datetime | None) -> str | None:
        """Why this rule does not let its people in at this door. `now` is local time, or None if that is not known."""
        if self.doors is not None and composed(door) not in map(composed, self.doors):
            return "not allowed at this door"
        if self.hours is None and self.until is None:
            return None
        if now is None:
            return "the rule depends on the time, and the clock is not synchronized (see trust_clock)"
        if self.until and now.date() > self.until:
            return f"access ended on {self.until}"
        minute = now.weekday() * DAY_MINUTES + now.hour * 60 + now.minute
        spans = [span for text in self.hours or () for span in weekly_spans(text)]
        if self.hours is not None and not any((minute - start) % WEEK_MINUTES < length for start, length in spans):
            return "outside the allowed hours"
        return None


def refusal(rules: Iterable[Rule], person: str, door: str, now: datetime | None) -> str | None:
    """Why the person may not come in, or None if any rule lets them."""
    objections = [rule.objection(door, now) for rule in rules if rule.covers(person)]
    if None in objections:
        return None
    return "; ".join(dict.fromkeys(filter(None, objections))) or "no rule names this person"


def weekly_spans(text: str) -> list[tuple[int, int]]:
    """Read "Mon-Wed,Sat 22:00-06:00" as (start, length) in minutes from Monday 00:00. Days or times may be left out."""
    mistake = ValueError(f'{text!r} is not a span of hours: write it like "Mon-Fri 08:00-18:00"')
    tidy = re.sub(r"\s*([-,])\s*", r"\1", text.strip().lower().replace("\N{EN DASH}", "-"))
    days = rf"(?:{DAY_NAME})(?:-(?:{DAY_NAME}))?"
    found = re.fullmatch(rf"({days}(?:,{days})*)?\s*(?:{CLOCK_TIME}-{CLOCK_TIME})?", tidy, re.ASCII)
    if not tidy or not found:
        raise mistake
    start, end = (
        (int(found[2]) * 60 + int(found[3]), int(found[4]) * 60 + int(found[5])) if found[2] else (0, DAY_MINUTES)
    )
    if start in (end, DAY_MINUTES):  # it could mean never or always
        raise mistake
    length = (end - start) % DAY_MINUTES or DAY_MINUTES
    spans = []
    for run in (found[1] or "mon-sun").split(","):
        numbers = [DAYS.index(name[:3]) for name in run.split("-")]
        for offset in range((numbers[-1] - numbers[0]) % 7 + 1):
            spans.append(((numbers[0] + offset) % 7 * DAY_MINUTES + start, length))
    return spans
