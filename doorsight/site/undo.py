"""What a change has done, and taking back a change to photos or answers."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from doorsight.site.bundle import issue
from doorsight.site.store import Outdated, Store

if TYPE_CHECKING:
    from doorsight.site.faces.doubts import Doubt

TABLES = ("photos", "answers", "told_apart", "trained")
TOO_LATE = "That has changed again since, so it can no longer be undone."

Rows = set[tuple[object, ...]]


@dataclass(frozen=True)
class ChangeResult:
    """What a change has done."""

    text: str
    undo: Callable[[], None] | None = None
    doubt: "Doubt | None" = None  # what the operator has to settle
    file: Path | None = None  # the photo that was added

    def __str__(self) -> str:
        return self.text


class Undo:
    """Takes back the rows that one change added and deleted, and no others."""

    def __init__(self, store: Store) -> None:
        self.file_steps: list[Callable[[], None]] = []  # each takes back what was done to a file
        self._store = store
        self._added: dict[str, Rows] = {}
        self._deleted: dict[str, Rows] = {}

    def __call__(self) -> None:
        with self._store.locked(), self._store.writing() as database:
            for table in TABLES:
                columns = [column["name"] for column in database.execute(f"PRAGMA table_info({table})")]
                is_row = " AND ".join(f"{column} IS ?" for column in columns)
                for row in self._added[table]:
                    if not database.execute(f"DELETE FROM {table} WHERE {is_row}", row).rowcount:
                        raise Outdated(TOO_LATE)
                try:
                    slots = ", ".join("?" * len(columns))
                    database.executemany(f"INSERT INTO {table} VALUES ({slots})", self._deleted[table])
                except sqlite3.IntegrityError as error:
                    raise Outdated(TOO_LATE) from error
            self.put_back_files()
        issue(self._store)

    def put_back_files(self) -> None:
        for step in reversed(self.file_steps):
            step()

    def note(self, before: dict[str, Rows], after: dict[str, Rows]) -> None:
        self._added = {table: after[table] - before[table] for table in TABLES}
        self._deleted = {table: before[table] - after[table] for table in TABLES}


@contextmanager
def undoable(store: Store) -> Iterator[Undo]:
    """One transaction, which the `Undo` can take back later. If it fails, its changes to files are taken back too."""
    undo = Undo(store)
    try:
        with store.writing():
            before = _snapshot(store)
            yield undo
            undo.note(before, _snapshot(store))
    except BaseException:
        undo.put_back_files()
        raise


def _snapshot(store: Store) -> dict[str, Rows]:
    return {table: set(map(tuple, store.rows(f"SELECT * FROM {table}"))) for table in TABLES}
