"""`Doors`: all of a site's doors, for the commands, the Python API and the page alike."""

import threading
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from pathlib import Path

from doorsight.edge.access import Policy
from doorsight.edge.bus.holding import MAX_HOLD_SECONDS
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath
from doorsight.site.access.table import Approval, TableOutcome
from doorsight.site.bundle import door_policies, issue
from doorsight.site.changes import log_change
from doorsight.site.door_list import door_names
from doorsight.site.doors import upkeep
from doorsight.site.doors.addresses import (
    NO_ADDRESS,
    completed_endpoint,
    endpoint_of,
    find_door,
    link_to,
    remember_addresses,
    required_doors,
)
from doorsight.site.doors.by_hand import LiveView, Opening, end_hold, open_by_hand
from doorsight.site.doors.link import Link
from doorsight.site.doors.reports import DoorReport, SyncResult
from doorsight.site.doors.rounds import OnReport, Watcher, sync_all
from doorsight.site.doors.settings import set_aim, set_lockdown
from doorsight.site.doors.standing import known_reports
from doorsight.site.opening import open_site
from doorsight.site.store import Store

MAX_LEAP = 1_000_000  # revisions. A door's word must not use up the count.
TIMEOUT = 3.0  # seconds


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
        return any(endpoint_of(self.store, name) for name in self.names())

    def set_address(self, name: str, endpoint: str) -> None:
        """`endpoint` may also be a bare host, or HOST:PORT."""
        remember_addresses(self.store, [f"{find_door(self.store, name)}={completed_endpoint(endpoint.strip())}"])

    def known(self) -> list[DoorReport]:
        """Each door as it was last seen, and what is pending there. No door is asked."""
        return known_reports(self.store)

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
        store = self.store
        remember_addresses(store, [addresses] if isinstance(addresses, str) else addresses)
        required_doors(store)
        if publish is None:
            publish = fetch
        table, problem = upkeep.publish_table(store, yes) if publish else (TableOutcome(), None)
        lines = table.changes + table.warnings
        if fetch:
            lines += upkeep.warn_of_deleted_photos(store)
        if accept:
            self._overrule(accept)
        issue(store)
        reports = sync_all(store, self._timeout, on_report, fetch=fetch)
        finished = upkeep.finish_open_erasures(store) if finish_erasures else []
        if finished:
            lines += finished
            reports = sync_all(store, self._timeout, on_report, fetch=fetch)
        if fetch:
            upkeep.expire_old_sightings(store, reports)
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
        Watcher(self.store, self._timeout, on_report, on_access, told).run(stop or threading.Event())

    def open(self, name: str, *, hold_for: float | None = None, end: bool = False) -> Opening:
        """Let someone in by hand, hold the door open for so many seconds, or `end` a hold.

        Raises a DoorsightError unless the lock obeyed, or a bridge took the request.
        """
        if hold_for is not None and (end or not 1 <= hold_for <= MAX_HOLD_SECONDS):
            raise DoorsightError("Either end a hold, or hold a door open for between a second and 24 hours.")
        with self._link_to(name) as link:
            if end:
                opening = end_hold(link)
                log_change(self.store, "hold ended", None, detail=link.door)
            elif hold_for:
                if link.door in self.locked_down():
                    raise DoorsightError(f"{link.door} is in lockdown: end that first, or open it without holding it.")
                opening = open_by_hand(link, hold_for)
                log_change(
                    self.store, "held open", None, detail=f"{link.door}, for {timedelta(seconds=round(hold_for))}"
                )
            else:
                opening = open_by_hand(link)
                log_change(self.store, "asked to open", None, detail=link.door)
        return opening

    def lockdown(self, names: Iterable[str] = (), *, end: bool = False) -> str:
        """Let no face open these doors, or any with no `names`, or `end` that. It takes a sync to reach them."""
        doors = {find_door(self.store, name) for name in names}
        text = set_lockdown(self.store, doors, self.names(), end=end)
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
        text = set_aim(self.store, find_door(self.store, name), changes)
        issue(self.store)
        return text

    def live_view(self, name: str) -> LiveView:
        """A view of what this door's camera sees now. It stores no picture."""
        return LiveView(self._link_to(name))

    def _link_to(self, typed: str) -> Link:
        name = find_door(self.store, typed)
        link = link_to(self.store, name, self._timeout)
        if not link:
            raise DoorsightError(f"{name} has no address. {NO_ADDRESS.format(name)}")
        return link

    def _overrule(self, bundles: Collection[str]) -> None:
        """From now on the site takes these bundles for its own past."""
        for door in self.known():
            if door.bundle not in bundles or door.revision is None:
                continue
            highest = self.store.value("SELECT max(revision) FROM revisions")
            if door.revision > highest + MAX_LEAP:
                raise DoorsightError(
                    f"No site reaches revision {door.revision}, so its keys are in other hands: replace them all."
                )
            self.store.execute("INSERT OR IGNORE INTO revisions VALUES (?, ?)", door.bundle, door.revision)


def sync(addresses: str | Iterable[str] = (), site: AnyPath = ".", *, yes: bool = False) -> SyncResult:
    """Take up access.csv, send the bundle and erasures to every door, and fetch its events and sightings.

    `addresses` are written as in "front=tcp://front.local:5556", and are remembered. `yes` allows what access.csv
    proposes, and overrules a door whose revision is not known here. A door's fault is not raised: see the result's
    `ok`, and its `faults` for a failed lock or a revoked key that is still admitted.
    """
    doors = Doors(site)
    result = doors.sync(addresses, yes=yes)
    return doors.sync(accept=result.unconfirmed) if yes and result.unconfirmed else result


def open_door(name: str, site: AnyPath = ".") -> Opening:
    """Open the door of this name by hand, also if its camera is dead. `Doors.open` can hold it open too.

    Raises a DoorsightError unless a relay reports that the lock opened. At a door that has never had a relay, it is
    enough that a bridge took the request, and the result's `opened` is then None.
    """
    return Doors(site).open(name)
