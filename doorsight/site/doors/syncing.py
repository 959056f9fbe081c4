"""Bringing one door up to date, by comparing what it holds with what it should. No queue is kept.

The bundle goes first, as a ban must not wait. Then come the door's events, the erasures, and its sightings.
"""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

import msgspec
from msgspec.structs import replace

from doorsight.edge.bundle.format import VERSION, Sealed
from doorsight.edge.bundle.reload import OVERTAKEN
from doorsight.edge.bus.audit import audit_keys
from doorsight.edge.bus.client import Refused, Unreachable
from doorsight.edge.bus.protocol import STATUS_INTERVAL
from doorsight.edge.errors import BundleError, DoorsightError, TransferError
from doorsight.edge.events import MAX_REASON
from doorsight.edge.remote.requests import Describe, Done, DoorState, Erase, ListPeople, PeopleHeld, ReadManifest
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.export.bundle import signature_of
from doorsight.site.bundle import issue
from doorsight.site.door_list import workstation_key
from doorsight.site.doors.fetching import Fetcher
from doorsight.site.doors.link import LONG_PATIENCE, Link, NeedsUpdate
from doorsight.site.doors.memory import (
    LastSeen,
    State,
    drop_unused_policies,
    keep_policy,
    read_last_seen,
    read_policy,
    write_last_seen,
)
from doorsight.site.doors.outgoing import Outgoing
from doorsight.site.doors.reports import DoorReport
from doorsight.site.doors.standing import door_report
from doorsight.site.erasing.tombstones import bury
from doorsight.site.history.names import Names
from doorsight.site.history.store import DoorFacts
from doorsight.site.recipe import read_recipe
from doorsight.site.store import Store

TRIES = 4  # to send a bundle, while another program sends one too
MAX_NOTES = 20
AT_ONCE = 5000  # ids or approaches in one request
REMEMBER_EVERY = 30.0  # seconds, for a door that has no news

NEVER_SEEN = "This site has never seen its revision {}: a backup was restored, or another computer has synced."


class Unconfirmed(DoorsightError):
    """Sending the bundle could undo a ban that this site does not know of."""


class Shared:
    """What the threads of one sync have in common."""

    def __init__(self, store: Store, *, fetch: bool) -> None:
        self.store = store
        self.fetch = fetch
        self.stop = threading.Event()
        self.key_folder = workstation_key(store).parent
        self._reading = threading.Lock()
        self._outgoing = Outgoing(store)

    def outgoing(self) -> Outgoing:
        with self._reading:
            if self._outgoing.is_replaced:
                self._outgoing = Outgoing(self.store)
            return self._outgoing


class DoorSync:
    def __init__(self, name: str, shared: Shared) -> None:
        self._name = name
        self._shared = shared
        self._store = shared.store
        self._seen = LastSeen()
        self._state: DoorState | None = None  # as the door has described itself in this run
        self._aimed_at = ""
        self._sent = 0
        # While watching, these spare a door that has no news from being searched again.
        self._searched: object = None
        self._sightings_mark = ""

    def run(self, link: Link) -> DoorReport:
        """No fault of the door's is raised: the report has it."""
        before = read_last_seen(self._store, self._name)
        self._seen = before
        self._state = None
        self._sent = 0
        fetcher = Fetcher(link, self._store, lambda: self._shared.stop.is_set() or self._is_outdated())
        try:
            for _ in range(TRIES):
                self._run_once(link, fetcher)
                if self._shared.stop.is_set() or not self._is_outdated():
                    break
        except (DoorsightError, OSError) as error:
            self._seen = replace(self._seen, state=self._state_after(error), problem=str(error))
        else:  # The report calls it current if it lacks nothing.
            self._seen = replace(self._seen, state="behind", problem=None)
        if not self._shared.stop.is_set() and _is_news(self._seen, read_last_seen(self._store, self._name)):
            with self._store.writing():
                write_last_seen(self._store, self._name, self._seen)
                if self._seen.bundle != before.bundle:
                    drop_unused_policies(self._store, self._aimed_at)
        report = door_report(self._store, self._name, self._seen, self._shared.outgoing())
        report.events = fetcher.events
        report.sightings = fetcher.sightings
        report.sent = self._sent
        report.notes += self._relay_rules()
        return report

    def report(self) -> DoorReport:
        """For a door that can't be asked."""
        return door_report(self._store, self._name, read_last_seen(self._store, self._name), self._shared.outgoing())

    def _state_after(self, error: Exception) -> State:
        if isinstance(error, NeedsUpdate):
            return "needs update"
        if isinstance(error, Unconfirmed):
            return "unconfirmed"
        return "unreachable" if isinstance(error, Unreachable) or not self._state else "behind"

    def _run_once(self, link: Link, fetcher: Fetcher) -> None:
        """A step that fails holds up only those that depend on it. The first failure is raised at the end."""
        failures: list[Exception] = []

        def succeeds(step: Callable[[], None]) -> bool:
            try:
                step()
            except (DoorsightError, OSError) as error:
                if isinstance(error, Unreachable) or not self._state:
                    raise
                failures.append(error)
                return False
            return True

        has_bundle = succeeds(lambda: self._deliver_bundle(link))
        facts = DoorFacts(self._seen.clock_offset or 0, has_relay=self._seen.lock != "none")
        if self._shared.fetch:
            succeeds(lambda: fetcher.fetch_events(facts))
        has_erased = has_bundle and succeeds(lambda: self._erase(link, fetcher))
        # Sightings are not fetched from a door that may still hold someone erased, or theirs would come back.
        if self._shared.fetch and (has_erased or not self._store.value("SELECT 1 FROM erased")):
            succeeds(lambda: self._fetch_sightings(fetcher))
        if failures:
            raise failures[0]

    def _deliver_bundle(self, link: Link) -> None:
        for tries_left in reversed(range(TRIES)):
            state = self._describe(link)
            wanted = self._shared.outgoing()
            self._aimed_at = wanted.id
            if state.bundle == wanted.id and not state.unkept:
                return
            if state.format < VERSION:
                raise NeedsUpdate("The door can't read this site's bundle.")
            try:
                self._send(link, state)
            except TransferError:
                if not tries_left:
                    raise
            except (Refused, BundleError):
                if not (tries_left and wanted.is_replaced):
                    self._describe(link)  # On a full disk, it runs the bundle all the same.
                    raise
        if self._describe(link).bundle != self._shared.outgoing().id:
            raise Refused("The door took the bundle, but does not say that it runs it: sync again.")

    def _send(self, link: Link, state: DoorState) -> None:
        store = self._store
        revision = store.value("SELECT revision FROM revisions WHERE bundle = ?", state.bundle)
        if revision is None or read_policy(store, state.bundle) is None:
            self._learn_what_it_runs(link, state)
        if revision is None:
            raise Unconfirmed(NEVER_SEEN.format(state.revision))
        wanted = self._shared.outgoing()
        if revision >= wanted.manifest.revision and state.bundle != wanted.id:  # A door takes only a higher one.
            issue(store, least_revision=revision + 1)
            wanted = self._shared.outgoing()
        self._aimed_at = wanted.id
        self._seen = replace(self._seen, offered=wanted.id)
        with store.writing():
            keep_policy(store, wanted.id, wanted.manifest.policy)
            write_last_seen(store, self._name, self._seen)
        self._sent += wanted.send(link, state.bundle)

    def _learn_what_it_runs(self, link: Link, state: DoorState) -> None:
        sealed = link.ask(ReadManifest(), Sealed)
        if sealed.id != state.bundle:
            raise TransferError(OVERTAKEN)
        try:
            policy = sealed.manifest().policy
        except msgspec.DecodeError as error:
            raise NeedsUpdate(f"The door's bundle makes no sense ({error}).") from error
        with self._store.writing():
            keep_policy(self._store, sealed.id, policy)
            write_last_seen(self._store, self._name, self._seen)
        # Only the site's own signature can erase someone. A door's word would let one stolen board erase everyone.
        unheard_of = set(policy.erased) - Names(self._store).erased
        recipe = read_recipe(self._store, self._store.bundle.name)
        if unheard_of and recipe and recipe.sign and sealed.signature == signature_of(sealed.text, recipe.sign):
            bury(self._store, unheard_of)

    def _erase(self, link: Link, fetcher: Fetcher) -> None:
        assert self._state
        erasures = len(self._shared.outgoing().manifest.policy.erased)
        has_new_erasure = erasures != self._seen.erasures
        search = (self._state.status.runs, erasures)  # An SD card that was put back starts a new run.
        is_search_due = self._shared.fetch and search != self._searched
        if not erasures or not (has_new_erasure or is_search_due):
            return
        names = Names(self._store)
        held = link.ask(ListPeople(), PeopleHeld, LONG_PATIENCE).people
        erased = [(name, person_id) for name, person_id in held if names.is_erased(name, person_id)]
        ids = sorted({person_id for _, person_id in erased if person_id})
        members_names = {name for name, person_id in held if person_id and person_id not in names.erased}
        bare_names = sorted({name for name, person_id in erased if name and not person_id} - members_names)
        recognized = self._store.column("SELECT approach FROM fetched WHERE door = ? AND erased", self._name)
        approaches = sorted(fetcher.list_sightings().intersection(recognized)) if recognized else []
        longest = max(len(ids), len(bare_names), len(approaches))
        if has_new_erasure:  # It goes out also if nothing shows, as a damaged journal can't be searched.
            longest = max(longest, 1)
        for start in range(0, longest, AT_ONCE):
            batch = slice(start, start + AT_ONCE)
            link.ask(Erase(ids[batch], bare_names[batch], approaches[batch]), Done, LONG_PATIENCE)
        self._seen = replace(self._seen, erasures=erasures)
        self._searched = search

    def _fetch_sightings(self, fetcher: Fetcher) -> None:
        assert self._state
        mark = self._state.sightings
        if mark != self._sightings_mark and fetcher.fetch_sightings():
            self._sightings_mark = mark

    def _describe(self, link: Link) -> DoorState:
        state = link.ask(Describe(), DoorState)
        self._state = state
        now = datetime.now(timezone.utc)
        wanted = self._shared.outgoing()
        if state.bundle == wanted.id and self._seen.bundle != wanted.id:
            keep_policy(self._store, wanted.id, wanted.manifest.policy)
        status = state.status
        notes = list(status.problems)
        if not notes and status.camera != "ok":
            notes.append(f"Its camera is {status.camera}.")
        offset = (state.time - now).total_seconds()
        if abs(offset) > CLOCK_TOLERANCE:
            direction = "ahead of" if offset > 0 else "behind"
            notes.append(f"Its clock is {abs(offset) / 60:.0f} minutes {direction} this computer's.")
        keys = audit_keys(self._shared.key_folder, state.admits)
        notes += keys.notes
        has_gone_back = state.revision < (self._seen.revision or 0)
        self._seen = LastSeen(
            time=now,
            bundle=state.bundle,
            revision=state.revision,
            is_kept=not state.unkept,
            camera=status.camera[:MAX_REASON],
            clock_trusted=state.clock_trusted,
            clock_offset=round(offset, 1),
            relays=tuple(relay[:MAX_REASON] for relay in status.relays)[:MAX_NOTES],
            notes=tuple(note[:MAX_REASON] for note in notes[:MAX_NOTES]),
            lock=status.lock,
            admits_revoked_key=keys.admits_revoked_key,
            lockdown=state.lockdown,
            held_until=self._held_until(now, status.held_seconds),
            offered=self._seen.offered if state.unkept else None,
            erasures=0 if has_gone_back else self._seen.erasures,
        )
        return state

    def _held_until(self, now: datetime, seconds: float | None) -> datetime | None:
        """A status is up to a few seconds old, which must not make news of the same hold."""
        if not seconds:
            return None
        until = now + timedelta(seconds=seconds)
        before = self._seen.held_until
        return before if before and abs((until - before).total_seconds()) < 2 * STATUS_INTERVAL else until

    def _relay_rules(self) -> list[str]:
        """They name people, so they are not remembered."""
        by_relay = self._state.relay_rules if self._state else {}
        notes = [f"Its relay {relay!r} has a rule of its own: {rule}" for relay in by_relay for rule in by_relay[relay]]
        return [note[:MAX_REASON] for note in notes[:MAX_NOTES]]

    def _is_outdated(self) -> bool:
        return self._shared.outgoing().id != self._aimed_at


def _is_news(now: LastSeen, before: LastSeen) -> bool:
    if now.time and before.time and abs((now.time - before.time).total_seconds()) > REMEMBER_EVERY:
        return True
    return replace(now, time=before.time, clock_offset=before.clock_offset) != before
