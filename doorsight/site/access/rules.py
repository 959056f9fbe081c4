"""From the rows of `access.csv` to rules, and back. Whatever is unclear is an error that names its row."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.access import SUSPENDED, Rule
from doorsight.edge.schedule import Schedule
from doorsight.edge.text import did_you_mean, folded
from doorsight.site.access.dates import Order, order_of, read_date
from doorsight.site.access.sheet import COLUMNS, Cells, Sheet
from doorsight.trainer.data.cache import file_digest
from doorsight.site.folder import list_former, list_people
from doorsight.trainer.state.record import Identity, content_of

EVERYONE = "*"
STATUSES = ("", "active", SUSPENDED)
AUTOCORRECTED = str.maketrans("\u2018\u2019\u201c\u201d\u2013", "''\"\"-")  # by a spreadsheet, as one types
BETWEEN_HOURS = re.compile(r"[;\r\n]+|(?<=:\d\d) ?,")

Rules = dict[str, tuple[Rule, ...]]  # by name, or EVERYONE


@dataclass(frozen=True)
class Roll:
    """The names that a row may have."""

    people: Path
    identities: Sequence[Identity]
    renamed: Mapping[str, str]  # changes of name that the file has yet to follow

    def find(self, typed: str) -> str | None:
        """What this person is called today. A former name counts, as the file may be an old copy."""
        keys = keys_of(typed)
        return next((found for key in keys if (found := self._current.get(key) or self._others.get(key))), None)

    def name(self, typed: str) -> str:
        """Raises ValueError for one that is not known."""
        if found := self.find(typed):
            return found
        suggestion = did_you_mean(typed, self._others | self._current).rstrip(".?")  # the sentence goes on
        raise ValueError(f"no one is called {typed!r}; {suggestion}")

    @cached_property
    def _current(self) -> dict[str, str]:
        names = {identity.name: identity.name for identity in self.identities} | dict(self.renamed)
        return {folded(written): name for written, name in names.items()} | {EVERYONE: EVERYONE}

    @cached_property
    def _others(self) -> dict[str, str]:
        former = sorted((until, old, each.name) for each in self.identities for old, until in each.former_names.items())
        names = {folded(old): name for _, old, name in former}
        if not self.people.is_dir():
            return names
        present = list_people(self.people).people
        names |= {folded(name): name for name in (*list_former(self.people), *present)}
        # Until the next training, someone whose folder was renamed has their key under the old name.
        here = set(map(folded, present))
        moved = {
            content_of(face): each.name
            for each in self.identities
            if folded(each.name) not in here
            for face in each.faces
        }
        for name, files in present.items():
            for file in files if moved and folded(name) not in self._current else ():
                with suppress(OSError, KeyError):
                    names[folded(name)] = moved[content_of(file_digest(file))]
        return names


def keys_of(typed: str) -> tuple[str, str]:
    """A name in a cell, as it stands and as it may have been typed."""
    return folded(typed), folded(typed).translate(AUTOCORRECTED)


def read_rules(sheet: Sheet, roll: Roll, doors: Collection[str]) -> Rules:
    """`doors` are the site's. A site with no keys does not know them, so there any name passes."""
    _check_layout(sheet, roll)
    rows = [(line, cells) for line, cells in sheet.rows() if any(cells.values())]
    order = order_of(cells[column] for _, cells in rows for column in ("from", "until") if cells[column])
    rules: dict[str, list[Rule]] = {}
    for line, cells in rows:
        is_comment = folded(line.text).startswith("#") and not roll.find(cells["name"])
        if is_comment or list(map(folded, line.cells)) == sheet.columns:
            continue
        try:
            titles = dict(enumerate(sheet.columns))
            if stray := [cell for index, cell in enumerate(line.cells) if folded(cell) and not titles.get(index)]:
                raise ValueError(f"{stray[0]!r} is in a column with no title")
            if not cells["name"]:
                raise ValueError(f"it has no name; write {EVERYONE} for everyone who has no row")
            rules.setdefault(roll.name(cells["name"]), []).append(rule_of(cells, doors, order))
        except ValueError as error:
            raise sheet.error(line, error) from error
    return {name: tuple(dict.fromkeys(own)) for name, own in rules.items()}


def rule_of(cells: Cells, doors: Collection[str], order: Order | None = None) -> Rule:
    """Raises ValueError, with the remedy."""
    if (status := folded(cells.get("status", ""))) not in STATUSES:
        raise ValueError(f"{cells['status']!r} is not a status: write {SUSPENDED}, or leave the cell empty")
    entries = [entry.strip() for entry in BETWEEN_HOURS.split(cells["hours"])]
    hours = tuple(filter(None, entries)) or tuple(filter(None, [cells["hours"]])) or None
    first, last = (read_date(cells[column], order) if cells[column] else None for column in ("from", "until"))
    return Rule(status == SUSPENDED, _doors(cells["doors"], doors), Schedule(hours, first, last))


def cells_of(name: str, rule: Rule) -> Cells:
    schedule, doors = rule.schedule, rule.doors or ()
    listed = ("; " if any(" " in door for door in doors) else " ").join(doors)
    limits = listed, "; ".join(schedule.hours or ()), str(schedule.first_day or ""), str(schedule.last_day or "")
    return dict(zip(COLUMNS, (name, SUSPENDED if rule.suspended else "", *limits), strict=True))


def without_suspension(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """A row that only suspends goes, as an empty one would lift every limit."""
    return tuple(replace(rule, suspended=False) for rule in rules if rule != Rule(suspended=True))


def describe(rules: Sequence[Rule]) -> str:
    def limits(rule: Rule) -> str:
        cells = cells_of("", rule)
        phrases = {"doors": "at {}", "hours": "{}", "from": "from {}", "until": "until {}"}
        return ", ".join(form.format(cells[column]) for column, form in phrases.items() if cells[column]) or "no limits"

    return " or ".join(map(limits, rules)) or "as everyone"


def is_about(roll: Roll, name: str) -> Callable[[Cells], bool]:
    return lambda cells: bool(cells["name"]) and roll.find(cells["name"]) == name


def _check_layout(sheet: Sheet, roll: Roll) -> None:
    for title, column in zip(sheet.header.cells, sheet.columns, strict=True):
        if column and column not in COLUMNS:
            raise sheet.error(sheet.header, f"there is no column {title!r}; delete it, or use {', '.join(COLUMNS)}")
        if column and sheet.columns.count(column) > 1:
            raise sheet.error(sheet.header, f"the column {title!r} is there twice")
    for line in sheet.titles:  # sorting a table may take its header along
        if any(folded(cell) == SUSPENDED or roll.find(cell) for cell in line.cells if cell):
            raise sheet.error(line, "it is above the header; move the header to the top")


def _doors(cell: str, doors: Collection[str]) -> tuple[str, ...] | None:
    """Spaces part the names too, so the longest run of words that names a door is taken."""
    known, found = {folded(door): door for door in doors}, []
    for part in [cell] if folded(cell) in known else re.split(r"[,;\r\n]", cell):
        words = part.split()
        while words:
            runs = (count for count in range(len(words), 0, -1) if folded(" ".join(words[:count])) in known)
            count = next(runs, 1)
            door, words = " ".join(words[:count]), words[count:]
            if known and folded(door) not in known:
                raise ValueError(f"there is no door {door!r}; the doors are {', '.join(doors)}")
            found.append(known.get(folded(door), door))
    if cell and not found:
        raise ValueError(f"{cell!r} names no door: leave the cell empty for all of them")
    return tuple(dict.fromkeys(found)) or None
