"""The site's bundle, as the doors are to get it. It comes from the record, whatever has become of the file."""

import threading
from functools import cached_property

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import BundleError
from doorsight.edge.remote.requests import CHUNK_BYTES, Done, Held, Install, Prepare, Put
from doorsight.edge.system.files import stamp_of
from doorsight.site.bundle import issued, read_part
from doorsight.site.doors.link import LONG_PATIENCE, Link
from doorsight.site.store import Store


class Outgoing:
    """One revision, shared by the threads that send it. A part is read only if some door lacks it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stamp = stamp_of(store.bundle)
        with store.reading():
            sealed = issued(store)
            if sealed is None:
                raise BundleError("This site has no bundle yet: run `doorsight train`.")
            self._sealed = sealed
            self.id = sealed.id
            self.manifest = sealed.manifest()
            stored_sizes = dict(map(tuple, store.rows("SELECT digest, length(data) FROM parts")))
        self._sizes: dict[str, int] = {digest: stored_sizes[digest] for digest in self.manifest.files.values()}
        self._parts: dict[str, bytes] = {}
        self._reading = threading.Lock()

    @property
    def is_replaced(self) -> bool:
        """Each revision is written to the file, which is quicker to look at than the record."""
        return stamp_of(self._store.bundle) != self._stamp

    def send(self, link: Link, replaces: str) -> int:
        """Returns, with the bytes that had to be sent, once the door has taken it."""
        policy = self._policy_digest
        sizes = self._sizes | {policy: len(self._part(policy))}
        held = link.ask(Prepare(policy, sizes), Held).sizes
        sent = 0
        for digest, size in sizes.items():
            for offset in range(held.get(digest, 0), size, CHUNK_BYTES):
                chunk = self._part(digest)[offset : offset + CHUNK_BYTES]
                link.ask(Put(digest, offset, chunk), Done)
                sent += len(chunk)
        link.ask(Install(policy, replaces), Done, LONG_PATIENCE)
        return sent

    @cached_property
    def _policy_digest(self) -> str:
        packed = self._sealed.packed()
        self._parts[sha256(packed)] = packed
        return sha256(packed)

    def _part(self, digest: str) -> bytes:
        with self._reading:
            if digest not in self._parts:
                self._parts[digest] = read_part(self._store, digest)
            return self._parts[digest]
