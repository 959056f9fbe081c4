"""Syncing all doors side by side: once, or until told to stop. Each door has a thread."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import stamp_of
from doorsight.site.bundle import issue
from doorsight.site.door_list import door_names
from doorsight.site.doors import upkeep
from doorsight.site.doors.addresses import endpoint_of, link_to, required_doors
from doorsight.site.doors.link import Link
from doorsight.site.doors.outgoing import Outgoing
from doorsight.site.doors.reports import DoorReport, waiting_for_a_yes
from doorsight.site.doors.standing import known_reports
from doorsight.site.doors.syncing import DoorSync, Shared
from doorsight.site.store import Store

OnReport = Callable[[DoorReport], object]

FILES_PER_DOOR = 16

# Seconds
WATCH_EVERY = 1.0
AFTER_REFUSAL = 20.0
FIRST_EXPIRY = 10.0  # of sightings; by then the doors have told the time
EXPIRE_EVERY = 600.0
GLANCE_EVERY = 0.1  # at the bundle


def sync_all(store: Store, timeout: float, on_report: OnReport | None, *, fetch: bool) -> list[DoorReport]:
    names = required_doors(store)
    _allow_open_files(len(names))
    shared = Shared(store, fetch=fetch)
    reports = []
    with ThreadPoolExecutor(len(names), "sync") as threads:
        try:
            for finished in as_completed([threads.submit(_sync_one, name, shared, timeout) for name in names]):
                report = finished.result()
                reports.append(report)
                if on_report:
                    on_report(report)
        finally:
            shared.stop.set()
    return sorted(reports, key=lambda report: report.name)


class Watcher:
    """Keeps every door up to date. Its callbacks are never called at the same time."""

    def __init__(
        self,
        store: Store,
        timeout: float,
        on_report: OnReport | None,
        on_access: Callable[[str], object] | None,
        told: Iterable[DoorReport],
    ) -> None:
        _allow_open_files(len(required_doors(store)))
        issue(store)
        self._store = store
        self._timeout = timeout
        self._on_report = on_report
        self._on_access = on_access
        self._shared = Shared(store, fetch=True)
        self._threads: dict[str, threading.Thread] = {}
        self._telling = threading.Lock()
        self._standings = {report.name: report.standing for report in told}
        self._table_text = ""
        self._seen_stamps: object = None
        self._published_stamps: object = None

    def run(self, stop: threading.Event) -> None:
        expire_at = time.monotonic() + FIRST_EXPIRY
        try:
            while not stop.is_set():
                self._publish_table_if_edited()
                self._start_threads()
                upkeep.finish_open_erasures(self._store)
                if time.monotonic() >= expire_at:
                    expire_at = time.monotonic() + EXPIRE_EVERY
                    upkeep.expire_old_sightings(self._store, known_reports(self._store))
                stop.wait(WATCH_EVERY)
        finally:
            self._shared.stop.set()
            for thread in self._threads.values():
                thread.join()

    def _publish_table_if_edited(self) -> None:
        tables = sorted(self._store.people_folder.glob("*.[cC][sS][vV]"))
        stamps = (stamp_of(self._store.bundle), [stamp_of(table) for table in tables])
        is_settled = stamps == self._seen_stamps  # A file that is half saved would lack some of its limits.
        self._seen_stamps = stamps
        if not is_settled or stamps == self._published_stamps:
            return
        self._published_stamps = stamps
        table, problem = upkeep.publish_table(self._store, yes=False)
        issue(self._store)
        waiting = [*table.proposals, waiting_for_a_yes(table.proposals)] if table.proposals else []
        text = problem or "\n".join(table.changes + table.warnings + waiting)
        if text and text != self._table_text and self._on_access:
            with self._telling:
                self._on_access(text)
        self._table_text = text

    def _start_threads(self) -> None:
        for name in door_names(self._store):
            if name not in self._threads or not self._threads[name].is_alive():
                self._threads[name] = threading.Thread(target=self._watch_door, args=(name,))
                self._threads[name].start()

    def _watch_door(self, name: str) -> None:
        door = DoorSync(name, self._shared)
        link: Link | None = None
        try:
            while not self._shared.stop.is_set():
                outgoing: Outgoing | None
                try:
                    with self._store.kept_open():
                        if self._store.value("SELECT revoked FROM doors WHERE name = ?", name):
                            return
                        link = self._current_link(name, link)
                        outgoing = self._shared.outgoing()
                        report = door.run(link) if link else door.report()
                except Exception as error:
                    outgoing = None
                    report = _broken_off(name, error)
                if not self._shared.stop.is_set():
                    self._tell(report)
                is_refused = outgoing and not report.ok and report.state not in ("unreachable", "no address")
                self._pause(AFTER_REFUSAL if is_refused else WATCH_EVERY, outgoing)
        finally:
            if link:
                link.close()

    def _current_link(self, name: str, link: Link | None) -> Link | None:
        """The same link, unless the door's address has changed."""
        if link and link.endpoint == endpoint_of(self._store, name):
            return link
        if link:
            link.close()
        return link_to(self._store, name, self._timeout, self._shared.stop)

    def _tell(self, report: DoorReport) -> None:
        with self._telling:
            is_news = report.standing != self._standings.get(report.name) or report.events or report.sightings
            if is_news and self._on_report:
                self._on_report(report)
            self._standings[report.name] = report.standing

    def _pause(self, seconds: float, outgoing: Outgoing | None) -> None:
        """A newer bundle than `outgoing` ends the pause."""
        due = time.monotonic() + seconds
        while time.monotonic() < due and not (outgoing and outgoing.is_replaced):
            if self._shared.stop.wait(GLANCE_EVERY):
                return


def _sync_one(name: str, shared: Shared, timeout: float) -> DoorReport:
    door = DoorSync(name, shared)
    try:
        with shared.store.kept_open():
            link = link_to(shared.store, name, timeout, shared.stop)
            if not link:
                return door.report()
            with link:
                return door.run(link)
    except Exception as error:
        return _broken_off(name, error)


def _broken_off(name: str, error: Exception) -> DoorReport:
    """Whatever one door's answers lead to, the others are still served."""
    problem = str(error) if isinstance(error, DoorsightError | OSError) else f"Its sync broke off: {error!r}."
    admitted = [f"Someone who was shut out may still enter at {name}"]
    return DoorReport(name, None, "behind", problem, pending=admitted, admitted=admitted)


def _allow_open_files(doors: int) -> None:
    """macOS allows a program 256, unless it asks for more."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 256 + FILES_PER_DOOR * doors
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
