"""Keeping the doors up to date for as long as the page is served, and knowing how they stand."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.remote.requests import Picture
from doorsight.edge.system.files import stamp_of
from doorsight.edge.vision.models import missing_liveness
from doorsight.site.access.sheet import sheet_path
from doorsight.site.bundle import read_gallery
from doorsight.site.doors.by_hand import LiveView
from doorsight.site.doors.doors import Doors
from doorsight.site.doors.reports import DoorReport, SyncResult, listed
from doorsight.site.store import BUNDLE, Store
from doorsight.web.replies import explanation
from doorsight.web.table import TableState, table_state

RETRY = 2.0  # seconds
FRESH_FOR = 20.0  # seconds; a door's camera, clock and last contact may change without being news


@dataclass(frozen=True)
class Standing:
    reports: list[DoorReport]
    problem: str | None = None  # with the site itself
    mark: str = ""  # differs whenever there may be something new to show
    table: TableState = field(default_factory=TableState)
    warnings: list[str] = field(default_factory=list)  # about the bundle
    locked_down: list[str] = field(default_factory=list)  # as the site wants it; each report says what holds

    @property
    def has_addresses(self) -> bool:
        return any(door.endpoint for door in self.reports)

    @property
    def unfinished(self) -> list[DoorReport]:
        """The doors that lack a change. At a site whose bundle is copied by hand, that is not known of any."""
        return [door for door in self.reports if not door.ok] if self.has_addresses else []

    @property
    def stuck(self) -> list[DoorReport]:
        """The doors that lack a change because something is wrong, and not because it is still on its way."""
        return [door for door in self.unfinished if door.problem]

    def in_words(self, names: list[str]) -> str:
        """Some of the doors: by their names if they are few, or else by their number."""
        if len(names) <= 2:
            return listed(names)
        return f"all {len(names)} doors" if len(names) == len(self.reports) else f"{len(names)} doors"


class DoorWatch:
    def __init__(self, store: Store) -> None:
        self.doors = Doors(store)
        self.is_automatic = store.bundle.name == BUNDLE  # Any other may be a trial, and goes out only when asked.
        self._problem: str | None = None
        self._notes: dict[str, list[str]] = {}  # by door; the record does not keep them
        self._news = 0
        self._standing = Standing([])
        self._reading = threading.Lock()
        self._views: dict[str, LiveView] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._watch, args=(stop,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def standing(self) -> Standing:
        with self._reading:
            stamps = stamp_of(self.doors.bundle), stamp_of(sheet_path(self.doors.store.people_folder))
            mark = f"{self._news}-{hash(stamps)}-{time.monotonic() // FRESH_FOR:.0f}"
            if mark != self._standing.mark:
                self._standing = self._read(mark)
            return self._standing

    def note_news(self) -> None:
        self._news += 1

    def sync(self, *, fetch: bool, accept: Collection[str] = ()) -> SyncResult:
        try:
            return self.doors.sync(fetch=fetch, accept=accept, on_report=self._hear)
        finally:
            self._news += 1

    def set_address(self, name: str, endpoint: str) -> None:
        self.doors.set_address(name, endpoint)
        self._news += 1

    def look(self, name: str) -> Picture:
        """A view is kept between pictures, as connecting takes as long as one. It is lent to one request at a time."""
        view = self._views.pop(name, None) or self.doors.live_view(name)
        try:
            picture = view.picture()
        except BaseException:
            view.close()
            raise
        if self._views.setdefault(name, view) is not view:
            view.close()
        return picture

    def stop_looking(self, name: str) -> None:
        view = self._views.pop(name, None)
        if view:
            view.close()

    def _read(self, mark: str) -> Standing:
        store = self.doors.store
        try:
            gallery = read_gallery(store, store.bundle.name)
            known = self.doors.known() if gallery else []
        except (DoorsightError, OSError) as error:
            return Standing([], explanation(error), mark)
        reports = [replace(door, notes=self._notes.get(door.name, door.notes)) for door in known]
        weakness = missing_liveness(gallery.files) if gallery else None
        warnings = [weakness] if weakness else []
        locked_down = self.doors.locked_down() if known else []
        return Standing(reports, self._problem, mark, table_state(store), warnings, locked_down)

    def _watch(self, stop: threading.Event) -> None:
        """Doors may be added, and a fault mended, while the page is open."""
        while self.is_automatic and not stop.is_set():
            try:
                if self.standing().has_addresses:
                    self.doors.watch(stop, self._hear, lambda _: self.note_news())
            except Exception as error:  # Otherwise the page would go on showing the doors as up to date.
                self._problem = f"The doors are not being kept up to date. {explanation(error)}"
                self._news += 1
            stop.wait(RETRY)

    def _hear(self, report: DoorReport) -> None:
        self._notes[report.name] = report.notes
        self._problem = None
        self._news += 1
