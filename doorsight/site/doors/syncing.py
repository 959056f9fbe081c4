"""Bringing one door up to date, by comparing what it holds with what it should. No queue is kept.

The bundle goes first, as a ban must not wait. Then come the door's events, the erasures, and its sightings.
"""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

import msgspec
from msgspec.structs import replace

from doorsight.edge.access import Policy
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
from doorsight.site.doors.reports import DoorReport, consequences, gains
from doorsight.site.erasing.tombstones import bury
from doorsight.site.history.names import Names
from doorsight.site.history.store import DoorFacts
from doorsight.site.recipe import read_recipe
from doorsight.site.store import Store

TRIES = 4  # to send a bundle, while another program sends one too
MAX_NOTES = 20
AT_ONCE = 5000  # ids or approaches in one request
REMEMBER_EVERY = 30.0  # seconds, for a door that has no news

ERASED = "Someone who was erased"
UNKNOWN = "Someone whom this site does not know"
NO_ADDRESS = (
    "Give it once, as in `doorsight sync {0}=tcp://HOST:5556`, or drop the door with `doorsight keys --revoke {0}`."
)
NEVER_SEEN = "This site has never seen its revision {}: a backup was restored, or another computer has synced."


class Unconfirmed(DoorsightError):
    """Sending the bundle could undo a ban that this site does not know of."""


STATES: dict[type, State] = {Unreachable: "unreachable", NeedsUpdate: "needs update", Unconfirmed: "unconfirmed"}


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
        self._seen = before = read_last_seen(self._store, self._name)
        self._state = None
        self._sent = 0
        fetcher = Fetcher(link, self._store, lambda: self._shared.stop.is_set() or self._is_outdated())
        state: State = "behind"
        problem = None
        try:
            for _ in range(TRIES):
                self._run_once(link, fetcher)
                if self._shared.stop.is_set() or not self._is_outdated():
                    break
        except (DoorsightError, OSError) as error:
            state = STATES.get(type(error), "behind" if self._state else "unreachable")
            problem = str(error)
        seen = self._seen = replace(self._seen, state=state, problem=problem)
        if not self._shared.stop.is_set() and _is_news(seen, read_last_seen(self._store, self._name)):
            with self._store.writing():
                write_last_seen(self._store, self._name, seen)
                if seen.bundle != before.bundle:
                    drop_unused_policies(self._store, self._aimed_at)
        report = self.report(seen)
        report.events = fetcher.events
        report.sightings = fetcher.sightings
        report.sent = self._sent
        report.notes += self._relay_rules()
        return report

    def report(self, seen: LastSeen | None = None) -> DoorReport:
        """How the door stood when it was last seen, against the bundle as it is now."""
        seen = seen or read_last_seen(self._store, self._name)
        wanted = self._shared.outgoing()
        report = DoorReport(
            self._name,
            self._store.value("SELECT endpoint FROM doors WHERE name = ?", self._name),
            seen.state,
            seen.problem,
            bundle=seen.bundle,
            revision=seen.revision,
            last_seen=seen.time,
            camera=seen.camera,
            clock_trusted=seen.clock_trusted,
            clock_offset=seen.clock_offset,
            relays=list(seen.relays),
            notes=list(seen.notes),
            lock=seen.lock,
            admits_revoked_key=seen.admits_revoked_key,
            lockdown=seen.lockdown,
            held_until=seen.held_until if seen.held_until and seen.held_until > datetime.now(timezone.utc) else None,
        )
        if not report.endpoint:
            report.state = "no address"
            report.problem = NO_ADDRESS.format(self._name)
        has_bundle = seen.bundle == wanted.id and seen.is_kept
        if not has_bundle:
            self._add_consequences(report, seen, wanted.manifest.policy)
            self._add_lockdown(report, seen, wanted.manifest.policy)
        erasures = len(wanted.manifest.policy.erased) - seen.erasures
        if erasures > 0:
            whose = f"{erasures} erased {'people' if erasures > 1 else 'person'}"
            report.pending.append(f"{self._name} still has the data of {whose}")
        if report.state == "behind" and has_bundle and erasures <= 0:
            report.state = "current"
        return report

    def _add_consequences(self, report: DoorReport, seen: LastSeen, wanted: Policy) -> None:
        names = Names(self._store)

        def name_of(person_id: str) -> str:
            return ERASED if person_id in names.erased else names.today.get(person_id, UNKNOWN)

        running = read_policy(self._store, seen.bundle)
        if running is None:  # It has never said what it runs.
            shut_out = self._store.column("SELECT name FROM people WHERE had_key AND (removed OR suspended OR lapsed)")
            shut_out += [ERASED] if wanted.erased else []
            report.admitted = [f"{name} may still enter at {self._name}" for name in sorted(shut_out)]
            report.pending = list(report.admitted)
            return
        possible = filter(None, [running, read_policy(self._store, seen.offered)])
        report.admitted, waiting = consequences(self._name, possible, wanted, name_of)
        if seen.state == "unconfirmed":
            report.gains = gains(self._name, running, wanted, name_of)
            waiting = []
        report.pending = report.admitted + waiting

    def _add_lockdown(self, report: DoorReport, seen: LastSeen, wanted: Policy) -> None:
        if wanted.is_locked_down(self._name):
            offered = read_policy(self._store, seen.offered)
            may_have_ended = offered is not None and not offered.is_locked_down(self._name)
            if may_have_ended or not (seen.lockdown and seen.is_kept):
                sentence = f"The lockdown has not reached {self._name}, so members can still enter there"
                report.admitted.insert(0, sentence)
                report.pending.insert(0, sentence)
        elif seen.lockdown:
            report.pending.insert(0, f"{self._name} is still in lockdown")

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
        erased = self._shared.outgoing().manifest.policy.erased
        is_new = len(erased) != self._seen.erasures
        assert self._state
        search = self._state.status.runs, len(erased)  # A card that was put back starts a new run.
        if not erased or not (is_new or (self._shared.fetch and search != self._searched)):
            return
        names = Names(self._store)
        people = link.ask(ListPeople(), PeopleHeld, LONG_PATIENCE).people
        in_use = {name for name, person_id in people if person_id and person_id not in names.erased}
        found = [(name, person_id) for name, person_id in people if names.is_erased(name, person_id)]
        ids = sorted({person_id for _, person_id in found if person_id})
        orphans = sorted({name for name, person_id in found if name and not person_id} - in_use)
        doomed = self._store.column("SELECT approach FROM fetched WHERE door = ? AND erased", self._name)
        approaches = sorted(fetcher.list_sightings().intersection(doomed)) if doomed else []
        # A new erasure goes out also if nothing shows, as a damaged journal can't be searched.
        for start in range(0, max(is_new, len(ids), len(orphans), len(approaches)), AT_ONCE):
            some = slice(start, start + AT_ONCE)
            link.ask(Erase(ids[some], orphans[some], approaches[some]), Done, LONG_PATIENCE)
        self._seen = replace(self._seen, erasures=len(erased))
        self._searched = search

    def _fetch_sightings(self, fetcher: Fetcher) -> None:
        assert self._state
        mark = self._state.sightings
        if mark != self._sightings_mark and fetcher.fetch_sightings():
            self._sightings_mark = mark

    def _describe(self, link: Link) -> DoorState:
        state = self._state = link.ask(Describe(), DoorState)
        now = datetime.now(timezone.utc)
        wanted = self._shared.outgoing()
        if state.bundle == wanted.id and self._seen.bundle != wanted.id:
            keep_policy(self._store, wanted.id, wanted.manifest.policy)
        status = state.status
        notes = list(status.problems) or ([] if status.camera == "ok" else [f"Its camera is {status.camera}."])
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
