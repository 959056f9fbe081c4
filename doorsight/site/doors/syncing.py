"""Bringing one door up to date: first the bundle, as a ban must not wait; then erasures; then what it has to tell."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.bundle.format import Manifest
from doorsight.edge.bundle.reload import OVERTAKEN
from doorsight.edge.bus.audit import audit_keys
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import MAX_REASON
from doorsight.edge.remote.erasing import erase_approaches
from doorsight.edge.remote.requests import Describe, Done, DoorState, Erase, ListNames, NameList, ReadManifest, Running
from doorsight.edge.remote.transfer import INCOMPLETE
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.edge.system.files import stamp_of
from doorsight.site.access.compare import access_changes
from doorsight.site.doors.fetching import Fetcher, sightings_of
from doorsight.site.doors.link import LONG_PATIENCE, Link, NeedsUpdate, Refused, Unreachable
from doorsight.site.doors.memory import VERSION, Address, DoorMemory, LastSeen, State
from doorsight.site.doors.outgoing import Outgoing, Replaced
from doorsight.site.doors.reports import DoorReport, consequences, gains, possible_consequences
from doorsight.site.history.store import DoorFacts, HistoryStore
from doorsight.trainer.state import changes
from doorsight.trainer.state.changes import ChangeLog, PendingErasure, read_log, write_log
from doorsight.trainer.state.lock import TURN_FILE, out_of_turn, taking

TRIES = 4  # to send a bundle, while another program sends one too
MAX_NOTES = 20
CONTENTS_AT_ONCE = 10_000
LOCK_PATIENCE = 30.0
REMEMBER_EVERY = 30.0  # seconds, for a door that has no news

NO_ADDRESS = (
    "Give it once, as in `doorsight sync {0}=tcp://HOST:5556`, or drop the door with `doorsight keys --revoke {0}`."
)
NEVER_SEEN = "This site has never seen its revision {}: a backup was restored, or another computer has synced."
NEVER_RESUMED = "It has someone suspended whom this site never resumed: an earlier access.csv may have been restored."


class Unconfirmed(DoorsightError):
    """Sending the bundle could undo a ban that this site does not know of."""


STATES: dict[type, State] = {Unreachable: "unreachable", NeedsUpdate: "needs update", Unconfirmed: "unconfirmed"}


@dataclass
class Shared:
    """What the threads of one sync have in common."""

    bundle: Path
    accept: Collection[str] = ()
    stop: threading.Event = field(default_factory=threading.Event)
    history: Callable[[], HistoryStore] | None = None  # without it, nothing is fetched
    keys: Path | None = None  # the folder

    def __post_init__(self) -> None:
        self.striking = threading.Lock()
        self._reading = threading.Lock()
        self._outgoing = Outgoing(self.bundle)
        self._log: tuple[object, ChangeLog] | None = None

    def log(self) -> ChangeLog:
        with self._reading:
            stamp = stamp_of(self.bundle.parent / changes.FILE_NAME)
            if not self._log or self._log[0] != stamp:
                self._log = stamp, read_log(self.bundle.parent)
            return self._log[1]

    def outgoing(self) -> Outgoing:
        with self._reading:
            if self._outgoing.is_replaced:
                self._outgoing = Outgoing(self.bundle)
            return self._outgoing


class DoorSync:
    def __init__(self, name: str, shared: Shared) -> None:
        self._name, self._shared, self._site = name, shared, shared.bundle.parent
        self._memory = DoorMemory(self._site, name)
        self._seen = LastSeen(VERSION)
        self._relay_rules: list[str] = []  # they name people, so they are not remembered
        self._aimed_at = self._sightings_mark = ""
        self._sent, self._has_answered = 0, False

    def run(self, link: Link) -> DoorReport:
        """No fault of the door's is raised: the report has it."""
        self._seen = before = self._last_seen()
        self._sent, self._has_answered, self._relay_rules = 0, False, []
        fetcher = Fetcher(link, self._memory, lambda: self._shared.stop.is_set() or self._is_outdated())
        state: State = "behind"
        problem = None
        try:
            for _ in range(TRIES):
                self._run_once(link, fetcher)
                if self._shared.stop.is_set() or not self._is_outdated():
                    break
        except (DoorsightError, OSError) as error:
            state, problem = STATES.get(type(error), "behind" if self._has_answered else "unreachable"), str(error)
        seen = self._seen = replace(self._seen, state=state, problem=problem)
        if not self._shared.stop.is_set() and _is_news(seen, before):
            try:
                self._memory.write(seen)
            except OSError as error:
                seen = replace(
                    seen, problem=f"Can't write in {self._memory.folder} ({error.strerror}): check the disk."
                )
        report = self.report(seen)
        report.events, report.sightings, report.sent = fetcher.events, fetcher.sightings, self._sent
        report.notes += self._relay_rules
        return report

    def report(self, seen: LastSeen | None = None) -> DoorReport:
        """How the door stood when it was last seen, against the bundle as it is now."""
        seen, address, wanted = seen or self._last_seen(), self._memory.read(Address), self._shared.outgoing()
        report = DoorReport(self._name, address.endpoint if address else None, seen.state, seen.problem)
        report.bundle, report.revision, report.last_seen = seen.bundle, seen.revision, seen.time
        report.camera, report.clock_trusted, report.clock_offset = seen.camera, seen.clock_trusted, seen.clock_offset
        report.relays, report.notes = list(seen.relays), list(seen.notes)
        report.lock, report.admits_revoked_key = seen.lock, seen.admits_revoked_key
        if not address:
            report.state, report.problem = "no address", NO_ADDRESS.format(self._name)
        if seen.bundle != wanted.id or not seen.is_kept:
            running = self._manifests(wanted.manifest)
            report.admitted, waiting = consequences(self._name, running.values(), wanted.manifest)
            if seen.bundle not in running:
                log, waiting = self._shared.log(), []
                report.admitted = possible_consequences(self._name, wanted.manifest, log, self._erasures())
            elif seen.state == "unconfirmed":
                report.gains, waiting = gains(self._name, running[seen.bundle], wanted.manifest), []
            report.pending = report.admitted + waiting
        if erasures := len(self._erasures()):
            report.pending.append(
                f"{self._name} still has the data of {erasures} erased {'people' if erasures > 1 else 'person'}"
            )
        if report.state == "behind" and seen.bundle == wanted.id and seen.is_kept and not erasures:
            report.state = "current"
        return report

    def _run_once(self, link: Link, fetcher: Fetcher) -> None:
        """A step that fails holds up only those that depend on it. The first failure is raised at the end."""
        failures: list[Exception] = []

        @contextmanager
        def step() -> Iterator[None]:
            try:
                yield
            except (DoorsightError, OSError) as error:
                if isinstance(error, Unreachable) or not self._has_answered:
                    raise
                failures.append(error)

        with step():
            self._deliver_bundle(link)
        has_bundle, history = not failures, self._shared.history
        if history or (has_bundle and self._erasures()):
            busy = f"Another sync is still fetching from {self._name}: try again."
            with step(), taking(self._memory.make_folder() / TURN_FILE, LOCK_PATIENCE, busy):
                if history:
                    with step():
                        door = DoorFacts(self._seen.clock_offset or 0, has_relay=self._seen.lock != "none")
                        fetcher.fetch_events(history(), door)
                for erasure in self._erasures() if has_bundle else ():
                    self._deliver_erasure(link, erasure)
                if history and not self._erasures():  # or an erased person's sightings would come back
                    fetcher.fetch_sightings(self._sightings_mark)
        if failures:
            raise failures[0]

    def _deliver_bundle(self, link: Link) -> None:
        for tries_left in reversed(range(TRIES)):
            state, wanted = self._describe(link), self._shared.outgoing()
            self._aimed_at = wanted.id
            if state.bundle == wanted.id and not state.unkept:
                return
            try:
                running = link.ask(ReadManifest(), Running)
                if running.bundle != state.bundle:
                    raise Refused(OVERTAKEN)
                self._send(link, running, wanted)
            except (Refused, Replaced) as error:
                if not tries_left or not (isinstance(error, Replaced) or str(error) in (INCOMPLETE, OVERTAKEN)):
                    self._describe(link)  # on a full disk, it runs the bundle all the same
                    raise
        if self._describe(link).bundle != self._shared.outgoing().id:
            raise Refused("The door took the bundle, but does not say that it runs it: sync again.")

    def _send(self, link: Link, running: Running, wanted: Outgoing) -> None:
        theirs = {running.bundle: running.manifest}
        if running.bundle not in (wanted.id, *self._shared.accept) and (doubt := self._doubt(running, wanted)):
            self._memory.keep_manifests(theirs)
            raise Unconfirmed(doubt)
        self._memory.keep_manifests(theirs | {wanted.id: wanted.manifest})  # we may never hear that the door took it
        self._sent += wanted.send(link, running.bundle)

    def _doubt(self, running: Running, wanted: Outgoing) -> str | None:
        theirs = running.manifest
        # Release 0.1.0 kept no list of its bundles, so one of those is known only by what it allows.
        is_harmless = not theirs.revision and not access_changes(theirs, wanted.manifest, self._name).gain
        if not is_harmless and not wanted.follows(running.bundle):
            return NEVER_SEEN.format(theirs.revision)
        return NEVER_RESUMED if wanted.lifts_unasked(running) else None

    def _describe(self, link: Link) -> DoorState:
        state, now = link.ask(Describe(), DoorState), datetime.now(timezone.utc)
        wanted, status, offset = self._shared.outgoing(), state.status, (state.time - now).total_seconds()
        if (
            state.bundle == wanted.id
            and not state.unkept
            and (self._seen.bundle, self._seen.is_kept) != (wanted.id, True)
        ):
            self._memory.keep_manifests({wanted.id: wanted.manifest})
        self._has_answered = True
        notes = list(status.problems) or ([] if status.camera == "ok" else [f"Its camera is {status.camera}."])
        if abs(offset) > CLOCK_TOLERANCE:
            notes.append(
                f"Its clock is {abs(offset) / 60:.0f} minutes {'ahead of' if offset > 0 else 'behind'} this computer's."
            )
        keys = audit_keys(self._shared.keys, state.admits)
        notes += keys.notes
        self._seen = LastSeen(
            VERSION,
            time=now,
            bundle=state.bundle,
            revision=state.revision,
            is_kept=not state.unkept,
            camera=status.camera[:MAX_REASON],
            clock_trusted=state.clock_trusted,
            clock_offset=round(offset, 1),
            relays=tuple(relay[:MAX_REASON] for relay in status.relays)[:MAX_NOTES],
            notes=tuple(note[:MAX_REASON] for note in notes[:MAX_NOTES]),
            lock=status.lock_state,
            admits_revoked_key=keys.admits_revoked_key,
        )
        rules = [
            f"Its relay {relay!r} has a rule of its own: {rule}"
            for relay, own in state.relay_rules.items()
            for rule in own
        ]
        self._relay_rules, self._sightings_mark = [rule[:MAX_REASON] for rule in rules[:MAX_NOTES]], state.sightings
        return state

    def _deliver_erasure(self, link: Link, erasure: PendingErasure) -> None:
        enrolled = self._shared.outgoing().manifest.gallery.people
        names = erasure.tenures(link.ask(ListNames(), NameList, LONG_PATIENCE).names, enrolled)
        erase_approaches(sightings_of(self._memory), names)  # those that were on their way during the erasure here
        for start in range(0, len(erasure.contents) or 1, CONTENTS_AT_ONCE):
            link.ask(Erase(names, erasure.ids, erasure.contents[start : start + CONTENTS_AT_ONCE]), Done, LONG_PATIENCE)
        with self._shared.striking, out_of_turn(self._site, LOCK_PATIENCE):
            log, stem = read_log(self._site), self._memory.stem
            left = [
                replace(each, doors=[door for door in each.doors if door != stem])
                if each.salt == erasure.salt
                else each
                for each in log.erasures
            ]
            write_log(self._site, replace(log, erasures=[each for each in left if each.doors]))

    def _erasures(self) -> list[PendingErasure]:
        return [erasure for erasure in self._shared.log().erasures if self._memory.stem in erasure.doors]

    def _is_outdated(self) -> bool:
        return self._shared.outgoing().id != self._aimed_at

    def _last_seen(self) -> LastSeen:
        with suppress(DoorsightError):  # the door can be asked again
            return self._memory.read(LastSeen) or LastSeen(VERSION)
        return LastSeen(VERSION)

    def _manifests(self, wanted: Manifest) -> dict[str, Manifest]:
        with suppress(DoorsightError):
            return self._memory.manifests(wanted)
        return {}


def _is_news(now: LastSeen, before: LastSeen) -> bool:
    if now.time and before.time and abs((now.time - before.time).total_seconds()) > REMEMBER_EVERY:
        return True
    return replace(now, time=before.time, clock_offset=before.clock_offset) != before
