"""`Doors`: all of a site's doors, for the commands, the Python API and the page alike."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from doorsight.edge.bus.connection import parse_address
from doorsight.edge.bus.keys import WORKSTATION_FILE, Keys, load_keys
from doorsight.edge.bus.protocol import Endpoint
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath, stamp_of
from doorsight.edge.text import folded
from doorsight.site.access.reissue import reissue
from doorsight.site.access.site import SiteAccess
from doorsight.site.doors.by_hand import LiveView, Opening, open_by_hand
from doorsight.site.doors.link import Link
from doorsight.site.doors.memory import VERSION, Address, DoorMemory
from doorsight.site.doors.reports import DoorReport, SyncResult, listed
from doorsight.site.doors.retention import expire_sightings
from doorsight.site.doors.syncing import NO_ADDRESS, DoorSync, Shared
from doorsight.site.history.store import HistoryStore
from doorsight.trainer.state.lock import out_of_turn
from doorsight.trainer.state.record import last_record
from doorsight.trainer.state.settings import bundle_at

log = logging.getLogger(__name__)

OnReport = Callable[[DoorReport], object]

MAX_LEAP = 1_000_000  # revisions. A door's word must not use up the count
FILES_PER_DOOR = 16

# Seconds
TIMEOUT = 3.0
WATCH_EVERY = 1.0
AFTER_REFUSAL = 20.0
FIRST_EXPIRY, EXPIRE_EVERY = 10.0, 600.0  # of sightings; by then the doors have told the time
GLANCE_EVERY = 0.1  # at the bundle


class Doors:
    """The doors that a site's keys name. It may be used from several threads, and beside other programs.

    `timeout` is how many seconds a door may take to accept a connection.
    """

    def __init__(self, path: AnyPath = ".", *, keys: AnyPath | None = None, timeout: float = TIMEOUT) -> None:
        self.bundle = bundle_at(path)
        self.folder = self.bundle.parent
        self._key_file = Path(keys) if keys else self.folder / "keys" / WORKSTATION_FILE
        self._timeout = timeout

    def __repr__(self) -> str:
        return f"Doors({str(self.bundle)!r})"

    def names(self) -> list[str]:
        return sorted(self._keys().peers) if self._key_file.exists() else []

    def set_address(self, name: str, endpoint: str) -> None:
        self._remember([f"{self._find(name)}={endpoint.strip()}"])

    def known(self) -> list[DoorReport]:
        """Each door as it was last seen, and what is pending there. No door is asked."""
        shared = Shared(self.bundle)
        return [DoorSync(name, shared).report() for name in self.names()]

    def sync(
        self,
        addresses: str | Iterable[str] = (),
        *,
        accept: Collection[str] = (),
        fetch: bool = True,
        publish: bool | None = None,
        on_report: OnReport | None = None,
    ) -> SyncResult:
        """Bring every door up to date at once. A door's fault is in its report, and is not raised.

        `addresses` are written NAME=ENDPOINT, and are remembered. `accept` holds the `bundle` of each unconfirmed
        report that may be overruled. `publish` first signs any edit to access.csv, and by default goes with `fetch`.
        `on_report` is called as each door is done.
        """
        self._remember(addresses)
        changes, problem = self._publish() if (fetch if publish is None else publish) else ("", None)
        changes = "\n".join(filter(None, [changes, self._untrained() if fetch else ""]))
        self._outnumber(accept)
        reports = []
        with self._sharing(fetch, accept) as shared, ThreadPoolExecutor(len(names := self._all()), "sync") as threads:
            try:
                for done in as_completed([threads.submit(self._sync_one, name, shared) for name in names]):
                    reports.append(done.result())
                    if on_report:
                        on_report(reports[-1])
            finally:
                shared.stop.set()
        if fetch:
            self._expire(reports)
        return SyncResult(sorted(reports, key=lambda report: report.name), problem, changes)

    def watch(
        self,
        stop: threading.Event | None = None,
        on_report: OnReport | None = None,
        on_access: Callable[[str], object] | None = None,
        *,
        told: Iterable[DoorReport] = (),
    ) -> None:
        """Keep every door up to date until `stop` is set.

        `on_report` gets what is news since `told`, and `on_access` what became of each edit to access.csv.
        """
        stop, telling, record = stop or threading.Event(), threading.Lock(), last_record(self.bundle)
        stamps: object = None
        published, said, expire_at = stamps, "", time.monotonic() + FIRST_EXPIRY
        threads: dict[str, threading.Thread] = {}

        standings = {report.name: report.standing for report in told}

        def tell(report: DoorReport) -> None:
            with telling:
                if on_report and (report.standing != standings.get(report.name) or report.events or report.sightings):
                    on_report(report)
                standings[report.name] = report.standing

        with self._sharing(fetch=True) as shared:
            try:
                while not stop.is_set():
                    before, stamps = stamps, record and self._access_stamps(record.recipe.people)
                    if published != stamps == before:  # a file that is half saved would lack some of its limits
                        changes, problem = self._publish()
                        published = None if problem else stamps
                        if (text := problem or changes) and text != said and on_access:
                            with telling:
                                on_access(text)
                        said = text
                    for name in self.names():
                        if name not in threads or not threads[name].is_alive():
                            threads[name] = threading.Thread(target=self._watch_one, args=(name, shared, tell))
                            threads[name].start()
                    if time.monotonic() >= expire_at:
                        expire_at = time.monotonic() + EXPIRE_EVERY
                        self._expire(self.known())
                    stop.wait(WATCH_EVERY)
            finally:
                shared.stop.set()
                for thread in threads.values():
                    thread.join()

    def open(self, name: str) -> Opening:
        """Let someone in by hand. Raises a DoorsightError unless the lock opened, or a bridge took the request."""
        with self._link_to(name) as link:
            return open_by_hand(link)

    def live_view(self, name: str) -> LiveView:
        return LiveView(self._link_to(name))

    def _keys(self) -> Keys:
        if not self._key_file.exists():
            raise DoorsightError(f"{self._key_file} is missing: run `doorsight keys` in the site's folder.")
        return load_keys(self._key_file, "workstation")

    def _all(self) -> list[str]:
        if not (names := sorted(self._keys().peers)):
            raise DoorsightError("This site has no door: add one with `doorsight keys --door NAME`.")
        _allow_open_files(FILES_PER_DOOR * len(names))
        return names

    def _find(self, typed: str) -> str:
        names = self._all()
        if found := next((name for name in names if folded(name) == folded(typed)), None):
            return found
        raise DoorsightError(f"This site has no door named {typed!r}: it has {listed(names)}.")

    def _remember(self, addresses: str | Iterable[str]) -> None:
        """A mistake in any of them changes nothing."""
        found: dict[str, Endpoint] = {}
        for address in [addresses] if isinstance(addresses, str) else addresses:
            if "://" not in address:
                raise DoorsightError(
                    f"{address!r} is not a door's address: write it like front=tcp://front.local:5556."
                )
            door, endpoint = parse_address(address, None)
            if not door and len(self._all()) > 1:
                raise DoorsightError(f"Say which door is at {endpoint} by writing NAME={endpoint}.")
            found[self._find(door) if door else self._all()[0]] = endpoint
        for name, endpoint in found.items():
            DoorMemory(self.folder, name).write(Address(VERSION, str(endpoint)))

    def _endpoint(self, name: str) -> Endpoint | None:
        address = DoorMemory(self.folder, name).read(Address)
        return Endpoint.parse(address.endpoint) if address else None

    def _link_to(self, typed: str) -> Link:
        if not (endpoint := self._endpoint(name := self._find(typed))):
            raise DoorsightError(f"{name} has no address. {NO_ADDRESS.format(name)}")
        return Link(name, endpoint, self._key_file, self._timeout)

    def _publish(self) -> tuple[str, str | None]:
        """What has changed, or why nothing could. A mistake in access.csv keeps back no ban that is in the bundle."""
        try:
            return SiteAccess(self.bundle, patience=WATCH_EVERY).publish().text, None
        except (DoorsightError, OSError) as error:
            return "", f"The changes to access.csv have not gone out. {error}"

    def _expire(self, reports: list[DoorReport]) -> None:
        """By the earlier of this computer's clock and the doors', so that one wrong clock deletes nothing."""
        if told := [door.last_seen.timestamp() + (door.clock_offset or 0) for door in reports if door.last_seen]:
            try:
                expire_sightings(self.folder, min(time.time(), max(told)))
            except (DoorsightError, OSError) as error:
                log.info("Old sightings are left for the next sync to delete. %s", error)

    def _untrained(self) -> str:
        """Someone who has deleted a person's photos may think that a sync shuts them out."""
        people = record.people if (record := last_record(self.bundle)) else []
        gone = [person.name for person in people if not any(photo.spot.file.exists() for photo in person.photos)]
        return (
            f"The photos of {listed(gone)} are gone, but they keep their key until `doorsight train`." if gone else ""
        )

    def _access_stamps(self, people: Path) -> object:
        return stamp_of(self.bundle), [stamp_of(file) for file in sorted(people.glob("*.[cC][sS][vV]"))]

    def _outnumber(self, accept: Collection[str]) -> None:
        """A door takes only a higher revision than its own."""
        if not accept:
            return
        ours = Shared(self.bundle).outgoing().manifest.revision
        highest = max((door.revision or 0 for door in self.known() if door.bundle in accept), default=-1)
        if highest > ours + MAX_LEAP:
            raise DoorsightError(
                f"No site reaches revision {highest}, so its keys are in other hands: replace them all."
            )
        if highest >= ours:
            with out_of_turn(self.folder):
                reissue(self.bundle, lambda manifest: manifest, revision=highest + 1)

    @contextmanager
    def _sharing(self, fetch: bool, accept: Collection[str] = ()) -> Iterator[Shared]:
        self._all()
        stores: list[HistoryStore] = []
        opening = threading.Lock()
        with ExitStack() as stack:

            def history() -> HistoryStore:
                """Opened on use, so that no trouble with it keeps a bundle from a door."""
                with opening:
                    if not stores:
                        stores.append(stack.enter_context(HistoryStore(self.folder)))
                    return stores[0]

            yield Shared(self.bundle, accept, history=history if fetch else None, keys=self._key_file.parent)

    def _sync_one(self, name: str, shared: Shared) -> DoorReport:
        door = DoorSync(name, shared)
        try:
            if not (endpoint := self._endpoint(name)):
                return door.report()
            with Link(name, endpoint, self._key_file, self._timeout, shared.stop) as link:
                return door.run(link)
        except Exception as error:
            return _failed(name, error)

    def _watch_one(self, name: str, shared: Shared, tell: OnReport) -> None:
        door = DoorSync(name, shared)
        link: Link | None = None
        try:
            while not shared.stop.is_set():
                try:
                    if name not in self.names():
                        return
                    if (endpoint := self._endpoint(name)) and (not link or link.endpoint != endpoint):
                        if link:
                            link.close()
                        link = Link(name, endpoint, self._key_file, self._timeout, shared.stop)
                    outgoing = shared.outgoing()
                    report = door.run(link) if link else door.report()
                except Exception as error:
                    outgoing, report = None, _failed(name, error)
                if not shared.stop.is_set():
                    tell(report)
                is_refused = outgoing and not report.ok and report.state not in ("unreachable", "no address")
                due = time.monotonic() + (AFTER_REFUSAL if is_refused else WATCH_EVERY)
                while time.monotonic() < due and not (outgoing and outgoing.is_replaced):
                    if shared.stop.wait(GLANCE_EVERY):
                        break
        finally:
            if link:
                link.close()


def sync(addresses: str | Iterable[str] = (), site: AnyPath = ".", *, yes: bool = False) -> SyncResult:
    """As the command. `yes` overrules a door whose revision this site has never seen."""
    result = (doors := Doors(site)).sync(addresses)
    return doors.sync(accept=result.unconfirmed) if yes and result.unconfirmed else result


def open_door(name: str, site: AnyPath = ".") -> Opening:
    """As the command."""
    return Doors(site).open(name)


def _failed(name: str, error: Exception) -> DoorReport:
    """Whatever one door's answers lead to, the others are still served."""
    problem = str(error) if isinstance(error, DoorsightError | OSError) else f"Its sync broke off: {error!r}."
    admitted = [f"Someone who was shut out may still enter at {name}"]
    return DoorReport(name, None, "behind", problem, pending=admitted, admitted=admitted)


def _allow_open_files(more: int) -> None:
    """macOS allows a program 256, unless it asks for more."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < (wanted := 256 + more):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
