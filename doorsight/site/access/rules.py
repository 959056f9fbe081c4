"""Rules as people write them, in a table or a form, and as they are put in words."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from doorsight.edge.access import Rule, Rules
from doorsight.edge.schedule import Schedule
from doorsight.edge.text import folded
from doorsight.site.access.dates import Order, read_date

NOWHERE = Rule(doors=())  # It admits no one.
BETWEEN_HOURS = re.compile(r"[;\r\n]+|(?<=:\d\d) ?,")


@dataclass(frozen=True)
class Row:
    """The limits of one rule, as they are written in `access.csv`. An empty one does not apply."""

    doors: str = ""
    hours: str = ""
    first_day: str = ""
    last_day: str = ""


def rule_of(row: Row, doors: Collection[str], order: Order | None = None) -> Rule:
    """Raises ValueError, with the remedy. A site with no keys knows no `doors`, so there any name passes."""
    entries = [entry.strip() for entry in BETWEEN_HOURS.split(row.hours)]
    hours = tuple(entry for entry in entries if entry)
    if row.hours and not hours:
        raise ValueError(f"{row.hours!r} names no hours: leave the cell empty for all of them")
    first_day = read_date(row.first_day, order) if row.first_day else None
    last_day = read_date(row.last_day, order) if row.last_day else None
    return Rule(_doors(row.doors, doors), Schedule(hours or None, first_day, last_day))


def row_of(rule: Rule) -> Row:
    doors = rule.doors or ()
    separator = "; " if any(" " in door for door in doors) else " "
    schedule = rule.schedule
    hours = "; ".join(schedule.hours or ())
    return Row(separator.join(doors), hours, str(schedule.first_day or ""), str(schedule.last_day or ""))


def rows_of(rules: Rules) -> list[Row]:
    """The rule that admits no one has no row."""
    return [row_of(rule) for rule in rules if rule != NOWHERE]


def describe(rules: Rules) -> str:
    """For a person's own rules. With none, those for everyone hold."""
    return " or ".join(map(_limits, rules)) or "as everyone"


def describe_in_force(rules: Rules) -> str:
    """For rules that fall back on no others. With none, there are no limits."""
    return describe(rules or (Rule(),))


def describe_change(old: Rules, new: Rules) -> str:
    return f"{describe_in_force(new)}, in place of {describe_in_force(old)}"


def _limits(rule: Rule) -> str:
    if rule == NOWHERE:
        return "suspended"
    row = row_of(rule)
    phrases = [("at {}", row.doors), ("{}", row.hours), ("from {}", row.first_day), ("until {}", row.last_day)]
    return ", ".join(phrase.format(text) for phrase, text in phrases if text) or "no limits"


def _doors(cell: str, doors: Collection[str]) -> tuple[str, ...] | None:
    """A space may be part of a door's name, or stand between two. So the longest run of words that is a name counts."""
    known = {folded(door): door for door in doors}
    found = []
    for part in [cell] if folded(cell) in known else re.split(r"[,;\r\n]", cell):
        words = part.split()
        while words:
            lengths = (count for count in range(len(words), 0, -1) if folded(" ".join(words[:count])) in known)
            length = next(lengths, 1)
            door = " ".join(words[:length])
            words = words[length:]
            if known and folded(door) not in known:
                raise ValueError(f"there is no door {door!r}; the doors are {', '.join(doors)}")
            found.append(known.get(folded(door), door))
    if cell and not found:
        raise ValueError(f"{cell!r} names no door: leave the cell empty for all of them")
    return tuple(dict.fromkeys(found)) or None
