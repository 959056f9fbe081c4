"""`Doors`: all of a site's doors, for the commands, the Python API and the page alike."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from doorsight.edge.access import Policy
from doorsight.edge.bus.connection import parse_address
from doorsight.edge.bus.holding import MAX_HOLD_SECONDS
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import Endpoint
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT
from doorsight.edge.system.files import AnyPath, stamp_of
from doorsight.edge.text import folded
from doorsight.site.access.table import Approval, TableOutcome, take_up_table
from doorsight.site.bundle import current_policy, door_policies, issue
from doorsight.site.changes import log_change
from doorsight.site.door_list import door_names, workstation_key
from doorsight.site.doors.by_hand import LiveView, Opening, end_hold, open_by_hand
from doorsight.site.doors.link import Link
from doorsight.site.doors.reports import DoorReport, SyncResult, listed, waiting_for_a_yes
from doorsight.site.doors.retention import expire_sightings
from doorsight.site.doors.settings import set_aim, set_lockdown
from doorsight.site.doors.syncing import NO_ADDRESS, DoorSync, Shared
from doorsight.site.findings import photo_files
from doorsight.site.lock import Busy
from doorsight.site.opening import open_site
from doorsight.site.store import Store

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
    """A site's doors. It may be used from several threads, and beside other programs.

    `timeout` is how many seconds a door may take to accept a connection.
    """

    def __init__(self, path: AnyPath | Store = ".", *, keys: AnyPath | None = None, timeout: float = TIMEOUT) -> None:
        self.store = path if isinstance(path, Store) else open_site(path)
        self.bundle = self.store.bundle
        self.folder = self.store.folder
        self._timeout = timeout
        if keys:
            load_keys(Path(keys), "workstation")
            self.store.set_setting("workstation_key", self.store.stored(Path(keys)))

    def __repr__(self) -> str:
        return f"Doors({str(self.bundle)!r})"

    def names(self) -> list[str]:
        return door_names(self.store)

    def have_addresses(self) -> bool:
        """False at a site whose bundle is copied by hand."""
        return any(map(self._endpoint, self.names()))

    def set_address(self, name: str, endpoint: str) -> None:
        """`endpoint` may also be a bare host, or HOST:PORT."""
        endpoint = endpoint.strip()
        if "://" not in endpoint:
            has_port = endpoint.rpartition(":")[2].isdecimal() and ":" in endpoint
            endpoint = f"tcp://{endpoint}" if has_port else f"tcp://{endpoint}:{Endpoint.parse(DEFAULT_ENDPOINT).port}"
        self._remember([f"{self._find(name)}={endpoint}"])

    def known(self) -> list[DoorReport]:
        """Each door as it was last seen, and what is pending there. No door is asked."""
        names = self.names()
        with self.store.reading():
            shared = Shared(self.store, fetch=False)
            return [DoorSync(name, shared).report() for name in names]

    def sync(
        self,
        addresses: str | Iterable[str] = (),
        *,
        accept: Collection[str] = (),
        yes: Approval = False,
        fetch: bool = True,
        publish: bool | None = None,
        finish_erasures: bool = True,
        on_report: OnReport | None = None,
    ) -> SyncResult:
        """Bring every door up to date at once. A door's fault is in its report, and is not raised.

        `addresses` are written NAME=ENDPOINT, and are remembered. `accept` holds the `bundle` of each unconfirmed
        report that may be overruled. `publish` first takes up any edit to access.csv, and by default goes with
        `fetch`; `yes` holds the `proposals` that may be applied. `on_report` is called as each door is done.
        """
        self._remember(addresses)
        names = self._all()
        if publish is None:
            publish = fetch
        table, problem = self._publish(yes) if publish else (TableOutcome(), None)
        lines = table.changes + table.warnings
        if fetch:
            lines += self._untrained()
        self._overrule(accept)
        issue(self.store)
        reports = self._sync_all(names, fetch, on_report)
        if finish_erasures and (erased := self._finish_erasures()):
            lines += erased
            reports = self._sync_all(names, fetch, on_report)
        if fetch:
            self._expire(reports)
        return SyncResult(reports, problem, "\n".join(lines), table.proposals)

    def watch(
        self,
        stop: threading.Event | None = None,
        on_report: OnReport | None = None,
        on_access: Callable[[str], object] | None = None,
        *,
        told: Iterable[DoorReport] = (),
    ) -> None:
        """Keep every door up to date until `stop` is set. It confirms nothing.

        `on_report` gets what is news since `told`, and `on_access` what became of each edit to access.csv.
        """
        stop = stop or threading.Event()
        telling = threading.Lock()
        standings = {report.name: report.standing for report in told}
        threads: dict[str, threading.Thread] = {}
        stamps: object = None
        published: object = None
        said = ""
        expire_at = time.monotonic() + FIRST_EXPIRY

        def tell(report: DoorReport) -> None:
            with telling:
                if on_report and (report.standing != standings.get(report.name) or report.events or report.sightings):
                    on_report(report)
                standings[report.name] = report.standing

        self._all()
        issue(self.store)
        shared = Shared(self.store, fetch=True)
        try:
            while not stop.is_set():
                before = stamps
                stamps = self._access_stamps()
                if published != stamps == before:  # A file that is half saved would lack some of its limits.
                    published = stamps
                    text = self._publish_unattended()
                    if text and text != said and on_access:
                        with telling:
                            on_access(text)
                    said = text
                for name in self.names():
                    if name not in threads or not threads[name].is_alive():
                        threads[name] = threading.Thread(target=self._watch_one, args=(name, shared, tell))
                        threads[name].start()
                self._finish_erasures()
                if time.monotonic() >= expire_at:
                    expire_at = time.monotonic() + EXPIRE_EVERY
                    self._expire(self.known())
                stop.wait(WATCH_EVERY)
        finally:
            shared.stop.set()
            for thread in threads.values():
                thread.join()

    def open(self, name: str, *, hold_for: float | None = None, end: bool = False) -> Opening:
        """Let someone in by hand, hold the door open for so many seconds, or `end` a hold.

        Raises a DoorsightError unless the lock obeyed, or a bridge took the request.
        """
        if hold_for is not None and (end or not 1 <= hold_for <= MAX_HOLD_SECONDS):
            raise DoorsightError("Either end a hold, or hold a door open for between a second and 24 hours.")
        with self._link_to(name) as link:
            if hold_for and link.door in self.locked_down():
                raise DoorsightError(f"{link.door} is in lockdown: end that first, or open it without holding it.")
            opening = end_hold(link) if end else open_by_hand(link, hold_for)
        action = "hold ended" if end else "held open" if hold_for else "asked to open"
        detail = f"{link.door}, for {timedelta(seconds=round(hold_for))}" if hold_for else link.door
        log_change(self.store, action, None, detail=detail)
        return opening

    def lockdown(self, names: Iterable[str] = (), *, end: bool = False) -> str:
        """Let no face open these doors, or any with no `names`, or `end` that. It takes a sync to reach them."""
        text = set_lockdown(self.store, set(map(self._find, names)), self.names(), end=end)
        issue(self.store)
        return text

    def locked_down(self) -> list[str]:
        """The doors that the record wants in lockdown. Their reports say which are."""
        policy = Policy(lockdown=bool(self.store.setting("lockdown")), doors=door_policies(self.store))
        return list(filter(policy.is_locked_down, self.names()))

    def aim(self, name: str, **changes: object) -> str:
        """Set a door's `region`, `min_face`, `rotation` or `collect`. It takes a sync to reach it, and no restart.

        None gives a setting back to the board's own file.
        """
        text = set_aim(self.store, self._find(name), changes)
        issue(self.store)
        return text

    def live_view(self, name: str) -> LiveView:
        return LiveView(self._link_to(name))

    def _all(self) -> list[str]:
        names = self.names()
        if not names:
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
            self.store.execute("UPDATE doors SET endpoint = ? WHERE name = ?", str(endpoint), name)

    def _endpoint(self, name: str) -> Endpoint | None:
        address = self.store.value("SELECT endpoint FROM doors WHERE name = ? AND NOT revoked", name)
        return Endpoint.parse(address) if address else None

    def _link(self, name: str, endpoint: Endpoint, stop: threading.Event | None = None) -> Link:
        return Link(name, endpoint, workstation_key(self.store), self._timeout, stop)

    def _link_to(self, typed: str) -> Link:
        name = self._find(typed)
        endpoint = self._endpoint(name)
        if not endpoint:
            raise DoorsightError(f"{name} has no address. {NO_ADDRESS.format(name)}")
        return self._link(name, endpoint)

    def _publish(self, yes: Approval) -> tuple[TableOutcome, str | None]:
        """What has changed, or why nothing could. A mistake in access.csv keeps back no ban that is in the record."""
        try:
            return take_up_table(self.store, yes=yes), None
        except (DoorsightError, OSError) as error:
            return TableOutcome(), f"The changes to access.csv have not gone out. {error}"

    def _publish_unattended(self) -> str:
        table, problem = self._publish(yes=False)
        issue(self.store)
        waiting = [*table.proposals, waiting_for_a_yes(table.proposals)] if table.proposals else []
        return problem or "\n".join(table.changes + table.warnings + waiting)

    def _finish_erasures(self) -> list[str]:
        """Those that were cut off, and those of which a door has told a site that was restored from a backup."""
        if not self.store.value("SELECT 1 FROM people JOIN erased USING (id)"):
            return []
        from doorsight.site.erasing.erase import finish_erasures  # It loads the libraries of training.

        try:
            return finish_erasures(self.store)
        except Busy:
            return []
        except DoorsightError as error:
            log.warning("An erasure is unfinished. %s", error)
            return []

    def _expire(self, reports: list[DoorReport]) -> None:
        """By the earlier of this computer's clock and the doors', so that one wrong clock deletes nothing."""
        if told := [door.last_seen.timestamp() + (door.clock_offset or 0) for door in reports if door.last_seen]:
            try:
                expire_sightings(self.store, min(time.time(), max(told)))
            except (DoorsightError, OSError) as error:
                log.info("Old sightings are left for the next sync to delete. %s", error)

    def _untrained(self) -> list[str]:
        """Someone who has deleted a person's photos may think that a sync shuts them out."""
        keyholders = current_policy(self.store).keyholders
        present = {person_id for (person_id, _), file in photo_files(self.store).items() if file.exists()}
        gone = sorted(keyholder.name for person_id, keyholder in keyholders.items() if person_id not in present)
        if not gone:
            return []
        return [f"The photos of {listed(gone)} are gone, but they keep their key until `doorsight train`."]

    def _access_stamps(self) -> object:
        tables = sorted(self.store.people_folder.glob("*.[cC][sS][vV]"))
        return stamp_of(self.bundle), list(map(stamp_of, tables))

    def _overrule(self, accept: Collection[str]) -> None:
        """From now on the site takes these bundles for its own past."""
        for door in self.known() if accept else ():
            if door.bundle in accept and door.revision is not None:
                highest = self.store.value("SELECT max(revision) FROM revisions")
                if door.revision > highest + MAX_LEAP:
                    raise DoorsightError(
                        f"No site reaches revision {door.revision}, so its keys are in other hands: replace them all."
                    )
                self.store.execute("INSERT OR IGNORE INTO revisions VALUES (?, ?)", door.bundle, door.revision)

    def _sync_all(self, names: list[str], fetch: bool, on_report: OnReport | None) -> list[DoorReport]:
        shared = Shared(self.store, fetch=fetch)
        reports = []
        with ThreadPoolExecutor(len(names), "sync") as threads:
            try:
                for done in as_completed([threads.submit(self._sync_one, name, shared) for name in names]):
                    reports.append(done.result())
                    if on_report:
                        on_report(reports[-1])
            finally:
                shared.stop.set()
        return sorted(reports, key=lambda report: report.name)

    def _sync_one(self, name: str, shared: Shared) -> DoorReport:
        door = DoorSync(name, shared)
        try:
            endpoint = self._endpoint(name)
            if not endpoint:
                return door.report()
            with self._link(name, endpoint, shared.stop) as link, self.store.kept_open():
                return door.run(link)
        except Exception as error:
            return _failed(name, error)

    def _watch_one(self, name: str, shared: Shared, tell: OnReport) -> None:
        door = DoorSync(name, shared)
        link: Link | None = None
        try:
            while not shared.stop.is_set():
                try:
                    if self.store.value("SELECT revoked FROM doors WHERE name = ?", name):
                        return
                    endpoint = self._endpoint(name)
                    if endpoint and (not link or link.endpoint != endpoint):
                        if link:
                            link.close()
                        link = self._link(name, endpoint, shared.stop)
                    outgoing = shared.outgoing()
                    with self.store.kept_open():
                        report = door.run(link) if link else door.report()
                except Exception as error:
                    outgoing = None
                    report = _failed(name, error)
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
    """As the command. `yes` allows what access.csv proposes, and overrules a door whose revision is not known here."""
    doors = Doors(site)
    result = doors.sync(addresses, yes=yes)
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
        wanted = 256 + more
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
