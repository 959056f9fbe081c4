"""Fetching a door's events, its relays' outcomes and its sightings. Whatever it sends is checked before it is kept."""

import re
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from doorsight.edge.bus.protocol import Outcomes, Replay, Reply, Request
from doorsight.edge.bus.register import file_stem
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import JPEG_START
from doorsight.edge.remote.requests import (
    MAX_SIGHTING_BYTES,
    SIGHTINGS_PAGE,
    ListSightings,
    ReadSighting,
    Sighting,
    SightingList,
)
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.versioned import decode_versioned
from doorsight.edge.watch import collector
from doorsight.site.doors.link import Link
from doorsight.site.doors.retention import FETCHED
from doorsight.site.history.store import Cursor, DoorFacts, append, read_cursor
from doorsight.site.store import SIGHTINGS, Store

MAX_PAGES = 4000  # of events in one sync: two million
MAX_SIGHTINGS = 500_000
RESERVE_BYTES = 256 << 20  # of the disk, so that no door can leave a site unable to sign a ban
CROP = re.compile(r"[1-9]\.jpg")


class Fetcher:
    """For one door. `should_pause` lets a newer bundle go first."""

    def __init__(self, link: Link, store: Store, should_pause: Callable[[], bool]) -> None:
        self.events = 0
        self.sightings = 0
        self._link = link
        self._store = store
        self._should_pause = should_pause

    def fetch_events(self, facts: DoorFacts) -> None:
        self._fetch_pages(facts, lambda cursor: Replay(cursor.position.seq))
        self._fetch_pages(facts, lambda cursor: Outcomes(cursor.outcome))

    def fetch_sightings(self) -> bool:
        """Returns whether none is left to fetch. One that was fetched is never fetched again."""
        store = self._store
        door = self._link.door
        listed = self.list_sightings()
        fetched = set(store.column("SELECT approach FROM fetched WHERE door = ?", door))
        expired = [(door, name) for name in fetched - listed]
        if expired:
            store.execute_many("DELETE FROM fetched WHERE (door, approach) = (?, ?) AND NOT erased", expired)
        done = []
        spoiled = []
        try:
            for name in sorted(listed - fetched):
                if self._should_pause():
                    break
                if not self._fetch_sighting(name):
                    spoiled.append(name)
                done.append((door, name))
        finally:
            if done:
                store.execute_many("INSERT OR IGNORE INTO fetched (door, approach) VALUES (?, ?)", done)
        if spoiled:
            raise DoorsightError(f"Left out {len(spoiled)} damaged sightings, such as {spoiled[0]}: check its disk.")
        return len(done) == len(listed - fetched)

    def list_sightings(self) -> set[str]:
        names: set[str] = set()
        for _ in range(MAX_SIGHTINGS // SIGHTINGS_PAGE):
            page = self._link.ask(ListSightings(max(names, default="")), SightingList).names
            names.update(page)
            if len(page) < SIGHTINGS_PAGE:
                return names
        raise DoorsightError(f"The door has over {MAX_SIGHTINGS:,} sightings: lower max_megabytes under [collect].")

    def _fetch_pages(self, facts: DoorFacts, request: Callable[[Cursor], Request]) -> None:
        door = self._link.door
        cursor = read_cursor(self._store, door)
        for _ in range(MAX_PAGES):
            before = cursor
            reply = self._link.ask(request(cursor), Reply)
            self._check_room(reply.events or reply.outcomes)
            cursor = append(self._store, door, cursor, reply, facts)
            self.events += sum(before.position.seq < event.seq <= cursor.position.seq for event in reply.events)
            if cursor == before or self._should_pause():
                return
        raise DoorsightError("The door has more events than one sync fetches: sync again.")

    def _fetch_sighting(self, name: str) -> bool:
        """It appears whole or not at all. False if it is not what a door collects."""
        folder = self._store.folder / SIGHTINGS / file_stem(self._link.door)
        if (folder / name).exists():
            return True
        files = self._link.ask(ReadSighting(name), Sighting).files
        if not files:
            return True
        if not _is_approach(name, files):
            return False
        self._check_room(files)
        with self._store.writing():  # Another sync may be fetching the same one.
            if (folder / name).exists():
                return True
            private_folder(folder.parent)
            draft = private_folder(private_folder(folder) / f".{name}")
            for file, data in (files | {FETCHED: b""}).items():
                write_private(draft / file, data)
            draft.rename(folder / name)
        self.sightings += 1
        return True

    def _check_room(self, incoming: object) -> None:
        if incoming and shutil.disk_usage(self._store.folder).free < RESERVE_BYTES:
            raise DoorsightError(f"The disk of {self._store.folder} is nearly full, so nothing is fetched: make room.")


def _is_approach(folder: str, files: dict[str, bytes]) -> bool:
    crops = {name: data for name, data in files.items() if name != collector.NOTE_NAME}
    try:
        datetime.strptime(folder.partition("-")[0], collector.STAMP)
        decode_versioned(files[collector.NOTE_NAME], collector.Note, collector.VERSION, Path(collector.NOTE_NAME))
    except (KeyError, ValueError):
        return False
    is_small = sum(map(len, files.values())) <= MAX_SIGHTING_BYTES
    return is_small and all(CROP.fullmatch(name) and data.startswith(JPEG_START) for name, data in crops.items())
