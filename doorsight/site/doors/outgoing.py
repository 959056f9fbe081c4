"""The site's bundle, as the doors are to get it."""

import threading
import zipfile
from functools import cached_property
from pathlib import Path

import msgspec

from doorsight.edge.bundle.format import MANIFEST, Manifest, bundle_id, read_manifest, sha256
from doorsight.edge.errors import BundleError
from doorsight.edge.remote.requests import CHUNK_BYTES, Done, Held, Install, Prepare, Put, Running
from doorsight.edge.system.files import stamp_of
from doorsight.export.revisions import ancestors
from doorsight.site.access.compare import suspended
from doorsight.site.access.site import SiteAccess
from doorsight.site.doors.link import LONG_PATIENCE, Link
from doorsight.trainer.state.record import last_record
from doorsight.trainer.state.settings import SIGNING_KEY


class Replaced(BundleError):
    """The file has changed since it was looked at."""


class Outgoing:
    """One revision, shared by the threads that send it. A part is read only if some door lacks it."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamp = path, stamp_of(path)
        read_manifest(path)  # explains a file that is missing or damaged
        with zipfile.ZipFile(path) as archive:
            text = archive.read(MANIFEST)
            self.id, self.manifest = bundle_id(text), msgspec.json.decode(text, type=Manifest)
            listed = self.manifest.files
            self._digests = {name: listed.get(name) or sha256(archive.read(name)) for name in archive.namelist()}
            self._sizes = {digest: archive.getinfo(name).file_size for name, digest in self._digests.items()}
        self._parts: dict[str, bytes] = {}
        self._lifts: dict[str, bool] = {}
        self._reading = threading.Lock()

    @property
    def is_replaced(self) -> bool:
        return stamp_of(self._path) != self._stamp

    def follows(self, other: str) -> bool:
        """Whether this bundle was made from the one with that id, so that it undoes nothing unknowingly."""
        with self._reading:
            return other in self._ancestors

    def lifts_unasked(self, running: Running) -> bool:
        """Whether a door would lose a suspension that no one has resumed. Most doors run the same bundle."""
        with self._reading:
            if running.bundle not in self._lifts:
                is_freed = _suspended_ids(running.manifest) - _suspended_ids(self.manifest)
                self._lifts[running.bundle] = bool(is_freed and SiteAccess(self._path).unlifted(running.manifest))
            return self._lifts[running.bundle]

    def send(self, link: Link, replaces: str) -> int:
        """Returns, with the bytes that had to be sent, once the door has taken it."""
        held, sent = link.ask(Prepare(self._sizes), Held).sizes, 0
        for digest, size in self._sizes.items():
            for offset in range(held.get(digest, 0), size, CHUNK_BYTES):
                link.ask(Put(digest, offset, chunk := self._part(digest)[offset : offset + CHUNK_BYTES]), Done)
                sent += len(chunk)
        link.ask(Install(self._digests, replaces), Done, LONG_PATIENCE)
        return sent

    @cached_property
    def _ancestors(self) -> set[str]:
        if (key := self._path.parent / SIGNING_KEY).exists() and (found := ancestors(self.id, None, key)):
            return found
        record = last_record(self._path)
        return ancestors(self.id, self.manifest.parent, record.recipe.sign if record else None)

    def _part(self, digest: str) -> bytes:
        with self._reading:
            if digest not in self._parts:
                self._parts[digest] = self._read(digest)
            return self._parts[digest]

    def _read(self, digest: str) -> bytes:
        name = next(name for name, found in self._digests.items() if found == digest)
        try:
            with zipfile.ZipFile(self._path) as archive:
                if sha256(data := archive.read(name)) == digest:
                    return data
        except (KeyError, zipfile.BadZipFile):
            pass
        if self.is_replaced:
            raise Replaced(f"{self._path} was replaced while it was sent: sync again.")
        raise BundleError(f"{self._path} is damaged: run `doorsight train`.")


def _suspended_ids(manifest: Manifest) -> set[str]:
    return {manifest.identities.get(name, name) for name in suspended(manifest)}
