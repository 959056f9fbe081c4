"""The site's copy of its doors' journals: one SQLite file, which also holds how far each door has been read."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from doorsight.edge.bus.protocol import Position, Reply
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event, to_json
from doorsight.edge.journal.dating import Dated, date_event
from doorsight.edge.journal.reader import Tenure
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.edge.system.files import private_file, stamp_of
from doorsight.edge.text import folded
from doorsight.site.history.names import Names
from doorsight.trainer.state import changes
from doorsight.trainer.state.changes import ChangeLog, read_log
from doorsight.trainer.state.settings import read_settings

VERSION = 1
FILE_NAME = "history.sqlite"
BUSY_SECONDS = 60.0  # an erasure rewrites the whole file
DAY = 86400.0
EARLIEST = datetime(2020, 1, 1, tzinfo=timezone.utc).timestamp()  # a clock that says less was never set
NEW_JOURNAL = "the door's journal was replaced or restored, so events may be missing"

# `at` is in seconds since 1970. It is the event's own `time`, unless the door's clock was plainly wrong.
# A row has either an event's JSON, or a note on events that are missing.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS doors (door TEXT PRIMARY KEY, cursor BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, at REAL NOT NULL, door TEXT NOT NULL, seq INTEGER, time TEXT,
    person TEXT, person_id TEXT, json TEXT, note TEXT, UNIQUE (door, seq, time));
CREATE TABLE IF NOT EXISTS outcomes (event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, relay TEXT NOT NULL,
    opened INTEGER NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (event, relay)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS erased (person_id TEXT PRIMARY KEY);
CREATE INDEX IF NOT EXISTS by_time ON events (at);
CREATE INDEX IF NOT EXISTS by_door ON events (door, at);
CREATE INDEX IF NOT EXISTS by_person ON events (person_id, at) WHERE person_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_name ON events (person, at) WHERE person_id IS NULL AND person IS NOT NULL;
CREATE INDEX IF NOT EXISTS gaps ON events (at) WHERE note IS NOT NULL;
PRAGMA user_version = {VERSION};
COMMIT;
"""
# The events whose `at` is not the time that they state, or is in doubt. Release 0.2.0 passes over this.
DATINGS = """CREATE TABLE IF NOT EXISTS datings (event INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    certainty TEXT NOT NULL)"""


class DoorFacts(NamedTuple):
    """What the door has said of itself in this sync."""

    clock_offset: float = 0  # seconds ahead of this computer
    has_relay: bool = False


NO_FACTS = DoorFacts()


class Cursor(msgspec.Struct, frozen=True):
    """How far a door has been read."""

    position: Position = Position()
    outcome: int = 0
    latest: float = EARLIEST  # the time of its last event that could be believed
    has_restarted: bool = False  # the journal is a new one, so the numbers before its first event are no further gap
    has_relay: bool = False


class HistoryStore:
    """It may be shared by threads, and opened by several programs."""

    def __init__(self, site: Path) -> None:
        self._site, self.path = site, site / FILE_NAME
        self._mutex = threading.Lock()
        self._known: tuple[object, Names, ChangeLog] | None = None
        with self._explained():
            self._db = sqlite3.connect(
                private_file(self.path), timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def __enter__(self) -> "HistoryStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._mutex:
            self._db.close()

    def cursor(self, door: str) -> Cursor:
        with self._mutex, self._explained():
            return self._cursor(door)

    def append(self, door: str, cursor: Cursor, reply: Reply, facts: DoorFacts = NO_FACTS) -> Cursor:
        """Keep a door's answer to a request that was made from `cursor`, whole or not at all. Returns where to go on.

        Nothing of it is kept if the door's history has changed, or if another program has fetched it meanwhile.
        """
        position = cursor.position.within(reply.journal, reply.runs)
        if position == cursor.position and reply.until <= position.seq and not reply.outcomes:
            return cursor
        with self._writing():
            if (stored := self._cursor(door)) != cursor:
                return stored
            is_other = bool(cursor.position.journal) and position.journal != cursor.position.journal
            if is_other or position.seq < cursor.position.seq:
                self._note(door, max(time.time(), cursor.latest), NEW_JOURNAL)
                cursor = Cursor(position, 0, cursor.latest, has_restarted=True)
            else:
                cursor = self._add_events(door, replace(cursor, position=position), reply, facts.clock_offset)
                cursor = self._add_outcomes(door, cursor, reply)
            cursor = replace(cursor, has_relay=facts.has_relay)
            self._db.execute("INSERT OR REPLACE INTO doors VALUES (?, ?)", (door, msgspec.json.encode(cursor)))
            self._expire()
            return cursor

    def rows(self, query: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with self._mutex, self._explained():
            return self._db.execute(query, parameters).fetchall()

    def count(self, ids: Collection[str], tenures: Sequence[Tenure]) -> int:
        with self._mutex, self._explained():
            return len(self._events_of(ids, tenures))

    def erase(self, ids: Collection[str], tenures: Sequence[Tenure]) -> None:
        """Erase a person's events down to the bytes, and keep none of theirs that is fetched later."""
        with self._writing():
            self._db.executemany("DELETE FROM events WHERE id = ?", self._events_of(ids, tenures))
            self._db.executemany("INSERT OR IGNORE INTO erased VALUES (?)", [(each,) for each in ids])
        self.scrub()

    def expire_now(self) -> None:
        """By this computer's clock alone, for an operator who asks for it."""
        with self._writing():
            self._delete_older(time.time())
        self.scrub()

    def scrub(self) -> None:
        """Leave no trace of deleted events in the files."""
        with self._mutex, self._explained():
            self._db.execute("VACUUM")  # pages that were once rearranged may hold old rows in their unused space
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise DoorsightError(f"Another program is reading {self.path}: close it, and erase once more.")

    def copy_to(self, path: Path) -> None:
        """A whole copy, as of one moment."""
        with self._mutex, self._explained():
            copy = sqlite3.connect(private_file(path))
            try:
                self._db.backup(copy)
            finally:
                copy.close()

    def _prepare(self) -> None:
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise DoorsightError(f"{self.path} was written by a newer doorsight (format {version}); update it here.")
        # A power cut may take back the last appends, but each with its cursor, so they are fetched again.
        self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;")
        if not version:
            self._db.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA}")
        self._db.execute(DATINGS)
        self._expire()

    def _expire(self) -> None:
        """Age counts up to the doors' newest event, so that a wrong clock on this computer erases nothing."""
        # A corrected time is by this computer's clock, so the time that the door stated counts too.
        newest = self._db.execute(
            "SELECT at, coalesce(strftime('%s', time) + 1.0, at) FROM events "
            "WHERE note IS NULL ORDER BY at DESC LIMIT 1"
        ).fetchone()
        self._delete_older(min(time.time(), *newest) if newest else time.time())

    def _delete_older(self, now: float) -> None:
        before = (now - read_settings(self._site).history_days * DAY,)
        if self._db.execute("SELECT 1 FROM events WHERE at < ? LIMIT 1", before).fetchall():
            self._db.execute("DELETE FROM events WHERE at < ?", before)

    def _cursor(self, door: str) -> Cursor:
        row = self._db.execute("SELECT cursor FROM doors WHERE door = ?", (door,)).fetchone()
        return msgspec.json.decode(row[0], type=Cursor) if row else Cursor()

    def _add_events(self, door: str, cursor: Cursor, reply: Reply, clock_offset: float) -> Cursor:
        seq, latest, has_restarted, now = cursor.position.seq, cursor.latest, cursor.has_restarted, time.time()
        erased = {person_id for (person_id,) in self._db.execute("SELECT * FROM erased")}
        names, log = self._names_and_log()
        erased.update(change.person_id for change in log.changes if change.action == "erased")
        erased.update(each for erasure in log.erasures for each in erasure.ids)
        people = {event.person for event in reply.events if event.person and event.person_id not in names.today}
        tenures = [tenure for erasure in log.erasures for tenure in erasure.tenures(people, names.today.values())]
        is_clock_behind = now < latest - CLOCK_TOLERANCE  # this computer's; its dates would soon count as expired
        timings = {timing.seq: timing for timing in reply.timings}
        oldest = now - read_settings(self._site).history_days * DAY
        for event in reply.events:
            if event.seq <= seq:
                continue
            at, certainty = Dated(stated_time(event), "stated")
            if not is_clock_behind:
                at, certainty = date_event(at, timings.get(event.seq), offset=clock_offset, now=now, oldest=oldest)
            if latest - CLOCK_TOLERANCE <= at and (at <= now + CLOCK_TOLERANCE or is_clock_behind):
                latest = at
            else:
                at = latest if at < latest and latest > EARLIEST else now
                certainty = "guessed"
            if not has_restarted:
                self._note_gap(door, at, event.seq - seq - 1)
            seq, has_restarted, person_id = event.seq, False, event.person_id
            if person_id and person_id in erased:
                continue
            if event.person and person_id not in names.today:  # it has no id, or one that the site has lost
                if _is_within(tenures, event.person, at):
                    continue
                person_id = names.id_of(event.person, datetime.fromtimestamp(at, timezone.utc))
            if person_id is None or person_id not in erased:
                added = self._db.execute(
                    "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)",
                    (at, door, event.seq, event.time, event.person, person_id, to_json(event)),
                )
                if added.rowcount and certainty != "stated":
                    self._db.execute("INSERT INTO datings VALUES (?, ?)", (added.lastrowid, certainty))
        if not has_restarted:
            self._note_gap(door, max(now, latest), reply.until - seq)
        position = replace(cursor.position, seq=max(seq, reply.until))
        return Cursor(position, cursor.outcome, latest, has_restarted and reply.until <= seq)

    def _add_outcomes(self, door: str, cursor: Cursor, reply: Reply) -> Cursor:
        for outcome in reply.outcomes:
            if outcome.seq > cursor.position.seq:  # it is asked for again, once its event is here
                break
            self._db.execute(
                "INSERT OR IGNORE INTO outcomes SELECT id, ?, ?, ? FROM events WHERE door = ? AND seq = ? AND time = ?",
                (outcome.relay, outcome.opened, outcome.reason, door, outcome.seq, outcome.time),
            )
            cursor = replace(cursor, outcome=max(cursor.outcome, outcome.number))
        return cursor

    def _note_gap(self, door: str, at: float, count: int) -> None:
        if count > 0:
            self._note(door, at, f"the door dropped {count} event{'s' * (count > 1)} that had not been fetched")

    def _note(self, door: str, at: float, note: str) -> None:
        self._db.execute("INSERT INTO events (at, door, note) VALUES (?, ?, ?)", (at, door, note))

    def _events_of(self, ids: Collection[str], tenures: Sequence[Tenure]) -> list[tuple[int]]:
        found = [row for each in ids for row in self._db.execute("SELECT id FROM events WHERE person_id = ?", (each,))]
        by_name = self._db.execute("SELECT id, person, at FROM events WHERE person_id IS NULL AND person IS NOT NULL")
        return found + [(row,) for row, person, at in by_name if _is_within(tenures, person, at)]

    def _names_and_log(self) -> tuple[Names, ChangeLog]:
        """Every change of name and every erasure is logged, so they are read again only when the log has changed."""
        stamp = stamp_of(self._site / changes.FILE_NAME)
        if not self._known or self._known[0] != stamp:
            self._known = stamp, Names.of(self._site), read_log(self._site)
        return self._known[1:]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._mutex, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise DoorsightError(
                f"Can't use {self.path} ({error}): check the disk, and if the file is damaged move it away; "
                "the next sync fetches what the doors still have."
            ) from error


def stated_time(event: Event) -> float:
    """By the door's clock; 0 if it makes no sense."""
    try:
        return datetime.fromisoformat(event.time.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        return 0.0


def _is_within(tenures: Sequence[Tenure], name: str, at: float) -> bool:
    return any(
        folded(each.name) == folded(name)
        and (not each.since or each.since.timestamp() <= at)
        and (not each.until or at <= each.until.timestamp())
        for each in tenures
    )
