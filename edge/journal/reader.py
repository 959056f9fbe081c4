"""The operator's side of a door's journal: reading, exporting and erasing. All of it works while the daemon runs."""

import codecs
import csv
import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event
from doorsight.edge.journal.mark import LOCK_FILE
from doorsight.edge.journal.writer import DAMAGED_COPIES, FILE_NAME, JournalError, connect, decode_rows, read_rows
from doorsight.edge.system.files import check_target, replacing
from doorsight.edge.text import as_cell, spellings

PAGE = 500  # events read at a time
COLUMNS = ("seq", "time", "door", "type", "person", "score", "liveness", "track", "bundle")
BOX_COLUMNS = ("left", "top", "width", "height")


def has_journal(state: Path) -> bool:
    return (state / FILE_NAME).is_file()


def read_journal(state: str | os.PathLike[str], *, since: int = 0) -> Iterator[Event]:
    """The events in a door's state folder after number `since`, oldest first."""
    path = _journal_in(Path(state))  # at once, not at the first event

    def events(since: int) -> Iterator[Event]:
        with _opened(path) as db:
            # By the page, so that a slow reader never holds up the daemon's checkpoints.
            while rows := read_rows(db, since, 2**53, PAGE):
                yield from decode_rows(rows)
                since = rows[-1][0]

    return events(since)


def write_csv(events: Iterable[Event], file: IO[bytes]) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow((*COLUMNS, *BOX_COLUMNS, "recording", "reason"))
    for event in events:
        cells = (as_cell(getattr(event, column)) for column in COLUMNS)
        writer.writerow([*cells, *event.box, "yes" if event.recording else "", as_cell(event.reason)])


def save_csv(events: Iterable[Event], path: Path) -> None:
    check_target(path, (b"seq,time,", b"seq;time;"))
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles names beyond ASCII
        write_csv(events, file)


def back_up_journal(state: str | os.PathLike[str], file: str | os.PathLike[str]) -> None:
    """Write a whole copy of a door's journal, as of one moment. To restore it, put it back as journal.sqlite."""
    source = _journal_in(Path(state))
    target = Path(file)
    if target.parent.resolve() == source.parent.resolve() or (target.parent / LOCK_FILE).exists():
        raise DoorsightError(f"{target} is in a door's state folder: write the backup somewhere else.")
    check_target(target, (b"SQLite format 3\0",))
    with _opened(source) as db, replacing(target) as output, tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, FILE_NAME).absolute()
        db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(draft),))
        with draft.open("rb") as copy:
            shutil.copyfileobj(copy, output)


def count_person(state: Path, names: Collection[str], ids: Collection[str] = ()) -> int:
    condition, values = _about(names, ids)
    with _opened(_journal_in(state)) as db:
        return int(db.execute(f"SELECT count(*) FROM events WHERE {condition}", values).fetchone()[0])


def people_in(state: Path) -> list[tuple[str, str | None]]:
    """Each name in the journal with each id that it has there, in the order in which they last came."""
    query = f"SELECT person, {_field('person_id')} FROM events WHERE person IS NOT NULL GROUP BY 1, 2 ORDER BY max(seq)"
    with _opened(_journal_in(state)) as db:
        return [(name, person_id) for name, person_id in db.execute(query)]


def damaged_copies(state: Path) -> list[Path]:
    """Journals that were set aside. One person can't be picked out of these, so erasing anyone removes them whole."""
    return sorted(state.glob(DAMAGED_COPIES))


def erase_person(state: Path, names: Collection[str], ids: Collection[str] = ()) -> int:
    """Erase a person's events, down to the bytes in the journal's files, and return how many there were."""
    condition, values = _about(names, ids)
    with _opened(_journal_in(state)) as db:
        with db:
            erased = db.execute(f"DELETE FROM events WHERE {condition}", values).rowcount
        db.execute("VACUUM")  # pages that were once rearranged may hold old rows in their unused space
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise JournalError(f"Another program is reading the journal in {state}: close it, and erase once more.")
    for copy in damaged_copies(state):
        copy.unlink()
    return erased


def _about(names: Collection[str], ids: Collection[str]) -> tuple[str, list[str]]:
    """In SQL. A name may have passed from one person to another, so it counts only where an event has no id."""
    listed = "(SELECT value FROM json_each(?))"
    person_id = _field("person_id")
    condition = f"{person_id} IN {listed} OR ({person_id} IS NULL AND person IN {listed})"
    stored_names = [spelling for name in names for spelling in spellings(name)]
    return condition, [json.dumps(list(ids)), json.dumps(stored_names)]


def _field(name: str) -> str:
    return f"CASE WHEN json_valid(CAST(json AS TEXT)) THEN json_extract(CAST(json AS TEXT), '$.{name}') END"


def _journal_in(state: Path) -> Path:
    if not has_journal(state):
        raise JournalError(f"{state} holds no journal: name the folder that `doorsight run` has as --state.")
    return state / FILE_NAME


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(connect(path)) as db:
            yield db
    except sqlite3.Error as error:
        raise JournalError(
            f"Can't use the journal {path} ({error}): check the permissions and the disk, "
            "or let `doorsight run` replace it if it is damaged."
        ) from error
