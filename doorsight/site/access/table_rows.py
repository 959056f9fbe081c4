"""What each row of `access.csv` means. A row that was understood before keeps its meaning, and is not read again."""

import hashlib
import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from doorsight.edge.access import SUSPENDED, Rule
from doorsight.edge.text import folded
from doorsight.site.access.dates import Order, order_of
from doorsight.site.access.rules import Row, rule_of
from doorsight.site.access.sheet import COLUMNS, Cells, Line, Sheet
from doorsight.site.door_list import doors_for_rules
from doorsight.site.folder import PeopleFolder
from doorsight.site.people import Person, called, decode_rules, encode_rules, member_called, once_called, unknown_name
from doorsight.site.store import Store

EVERYONE = "*"
ACTIVE = "active"
NOTE_COLUMNS = ("note", "notes", "comment", "comments", "remark", "remarks")  # Any other title may be a misspelt limit.
AUTOCORRECTED = str.maketrans("\u2018\u2019\u201c\u201d\u2013", "''\"\"-")  # by a spreadsheet, as one types
FORMULA_ERROR = re.compile(r"#[^\s#!?]+[!?]|#N/[AVD]|#NV|#N/B|#+")  # such as #REF!, in any language


class TableRow(NamedTuple):
    person: str | None  # an id, or EVERYONE; None if that person was erased
    suspends: bool
    rule: Rule | None


def read_rows(store: Store, sheet: Sheet) -> dict[str, TableRow]:
    """By the hash of their cells. Whatever is unclear is an error that names its row."""
    return _Reader(store, sheet).rows()


def keep_rows(store: Store, rows: dict[str, TableRow]) -> None:
    if rows == _understood(store):
        return
    values = [
        (digest, row.person, row.suspends, row.rule and encode_rules((row.rule,))) for digest, row in rows.items()
    ]
    with store.writing():
        store.execute("DELETE FROM table_rows")
        store.execute_many("INSERT INTO table_rows VALUES (?, ?, ?, ?)", values)


def _understood(store: Store) -> dict[str, TableRow]:
    return {
        digest: TableRow(person, bool(suspends), decode_rules(rule)[0] if rule else None)
        for digest, person, suspends, rule in store.rows("SELECT digest, person, suspends, rule FROM table_rows")
    }


class _Reader:
    def __init__(self, store: Store, sheet: Sheet) -> None:
        self._store = store
        self._sheet = sheet
        self._lines = [(line, cells) for line, cells in sheet.rows() if any(map(cells.get, COLUMNS))]
        self._rows_per_name = Counter(folded(cells["name"]) for _, cells in self._lines)
        self._folder = PeopleFolder(store)

    def rows(self) -> dict[str, TableRow]:
        self._check_layout()
        understood = _understood(self._store)
        rows = {}
        for line, cells in self._lines:
            if self._is_comment(line, cells) or list(map(folded, line.cells)) == self._sheet.columns:
                continue
            digest = hashlib.sha256(ascii([cells[column] for column in COLUMNS]).encode()).hexdigest()[:16]
            try:
                self._check_cells(line, cells)
                row = understood.get(digest)
                if row is None or self._names_a_newcomer(cells, row):
                    row = self._read(cells)
            except ValueError as error:
                raise self._sheet.error(line, error) from error
            if row:
                rows[digest] = row
        return rows

    def _read(self, cells: Cells) -> TableRow | None:
        """None for someone whose photo has yet to be trained. The row counts from then."""
        name = cells["name"]
        status = folded(cells["status"])
        if status not in ("", ACTIVE, SUSPENDED):
            raise ValueError(f"{cells['status']!r} is not a status: write {SUSPENDED}, or leave the cell empty")
        limits = Row(cells["doors"], cells["hours"], cells["from"], cells["until"])
        rule = rule_of(limits, self._doors, self._date_order)
        person = None if name == EVERYONE else self._person(name)
        if person is None and name != EVERYONE:
            if self._folder.has(name):
                return None
            raise ValueError(self._unknown(name))
        person_id = person.id if person else EVERYONE
        states_only_a_status = rule == Rule() and (status == SUSPENDED or self._only_resumes(person_id, cells))
        return TableRow(person_id, status == SUSPENDED, None if states_only_a_status else rule)

    def _only_resumes(self, person_id: str, cells: Cells) -> bool:
        """A row with no limits normally lifts them all. It does not if it takes the place of a suspension, or if it
        only says "active" beside the person's other rows.
        """
        was_suspended = self._store.value("SELECT suspended FROM table_entries WHERE person = ?", person_id)
        has_other_rows = self._rows_per_name[folded(cells["name"])] > 1
        return bool(was_suspended) or (folded(cells["status"]) == ACTIVE and has_other_rows)

    def _unknown(self, name: str) -> str:
        problem = str(unknown_name(self._store, name)).rstrip(".?").replace("No one", "no one", 1)
        if self._sheet.guessed_encoding and not name.isascii():
            problem += (
                f'. The file was read as {self._sheet.guessed_encoding}; if that is wrong, save it as "CSV UTF-8"'
            )
        return problem

    def _person(self, typed: str) -> Person | None:
        """A former name counts, as the file may be an old copy."""
        for name in dict.fromkeys([typed, typed.translate(AUTOCORRECTED)]):
            member = member_called(self._store, name)
            if member:
                return member
            if self._folder.has(name):
                return self._folder.owner(name)
            removed = called(self._store, name)
            person = removed[0] if removed else once_called(self._store, name)
            if person:
                return person
        return None

    def _names_a_newcomer(self, cells: Cells, row: TableRow) -> bool:
        """Someone who joins under a name that has a row gets its limits."""
        person = member_called(self._store, cells["name"])
        return person is not None and not person.had_key and person.id != row.person

    def _is_comment(self, line: Line, cells: Cells) -> bool:
        first = folded(line.cells[0])
        if not first.startswith("#") or (cells["name"] and self._person(cells["name"])):
            return False
        has_values = sum(bool(cell.strip()) for cell in line.cells) > 1
        is_formula_error = FORMULA_ERROR.fullmatch(first.upper()) and (has_values or first.strip("#"))
        return not is_formula_error

    def _check_cells(self, line: Line, cells: Cells) -> None:
        titles = dict(enumerate(self._sheet.columns))
        for index, cell in enumerate(line.cells):
            if folded(cell) and not titles.get(index):
                raise ValueError(f"{cell!r} is in a column with no title")
        if not cells["name"]:
            raise ValueError(f"it has no name; write {EVERYONE} for everyone who has no row")

    def _check_layout(self) -> None:
        sheet = self._sheet
        for title, column in zip(sheet.header.cells, sheet.columns, strict=True):
            if column and column not in (*COLUMNS, *NOTE_COLUMNS):
                remedy = f"use {', '.join(COLUMNS)} or notes. `doorsight roster` reads a membership export"
                raise sheet.error(sheet.header, f"there is no column {title!r}; {remedy}")
            if column and sheet.columns.count(column) > 1:
                raise sheet.error(sheet.header, f"the column {title!r} is there twice")
        for line in sheet.titles:  # Sorting a table may take its header along.
            if any(folded(cell) in (SUSPENDED, EVERYONE) or self._person(cell) for cell in line.cells if cell):
                raise sheet.error(line, "it is above the header; move the header to the top")

    @cached_property
    def _doors(self) -> list[str]:
        return doors_for_rules(self._store)

    @cached_property
    def _date_order(self) -> Order | None:
        return order_of(cells[column] for _, cells in self._lines for column in ("from", "until") if cells[column])
