"""`history`: the doors' events, the gaps in them and the site's own changes, as one list in the site's time."""

import heapq
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from sqlite3 import Row

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.edge.system.files import AnyPath
from doorsight.edge.text import folded
from doorsight.edge.wording import what_happened, why_shut
from doorsight.site.changes import read_changes
from doorsight.site.clock import site_zone
from doorsight.site.history.entries import Entry
from doorsight.site.history.moments import Moment, seconds_of
from doorsight.site.history.names import Names
from doorsight.site.history.store import DAY, MAX_DAYS, expire_events, read_cursor, stated_time
from doorsight.site.opening import open_site
from doorsight.site.people import find, ids_of, names_of, once_called, unknown_name
from doorsight.site.store import Store

PAGE = 20_000  # rows read at a time, so that a slow reader holds up no sync and no erasure
SELECT = """SELECT at, id, door, person_id, json, note, certainty,
    (SELECT opened || reason FROM outcomes WHERE event = events.id ORDER BY opened DESC LIMIT 1) FROM events"""

Condition = tuple[str, tuple[object, ...]]  # SQL, and its parameters


def history(
    site: AnyPath | Store = ".",
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    person: str | None = None,
    door: str | None = None,
    last: int | None = None,
) -> Iterator[Entry]:
    """What was fetched from the doors, and the changes to people and access, oldest first. `last` keeps the newest.

    `since` and `until` may be text, like "yesterday" or "2027-03-01 18:00". A day as `until` is included.
    """
    store = site if isinstance(site, Store) else open_site(site)
    expire_events(store)
    zone = site_zone(store)
    oldest = time.time() - store.setting("history_days") * DAY
    start = max(oldest, seconds_of(since, zone)) if since is not None else oldest
    end = seconds_of(until, zone, is_end=True) if until is not None else float("inf")
    query = _Query(store, zone, Names(store), start, end, last)
    at_door: list[Condition] = [("door = ?", (_door_called(store, door),))] if door is not None else []
    if person is None:
        return query.entries([at_door], query.changes(None) if door is None else [])
    ids, spellings = _person_called(store, query.names, person)
    # Each selection has an index of its own. A gap may hide anyone's events.
    selections = [[("person_id = ?", (person_id,)), *at_door] for person_id in ids]
    selections += [[("person = ? AND person_id IS NULL", (spelling,)), *at_door] for spelling in spellings]
    selections += [[("note IS NOT NULL", ()), *at_door]]
    return query.entries(selections, query.changes(ids) if door is None else [])


def keep_history(days: int, site: AnyPath = ".") -> None:
    """Set how long the doors' events are kept. Older ones are deleted now, and whenever the history is used."""
    if not 1 <= days <= MAX_DAYS:
        raise DoorsightError(f"History can be kept for 1 to {MAX_DAYS:,} days, and not for {days}.")
    store = open_site(site)
    with store.writing():
        store.set_setting("history_days", days)
        expire_events(store, time.time())
    store.scrub()


@dataclass(frozen=True)
class _Query:
    store: Store
    zone: tzinfo
    names: Names
    start: float
    end: float
    last: int | None

    def entries(self, selections: list[list[Condition]], changes: list[tuple[float, Entry]]) -> Iterator[Entry]:
        streams = map(self._events, selections)
        merged = (entry for _, entry in heapq.merge(changes, *streams, key=lambda timed: timed[0]))
        yield from merged if self.last is None else deque(merged, self.last)

    def changes(self, ids: list[str] | None) -> list[tuple[float, Entry]]:
        found = []
        for change in read_changes(self.store, self.start, self.end):
            if ids is None or change.person_id in ids:
                person = self.names.today.get(change.person_id or "")
                when = change.time.astimezone(self.zone)
                entry = Entry(when, None, "change", person, None, change.text, None, change.person_id, change.who)
                found.append((change.time.timestamp(), entry))
        return found

    def _events(self, conditions: list[Condition]) -> Iterator[tuple[float, Entry]]:
        decode = msgspec.json.Decoder(Event).decode
        cursors = {door: read_cursor(self.store, door) for door in self.store.column("SELECT name FROM doors")}
        with_relay = {door for door, cursor in cursors.items() if cursor.has_relay or cursor.outcome}
        for at, _, door, person_id, body, note, certainty, outcome in self._rows(conditions):
            when = datetime.fromtimestamp(at, self.zone)
            if note:
                yield at, Entry(when, door, "gap", None, None, note)
                continue
            event = decode(body)
            opened, text = _what_happened(event, outcome, has_relay=door in with_relay)
            if certainty == "corrected":
                text += f" (the time is corrected, as the door's clock said {event.time})"
            elif certainty or abs(stated_time(event) - at) > CLOCK_TOLERANCE:
                text += f" (the time is a guess, as the door's clock said {event.time})"
            person = self.names.today.get(person_id, event.person) if event.person else None
            yield at, Entry(when, door, event.type, person, opened, text, event, person_id)

    def _rows(self, conditions: list[Condition]) -> Iterator[Row]:
        where = " AND ".join([*(sql for sql, _ in conditions), "at BETWEEN ? AND ?"])
        values = [value for _, parameters in conditions for value in parameters]
        if self.last is not None:
            newest = f"{SELECT} WHERE {where} ORDER BY at DESC, id DESC LIMIT ?"
            yield from reversed(self.store.rows(newest, *values, self.start, self.end, self.last))
            return
        page = f"{SELECT} WHERE {where} AND (at > ? OR id > ?) ORDER BY at, id LIMIT {PAGE}"
        at = self.start
        row_id = 0
        while rows := self.store.rows(page, *values, at, self.end, at, row_id):
            yield from rows
            at, row_id = rows[-1][:2]


def _what_happened(event: Event, outcome: str | None, *, has_relay: bool) -> tuple[bool | None, str]:
    """Whether the lock opened, if that is known, and the words. `outcome` is the relay's: 1 or 0, then its reason."""
    if outcome:
        opened = outcome[0] == "1"
        return opened, what_happened(event, opened=opened, relay_reason=outcome[1:])
    text = what_happened(event)
    is_recorded_face = event.recording and event.type == "recognized"  # It was no real visit.
    if event.type == "watched" or is_recorded_face:
        return None, text
    if why_shut(event):
        return False, text
    if has_relay and not event.recording:
        text += "; no relay has said whether it opened"
    return None, text


def _door_called(store: Store, typed: str) -> str:
    doors: list[str] = store.column("SELECT name FROM doors ORDER BY name")
    for door in doors:
        if folded(door) == folded(typed):
            return door
    remedy = f"the doors are {', '.join(doors)}" if doors else "run `doorsight sync`"
    raise DoorsightError(f"Nothing has been fetched from a door called {typed!r}; {remedy}.")


def _person_called(store: Store, names: Names, typed: str) -> tuple[list[str], list[str]]:
    """Their ids, and the spellings of their name in events that have no id."""
    person = find(store, typed) or once_called(store, typed)
    strays = [names.strays(name) for name in (names_of(store, person) if person else [typed])]
    ids = list(dict.fromkeys(person_id for found, _ in strays for person_id in found))
    spellings = [spelling for _, found in strays for spelling in found]
    if person:
        return ids_of(store, person) + ids, spellings
    if ids or spellings:
        return ids, spellings
    raise unknown_name(store, typed)
