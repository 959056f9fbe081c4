"""`access.csv` as a spreadsheet saved it. An edit changes its own rows, and leaves every other byte as it was."""

import csv
import hashlib
import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import write_private
from doorsight.edge.text import FORMULA_STARTS, folded, normalized
from doorsight.site.folder import ACCESS_FILE

COLUMNS = ("name", "status", "doors", "hours", "from", "until")
DELIMITERS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save
TABLE_SUFFIXES = (".csv", ".numbers", ".ods", ".xls", ".xlsx")
MAX_BYTES = 4 << 20
MAX_TITLE_ROWS = 20

Cells = Mapping[str, str]  # by column


class AccessError(DoorsightError):
    """`access.csv` is wrong or missing."""


@dataclass(frozen=True)
class Line:
    number: int  # of the row, as a spreadsheet shows it
    cells: list[str]
    text: str  # as it is in the file


@dataclass(frozen=True)
class Sheet:
    path: Path
    titles: list[Line]  # above the header
    header: Line
    lines: list[Line]
    delimiter: str = ","
    encoding: str = "ascii"

    @classmethod
    def blank(cls, people: Path) -> "Sheet":
        return cls(sheet_path(people), [], Line(1, list(COLUMNS), ",".join(COLUMNS) + "\r\n"), [])

    @classmethod
    def read(cls, people: Path) -> "Sheet | None":
        """None if the file is missing, or is empty as after a failed copy."""
        if not (path := sheet_path(people)).exists():
            return None
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise AccessError(f"Can't read {path} ({error.strerror}): check its permissions.") from error
        if len(data) > MAX_BYTES:
            raise AccessError(f"{path} is over {MAX_BYTES >> 20} MB: save only the table of access in it.")
        decoded = from_bytes(data, threshold=1, cp_isolation=["ascii", *ENCODINGS]).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise AccessError(f'{path} is not text: save it as "CSV UTF-8".')
        if not normalized(text):
            return None
        encoding = "utf_8_sig" if decoded.bom and decoded.encoding == "utf_8" else decoded.encoding
        headers = [found for delimiter in DELIMITERS if (found := _find_header(text, delimiter))]
        if not headers:
            raise AccessError(f"{path} has no header: make its first row {','.join(COLUMNS)}.")
        _, index, delimiter = max(headers, key=lambda found: found[0])
        lines: list[Line] = []
        try:
            lines.extend(_lines(text, delimiter, strict=True))
        except csv.Error as error:
            raise AccessError(f"{path}, row {len(lines) + 1}: {error}; check its quotation marks.") from error
        return cls(path, lines[:index], lines[index], lines[index + 1 :], delimiter, encoding)

    @property
    def columns(self) -> list[str]:
        return [folded(title) for title in self.header.cells]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._text().encode()).hexdigest()[:16]

    def rows(self) -> Iterator[tuple[Line, Cells]]:
        columns = self.columns
        for line in self.lines:
            cells = dict.fromkeys(COLUMNS, "") | dict(zip(columns, map(_plain, line.cells), strict=False))
            yield line, cells

    def error(self, line: Line, problem: object) -> AccessError:
        return AccessError(f"{self.path}, row {line.number}: {problem}.")

    def edited(self, edit: Callable[[Cells], list[Cells] | None]) -> "Sheet":
        """`edit` gives the rows that take a row's place, or None to keep it."""
        lines = []
        for line, cells in self.rows():
            rows = edit(cells)
            lines += [line] if rows is None else [self._line(line.number, row, line) for row in rows]
        return replace(self, lines=lines)

    def extended(self, rows: list[Cells]) -> "Sheet":
        sheet = self.with_columns(rows)
        first = (self.lines or [self.header])[-1].number + 1
        return replace(sheet, lines=[*self.lines, *(sheet._line(*each) for each in enumerate(rows, first))])

    def with_columns(self, rows: list[Cells]) -> "Sheet":
        """With any column added that these rows need."""
        if not (missing := [name for name in COLUMNS if name not in self.columns and any(r.get(name) for r in rows)]):
            return self
        titles = [*self.header.cells, *missing]
        return replace(self, header=Line(self.header.number, titles, self._joined(titles)))

    def write(self) -> None:
        try:
            data = self._text().encode(self.encoding)
        except UnicodeEncodeError:
            data = self._text().encode("utf_8_sig")  # without the mark, Excel garbles names beyond ASCII
        try:
            write_private(self.path.resolve(), data)
        except OSError as error:
            raise AccessError(f"Can't write {self.path} ({error.strerror}): close it in the spreadsheet.") from error

    @property
    def _newline(self) -> str:
        return self.header.text[len(self.header.text.rstrip("\r\n")) :] or "\r\n"

    def _text(self) -> str:
        *above, last = (line.text for line in (*self.titles, self.header, *self.lines))
        return "".join(text if text.endswith(("\r", "\n")) else text + self._newline for text in above) + last

    def _line(self, number: int, row: Cells, was: Line | None = None) -> Line:
        """Cells that say the same as before are written as before."""
        cells = [*(was.cells if was else ())]
        cells += [""] * (len(self.columns) - len(cells))
        for index, column in enumerate(self.columns):
            if column in COLUMNS and (value := row.get(column, "")) != _plain(cells[index]):
                cells[index] = "'" * value.startswith(FORMULA_STARTS) + value
        return was if was and cells == was.cells else Line(number, cells, self._joined(cells))

    def _joined(self, cells: list[str]) -> str:
        output = io.StringIO()
        csv.writer(output, delimiter=self.delimiter).writerow(cells)
        return output.getvalue().removesuffix("\r\n") + self._newline


def sheet_path(people: Path) -> Path:
    """Windows and macOS don't tell Access.csv from access.csv, and Windows hides the ending of access.csv.csv."""
    spellings = (ACCESS_FILE, f"{ACCESS_FILE}.csv")
    found = sorted(path for path in people.glob("[aA][cC][cC]*") if path.name.lower() in spellings)
    if len(found) > 1:
        raise AccessError(f"{people} holds both {found[0].name} and {found[1].name}: keep one.")
    return found[0] if found else people / ACCESS_FILE


def unread_tables(site: Path, people: Path) -> list[str]:
    """A warning for each file in which someone has probably made a change that is not in `access.csv`."""
    path = sheet_path(people)
    saved = path.stat().st_mtime if path.exists() else 0
    tables = {table for folder in (site, people) for table in folder.glob("[aA]ccess.*") if table.exists()}
    return [
        f"{table} is not read, and is newer than the rules: save it as CSV, as {path}."
        for table in sorted(tables)
        if table.suffix.lower() in TABLE_SUFFIXES and table.stat().st_mtime > saved
    ]


def _plain(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running text as a formula."""
    text = normalized(cell)
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text


def _find_header(text: str, delimiter: str) -> tuple[int, int, str] | None:
    """How many columns it names, its index, and the delimiter."""
    try:
        for index, line in enumerate(islice(_lines(text, delimiter, strict=False), MAX_TITLE_ROWS)):
            if "name" in (titles := set(map(folded, line.cells))):
                return len(titles.intersection(COLUMNS)), index, delimiter
    except csv.Error:
        pass
    return None


def _lines(text: str, delimiter: str, *, strict: bool) -> Iterator[Line]:
    source, start = io.StringIO(text, newline=""), 0
    for number, cells in enumerate(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict), 1):
        yield Line(number, cells, text[start : source.tell()])
        start = source.tell()
