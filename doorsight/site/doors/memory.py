"""What a site remembers of each door, in `doors/`. It holds no one's name, so an erasure need not touch it."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from doorsight.edge.bundle.format import Manifest
from doorsight.edge.bus.register import file_stem
from doorsight.edge.events import LockState
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.versioned import Versioned, read_versioned
from doorsight.site.history.names import Names
from doorsight.trainer.state.changes import read_log
from doorsight.trainer.state.settings import DOORS

VERSION = 1
ERASED = "Someone who was erased"

State = Literal["current", "behind", "unreachable", "needs update", "unconfirmed", "no address"]


class Address(Versioned, frozen=True):
    endpoint: str


class LastSeen(Versioned, frozen=True):
    """What the door said when it last answered, and how the latest attempt went."""

    state: State = "behind"
    problem: str | None = None
    time: datetime | None = None
    bundle: str | None = None
    revision: int | None = None
    is_kept: bool = False  # whether a restart would leave it at that revision
    camera: str | None = None
    clock_trusted: bool | None = None
    clock_offset: float | None = None
    relays: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    lock: LockState = "none"
    admits_revoked_key: bool = False


class Bundles(Versioned, frozen=True):
    """The one that the door runs, and one that it may have taken since. People's ids stand in for their names."""

    manifests: dict[str, Manifest]


class Fetched(Versioned, frozen=True):
    """The door's sightings that are not to be fetched again, even if they are deleted here."""

    mark: str = ""
    names: frozenset[str] = frozenset()


Document = TypeVar("Document", bound=Versioned)


class DoorMemory:
    """A file for each kind of fact, so that programs which run at once don't undo each other's writes."""

    def __init__(self, site: Path, door: str) -> None:
        self.site, self.stem = site, file_stem(door)
        self.folder = site / DOORS / self.stem

    def read(self, kind: type[Document]) -> Document | None:
        path = self._path(kind)
        return read_versioned(path, kind, VERSION, "delete it, and sync again") if path.exists() else None

    def write(self, document: Versioned) -> None:
        self.make_folder()
        write_private(self._path(type(document)), msgspec.json.encode(document))

    def make_folder(self) -> Path:
        private_folder(self.folder.parent)
        return private_folder(self.folder)

    def keep_manifests(self, manifests: Mapping[str, Manifest]) -> None:
        self.write(
            Bundles(
                VERSION, {key: _renamed(each, each.identities or self._ids(each)) for key, each in manifests.items()}
            )
        )

    def manifests(self, current: Manifest) -> dict[str, Manifest]:
        """With today's names."""
        if not (kept := self.read(Bundles)):
            return {}
        log = read_log(self.site)
        names = {each: f"{ERASED} ({each[:4]})" for erasure in log.erasures for each in erasure.ids}
        names |= {change.person_id: change.person for change in log.changes if change.person_id and change.person}
        if not all(manifest.identities for manifest in kept.manifests.values()):
            names |= Names.of(self.site).today
        names |= {person_id: name for name, person_id in current.identities.items()}
        return {key: _renamed(manifest, names) for key, manifest in kept.manifests.items()}

    def _ids(self, manifest: Manifest) -> dict[str, str]:
        """For a bundle of release 0.1.0, which has none."""
        log, names, people = read_log(self.site), Names.of(self.site), manifest.gallery.people
        erased = {tenure.name: erasure.ids[0] for erasure in log.erasures for tenure in erasure.tenures(people, ())}
        return log.ids | {name: found for name in people if (found := names.id_of(name, manifest.created))} | erased

    def _path(self, kind: type[Versioned]) -> Path:
        names = {Address: "address", LastSeen: "last-seen", Bundles: "bundles", Fetched: "fetched"}
        return self.folder / f"{names[kind]}.json"


def _renamed(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    access = manifest.access
    return replace(
        manifest,
        gallery=replace(manifest.gallery, people=[names.get(old, old) for old in manifest.gallery.people]),
        identities={names.get(old, old): person_id for old, person_id in manifest.identities.items()},
        access=access and replace(access, people={names.get(old, old): own for old, own in access.people.items()}),
    )
