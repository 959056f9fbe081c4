"""How each door stands, and what follows from that for the people who use it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from doorsight.edge.access import Policy
from doorsight.edge.events import LockState
from doorsight.edge.text import printable
from doorsight.site.access.compare import access_changes
from doorsight.site.doors.memory import State

NAMES_SHOWN = 8


@dataclass
class DoorReport:
    name: str
    endpoint: str | None
    state: State
    problem: str | None = None  # the cause and the remedy
    pending: list[str] = field(default_factory=list)  # what holds at the door until it is current
    admitted: list[str] = field(default_factory=list)  # those of `pending` that say who can still get in
    gains: list[str] = field(default_factory=list)  # what confirming would allow
    bundle: str | None = None  # this and the next six are as the door last said
    revision: int | None = None
    last_seen: datetime | None = None
    camera: str | None = None
    clock_trusted: bool | None = None
    clock_offset: float | None = None  # seconds ahead of this computer
    relays: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # the door's own problems, and the rules left at its relays
    lock: LockState = "none"
    admits_revoked_key: bool = False
    lockdown: bool = False  # as the door last said, like the next
    held_until: datetime | None = None
    events: int = 0  # fetched just now
    sightings: int = 0
    sent: int = 0  # bytes

    @property
    def ok(self) -> bool:
        return self.state == "current" and not self.problem

    @property
    def fault(self) -> str | None:
        """What is broken there, although the door may be current. Its `notes` have the remedy."""
        if self.lock == "failed":
            return "its lock is not working"
        return "it admits a revoked key" if self.admits_revoked_key else None

    @property
    def caveat(self) -> str | None:
        """Why a door that is current must not be shown as fine."""
        return self.fault or ("its relay has not reported" if self.lock == "waiting" else None)

    @property
    def standing(self) -> tuple[object, ...]:
        """The part whose change is news."""
        lock = self.lock, self.lockdown, self.held_until
        return self.state, self.problem, self.revision, self.pending, self.notes, lock

    def __str__(self) -> str:
        if self.state == "current":
            counts = ((self.events, "event"), (self.sightings, "sighting"))
            fetched = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
            head = f"current, at revision {self.revision}" + (f"; fetched {fetched}" if fetched else "")
            if self.lockdown:
                head += "; in LOCKDOWN"
            if self.held_until:
                until = f"{self.held_until.astimezone():%H:%M}"
                head += "; its hold is ending" if self.lockdown else f"; held open until {until}"
            if self.caveat:
                head += f"; BUT {self.caveat}"
        else:
            head = f"NOT current ({self.state})"
            if self.last_seen and self.state == "unreachable":
                head = f"NOT current (unreachable, last seen {self.last_seen.astimezone():%Y-%m-%d %H:%M})"
        lines = [f"{self.name}: {head}. {self.problem or ''}".rstrip()]
        lines += [f"  {sentence}." for sentence in (*self.pending, *self.gains)]
        prefix = "When last seen: " if self.state == "unreachable" else ""
        lines += [f"  {prefix}{note}" for note in self.notes]
        return "\n".join(map(printable, lines))


@dataclass(frozen=True)
class SyncResult:
    doors: list[DoorReport]
    problem: str | None = None  # with the site itself
    changes: str = ""  # to access.csv, that went into the bundle first
    proposals: list[str] = field(default_factory=list)  # edits of access.csv that wait for a yes

    @property
    def ok(self) -> bool:
        """Whether every door says that it runs the site's bundle, and nothing is left to deliver or fetch."""
        return not self.problem and not self.proposals and all(door.ok for door in self.doors)

    @property
    def faults(self) -> str:
        """One line on the doors that are current but broken; empty if there are none."""
        broken = [door for door in self.doors if door.ok and door.fault]
        return printable(" ".join(f"{door.name} is current, but {door.fault}." for door in broken))

    @property
    def unconfirmed(self) -> list[str]:
        """The bundles to `accept`, once someone has read what that would allow."""
        return [door.bundle for door in self.doors if door.state == "unconfirmed" and door.bundle]

    @property
    def failure(self) -> str:
        """One line on why it is not `ok`."""
        behind = [door for door in self.doors if not door.ok]
        unfinished = [f"Not done at {listed([door.name for door in behind])}."] if behind else []
        admitted = [f"{sentence}." for door in behind for sentence in door.admitted]
        waiting = waiting_for_a_yes(self.proposals) if self.proposals else None
        return printable(" ".join([*filter(None, [self.problem, waiting]), *unfinished, *admitted[:NAMES_SHOWN]]))

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.changes, *map(str, self.doors), *self.proposals, self.problem]))


def waiting_for_a_yes(proposals: Sequence[str]) -> str:
    edits = "An edit of access.csv" if len(proposals) == 1 else f"{len(proposals)} edits of access.csv"
    return f"{edits} would widen access, and did not go out: mend the table, or allow it with --yes."


def consequences(
    door: str, running: Iterable[Policy], wanted: Policy, name_of: Callable[[str], str]
) -> tuple[list[str], list[str]]:
    """Who still gets in, and who does not yet, at a door that has one of these policies and not the wanted one."""
    changes = [access_changes(policy, wanted, door) for policy in running]
    shut_out = {person for change in changes for person in change.shut_out}
    limited = {person for change in changes for person in change.lose} - shut_out
    waiting = {person for change in changes for person in change.gain} - limited
    admitted = [f"{name} can still enter at {door}" for name in sorted(map(name_of, shut_out))]
    if limited:
        admitted.append(f"{listed(sorted(map(name_of, limited)))} can still enter at {door} at the earlier times")
    if not waiting:
        return admitted, []
    return admitted, [f"The new access of {listed(sorted(map(name_of, waiting)))} does not count at {door} yet"]


def gains(door: str, running: Policy, wanted: Policy, name_of: Callable[[str], str]) -> list[str]:
    """What it would mean to overrule a door."""
    changes = access_changes(running, wanted, door)
    sentences = [f"{name} would gain access at {door}" for name in sorted(map(name_of, changes.gain))]
    for person_id, keyholder in wanted.keyholders.items():
        before = running.keyholders.get(person_id)
        if before and before.faces and before.faces != keyholder.faces and person_id not in changes.gain:
            sentences.append(
                f"{keyholder.name} would be known by other photos at {door}, so another face may gain access"
            )
    if running.is_locked_down(door) and not wanted.is_locked_down(door):
        sentences.append(f"The lockdown at {door} would end")
    if wanted.at(door).collect and not running.at(door).collect:
        sentences.append(f"{door} would keep pictures of its visitors")
    sentences = sentences or [f"No one would gain access at {door}"]
    if changes.lose:
        sentences.append(f"{listed(sorted(map(name_of, changes.lose)))} would lose access there")
    return sentences


def listed(names: Sequence[str]) -> str:
    if len(names) > NAMES_SHOWN:
        names = [*names[: NAMES_SHOWN - 1], f"{len(names) - NAMES_SHOWN + 1} more"]
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
