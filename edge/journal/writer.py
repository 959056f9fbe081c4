"""The door's record of its decisions: a SQLite file that numbers them, and keeps them for a set time."""

import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import CaughtUp, Event, read_caught_up, to_json
from doorsight.edge.system.files import holding, private_folder

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "journal.sqlite"
DAMAGED_COPIES = "journal.damaged-*"
SUFFIXES = ("-wal", "-shm", "")  # of the files that make up a database
DAY = 86400.0
MEMORY_EVENTS = 2000  # kept when there is no state folder

# `clock` is the journal's own age in seconds. Expiry goes by it, as a board's wall clock may jump by years.
SCHEMA = (
    "CREATE TABLE journal (id TEXT NOT NULL, seq INTEGER NOT NULL, clock REAL NOT NULL, wall REAL NOT NULL)",
    "CREATE TABLE events (seq INTEGER PRIMARY KEY, clock REAL NOT NULL, person TEXT, json TEXT NOT NULL)",
    "CREATE INDEX by_clock ON events (clock)",
)


class JournalError(DoorsightError):
    """The journal can't be read or written."""


class Journal:
    """The daemon's side of the journal, safe to share between threads. With no folder, it lives in memory."""

    def __init__(self, folder: Path | None, keep_days: float) -> None:
        self.id = ""
        self.seq = 0
        self.was_damaged = False
        self._path = folder / FILE_NAME if folder else None
        self._keep = keep_days * DAY
        self._mutex = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inodes: dict[Path, int] = {}
        self._born = 0.0  # on the monotonic clock
        self._next_pruning = 0.0
        with ExitStack() as stack:
            if folder:
                complaint = f"Another doorsight is using {folder}: give each door a --state folder of its own."
                stack.enter_context(holding(private_folder(folder) / "journal.lock", complaint))
            stack.callback(self._disconnect)
            try:
                self.prune()
            except JournalError:
                if not self.was_damaged:
                    raise
                self.prune()
            self._resources = stack.pop_all()

    def append(self, event: Event) -> Event:
        """Give the event its number, and return it once it is on the disk."""
        with self._connection() as db:
            with db:
                clock = self._tick(db)
                db.execute("UPDATE journal SET seq = seq + 1")
                (seq,) = db.execute("SELECT seq FROM journal").fetchone()
                event = msgspec.structs.replace(event, seq=seq, journal=self.id)
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (seq, clock, event.person, to_json(event)))
                if not self._path:
                    db.execute("DELETE FROM events WHERE seq <= ?", (seq - MEMORY_EVENTS,))
            self.seq = seq
        return event

    def between(self, since: int, until: int, limit: int) -> tuple[list[CaughtUp], int]:
        """The first events with since < seq <= until, and the number up to which they are all there is."""
        with self._connection() as db:
            rows = read_rows(db, since, until, limit)
            return decode_rows(rows), rows[-1][0] if len(rows) == limit else min(until, self.seq)

    def prune(self) -> None:
        """Erase what has expired. It may be called at any rate, and touches the disk about once an hour."""
        if time.monotonic() < self._next_pruning and self._db:
            return
        with self._connection() as db:
            with db:
                clock = self._tick(db)
                erased = db.execute("DELETE FROM events WHERE clock < ?", (clock - self._keep,)).rowcount
            if erased:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if self._path and clock > self._keep:  # they are all older than this journal
                for copy in self._path.parent.glob(DAMAGED_COPIES):
                    copy.unlink()
        self._next_pruning = time.monotonic() + min(3600, self._keep / 2)

    def close(self) -> None:
        if self._db:
            with suppress(JournalError), self._connection() as db, db:
                self._tick(db)
        self._resources.close()

    def _tick(self, db: sqlite3.Connection) -> float:
        clock = time.monotonic() - self._born
        db.execute("UPDATE journal SET clock = ?, wall = ?", (clock, time.time()))
        return clock

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._mutex:
            try:
                self._let_go_if_replaced()
                self._db = self._db or self._connect()
                yield self._db
            except (sqlite3.DatabaseError, UnicodeDecodeError, OSError) as error:
                if not _means_damage(error):
                    raise JournalError(
                        f"Can't use the journal {self._path} ({error}): check its disk's free space and permissions, "
                        "and if they are fine, move it away."
                    ) from error
                self._set_aside(error)
                raise JournalError(f"The journal {self._path} was damaged, so a new one takes its place.") from error

    def _connect(self) -> sqlite3.Connection:
        if self._path:
            private_folder(self._path.parent)
            self._path.touch(mode=0o600)  # SQLite gives its other files the same mode
        db = connect(self._path)
        try:
            db.execute("PRAGMA journal_mode = WAL")
            if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails its integrity check")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                with db:
                    db.executescript(";".join(["BEGIN", *SCHEMA, f"PRAGMA user_version = {VERSION}"]))
                    db.execute("INSERT INTO journal VALUES (?, ?, 0, ?)", (secrets.token_hex(6), self.seq, time.time()))
            self.id, self.seq, clock, wall = _header(db)
        except BaseException:
            db.close()
            raise
        self._inodes = _inodes(self._path) if self._path else {}
        # Only the wall clock knows how long the daemon was off, and it is believed up to a day.
        self._born = time.monotonic() - clock - min(max(time.time() - wall, 0), DAY)
        return db

    def _let_go_if_replaced(self) -> None:
        """SQLite would go on writing to a file that has lost its name, where nobody could find the events."""
        if not (self._db and self._path):
            return
        kept = dict(_inodes(self._path).items() & self._inodes.items())
        if self._path not in kept:
            log.warning("%s was removed or replaced while in use, so it is opened afresh.", self._path)
            self._disconnect()
            for leftover in kept:  # the old file's log must not be applied to the new one
                leftover.unlink(missing_ok=True)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _set_aside(self, cause: Exception) -> None:
        self._disconnect()
        self.was_damaged = True
        if self._path:
            copy = self._path.with_name(DAMAGED_COPIES.replace("*", secrets.token_hex(4)))
            log.error("The journal %s is damaged (%s): it moves to %s, and a new one begins.", self._path, cause, copy)
            for suffix in SUFFIXES:
                with suppress(OSError):
                    Path(f"{self._path}{suffix}").rename(f"{copy}{suffix}")


def connect(path: Path | None) -> sqlite3.Connection:
    db = sqlite3.connect(path or ":memory:", timeout=2, check_same_thread=False)
    try:
        if db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
            raise JournalError(f"{path} was written by a newer doorsight, or is damaged: upgrade, or move it away.")
        db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -256;")
    except BaseException:
        db.close()
        raise
    return db


def read_rows(db: sqlite3.Connection, since: int, until: int, limit: int) -> list[tuple[int, bytes]]:
    query = "SELECT seq, CAST(json AS BLOB) FROM events WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
    return db.execute(query, (since, until, limit)).fetchall()


def decode_rows(rows: list[tuple[int, bytes]]) -> list[CaughtUp]:
    events = []
    for seq, body in rows:
        try:
            if event := read_caught_up(body):
                events.append(event)
        except (msgspec.DecodeError, UnicodeError):
            log.warning("Event %d in the journal is damaged, so it is left out.", seq)
    return events


def _header(db: sqlite3.Connection) -> tuple[str, int, float, float]:
    if not set(SCHEMA) <= {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}:
        raise sqlite3.DatabaseError("its tables are not a journal's")
    row = db.execute("SELECT id, seq, clock, wall FROM journal").fetchone()
    try:
        return msgspec.convert(row, tuple[str, int, float, float])
    except msgspec.ValidationError as error:
        raise sqlite3.DatabaseError("it has no header") from error


def _means_damage(error: Exception) -> bool:
    """Tell a damaged file from one that is out of reach. Python has SQLite's error codes only from 3.11."""
    if isinstance(error, sqlite3.OperationalError):
        return str(error).startswith(("unsupported file format", "Could not decode"))
    return isinstance(error, sqlite3.DatabaseError | UnicodeDecodeError)


def _inodes(path: Path) -> dict[Path, int]:
    files = (Path(f"{path}{suffix}") for suffix in SUFFIXES)
    return {file: file.stat().st_ino for file in files if file.exists()}
