"""`site.sqlite`: opening it, its transactions, and the paths in it. `schema.sql` says what it holds."""

import getpass
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import private_file
from doorsight.site.lock import PATIENCE, taking

VERSION = 1
FILE_NAME = "site.sqlite"
LOCK_FILE = ".doorsight.lock"
BUNDLE = "door.bundle"
PEOPLE = "people"
SIGHTINGS = "sightings"
KEYS = "keys"
SIGNING_KEY = f"{KEYS}/signing.key"
EARLIER_FILES = "before-0.3"  # the folder of what the migration has put aside
SCRATCH = ".doorsight-scratch-"  # the start of the folder in which a backup or a restore works
BUSY_SECONDS = 60.0  # an erasure rewrites the whole file
SYNCHRONOUS = "FULL"  # A change is on the disk before anyone is told of it.

Database = sqlite3.Connection


class Outdated(DoorsightError):
    """The change was asked for in view of something that has changed since."""


class _ThreadState(threading.local):
    is_kept_open = False
    connection: Database | None = None
    database: Database | None = None  # the connection, while it is in a transaction
    is_writing = False
    who: str | None = None


class Store:
    """A site's record, and the bundle of it that is meant. It may be used from several threads and programs."""

    def __init__(self, bundle: Path, path: Path, patience: float = PATIENCE) -> None:
        self.bundle = bundle
        self.folder = bundle.parent
        self.path = path
        self._patience = patience
        self._thread = _ThreadState()
        self._writer = threading.Lock()  # SQLite's own waiting sleeps in steps, which would slow a suspension.

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Let this thread's transactions share one connection, as opening one costs more than most queries do.

        No connection outlasts its use, so that an idle site is one file, which may be copied or put back.
        """
        if self._thread.is_kept_open:
            yield
            return
        self._thread.is_kept_open = True
        try:
            yield
        finally:
            self._thread.is_kept_open = False
            if self._thread.connection:
                self._thread.connection.close()
                self._thread.connection = None

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """One view of the record, as of one moment."""
        if self._thread.database:
            yield self._thread.database
            return
        with self._transaction("BEGIN") as database:
            yield database

    @contextmanager
    def writing(self) -> Iterator[Database]:
        """One transaction, which an error takes back whole. Inside another, it is part of that one."""
        if self._thread.database:
            assert self._thread.is_writing, "a change can't begin inside `reading`"
            yield self._thread.database
            return
        with self._writer, self._transaction("BEGIN IMMEDIATE") as database:
            self._thread.is_writing = True
            yield database

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self.reading() as database:
            return database.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        """The first cell of the result, or None if it is empty."""
        return next(iter(self.column(query, *values)), None)

    def execute(self, statement: str, *values: object) -> int:
        """Returns how many rows have changed."""
        with self.writing() as database:
            return database.execute(statement, values).rowcount

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self.writing() as database:
            database.executemany(statement, rows)

    def setting(self, column: str) -> Any:
        return self.value(f"SELECT {column} FROM settings")

    def set_setting(self, column: str, value: object) -> None:
        if self.setting(column) != value:
            self.execute(f"UPDATE settings SET {column} = ?", value)

    @property
    def who(self) -> str:
        """Who makes this thread's changes."""
        with suppress(KeyError, OSError):  # A container's user may have no name.
            return self._thread.who or getpass.getuser()
        return ""

    @contextmanager
    def acting_as(self, who: str) -> Iterator[None]:
        before = self._thread.who
        self._thread.who = who
        try:
            yield
        finally:
            self._thread.who = before

    @contextmanager
    def locked(self, patience: float | None = None) -> Iterator[None]:
        """One job at a time works on the photos and sightings. A change of access needs only a transaction."""
        with taking(self.folder / LOCK_FILE, self._patience if patience is None else patience), self.kept_open():
            yield

    @property
    def people_folder(self) -> Path:
        return self.placed(self.setting("people"))

    def stored(self, path: Path) -> str:
        """Paths nearby are relative, so that a site can be moved, and a copy of it refers to its own files."""
        path = Path(os.path.abspath(path))  # noqa: PTH100 (it follows no link)
        for site in (self.folder, self.folder.resolve()):
            if path.is_relative_to(site):
                return path.relative_to(site).as_posix()
        if path.is_relative_to(self.folder.parent):
            return PurePath(os.path.relpath(path, self.folder)).as_posix()
        return str(path)

    def placed(self, stored: str) -> Path:
        """The inverse of `stored`. What lay beside a site that was moved is sought at its old place too."""
        here = Path(os.path.normpath(self.folder / stored))
        if stored.startswith("..") and not here.exists():
            before = Path(os.path.normpath(Path(self.setting("origin")) / stored))
            return before if before.exists() else here
        return here

    def refuse_to_reach_the_original(self, paths: Sequence[Path]) -> None:
        """Raises if this site is a copy, and one of these paths lies outside it and belongs to the original."""
        origin = Path(self.setting("origin") or self.folder)
        if origin.resolve() == self.folder.resolve() or not (origin / self.path.name).exists():
            return
        original = Store(origin / self.bundle.name, origin / self.path.name)
        for path in paths:
            if not path.is_relative_to(self.folder) and original.placed(self.stored(path)) == path:
                raise DoorsightError(
                    f"{self.folder} is a copy of {origin}, and {path} is the original's; "
                    "work there, or first train this copy on files of its own."
                )

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the files."""
        with self._writer, self._connected() as database:
            database.execute("VACUUM")  # Pages that were once rearranged may hold old rows in their unused space.
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise DoorsightError(f"Another program is reading {self.path}: close it, and erase once more.")

    def copy_to(self, path: Path) -> None:
        """A whole copy, as of one moment."""
        with self._connected() as database, closing(sqlite3.connect(private_file(path))) as copy:
            database.backup(copy)

    def create(self) -> None:
        with closing(sqlite3.connect(private_file(self.path))) as database:
            schema = Path(__file__).with_name("schema.sql").read_text()
            database.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN; {schema} PRAGMA user_version = {VERSION}; COMMIT;"
            )

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Database]:
        with self._connected() as database, database:
            database.execute(begin)
            self._thread.database = database
            try:
                yield database
            finally:
                self._thread.database = None
                self._thread.is_writing = False

    @contextmanager
    def _connected(self) -> Iterator[Database]:
        try:
            with self.kept_open():
                if self._thread.connection is None:
                    self._thread.connection = self._connect()
                yield self._thread.connection
        except sqlite3.Error as error:
            raise DoorsightError(
                f"Can't use {self.path} ({error}): check the disk, and restore a backup if the file is damaged."
            ) from error

    def _connect(self) -> Database:
        database = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", BUSY_SECONDS, isolation_level=None, uri=True)
        try:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA secure_delete = ON")
            database.execute(f"PRAGMA synchronous = {SYNCHRONOUS}")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise DoorsightError(f"{self.path} was written by a newer doorsight (format {version}); update it.")
        except BaseException:
            database.close()
            raise
        return database
