"""What a door's state folder holds of bundles: a note of the newest that it accepted, and a copy of that one."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import msgspec

from doorsight.edge.bundle.format import Manifest, Revision, policy_file, verify_bundle
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.system.files import private_file, write_private
from doorsight.edge.system.versioned import Versioned, read_versioned

VERSION = 2
NEWEST_FILE = "newest-bundle.json"
COPY_FILE = "last-good.bundle"
JOURNAL_ROOM = 1 << 20
# On a full disk a file can have no content, but it can have a name.
EMPTY_NOTE = re.compile(r"newest-bundle\.(?P<signer>\w+)_(?P<revision>\d+)_(?P<created>\d{8}T\d{12})_(?P<id>\w+)")
NOTE_TIME = "%Y%m%dT%H%M%S%f"
UNSIGNED = "unsigned"  # the signer, at a door that has no trusted key
NO_SIGNATURE = "This door takes no bundle from afar, as it checks no signature: set its trusted_key."

WriteContent = Callable[[IO[bytes]], object]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class OlderBundleError(BundleError):
    """The door has accepted a later bundle."""


class Accepted(msgspec.Struct, frozen=True):
    revision: Revision
    created: Moment
    id: str = ""
    source: str = ""  # the path that it was found at
    offered: bool = False  # it was handed to the running door, so the state folder has the only copy

    @classmethod
    def of(cls, identity: str, manifest: Manifest, source: Path, *, offered: bool = False) -> "Accepted":
        return cls(manifest.revision, manifest.created, identity, source.absolute().as_uri(), offered)

    def follows(self, other: "Accepted") -> bool:
        """Whether it is that bundle or a later one. Only bundles of format 1, which have no revision, go by date."""
        if self.revision or other.revision:
            return self.revision > other.revision or self.id == other.id
        return self.created >= other.created


class Notes(Versioned, frozen=True):
    created: Moment | None = None  # all that format 1 holds
    # By the trusted key's fingerprint. A new key counts afresh, as a thief of the old one may have used up the count.
    signers: dict[str, Accepted] = msgspec.field(default_factory=dict)


class BundleStore:
    """With a trusted key a door never goes back, as an older bundle could bring back a person who was removed."""

    def __init__(self, state: Path | None, trusted_key: Path | None) -> None:
        self._state = state
        self._trusted_key = trusted_key
        self._noted: dict[str, Accepted] = {}  # by this process, whatever became of the disk

    def newest(self) -> Accepted | None:
        signer = self._signer()
        notes = self._notes()
        if not self._trusted_key:  # No order holds, so it is the last one.
            return notes.signers.get(signer)
        candidates = [notes.signers.get(signer), self._noted.get(signer), *self._empty_notes(signer).values()]
        if notes.created:
            candidates.append(Accepted(0, notes.created))
        return max(filter(None, candidates), key=lambda note: (note.revision, note.created), default=None)

    def refuse_older(self, path: Path, bundle: Accepted) -> None:
        newest = self.newest() if self._trusted_key else None
        if not newest or bundle.follows(newest):
            return
        if not newest.revision:
            problem = f"{path} is older than the bundle of {newest.created:%Y-%m-%d %H:%M %Z}"
        elif bundle.revision == newest.revision:
            problem = f"{path} may be older than the other bundle of revision {newest.revision}"
        else:
            problem = f"{path} (revision {bundle.revision}) is older than revision {newest.revision}"
        remedy = "train a new one"
        if newest.revision:
            remedy = f"check who is enrolled, and train with --revision {newest.revision + 1}"
        if self._state:
            remedy += f", or delete {self._state / 'newest-bundle.*'} and restart to go back on purpose"
        raise OlderBundleError(f"{problem}, which this door has accepted: {remedy}.")

    def fallback(self, path: Path) -> Path | None:
        """The copy that may stand in for `path`. With no key to tell whose it is, it must have come from there."""
        if not self._state or not (self._state / COPY_FILE).is_file():
            return None
        newest = self.newest()
        if newest and (self._trusted_key or newest.source == path.absolute().as_uri()):
            return self._state / COPY_FILE
        return None

    def is_superseded(self, path: Path, error: Exception) -> bool:
        """Whether the file at `path` fails only because an offered bundle has taken its place."""
        newest = self.newest()
        if not (newest and newest.offered and newest.source == path.absolute().as_uri()):
            return False
        return isinstance(error, OlderBundleError) or not path.exists()

    @contextmanager
    def drafting(self, write: WriteContent, *, is_policy: bool) -> Iterator[Path]:
        """Write an offered bundle or policy file to the disk. If the block ends well, it amends the copy."""
        if not self._state or not self._trusted_key:
            raise BundleError(NO_SIGNATURE)
        copy = self._state / COPY_FILE
        try:
            with _drafting(policy_file(copy) if is_policy else copy, write) as draft:
                yield draft
        except OSError as error:
            raise BundleError(f"Can't keep the bundle in {self._state} ({_cause(error)}): check the disk.") from error

    def keep(self, path: Path, bundle: Accepted) -> str | None:
        """Note that the bundle at `path` is accepted, and copy it. Returns what went wrong, if anything did."""
        signer = self._signer()
        self._noted[signer] = bundle
        if not self._state:
            return None
        problem = None
        copy = self._state / COPY_FILE
        try:
            self._copy(path, copy, bundle)  # before the note, so that a crash never leaves a note without its bundle
        except (OSError, DoorsightError) as error:
            problem = f"Can't keep a copy of the bundle in {self._state} ({_cause(error)}): check the disk."
            with suppress(OSError):
                copy.unlink()  # it is out of date, and its room may be needed for the note
        try:
            self._note(self._state, signer, bundle)
        except (OSError, DoorsightError) as error:
            problem = f"Can't note the bundle's revision in {self._state} ({_cause(error)}): check the disk."
        return problem

    def _copy(self, path: Path, copy: Path, bundle: Accepted) -> None:
        with suppress(DoorsightError):
            if verify_bundle(copy, self._trusted_key) == bundle.id:
                return
        if shutil.disk_usage(copy.parent).free < path.stat().st_size + JOURNAL_ROOM:  # or each try would fill the disk
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with path.open("rb") as source, _drafting(copy, partial(shutil.copyfileobj, source)) as draft:
            if verify_bundle(draft, self._trusted_key) != bundle.id:
                raise BundleError(f"{path} has changed meanwhile")

    def _note(self, state: Path, signer: str, bundle: Accepted) -> None:
        notes = self._notes()
        outdated = self._empty_notes(signer)
        try:
            if notes.signers.get(signer) != bundle:
                notes = Notes(VERSION, notes.created, notes.signers | {signer: bundle})
                write_private(state / NEWEST_FILE, msgspec.json.encode(notes))
        except OSError:
            created = bundle.created.astimezone(timezone.utc)
            private_file(state / f"newest-bundle.{signer}_{bundle.revision}_{created:{NOTE_TIME}}_{bundle.id}")
            raise
        for file in outdated:
            file.unlink(missing_ok=True)

    def _notes(self) -> Notes:
        if not self._state or not (self._state / NEWEST_FILE).exists():
            return Notes(VERSION)
        remedy = "make sure that the bundle is the latest, then delete it"
        return read_versioned(self._state / NEWEST_FILE, Notes, VERSION, remedy)

    def _empty_notes(self, signer: str) -> dict[Path, Accepted]:
        notes = {}
        for file in self._state.glob("newest-bundle.*") if self._state else ():
            found = EMPTY_NOTE.fullmatch(file.name)
            if found and found["signer"] == signer:
                created = datetime.strptime(found["created"], NOTE_TIME).replace(tzinfo=timezone.utc)
                notes[file] = Accepted(int(found["revision"]), created, found["id"])
        return notes

    def _signer(self) -> str:
        if not self._trusted_key:
            return UNSIGNED
        from doorsight.edge.bundle.signing import fingerprint

        return fingerprint(self._trusted_key)


@contextmanager
def _drafting(target: Path, write: WriteContent) -> Iterator[Path]:
    draft = target.with_name(f"{COPY_FILE}.part")  # one name, so that crashes leave no heap of them
    try:
        draft.unlink(missing_ok=True)
        with private_file(draft).open("w+b") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        yield draft
        draft.replace(target)
        policy_file(target).unlink(missing_ok=True)  # It amended the file that has just been replaced.
    finally:
        draft.unlink(missing_ok=True)


def _cause(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error).rstrip(".")
