"""How each door stands, and what follows from that for the people who use it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from doorsight.edge.bundle.format import Manifest
from doorsight.edge.events import LockState
from doorsight.edge.text import printable
from doorsight.site.access.compare import access_changes, newcomers, suspended
from doorsight.site.doors.memory import ERASED, State
from doorsight.trainer.state.changes import ChangeLog, PendingErasure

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
        return self.state, self.problem, self.revision, self.pending, self.notes, self.lock

    def __str__(self) -> str:
        if self.state == "current":
            counts = ((self.events, "event"), (self.sightings, "sighting"))
            fetched = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
            head = f"current, at revision {self.revision}" + (f"; fetched {fetched}" if fetched else "")
            if self.caveat:
                head += f"; BUT {self.caveat}"
        else:
            seen = self.last_seen and f", last seen {self.last_seen.astimezone():%Y-%m-%d %H:%M}"
            head = f"NOT current ({self.state}{seen if seen and self.state == 'unreachable' else ''})"
        lines = [f"{self.name}: {head}. {self.problem or ''}".rstrip()]
        lines += [f"  {sentence}." for sentence in (*self.pending, *self.gains)]
        lines += [f"  {'When last seen: ' * (self.state == 'unreachable')}{note}" for note in self.notes]
        return "\n".join(map(printable, lines))


@dataclass(frozen=True)
class SyncResult:
    doors: list[DoorReport]
    problem: str | None = None  # with the site itself
    changes: str = ""  # to access.csv, that went into the bundle first

    @property
    def ok(self) -> bool:
        """Whether every door says that it runs the site's bundle, and nothing is left to deliver or fetch."""
        return not self.problem and all(door.ok for door in self.doors)

    @property
    def faults(self) -> str:
        """One line on the doors that are current but broken; empty if there are none."""
        return printable(
            " ".join(f"{door.name} is current, but {door.fault}." for door in self.doors if door.ok and door.fault)
        )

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
        return printable(" ".join([*filter(None, [self.problem]), *unfinished, *admitted[:NAMES_SHOWN]]))

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.changes, *map(str, self.doors), self.problem]))


def consequences(door: str, running: Iterable[Manifest], wanted: Manifest) -> tuple[list[str], list[str]]:
    """Who still gets in, and who does not yet, at a door that runs one of these bundles and not the wanted one."""
    changes = [access_changes(manifest, wanted, door) for manifest in running]
    shut_out = dict.fromkeys(name for each in changes for name in each.shut_out)
    limited = dict.fromkeys(name for each in changes for name in each.lose if name not in shut_out)
    waiting = dict.fromkeys(name for each in changes for name in each.gain if name not in limited)
    sentences = [f"{name} can still enter at {door}" for name in shut_out]
    sentences += [f"{listed(list(limited))} can still enter at {door} at the earlier times"] if limited else []
    return sentences, [f"The new access of {listed(list(waiting))} does not count at {door} yet"] if waiting else []


def possible_consequences(door: str, wanted: Manifest, log: ChangeLog, erasures: list[PendingErasure]) -> list[str]:
    """For a door that has never said what it runs."""
    removed = (log.ids.keys() - set(wanted.gallery.people)) | ({ERASED} if erasures else set())
    return [f"{name} may still enter at {door}" for name in sorted({*suspended(wanted), *removed})]


def gains(door: str, running: Manifest, wanted: Manifest) -> list[str]:
    changes = access_changes(running, wanted, door)
    sentences = [f"{name} would gain access at {door}" for name in changes.gain] or [
        f"No one would gain access at {door}"
    ]
    if unknown := newcomers(running, wanted):
        sentences.append(f"It does not know {listed(unknown)}: if someone was erased since, `forget` them here too")
    return sentences + ([f"{listed(changes.lose)} would lose access there"] if changes.lose else [])


def listed(names: Sequence[str]) -> str:
    *first, last = (
        names if len(names) <= NAMES_SHOWN else [*names[: NAMES_SHOWN - 1], f"{len(names) - NAMES_SHOWN + 1} more"]
    )
    return f"{', '.join(first)} and {last}" if first else last
