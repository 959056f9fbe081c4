"""Where a bundle's revision comes from. No clock has a say in it.

It follows the bundle that is being replaced, and every bundle that the key has signed. Those are listed in a file
beside the key, so the count goes on when a bundle is deleted, restored from a backup, or written under another name.
"""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from doorsight.edge.bundle.format import MAX_REVISION, Revision, read_manifest
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import Versioned, read_versioned

log = logging.getLogger(__name__)

VERSION = 1


class Issued(msgspec.Struct, frozen=True):
    revision: Revision
    id: str
    base: str | None = None  # the bundle that it took the place of. After a restore, that is not the latest one


class History(Versioned, frozen=True):
    bundles: list[Issued]


def signed_with(sign_key: Path) -> list[Issued]:
    """The bundles that were signed with the key at this path, oldest first."""
    file = history_file(sign_key)
    remedy = "delete it, and if a door then refuses the new bundle, train with the --revision that it names"
    return read_versioned(file, History, VERSION, remedy).bundles if file.exists() else []


def next_revision(path: Path, sign_key: Path | None, *, at_least: int = 1) -> tuple[int, str | None]:
    """The revision and the parent of the next bundle at `path`."""
    known = signed_with(sign_key) if sign_key else []
    with suppress(DoorsightError):  # training is the remedy for a bundle that is missing or damaged
        identity, manifest = read_manifest(path)
        known.append(Issued(manifest.revision, identity))
    parent = max(known, key=lambda issued: issued.revision, default=None)
    revision = max(parent.revision + 1 if parent else 1, at_least)
    if revision > MAX_REVISION:
        raise BundleError(f"{revision} is too high for a revision: give the number that the door asks for.")
    return revision, parent.id if parent else None


def id_at(path: Path) -> str | None:
    with suppress(DoorsightError):
        return read_manifest(path)[0]
    return None


def ancestors(bundle_id: str, parent: str | None, sign_key: Path | None) -> set[str]:
    """The bundles from which this one was made, step by step. No change that is in one of them was overlooked."""
    bases = {bundle_id: parent} | {issued.id: issued.base for issued in (signed_with(sign_key) if sign_key else [])}
    found: set[str] = set()
    earlier = bases[bundle_id]
    while earlier and earlier not in found:
        found.add(earlier)
        earlier = bases.get(earlier)
    return found


def note_issued(sign_key: Path, issued: Issued) -> None:
    file = history_file(sign_key)
    try:
        write_private(file, msgspec.json.encode(History(VERSION, [*signed_with(sign_key), issued])))
    except OSError as error:  # a key may be on a read-only drive, and a removal must go out all the same
        log.warning("Can't write %s (%s): keep the bundle, as the next revision counts from it.", file, error.strerror)


def history_file(sign_key: Path) -> Path:
    return sign_key.with_name(f"{sign_key.stem}.revisions.json")
