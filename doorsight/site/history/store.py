"""The site's copy of its doors' journals, and how far each has been read."""

import time
from datetime import datetime, timezone
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from doorsight.edge.bus.protocol import Position, Reply
from doorsight.edge.events import Event, to_json
from doorsight.edge.journal.dating import Dated, date_event
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.site.history.names import Names
from doorsight.site.store import Store

DAY = 86400.0
MAX_DAYS = 36500  # for which history can be kept
EARLIEST = datetime(2020, 1, 1, tzinfo=timezone.utc).timestamp()  # a clock that says less was never set
NEW_JOURNAL = "the door's journal was replaced or restored, so events may be missing"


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


def read_cursor(store: Store, door: str) -> Cursor:
    text = store.value("SELECT cursor FROM doors WHERE name = ?", door)
    return msgspec.json.decode(text, type=Cursor) if text else Cursor()


def append(store: Store, door: str, cursor: Cursor, reply: Reply, facts: DoorFacts = NO_FACTS) -> Cursor:
    """Keep a door's answer to a request that was made from `cursor`, whole or not at all. Returns where to go on.

    Nothing of it is kept if the door's history has changed, or if another program has fetched it meanwhile.
    """
    position = cursor.position.within(reply.journal, reply.runs)
    if position == cursor.position and reply.until <= position.seq and not reply.outcomes:
        return cursor
    with store.writing():
        stored = read_cursor(store, door)
        if stored != cursor:
            return stored
        is_other_journal = bool(cursor.position.journal) and position.journal != cursor.position.journal
        if is_other_journal or position.seq < cursor.position.seq:
            _note(store, door, max(time.time(), cursor.latest), NEW_JOURNAL)
            cursor = Cursor(position, 0, cursor.latest, has_restarted=True)
        else:
            cursor = _add_events(store, door, replace(cursor, position=position), reply, facts.clock_offset)
            cursor = _add_outcomes(store, door, cursor, reply)
        cursor = replace(cursor, has_relay=facts.has_relay)
        statement = "INSERT INTO doors (name, cursor) VALUES (?, ?) ON CONFLICT DO UPDATE SET cursor = excluded.cursor"
        store.execute(statement, door, msgspec.json.encode(cursor).decode())
        expire_events(store)
    return cursor


def expire_events(store: Store, now: float | None = None) -> None:
    """Without `now`, age counts up to the doors' newest event, so that a wrong clock here erases nothing."""
    if now is None:
        # A corrected time is by this computer's clock, so the time that the door stated counts too.
        query = (
            "SELECT min(at, coalesce(strftime('%s', time) + 1.0, at)) FROM events WHERE note IS NULL ORDER BY at DESC"
        )
        now = min(time.time(), store.value(f"{query} LIMIT 1") or time.time())
    oldest = now - store.setting("history_days") * DAY
    if store.value("SELECT 1 FROM events WHERE at < ? LIMIT 1", oldest):
        store.execute("DELETE FROM events WHERE at < ?", oldest)


def stated_time(event: Event) -> float:
    """By the door's clock; 0 if it makes no sense."""
    try:
        return datetime.fromisoformat(event.time.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        return 0.0


def _add_events(store: Store, door: str, cursor: Cursor, reply: Reply, clock_offset: float) -> Cursor:
    seq = cursor.position.seq
    latest = cursor.latest
    has_restarted = cursor.has_restarted
    now = time.time()
    names = Names(store)
    is_clock_behind = now < latest - CLOCK_TOLERANCE  # This computer's dates would soon count as expired.
    timings = {timing.seq: timing for timing in reply.timings}
    oldest = now - store.setting("history_days") * DAY
    rows = []
    for event in reply.events:
        if event.seq <= seq:
            continue
        dated = Dated(stated_time(event), "stated")
        if not is_clock_behind:
            dated = date_event(stated_time(event), timings.get(event.seq), offset=clock_offset, now=now, oldest=oldest)
        at, certainty = dated
        # A time can't be believed if it lies before that of the door's last event, or in the future.
        is_too_early = at < latest - CLOCK_TOLERANCE
        is_too_late = at > now + CLOCK_TOLERANCE and not is_clock_behind
        if is_too_early or is_too_late:
            at = latest if at < latest and latest > EARLIEST else now
            certainty = "guessed"
        else:
            latest = at
        if not has_restarted:
            _note_gap(store, door, at, event.seq - seq - 1)
        seq = event.seq
        has_restarted = False
        if not names.is_erased(event.person, event.person_id):
            person_id = event.person_id or (event.person and names.id_of(event.person, at))
            doubt = None if certainty == "stated" else certainty
            rows.append((at, door, event.seq, event.time, event.person, person_id, to_json(event), doubt))
    columns = "at, door, seq, time, person, person_id, json, certainty"
    store.execute_many(f"INSERT OR IGNORE INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    if not has_restarted:
        _note_gap(store, door, max(now, latest), reply.until - seq)
    position = replace(cursor.position, seq=max(seq, reply.until))
    return Cursor(position, cursor.outcome, latest, has_restarted and reply.until <= seq)


def _add_outcomes(store: Store, door: str, cursor: Cursor, reply: Reply) -> Cursor:
    for outcome in reply.outcomes:
        if outcome.seq > cursor.position.seq:  # It is asked for again, once its event is here.
            break
        statement = "INSERT OR IGNORE INTO outcomes SELECT id, ?, ?, ? FROM events WHERE (door, seq, time) = (?, ?, ?)"
        store.execute(statement, outcome.relay, outcome.opened, outcome.reason, door, outcome.seq, outcome.time)
        cursor = replace(cursor, outcome=max(cursor.outcome, outcome.number))
    return cursor


def _note_gap(store: Store, door: str, at: float, count: int) -> None:
    if count > 0:
        events = "1 event" if count == 1 else f"{count} events"
        _note(store, door, at, f"the door dropped {events} that had not been fetched")


def _note(store: Store, door: str, at: float, note: str) -> None:
    store.execute("INSERT INTO events (at, door, note) VALUES (?, ?, ?)", at, door, note)
