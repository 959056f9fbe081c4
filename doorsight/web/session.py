"""What the server keeps between requests, all in memory. What lasts is the site's."""

import secrets
import threading
import time
from pathlib import Path
from typing import Any, TypeVar

from doorsight.site.bundle import bundle_names
from doorsight.site.doors.reports import listed
from doorsight.site.findings import Findings
from doorsight.site.opening import bundle_at, start_record
from doorsight.site.site import Site
from doorsight.site.store import BUNDLE, KEYS, PEOPLE, SIGHTINGS, Outdated, Store
from doorsight.web.door_watch import DoorWatch
from doorsight.web.images import Pictures
from doorsight.web.learner import Learner
from doorsight.web.undo import Steps

Item = TypeVar("Item")

PATIENCE = 120.0  # seconds for which a change to faces waits for a training
KEPT_FOR = 900.0  # seconds


class Tokens:
    """Things that an open dialog comes back for, such as an upload. Only the admin who was given one can use it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._items: dict[tuple[str, str], tuple[float, Any]] = {}

    def add(self, item: object) -> str:
        token = secrets.token_hex(8)
        self._items[self._store.who, token] = time.monotonic(), item
        return token

    def get(self, token: str, kind: type[Item]) -> Item:
        _, item = self._items.get((self._store.who, token), (0, None))
        if not isinstance(item, kind):
            raise Outdated("That is out of date; close this, and start again.")
        return item

    def take(self, token: str, kind: type[Item]) -> Item:
        item = self.get(token, kind)
        self._items.pop((self._store.who, token), None)
        return item

    def expire(self, seconds: float = KEPT_FOR) -> None:
        for key, (added, _) in list(self._items.items()):
            if time.monotonic() - added >= seconds:
                self._items.pop(key, None)


class Session:
    def __init__(self, bundle: Path) -> None:
        _start_if_empty(bundle_at(bundle))
        self.site = Site(bundle, patience=PATIENCE)
        self.doors = DoorWatch(self.site.store)
        self.learner = Learner(self.site)
        self.pictures = Pictures()
        self.steps = Steps(self.site.store)
        self.tokens = Tokens(self.site.store)
        self.deciding = threading.RLock()  # held from reading someone's access until it is changed
        self._record: Findings | None = None

    @property
    def record(self) -> Findings:
        """As it is on disk, where `train` and `forget` may replace it at any time."""
        record = self.site.record
        if record is not self._record:
            self.pictures.reset(record)
            self._record = record
        return record

    def forget(self) -> None:
        """Let go of all that may hold the face of someone who was erased."""
        self.tokens.expire(0)
        self.pictures.reset(self.site.record)

    def left_undone(self) -> tuple[str, list[str]]:
        """A warning for when the program ends, and what it means for whom."""
        self.doors.note_news()
        behind = self.doors.standing().unfinished
        warnings = []
        if behind:
            warnings.append(f"NOT up to date: {listed([door.name for door in behind])}.")
        if bundle_names(self.site.store) and self.site.needs_training():
            warnings.append("The latest photos or answers have NOT been learned.")
        if warnings:
            warnings.append("Start the page again to finish that.")
        return " ".join(warnings), [f"  {sentence}." for door in behind for sentence in door.pending]


def _start_if_empty(bundle: Path) -> None:
    """A folder that holds anything but a site's own folders is more likely the wrong one."""
    is_new = all(entry.name in (PEOPLE, KEYS, SIGHTINGS) for entry in bundle.parent.glob("[!.]*"))
    if is_new and bundle.name == BUNDLE and bundle.parent.is_dir():
        start_record(bundle, lambda _: None)
