"""Reading a membership system's export: which of its columns say what, and the members in its rows."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec import Struct

from doorsight.edge.text import folded, searchable
from doorsight.site.access.dates import AmbiguousDate, Order, order_of, read_date
from doorsight.site.access.sheet import AccessError, Line, Sheet, plain, title_key

# The titles that suggest each column, without accents and with the likeliest first.
USUAL_TITLES = {
    "number": "member number, membership number, member no, membership no, member id, membership id, member #, "
    "user id, contact id, customer id, mitgliedsnummer, number, no, nr, id, nummer, numero, cislo",
    "name": "full name, member name, name, member, nom, nombre, naam, jmeno",
    "first name": "first name, firstname, given name, forename, first, vorname, prenom, nombre, voornaam, jmeno",
    "last name": "last name, lastname, surname, family name, last, nachname, nom, apellidos, achternaam, prijmeni",
    "status": "membership status, member status, status, standing, active, statut, estado, stav",
    "until": "paid until, paid through, valid until, membership end, membership expires, end date, expiry date, "
    "expiration date, expires, expiry, expiration, renewal due, renewal date, until, ends, gultig bis, platnost do",
    "card": "card number, card no, card id, card, fob number, fob, key fob, badge, rfid, kartennummer, karte, karta",
}
USUAL_GOOD = ("active", "current", "paid", "valid", "good", "honorary", "yes", "true", "aktiv", "actif", "aktivni")
MAX_NUMBER_LENGTH = 64

TIME_OF_DAY = re.compile(r",?[ T]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
CELL_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?]|#+)")
ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.I)
# A spreadsheet turns 001234 into 1234, 1234.00 or 1,234.
WHOLE_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,. '\u2019]\d{3})+)(?:[.,]00?)?", re.ASCII)


class Layout(Struct, frozen=True):
    """The titles of the columns that count. An empty one means that the roster has no such column."""

    number: str
    name: tuple[str, ...]  # one column, or several that are joined in this order
    status: str = ""
    good: tuple[str, ...] = ()  # the statuses that are in good standing
    until: str = ""
    card: str = ""
    dates: Order | None = None
    encoding: str | None = None  # of a file that is not in Unicode

    @property
    def titles(self) -> list[str]:
        return [title for title in (self.number, *self.name, self.status, self.until, self.card) if title]


@dataclass(frozen=True)
class RosterRow:
    line: int
    number: str
    name: str
    status: str
    is_good: bool
    paid_until: date | None
    card: str | None

    @cached_property
    def folded_name(self) -> str:
        return folded(self.name)

    @property
    def facts(self) -> tuple[object, ...]:
        return self.number, self.folded_name, self.is_good, self.paid_until, self.card


@dataclass(frozen=True)
class RosterFile:
    layout: Layout
    rows: list[RosterRow]  # each has a number of its own, and a name
    incomplete: list[int]  # the lines that lack either, such as a total
    guessed_encoding: str | None

    @property
    def digest(self) -> str:
        """Equal for files that say the same, however they were sorted or saved."""
        facts = sorted(repr(row.facts) for row in self.rows)
        return hashlib.sha256("\n".join(facts).encode()).hexdigest()[:16]


def open_roster(path: Path, data: bytes, titles: Sequence[str], encoding: str | None) -> Sheet:
    """`titles` are those that are known so far. They tell the header from the rows above it."""
    usual = [title for listed in USUAL_TITLES.values() for title in listed.split(", ")]
    sheet = Sheet.parse(path, data, set(map(title_key, titles or usual)), encoding)
    if sheet is None or not sheet.lines:
        raise AccessError(f"{path} lists no one: export the members again.")
    return sheet


def suggest_layout(sheet: Sheet) -> Layout:
    """For the operator to confirm. It is never applied unasked."""
    titles = {searchable(title_key(title)).replace("-", " ").rstrip(".:"): plain(title) for title in sheet.header.cells}
    found = {
        field: next((titles[title] for title in usual.split(", ") if title in titles), "")
        for field, usual in USUAL_TITLES.items()
    }
    parts = (found["first name"], found["last name"])
    name = parts if all(parts) else tuple(filter(None, [found["name"]]))
    good = suggest_good(sheet, found["status"]) if found["status"] else ()
    return Layout(found["number"], name, found["status"], good, found["until"], found["card"])


def statuses_in(sheet: Sheet, title: str) -> list[str]:
    return list({_status_key(cell): cell for cell in _column(sheet, title)}.values())


def suggest_good(sheet: Sheet, title: str) -> tuple[str, ...]:
    return tuple(status for status in statuses_in(sheet, title) if _status_key(status) in USUAL_GOOD)


def read_roster(sheet: Sheet, layout: Layout) -> RosterFile:
    """Whatever is unclear is an error that names its row."""
    _check_layout(layout)
    columns = {title: _column(sheet, title) for title in layout.titles}
    order = _date_order(sheet, layout)
    good = set(map(_status_key, layout.good))
    rows: dict[str, RosterRow] = {}
    incomplete = []
    for index, line in enumerate(sheet.lines):
        cells = {title: column[index] for title, column in columns.items()}
        if line.cells == sheet.header.cells:
            continue
        try:
            _check_cells(sheet, line, layout, cells)
            number = _member_number(cells[layout.number])
            name = " ".join(" ".join(cells[title] for title in layout.name).split())
            if not number or not name:
                incomplete.append(line.number)
                continue
            status = cells.get(layout.status, "")
            is_good = not layout.status or _status_key(status) in good
            paid_until = _end_date(cells.get(layout.until, ""), order, layout.dates is not None)
            row = RosterRow(line.number, number, name, status, is_good, paid_until, cells.get(layout.card) or None)
            first = rows.setdefault(number, row)
            if first is not row and first.facts != row.facts:
                raise ValueError(f"the number {number} is in row {first.line} too: export one row for each person")
        except ValueError as error:
            raise sheet.error(line, error) from error
    if not rows:
        raise AccessError(f"No row of {sheet.path} has both a number and a name: export the members again.")
    return RosterFile(layout, list(rows.values()), incomplete, sheet.guessed_encoding)


def _end_date(cell: str, order: Order | None, is_stated: bool) -> date | None:
    """A membership lasts all of its last day, whatever time the cell has."""
    try:
        return read_date(TIME_OF_DAY.sub("", cell), order, is_stated=is_stated) if cell else None
    except AmbiguousDate as error:
        raise ValueError(f"{error}, or say with --dates which number comes first") from error


def _date_order(sheet: Sheet, layout: Layout) -> Order | None:
    cells = set(_column(sheet, layout.until)) if layout.until else set()
    shown = order_of(TIME_OF_DAY.sub("", cell) for cell in cells)
    if layout.dates and shown and shown != layout.dates:
        raise AccessError(f"The dates in {sheet.path} have the {shown}, not the {layout.dates}: give --dates again.")
    return layout.dates or shown


def _check_layout(layout: Layout) -> None:
    if not layout.number or not layout.name or not all(layout.name):
        raise AccessError("A roster needs the members' numbers and names: give their columns with --number and --name.")
    if layout.status and not layout.good:
        raise AccessError("Say which statuses are in good standing, with --good.")
    if layout.good and not layout.status:
        raise AccessError("Say which column has the status, with --status.")


def _column(sheet: Sheet, title: str) -> list[str]:
    key = title_key(title)
    if key not in sheet.columns:
        titles = ", ".join(filter(None, map(plain, sheet.header.cells)))
        raise sheet.error(sheet.header, f"there is no column {title!r}; the columns are {titles[:600]}")
    if sheet.columns.count(key) > 1:
        raise sheet.error(sheet.header, f"the column {title!r} is there twice")
    index = sheet.columns.index(key)
    return [plain(line.cells[index]) if index < len(line.cells) else "" for line in sheet.lines]


@lru_cache(maxsize=256)
def _status_key(status: str) -> str:
    return searchable(status).rstrip(".")


def _check_cells(sheet: Sheet, line: Line, layout: Layout, cells: dict[str, str]) -> None:
    if "".join(line.cells[len(sheet.columns) :]).strip():  # A stray comma has moved its cells to other columns.
        raise ValueError("it has more cells than there are titles; check its commas")
    for title, cell in cells.items():
        if CELL_ERROR.fullmatch(cell):
            raise ValueError(f"{title!r} holds the spreadsheet's error {cell}")
        if title in (layout.number, layout.card) and ROUNDED.fullmatch(cell):
            raise ValueError(f"a spreadsheet has rounded the number in {title!r}: use the export as it came")


def _member_number(cell: str) -> str:
    if len(cell) > MAX_NUMBER_LENGTH or not cell.isprintable():
        raise ValueError(f"a member's number has up to {MAX_NUMBER_LENGTH} printable characters")
    whole = WHOLE_NUMBER.fullmatch(cell)
    return str(int(re.sub(r"\D", "", whole[1]))) if whole else cell.upper()
