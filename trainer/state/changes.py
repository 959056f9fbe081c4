"""A site's dated log of changes to people and access, and the erasures that its doors have yet to hear of."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from datetime import datetime, timezone
from pathlib import Path

import msgspec
from msgspec.structs import replace

from doorsight.edge.journal.reader import Tenure
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import Versioned, read_versioned
from doorsight.edge.text import folded

VERSION = 1
FILE_NAME = "doorsight-changes.json"


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    # "enrolled", "lost key", "face replaced", "renamed", "merged", "erased", "suspended", "resumed" or "access changed"
    action: str
    person: str | None  # the name at the time; an erasure has none
    person_id: str | None = None
    was: str | None = None  # the name before
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(timezone.utc))
    detail: str | None = None

    def __str__(self) -> str:
        return f"{self.person}: {self.text}" if self.person else self.text[0].upper() + self.text[1:]

    @property
    def text(self) -> str:
        if self.was:
            return f"{self.action}: {self.was} {'into' if self.action == 'merged' else 'to'} {self.person}"
        action = "someone was erased" if self.action == "erased" else self.action
        return f"{action} ({self.detail})" if self.detail else action


class PendingErasure(msgspec.Struct, frozen=True):
    """What a door needs to erase someone. Names are kept as salted hashes, to be tried on those that the door has."""

    time: datetime
    ids: list[str]
    salt: str
    names: list[Tenure]
    contents: list[str]  # of the files that were deleted here, and must not be fetched again
    doors: list[str]  # that have yet to carry it out

    @classmethod
    def of(cls, ids: list[str], names: list[Tenure], contents: list[str], doors: list[str]) -> "PendingErasure":
        salt, now = secrets.token_hex(16), datetime.now(timezone.utc)
        hashed = [Tenure(_hashed(salt, each.name), each.since, each.until or now) for each in names]
        return cls(now, ids, salt, hashed, contents, doors)

    def tenures(self, names: Iterable[str], in_use: Iterable[str]) -> list[Tenure]:
        """Those of a door's names that were the erased person's, in each spelling that the door has.

        It goes on using them until it has the new bundle. So they have no end, unless they are `in_use` by another.
        """
        hashed, taken = {name: _hashed(self.salt, name) for name in names}, set(map(folded, in_use))
        return [
            Tenure(name, each.since, None if each.until == self.time and folded(name) not in taken else each.until)
            for each in self.names
            for name, digest in hashed.items()
            if digest == each.name
        ]


class ChangeLog(Versioned, frozen=True):
    changes: list[Change]  # the oldest first
    erasures: list[PendingErasure]
    # By the people folder's name: a digest of each access.csv that it has had, by which an old copy is known.
    access_files: dict[str, list[str]] = msgspec.field(default_factory=dict)

    @property
    def ids(self) -> dict[str, str]:
        """By the name that each person had last."""
        names = {change.person_id: change.person for change in self.changes}
        return {name: person_id for person_id, name in names.items() if name and person_id}

    def without(self, ids: Collection[str]) -> "ChangeLog":
        return replace(self, changes=[change for change in self.changes if change.person_id not in ids])


def read_log(site: Path) -> ChangeLog:
    path = site / FILE_NAME
    remedy = "restore it, or delete it to drop the log of changes"
    return read_versioned(path, ChangeLog, VERSION, remedy) if path.exists() else ChangeLog(VERSION, [], [])


def write_log(site: Path, log: ChangeLog) -> None:
    """With the site's lock held."""
    write_private(site / FILE_NAME, msgspec.json.encode(log))


def add_to_log(site: Path, changes: Iterable[Change] = (), erasures: Iterable[PendingErasure] = ()) -> None:
    log = read_log(site)
    if (longer := replace(log, changes=[*log.changes, *changes], erasures=[*log.erasures, *erasures])) != log:
        write_log(site, longer)


def _hashed(salt: str, name: str) -> str:
    return hashlib.sha256(f"{salt} {folded(name)}".encode()).hexdigest()
