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
from doorsight.edge.events import CaughtUp, Event, Outcome, Runs, read_caught_up, to_json
from doorsight.edge.journal.dating import Timing
from doorsight.edge.journal.mark import LOCK_FILE, JournalMark
from doorsight.edge.schedule import WallClock
from doorsight.edge.system.files import holding, private_file, private_folder

log = logging.getLogger(__name__)

VERSION = 1
HIGHEST_VERSION = 15  # any beyond is a damaged header
KEPT_RUNS = 500
BUSY_MS = 2000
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
# A journal of an earlier release lacks these, so they are added at each opening.
ADDITIONS = (
    "CREATE TABLE IF NOT EXISTS runs (id TEXT NOT NULL, after_seq INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS outcomes (number INTEGER PRIMARY KEY AUTOINCREMENT, seq INTEGER NOT NULL, "
    "time TEXT NOT NULL, opened INTEGER NOT NULL, reason TEXT NOT NULL, relay TEXT NOT NULL, UNIQUE (seq, relay))",
    "CREATE TRIGGER IF NOT EXISTS outcomes_go_with_events AFTER DELETE ON events "
    "BEGIN DELETE FROM outcomes WHERE seq = old.seq; END",
    # For each run, what the wall clock said when `clock` was zero, as of the run's latest write.
    "CREATE TABLE IF NOT EXISTS epochs (run TEXT PRIMARY KEY, epoch REAL NOT NULL, is_synchronized INTEGER NOT NULL)",
)


class JournalError(DoorsightError):
    """The journal can't be read or written."""


class Journal:
    """The daemon's side of the journal, safe to share between threads. With no folder, it lives in memory."""

    def __init__(self, folder: Path | None, keep_days: float, wall_clock: WallClock | None = None) -> None:
        self.id = ""
        self.seq = 0
        self.runs: Runs = ()
        self.was_damaged = False
        self.lost = 0  # decisions that never reached the disk, in this process or as the last one ended
        self._gap = 0  # of those, the ones whose numbers are yet to be skipped
        self._waiting = 0
        self._mark: JournalMark | None = None
        self._is_dirty = False
        self._modified = 0
        self._path = folder / FILE_NAME if folder else None
        self._wall_clock = wall_clock or WallClock(trusted=False)
        self._keep = keep_days * DAY
        self._mutex = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inodes: dict[Path, int] = {}
        self._born = 0.0  # on the monotonic clock
        self._next_pruning = 0.0
        with ExitStack() as stack:
            if folder:
                complaint = f"Another doorsight is using {folder}: give each door a --state folder of its own."
                stack.enter_context(holding(private_folder(folder) / LOCK_FILE, complaint))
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
                db.execute("UPDATE journal SET seq = seq + 1 + ?", (self._gap,))
                (seq,) = db.execute("SELECT seq FROM journal").fetchone()
                event = msgspec.structs.replace(event, seq=seq, journal=self.id)
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (seq, clock, event.person, to_json(event)))
                if not self._path:
                    db.execute("DELETE FROM events WHERE seq <= ?", (seq - MEMORY_EVENTS,))
            self.seq = seq
            self._gap = 0
            self._move_mark()
        return event

    def note_unwritten(self, waiting: int, dropped: int = 0) -> None:
        """Count decisions that wait in memory, and those just given up, where a later start will find the sum."""
        with self._mutex:
            self._waiting = waiting
            self._gap += dropped
            self.lost += dropped
            self._move_mark()

    def add_outcome(self, outcome: Outcome) -> None:
        """Keep a relay's first word on an event that is in this journal."""
        with self._connection() as db, db:
            if any(event.time == outcome.time for event in decode_rows(read_rows(db, outcome.seq - 1, outcome.seq, 1))):
                row = (outcome.seq, outcome.time, outcome.opened, outcome.reason, outcome.relay)
                db.execute("INSERT OR IGNORE INTO outcomes VALUES (NULL, ?, ?, ?, ?, ?)", row)
                self._is_dirty = True

    def outcomes(self, since: int, limit: int, seq: int | None = None) -> list[Outcome]:
        with self._connection() as db:
            query = "SELECT * FROM outcomes WHERE number > ? AND seq = coalesce(?, seq) ORDER BY number LIMIT ?"
            rows = db.execute(query, (since, seq, limit))
            return [
                Outcome(number=number, seq=seq, time=when, opened=bool(opened), reason=reason, relay=relay)
                for number, seq, when, opened, reason, relay in rows
            ]

    def between(self, since: int, until: int, limit: int) -> tuple[list[CaughtUp], int]:
        """The first events with since < seq <= until, and the number up to which they are all there is."""
        with self._connection() as db:
            rows = read_rows(db, since, until, limit)
            return decode_rows(rows), rows[-1][0] if len(rows) == limit else min(until, self.seq)

    def timings(self, since: int, until: int) -> list[Timing]:
        """For the events with since < seq <= until, but for those that an earlier release wrote."""
        query = """SELECT seq, clock, run, epoch, is_synchronized FROM events
            JOIN epochs ON run = (SELECT id FROM runs WHERE after_seq < seq ORDER BY rowid DESC LIMIT 1)
            WHERE seq > ? AND seq <= ?"""
        timings = []
        with self._connection() as db:
            now = time.monotonic() - self._born
            for seq, clock, run, epoch, is_synchronized in db.execute(query, (since, until)):
                wall_time = None if run == self.runs[-1][0] else epoch + clock
                timings.append(Timing(seq, now - clock, wall_time, bool(is_synchronized)))
        return timings

    def prune(self) -> None:
        """Erase what has expired, about once an hour, and make the main file whole. It may be called at any rate."""
        with self._connection() as db:
            if time.monotonic() >= self._next_pruning:
                self._expire(db)
            if self._is_dirty:
                self._checkpoint(db)

    def close(self) -> None:
        if self._db:
            with suppress(JournalError), self._connection() as db, db:
                self._tick(db)
        self._resources.close()

    def _expire(self, db: sqlite3.Connection) -> None:
        with db:
            clock = self._tick(db)
            db.execute("DELETE FROM events WHERE clock < ?", (clock - self._keep,))
        if self._path and clock > self._keep:  # they are all older than this journal
            for copy in self._path.parent.glob(DAMAGED_COPIES):
                copy.unlink()
        self._next_pruning = time.monotonic() + min(3600, self._keep / 2)

    def _checkpoint(self, db: sqlite3.Connection) -> None:
        """Empty the write-ahead log, so that a plain copy of the file has every event. No reader is waited for."""
        db.execute("PRAGMA busy_timeout = 0")
        try:
            self._is_dirty = bool(db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        finally:
            db.execute(f"PRAGMA busy_timeout = {BUSY_MS}")

    def _move_mark(self) -> None:
        if self._mark:
            self._mark.move(self.id, self.seq, self._gap + self._waiting)

    def _tick(self, db: sqlite3.Connection) -> float:
        self._is_dirty = True
        clock = time.monotonic() - self._born
        db.execute("UPDATE journal SET clock = ?, wall = ?", (clock, time.time()))
        epoch = (self.runs[-1][0], time.time() - clock, self._wall_clock.check())
        db.execute("INSERT OR REPLACE INTO epochs VALUES (?, ?, ?)", epoch)
        return clock

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._mutex:
            try:
                self._let_go_if_replaced()
                self._db = self._db or self._connect()
                yield self._db
            except (sqlite3.DatabaseError, UnicodeDecodeError, OSError) as error:
                if not _means_damage(error, self._path):
                    raise JournalError(
                        f"Can't use the journal {self._path} ({error}): check its disk's free space and permissions, "
                        "and if they are fine, move it away."
                    ) from error
                self._set_aside(error)
                raise JournalError(f"The journal {self._path} was damaged, so a new one takes its place.") from error
            finally:
                self._modified = _modified(self._path)

    def _connect(self) -> sqlite3.Connection:
        if self._path:
            private_folder(self._path.parent)
            private_file(self._path)  # SQLite gives its other files the same mode
        db = connect(self._path)
        try:
            db.execute("PRAGMA journal_mode = WAL")
            if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails its integrity check")
            is_new = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
            if is_new:
                with db:
                    db.executescript(";".join(["BEGIN", *SCHEMA, f"PRAGMA user_version = {VERSION}"]))
                    db.execute("INSERT INTO journal VALUES (?, ?, 0, ?)", (secrets.token_hex(6), self.seq, time.time()))
            identity, seq, clock, wall = _header(db)
            self._begin_run(db, identity, seq, is_new=is_new)
        except BaseException:
            db.close()
            raise
        self._inodes = _inodes(self._path) if self._path else {}
        # Only the wall clock knows how long the daemon was off, and it is believed up to a day.
        self._born = time.monotonic() - clock - min(max(time.time() - wall, 0), DAY)
        return db

    def _begin_run(self, db: sqlite3.Connection, identity: str, seq: int, *, is_new: bool) -> None:
        """A journal that was restored will use numbers again, so it goes on under a new id."""
        mark = JournalMark(self._path.parent) if self._path else None
        has_runs = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone()
        is_restored = mark and not is_new and (has_runs or mark.exists) and not mark.agrees(identity, seq)
        with db:
            db.executescript(";".join(["BEGIN", *ADDITIONS]))
            if not has_runs:
                db.execute("INSERT INTO runs VALUES (?, 0)", (identity,))
            if is_restored:
                identity = secrets.token_hex(6)
                db.execute("UPDATE journal SET id = ?", (identity,))
            unneeded = "after_seq >= ? OR rowid <= (SELECT max(rowid) FROM runs) - ?"  # without events, or long past
            db.execute(f"DELETE FROM runs WHERE {unneeded}", (seq, KEPT_RUNS))
            db.execute("DELETE FROM epochs WHERE run NOT IN (SELECT id FROM runs)")
            db.execute("INSERT INTO runs VALUES (?, ?)", (secrets.token_hex(4), seq))
        if is_restored:
            log.warning("%s was restored or copied, so a new history begins after event %d.", self._path, seq)
        if mark and not self.id:
            self.lost = mark.unwritten
            self._gap = mark.unwritten
        self.id = identity
        self.seq = seq
        self._mark = mark
        self._is_dirty = True
        self.runs = tuple(db.execute("SELECT id, after_seq FROM runs ORDER BY rowid"))
        self._move_mark()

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
        elif _modified(self._path) != self._modified:  # by `forget`, or by a backup that was copied over it
            self._disconnect()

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
    db = sqlite3.connect(path or ":memory:", timeout=BUSY_MS / 1000, check_same_thread=False)
    try:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if not 0 <= version <= HIGHEST_VERSION:
            raise sqlite3.DatabaseError("its header names no version")
        if version > VERSION:
            raise JournalError(f"{path} was written by a newer doorsight, or is damaged: upgrade, or move it away.")
        db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -256;")
        # VACUUM makes a copy. A service may have no folder for one, and it must not hold erased names afterwards.
        db.execute("PRAGMA temp_store = MEMORY")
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
            event = read_caught_up(body)
            if event:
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


def _means_damage(error: Exception, path: Path | None) -> bool:
    """Tell a damaged file from one that is out of reach. Python has SQLite's error codes only from 3.11."""
    if isinstance(error, sqlite3.OperationalError):
        if path and "readonly database" in str(error):
            with suppress(OSError), path.open("rb") as file:
                return file.read(19)[18:] > b"\x02"  # SQLite won't write to a file whose write version it doesn't know
        return str(error).startswith(("unsupported file format", "Could not decode"))
    return isinstance(error, sqlite3.DatabaseError | UnicodeDecodeError)


def _modified(path: Path | None) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns if path else 0
    return 0


def _inodes(path: Path) -> dict[Path, int]:
    files = (Path(f"{path}{suffix}") for suffix in SUFFIXES)
    return {file: file.stat().st_ino for file in files if file.exists()}
