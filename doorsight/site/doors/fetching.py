"""Fetching a door's events, its relays' outcomes and its sightings. Whatever it sends is checked before it is kept."""

import re
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from doorsight.edge.bus.protocol import Outcomes, Replay, Reply, Request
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
from doorsight.site.doors.memory import VERSION, DoorMemory, Fetched
from doorsight.site.doors.retention import FETCHED
from doorsight.site.history.store import Cursor, DoorFacts, HistoryStore
from doorsight.trainer.state.settings import SIGHTINGS

MAX_PAGES = 4000  # of events in one sync: two million
MAX_SIGHTINGS = 500_000
RESERVE_BYTES = 256 << 20  # of the disk, so that no door can leave a site unable to sign a ban
CROP = re.compile(r"[1-9]\.jpg")
DRAFT = "incoming"


class Fetcher:
    """For one door, while its lock is held. `should_pause` lets a newer bundle go first."""

    def __init__(self, link: Link, memory: DoorMemory, should_pause: Callable[[], bool]) -> None:
        self.events = self.sightings = 0
        self._link, self._memory, self._should_pause = link, memory, should_pause

    def fetch_events(self, store: HistoryStore, facts: DoorFacts) -> None:
        self._fetch_pages(store, facts, lambda cursor: Replay(cursor.position.seq))
        self._fetch_pages(store, facts, lambda cursor: Outcomes(cursor.outcome))

    def fetch_sightings(self, mark: str) -> None:
        """`mark` is the door's, and changes with its list of sightings."""
        draft, known = self._memory.folder / DRAFT, self._memory.read(Fetched) or Fetched(VERSION)
        shutil.rmtree(draft, ignore_errors=True)
        if mark == known.mark:
            return
        listed = self._list()
        done, spoiled = set(known.names & listed), []
        try:
            for name in sorted(listed - done):
                if self._should_pause():
                    break
                if not self._fetch_sighting(name, draft):
                    spoiled.append(name)
                done.add(name)
        finally:
            self._memory.write(Fetched(VERSION, mark if done == listed else "", frozenset(done)))
        if spoiled:
            raise DoorsightError(f"Left out {len(spoiled)} damaged sightings, such as {spoiled[0]}: check its disk.")

    def _fetch_pages(self, store: HistoryStore, facts: DoorFacts, request: Callable[[Cursor], Request]) -> None:
        door = self._link.door
        cursor = store.cursor(door)
        for _ in range(MAX_PAGES):
            before, reply = cursor, self._link.ask(request(cursor), Reply)
            self._check_room(reply.events or reply.outcomes)
            cursor = store.append(door, cursor, reply, facts)
            self.events += sum(before.position.seq < event.seq <= cursor.position.seq for event in reply.events)
            if cursor == before or self._should_pause():
                return
        raise DoorsightError("The door has more events than one sync fetches: sync again.")

    def _list(self) -> set[str]:
        names: set[str] = set()
        for _ in range(MAX_SIGHTINGS // SIGHTINGS_PAGE):
            names.update(page := self._link.ask(ListSightings(max(names, default="")), SightingList).names)
            if len(page) < SIGHTINGS_PAGE:
                return names
        raise DoorsightError(f"The door has over {MAX_SIGHTINGS:,} sightings: lower max_megabytes under [collect].")

    def _fetch_sighting(self, name: str, draft: Path) -> bool:
        """It appears whole or not at all. False if it is not what a door collects."""
        target = sightings_of(self._memory) / name
        if target.exists() or not (files := self._link.ask(ReadSighting(name), Sighting).files):
            return True
        if not _is_approach(name, files):
            return False
        self._check_room(files)
        private_folder(draft)
        for file, data in (files | {FETCHED: b""}).items():
            write_private(draft / file, data)
        private_folder(target.parent.parent)
        draft.rename(private_folder(target.parent) / name)
        self.sightings += 1
        return True

    def _check_room(self, incoming: object) -> None:
        if incoming and shutil.disk_usage(self._memory.site).free < RESERVE_BYTES:
            raise DoorsightError(f"The disk of {self._memory.site} is nearly full, so nothing is fetched: make room.")


def sightings_of(memory: DoorMemory) -> Path:
    return memory.site / SIGHTINGS / memory.stem


def _is_approach(folder: str, files: dict[str, bytes]) -> bool:
    crops = {name: data for name, data in files.items() if name != collector.NOTE_NAME}
    try:
        datetime.strptime(folder.partition("-")[0], collector.STAMP)
        decode_versioned(files[collector.NOTE_NAME], collector.Note, collector.VERSION, Path(collector.NOTE_NAME))
    except (KeyError, ValueError):
        return False
    is_small = sum(map(len, files.values())) <= MAX_SIGHTING_BYTES
    return is_small and all(CROP.fullmatch(name) and data.startswith(JPEG_START) for name, data in crops.items())
