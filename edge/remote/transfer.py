"""Receiving a bundle in parts. What the running bundle has is not sent again, and a cut transfer is resumed."""

import hashlib
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from doorsight.edge.bundle.format import (
    MANIFEST,
    MAX_BYTES,
    MAX_MEMBER_BYTES,
    Sealed,
    pack_bundle,
    read_manifest,
    sha256,
    unpack_sealed,
)
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bundle.store import COPY_FILE, NO_SIGNATURE
from doorsight.edge.errors import BundleError, DoorsightError, TransferError
from doorsight.edge.remote.requests import Done, Held, Install, Prepare, Put
from doorsight.edge.system.files import private_file

PART = f"{COPY_FILE}.part-"  # named like the copy, so that an erasure takes these too
RESERVE_BYTES = 16 << 20  # for the journal, without which no one gets in
INCOMPLETE = "Some of the bundle was lost on the way: sync again."
UNREADABLE = (OSError, KeyError, zipfile.BadZipFile)


class Receiver:
    """For one thread, which may wait for the disk."""

    def __init__(self, bundles: Reloader, state: Path | None) -> None:
        self._bundles = bundles
        self._folder = state
        self._expected: Mapping[str, int] = {}
        self._damaged: set[str] = set()  # in the copy of the running bundle
        # The policy file waits in memory, so that a change of access is written only once.
        self._policy_digest = ""
        self._policy = bytearray()

    def prepare(self, request: Prepare) -> Held:
        if request.sizes.get(request.policy, 0) > MAX_MEMBER_BYTES[MANIFEST]:
            raise BundleError("The bundle's policy is larger than a door reads: enroll fewer people.")
        if request.policy != self._policy_digest:
            self._policy_digest = request.policy
            self._policy.clear()
        self._expected = request.sizes
        self._discard(but=request.sizes)
        reusable = self._reusable()
        held = {
            digest: size if digest in reusable else self._received(digest) for digest, size in request.sizes.items()
        }
        whole = sum(request.sizes.values())
        needed = whole - sum(held.values())
        if request.sizes.keys() - reusable.keys() != {request.policy}:  # The bundle has to be put together anew.
            needed += whole + RESERVE_BYTES
        if whole > MAX_BYTES or shutil.disk_usage(self._state).free < needed:
            raise BundleError(f"The disk of {self._state} has no room for a bundle of {whole >> 20} MB: make some.")
        return Held(held)

    def put(self, request: Put) -> Done:
        is_expected = request.offset + len(request.data) <= self._expected.get(request.digest, -1)
        if not is_expected or request.offset > self._received(request.digest):
            raise TransferError(INCOMPLETE)
        if request.digest == self._policy_digest:
            self._policy[request.offset : request.offset + len(request.data)] = request.data
            return Done()
        with private_file(self._part(request.digest)).open("r+b") as file:
            file.seek(request.offset)
            file.write(request.data)
        return Done()

    def install(self, request: Install) -> Done:
        """Returns once the door decides by the new bundle, and would after a restart."""
        reusable = self._reusable()
        if sha256(bytes(self._policy)) != request.policy:
            self._policy.clear()
            raise TransferError(INCOMPLETE)
        sealed = unpack_sealed(bytes(self._policy))
        files = sealed.manifest().files
        try:
            if files == self._kept_files() and not self._damaged:
                offer = self._bundles.offer(sealed.packed(), replaces=request.replaces, is_policy=True)
            else:
                offer = self._bundles.offer(partial(self._assemble, sealed, reusable), replaces=request.replaces)
            offer.result()
        except DoorsightError as error:
            damaged = [digest for digest in files.values() if not self._is_whole(digest, reusable)]
            if damaged:
                self._damaged.update(damaged)
                for digest in damaged:
                    self._part(digest).unlink(missing_ok=True)
                raise TransferError(INCOMPLETE) from error
            raise
        self._damaged.clear()
        self._policy.clear()
        self._discard(but={})
        return Done()

    @property
    def _state(self) -> Path:
        if not self._folder or not self._bundles.checks_signatures:
            raise BundleError(NO_SIGNATURE)
        return self._folder

    def _part(self, digest: str) -> Path:
        return self._state / f"{PART}{digest}"

    def _received(self, digest: str) -> int:
        if digest == self._policy_digest:
            return len(self._policy)
        return self._part(digest).stat().st_size if self._part(digest).exists() else 0

    def _discard(self, but: Mapping[str, int]) -> None:
        for part in self._state.glob(f"{PART}*"):
            if part.stat().st_size > but.get(part.name.removeprefix(PART), -1):
                part.unlink()

    def _reusable(self) -> dict[str, str]:
        """The members of the door's copy, by their digest."""
        return {digest: name for name, digest in self._kept_files().items() if digest not in self._damaged}

    def _kept_files(self) -> dict[str, str]:
        with suppress(DoorsightError):
            return read_manifest(self._state / COPY_FILE)[1].files
        return {}

    @contextmanager
    def _opened(self, digest: str, reusable: Mapping[str, str]) -> Iterator[IO[bytes]]:
        if digest in reusable:
            with zipfile.ZipFile(self._state / COPY_FILE) as copy, copy.open(reusable[digest]) as member:
                yield member
        else:
            with self._part(digest).open("rb") as part:
                yield part

    def _assemble(self, sealed: Sealed, reusable: Mapping[str, str], file: IO[bytes]) -> None:
        """Part by part, as a board has little memory to spare."""
        pack_bundle(file, sealed, ())
        with zipfile.ZipFile(file, "a") as archive:
            for name, digest in sealed.manifest().files.items():
                with self._opened(digest, reusable) as source, archive.open(name, "w") as member:
                    shutil.copyfileobj(source, member)

    def _is_whole(self, digest: str, reusable: Mapping[str, str]) -> bool:
        found = hashlib.sha256()
        with suppress(*UNREADABLE), self._opened(digest, reusable) as source:
            while chunk := source.read(1 << 20):
                found.update(chunk)
        return found.hexdigest() == digest
