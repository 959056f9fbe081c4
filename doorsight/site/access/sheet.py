"""A table as a spreadsheet or a membership system saved it: `access.csv`, or a roster."""

import codecs
import csv
import io
import re
import sys
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import replacing
from doorsight.edge.text import FORMULA_STARTS, folded, normalized
from doorsight.site.listing import ACCESS_FILE

COLUMNS = ("name", "status", "doors", "hours", "from", "until")
DELIMITERS = ",;\t|"
TEXT_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".numbers", ".ods", ".xls", ".xlsx")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of xlsx and ods, and of xls
MAX_BYTES = 20 << 20
MAX_UNPACKED_BYTES = 200 << 20
MAX_ROWS = 20_000
MAX_COLUMNS = 500
MAX_TITLE_ROWS = 20
QUOTED_FORMULA = re.compile(r'="([^"]*)"')  # how exports keep a spreadsheet from dropping the zeros of 007

Cells = Mapping[str, str]  # by column


class AccessError(DoorsightError):
    """`access.csv` or a roster is wrong or missing."""


@dataclass(frozen=True)
class Line:
    number: int  # of the row, as a spreadsheet shows it
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """Rows in which every cell is empty are left out."""

    path: Path
    titles: list[Line]  # above the header
    header: Line
    lines: list[Line]
    guessed_encoding: str | None = None  # unless the file is in Unicode, nothing in it says which letters are meant

    @classmethod
    def read(cls, people: Path) -> "Sheet | None":
        """`access.csv`. None if it is missing, or is empty as after a failed copy."""
        path = sheet_path(people)
        return cls.parse_rules(path, read_bytes(path)) if path.exists() else None

    @classmethod
    def parse_rules(cls, path: Path, data: bytes) -> "Sheet | None":
        """A table with the columns of `access.csv`."""
        sheet = cls.parse(path, data, COLUMNS)
        if sheet and "name" not in sheet.columns:
            raise AccessError(f"{path} has no header: make its first row {','.join(COLUMNS)}.")
        return sheet

    @classmethod
    def parse(cls, path: Path, data: bytes, titles: Collection[str], encoding: str | None = None) -> "Sheet | None":
        """The header is the row near the top that has the most of these folded `titles`. None if there is no row."""
        if len(data) > MAX_BYTES:
            raise AccessError(f"{path} is over {MAX_BYTES >> 20} MB: save only the rows and columns that are needed.")
        rank = partial(_header_rank, titles)
        guessed_encoding = None
        if data.startswith(WORKBOOK_STARTS):
            lines = _workbook_lines(path, data, rank)
        else:
            text, guessed_encoding = _decode(path, data, encoding)
            lines = _csv_lines(path, text, rank)
        if not lines:
            return None
        index = lines.index(max(lines[:MAX_TITLE_ROWS], key=rank))
        if len(lines) - index - 1 > MAX_ROWS:
            raise _too_long(path)
        if len(lines[index].cells) > MAX_COLUMNS:
            raise _too_wide(path)
        return cls(path, lines[:index], lines[index], lines[index + 1 :], guessed_encoding)

    @cached_property
    def columns(self) -> list[str]:
        return [title_key(title) for title in self.header.cells]

    def rows(self) -> Iterator[tuple[Line, Cells]]:
        """Each row has all of `COLUMNS`, whichever the file has."""
        for line in self.lines:
            cells = dict(zip(self.columns, map(plain, line.cells), strict=False))
            yield line, dict.fromkeys(COLUMNS, "") | cells

    def error(self, line: Line, problem: object) -> AccessError:
        return AccessError(f"{self.path}, row {line.number}: {problem}.")


Rank = Callable[[Line], tuple[int, int]]


def read_bytes(path: Path) -> bytes:
    """No more than is needed to tell that the file is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise AccessError(f"Can't read {path} ({error.strerror}): check its name and permissions.") from error


def save_sheet(path: Path, titles: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file for a spreadsheet."""
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8)  # Without it, Excel garbles names beyond ASCII.
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(titles)
        writer.writerows(rows)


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
    files = {file for folder in (site, people) for file in folder.glob("*[aA][cC][cC][eE][sS][sS]*")}
    warnings = []
    for file in sorted(files - {path}):
        is_hidden = file.name.startswith((".", "~$"))  # such as the lock of a file that is open
        if is_hidden or not file.is_file() or not re.search("(?<![a-z])access(?![a-z])", file.name.lower()):
            continue
        if file.name.lower().removesuffix(".txt").endswith(TEXT_SUFFIXES) or file.name.lower() == "access.txt":
            warnings.append(f"{file} is not read: if it has the rules, save it as {path}; if not, move it away.")
        elif file.suffix.lower() in WORKBOOK_SUFFIXES and file.stat().st_mtime > saved:
            warnings.append(f"{file} is not read, and is newer than the rules: save it as CSV, as {path}.")
    return warnings


def plain(cell: str) -> str:
    """Without the marks that tell a spreadsheet to take a cell as text."""
    text = normalized(cell)
    if text[:1] == "'" and (text[1:].startswith(FORMULA_STARTS) or text[1:2].isdigit()):
        return text[1:]
    quoted = QUOTED_FORMULA.fullmatch(text)
    return quoted[1] if quoted else text


def title_key(title: str) -> str:
    """Equal for the spellings of one column's title, such as "End date" and "END_DATE"."""
    return " ".join(folded(title).replace("_", " ").split())


def _header_rank(titles: Collection[str], line: Line) -> tuple[int, int]:
    """Where no title is known, the header is the first row that is as full of words as any."""
    keys = {title_key(cell) for cell in line.cells[:MAX_COLUMNS]}
    worded = [key for key in keys if any(map(str.isalpha, key))]
    return len(keys.intersection(titles)), len(worded)


def _best_rank(lines: Iterable[Line], rank: Rank) -> tuple[int, int]:
    return max(map(rank, islice(lines, MAX_TITLE_ROWS)), default=(0, 0))


def _filled(rows: Iterable[list[str]], first_number: int = 1) -> Iterator[Line]:
    return (Line(number, cells) for number, cells in enumerate(rows, first_number) if "".join(cells).strip())


def _decode(path: Path, data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text, and its encoding if that was a guess. `encoding` is for a file that is not in Unicode."""
    import chardet

    found = chardet.detect(data, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    is_certain = found is not None and (found.lower().startswith("utf") or data.isascii())
    chosen = found if is_certain else encoding or found
    try:
        text = data.decode(chosen) if chosen else None
    except (UnicodeError, LookupError) as error:
        raise AccessError(f'{path} can\'t be read as {chosen}: save it as "CSV UTF-8".') from error
    if text is None or "\0" in text:
        raise AccessError(f'{path} is not text: save it as "CSV UTF-8".')
    return text, None if is_certain or encoding else found


def _csv_lines(path: Path, text: str, rank: Rank) -> list[Line]:
    def split(delimiter: str, *, strict: bool) -> Iterator[Line]:
        source = io.StringIO(text, newline="")
        return _filled(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict))

    def fit(delimiter: str) -> tuple[int, int]:
        try:
            return _best_rank(split(delimiter, strict=False), rank)
        except csv.Error:
            return 0, 0

    lines: list[Line] = []
    try:
        lines.extend(islice(split(max(DELIMITERS, key=fit), strict=True), MAX_TITLE_ROWS + MAX_ROWS + 1))
    except csv.Error as error:
        number = lines[-1].number + 1 if lines else 1
        raise AccessError(f"{path}, row {number}: {error}; check its quotation marks.") from error
    return lines


def _workbook_lines(path: Path, data: bytes, rank: Rank) -> list[Line]:
    """Those of the visible worksheet that has the table."""
    worksheets = {name: lines for name, lines in _worksheets(path, data) if lines}
    ranks = {name: _best_rank(lines, rank) for name, lines in worksheets.items()}
    names = sorted(ranks, key=ranks.__getitem__, reverse=True)
    if len(names) > 1 and ranks[names[0]][0] == ranks[names[1]][0] > 0:
        raise AccessError(f"{path} has a table on both {names[0]!r} and {names[1]!r}: save the right one by itself.")
    return worksheets[names[0]] if names else []


def _worksheets(path: Path, data: bytes) -> Iterator[tuple[str, list[Line]]]:
    if sys.version_info < (3, 11):  # The reader for Python 3.10 would take a cell such as #N/A for an empty one.
        raise AccessError(f"Reading {path} takes Python 3.11 or later: save it as CSV.")
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > MAX_UNPACKED_BYTES:
                raise AccessError(f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MB: save only the table.")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in (sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
            worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if worksheet.height > MAX_TITLE_ROWS + MAX_ROWS:
                raise _too_long(path)
            if worksheet.width > MAX_COLUMNS:
                raise _too_wide(path)
            rows = ([_cell_text(value) for value in row] for row in worksheet.to_python(preserve_errors=True))
            first_row, _ = worksheet.start or (0, 0)
            yield name, list(_filled(rows, first_row + 1))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise AccessError(f"Can't read {path} ({error}): save it again as xlsx or CSV, with no password.") from error


def _cell_text(value: object) -> str:
    """A workbook keeps the number 17 as 17.0, and an error such as #N/A has its text in `value`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:  # Beyond this, digits were lost.
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(getattr(value, "value", value))


def _too_long(path: Path) -> AccessError:
    return AccessError(f"{path} has over {MAX_ROWS:,} rows: leave out the people who have gone.")


def _too_wide(path: Path) -> AccessError:
    return AccessError(f"{path} has over {MAX_COLUMNS} columns: save only those that are needed.")
