"""`history`: the doors' events, the gaps in them and the site's own changes, as one list in the site's time."""

import heapq
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.edge.text import did_you_mean, folded
from doorsight.site.history.entries import Entry
from doorsight.site.history.moments import Moment, seconds_of
from doorsight.site.history.names import Names
from doorsight.site.history.store import DAY, FILE_NAME, HistoryStore, stated_time
from doorsight.trainer.state.changes import read_log
from doorsight.trainer.state.record import check_is_site
from doorsight.trainer.state.settings import change_settings, read_settings

PAGE = 20_000  # rows read at a time, so that a slow reader holds up no sync and no erasure
SELECT = """SELECT at, id, door, person_id, json, note, (SELECT certainty FROM datings WHERE event = events.id),
    (SELECT opened || reason FROM outcomes WHERE event = events.id ORDER BY opened DESC LIMIT 1) FROM events"""
NEVER_OPENS = {
    "unknown": "stayed shut: the face is unknown",
    "spoof": "stayed shut: the face seemed to be a print or a screen",
    "unverified": "stayed shut: they left before the door could verify them",
}

Condition = tuple[str, tuple[object, ...]]  # SQL, and its parameters


def history(
    site: str | os.PathLike[str] = ".",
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
    folder = _folder_of(site)
    has_store = (folder / FILE_NAME).exists()
    settings, names = read_settings(folder), Names.of(folder)
    zone, oldest = settings.zone, time.time() - settings.history_days * DAY
    start = max(oldest, seconds_of(since, zone)) if since is not None else oldest
    end = seconds_of(until, zone, is_end=True) if until is not None else float("inf")
    query = _Query(folder, zone, names, start, end, last)
    with ExitStack() as stack:  # so that a wrong name is refused at once, and not at the first entry
        store = stack.enter_context(HistoryStore(folder)) if has_store else None
        at_door: list[Condition] = [("door = ?", (_door_called(store, door),))] if door is not None else []
        ids, spellings = _person_called(store, names, person) if person is not None else ([], [])
    if person is None:
        selections: list[list[Condition]] = [at_door]
    else:  # each has an index of its own. A gap may hide anyone's events
        selections = [[("person_id = ?", (each,)), *at_door] for each in ids]
        selections += [[("person_id IS NULL AND person = ?", (each,)), *at_door] for each in spellings]
        selections += [[("note IS NOT NULL", ()), *at_door]]
    changes = [] if door is not None else query.changes(None if person is None else ids)
    return query.entries(selections if has_store else [], changes)


def keep_history(days: int, site: str | os.PathLike[str] = ".") -> None:
    """Set how long the doors' events are kept. Older ones are deleted now, and whenever the history is used."""
    change_settings(folder := _folder_of(site), history_days=days)
    with HistoryStore(folder) as store:
        store.expire_now()


def _folder_of(site: str | os.PathLike[str]) -> Path:
    folder = Path(site).parent if Path(site).is_file() else Path(site)
    if not (folder / FILE_NAME).exists():
        check_is_site(folder)
    return folder


@dataclass(frozen=True)
class _Query:
    site: Path
    zone: tzinfo
    names: Names
    start: float
    end: float
    last: int | None

    def entries(self, selections: list[list[Condition]], changes: list[tuple[float, Entry]]) -> Iterator[Entry]:
        with ExitStack() as stack:
            store = stack.enter_context(HistoryStore(self.site)) if selections else None
            streams = [self._events(store, conditions) for conditions in selections] if store else []
            merged = (entry for _, entry in heapq.merge(changes, *streams, key=lambda timed: timed[0]))
            yield from merged if self.last is None else deque(merged, self.last)

    def changes(self, ids: list[str] | None) -> list[tuple[float, Entry]]:
        found = []
        for change in read_log(self.site).changes:
            if self.start <= (at := change.time.timestamp()) <= self.end and (ids is None or change.person_id in ids):
                person = self.names.today.get(change.person_id or "", change.person) if change.person else None
                found.append((at, Entry(change.time.astimezone(self.zone), None, "change", person, None, change.text)))
        return sorted(found, key=lambda timed: timed[0])

    def _events(self, store: HistoryStore, conditions: list[Condition]) -> Iterator[tuple[float, Entry]]:
        decode = msgspec.json.Decoder(Event).decode
        cursors = {door: store.cursor(door) for (door,) in store.rows("SELECT door FROM doors")}
        with_relay = {door for door, cursor in cursors.items() if cursor.has_relay or cursor.outcome}
        for at, _, door, person_id, body, note, certainty, outcome in self._rows(store, conditions):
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
            yield at, Entry(when, door, event.type, person, opened, text, event)

    def _rows(self, store: HistoryStore, conditions: list[Condition]) -> Iterator[tuple[Any, ...]]:
        where = " AND ".join([*(sql for sql, _ in conditions), "at BETWEEN ? AND ?"])
        values = [value for _, parameters in conditions for value in parameters]
        if self.last is not None:
            newest = f"{SELECT} WHERE {where} ORDER BY at DESC, id DESC LIMIT ?"
            yield from reversed(store.rows(newest, [*values, self.start, self.end, self.last]))
            return
        page = f"{SELECT} WHERE {where} AND (at > ? OR id > ?) ORDER BY at, id LIMIT {PAGE}"
        at, row_id = self.start, 0
        while rows := store.rows(page, [*values, at, self.end, at, row_id]):
            yield from rows
            at, row_id = rows[-1][:2]


def _what_happened(event: Event, outcome: str | None, *, has_relay: bool) -> tuple[bool | None, str]:
    """`outcome` is the relay's: 1 or 0, and then its reason."""
    if event.type in NEVER_OPENS:
        return False, NEVER_OPENS[event.type]
    if event.type == "denied":
        return False, f"denied: {event.reason}"
    if event.type == "watched":
        return None, "the live view was watched"
    by_hand = event.type == "opened"
    if outcome and outcome[0] == "1":
        return True, "opened by hand" if by_hand else "opened"
    what = "opening by hand" if by_hand else event.type
    if outcome:
        return False, f"{what}, but the relay kept it shut: {outcome[1:]}"
    if event.recording:
        return None, f"{what} in a recording"
    if not by_hand and event.liveness != "live":
        return False, "stayed shut: recognized, but the door could not check that the face is live"
    return None, f"{what}; no relay has said whether it opened" if has_relay else what


def _door_called(store: HistoryStore | None, typed: str) -> str:
    doors: list[str] = [door for (door,) in store.rows("SELECT door FROM doors ORDER BY door")] if store else []
    if found := next((door for door in doors if folded(door) == folded(typed)), None):
        return found
    remedy = f"there is history from {', '.join(doors)}" if doors else "run `doorsight sync`"
    raise DoorsightError(f"Nothing has been fetched from a door called {typed!r}; {remedy}.")


def _person_called(store: HistoryStore | None, names: Names, typed: str) -> tuple[list[str], list[str]]:
    """Their ids, and the spellings of their name in events that could be given no id."""
    query = "SELECT DISTINCT person FROM events INDEXED BY by_name WHERE person_id IS NULL AND person IS NOT NULL"
    others: list[str] = [name for (name,) in store.rows(query)] if store else []
    ids, spellings = names.ids_of(typed), [name for name in others if folded(name) == folded(typed)]
    if ids or spellings:
        return ids, spellings
    known = {folded(name): name for name in (*names.today.values(), *others)}
    raise DoorsightError(f"No one is called {typed!r}; {did_you_mean(typed, known)}")
