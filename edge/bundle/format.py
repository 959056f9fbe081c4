"""The bundle's format, and reading it.

A bundle is a zip. `manifest.json` holds the policy, and lists the SHA-256 of every graph and array. `manifest.sha256`
and, if it is signed, `manifest.sig` cover the manifest. These three alone make a policy file: beside a bundle with the
same graphs and arrays, it takes the place of that bundle's manifest, so a change of access rewrites a few kilobytes.

Format 3 keys the gallery by id. Format 2 keyed it by name, and format 1 also had no ids, rules or revision.
"""

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Annotated

import msgspec
import numpy as np

from doorsight.edge.access import Policy
from doorsight.edge.bundle.older import OlderAccess, policy_of
from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import NAMELESS, Classifier, Gallery
from doorsight.edge.system.versioned import Versioned, decode_versioned
from doorsight.edge.vision.models import Extractor, Models

VERSION = 3
MANIFEST = "manifest.json"
DIGEST = "manifest.sha256"
SIGNATURE = "manifest.sig"
MAX_BYTES = 1 << 30
MAX_MEMBER_BYTES = {MANIFEST: 16 << 20, DIGEST: 64, SIGNATURE: 64}
MAX_GRAPH_OR_ARRAY_BYTES = 512 << 20
MAX_INFLATION = 10  # of a bundle that was zipped anew; weights hardly shrink
MAX_REVISION = 2**53 - 1

Revision = Annotated[int, msgspec.Meta(ge=0, le=MAX_REVISION)]


class Manifest(Versioned, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    created: Annotated[datetime, msgspec.Meta(tz=True)]
    extractor: Extractor
    gallery: Gallery
    files: dict[str, str]  # ROLE.onnx, ROLE+VARIANT.form and NAME.npy, with their SHA-256
    revision: Revision = 0  # a door takes only a higher one
    parent: str | None = None  # the id of the bundle that was made before this one
    policy: Policy = Policy()
    # Format 2 has these two in place of the policy. Reading turns them into one.
    identities: dict[str, str] | None = None
    access: OlderAccess | None = None

    @property
    def names(self) -> list[str]:
        """What each face of the gallery is called. Someone who was removed stays in it, lest they pass for a sister."""
        keyholders = self.policy.keyholders
        return [keyholders[label].name if label in keyholders else NAMELESS for label in self.gallery.people]

    @property
    def people(self) -> list[str]:
        return [name for name in self.names if name != NAMELESS]

    def same_models(self, other: "Manifest | None") -> bool:
        def graphs(manifest: Manifest) -> dict[str, str]:
            return {name: digest for name, digest in manifest.files.items() if not name.endswith(".npy")}

        return other is not None and self.extractor == other.extractor and graphs(self) == graphs(other)

    def same_faces(self, other: "Manifest") -> bool:
        """Whether both give every face the same name and score, as when only the rules of access differ."""
        same_gallery = (self.extractor, self.files, self.gallery) == (other.extractor, other.files, other.gallery)
        return same_gallery and self.names == other.names


class Sealed(msgspec.Struct, frozen=True):
    """A manifest as it was signed."""

    text: bytes
    signature: bytes | None

    @property
    def id(self) -> str:
        return bundle_id(self.text)

    @property
    def members(self) -> dict[str, bytes]:
        members = {MANIFEST: self.text, DIGEST: sha256(self.text).encode()}
        return members | ({SIGNATURE: self.signature} if self.signature else {})

    def manifest(self) -> Manifest:
        """In today's form, whichever format it has."""
        manifest = msgspec.json.decode(self.text, type=Manifest)
        if manifest.v >= 3:
            return manifest
        names = manifest.gallery.people
        ids = [(manifest.identities or {}).get(name, name) for name in names]
        policy = policy_of(names, ids, manifest.access or OlderAccess())
        gallery = msgspec.structs.replace(manifest.gallery, people=ids)
        return msgspec.structs.replace(manifest, gallery=gallery, policy=policy, identities=None, access=None)

    def packed(self) -> bytes:
        """As a policy file."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in self.members.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    sealed: Sealed
    manifest: Manifest
    models: Models
    classifier: Classifier  # it gives names, where the manifest's gallery has ids
    sizes: dict[str, int]  # bytes per file

    @property
    def id(self) -> str:
        """The start of the manifest's hash, which covers everything."""
        return self.sealed.id

    @property
    def signed(self) -> bool:
        """Whether it carries a signature. Only a trusted key shows that it is a good one."""
        return self.sealed.signature is not None


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def bundle_id(manifest: bytes) -> str:
    return sha256(manifest)[:8]


def policy_file(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.policy")


def load_bundle(
    path: Path | str, *, trusted_key: Path | None = None, running: Manifest | None = None, policy: Path | None = None
) -> Bundle:
    """Read and check a bundle. With `trusted_key`, only one that this key signed is accepted.

    If its models are those of `running`, they are checked without being held in memory, and `models` has no graphs.
    `policy` is a policy file to use in place of its own manifest.
    """
    path = Path(path)
    with _opened(path) as archive:
        sealed = read_sealed(policy, trusted_key) if policy else _latest(path, archive, trusted_key)
        return _read(path, archive, sealed, running)


def read_sealed(path: Path, trusted_key: Path | None = None) -> Sealed:
    """The manifest of a bundle or of a policy file."""
    with _opened(path) as archive:
        return _latest(path, archive, trusted_key)


def unpack_sealed(data: bytes) -> Sealed:
    """The manifest of a policy file that is not on the disk. Its signature is not checked."""
    path = Path("The policy file")
    with _unzipped(path, io.BytesIO(data), len(data)) as archive:
        sealed = _sealed(path, archive, None)
        sealed.manifest()
        return sealed


def read_manifest(path: Path, trusted_key: Path | None = None) -> tuple[str, Manifest]:
    """A bundle's id and manifest, without reading its graphs and arrays."""
    with _opened(path) as archive:
        sealed = _latest(path, archive, trusted_key)
        return sealed.id, sealed.manifest()


def verify_bundle(path: Path, trusted_key: Path | None = None) -> str:
    """Check every byte of a bundle without holding it in memory, and return its id."""
    with _opened(path) as archive:
        sealed = _latest(path, archive, trusted_key)
        for name, digest in sealed.manifest().files.items():
            _checked(archive, name, digest, keep=False)
        return sealed.id


def pack_bundle(file: IO[bytes], sealed: Sealed, parts: Iterable[tuple[str, bytes]]) -> None:
    """Write a manifest with the graphs and arrays that it lists."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in chain(sealed.members.items(), parts):
            archive.writestr(name, data)


def check_sizes(sizes: dict[str, int]) -> None:
    """Raises ValueError for members that no door would read."""
    for name, size in sizes.items():
        limit = MAX_MEMBER_BYTES.get(name, MAX_GRAPH_OR_ARRAY_BYTES)
        if size > limit:
            raise ValueError(f"{name!r} has {size:,} bytes, and may have {limit:,}")
    if sum(sizes.values()) > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES >> 20} MB")


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise BundleError(f"Can't read the bundle {path} ({error.strerror}); `doorsight train` makes one.") from error
    with file, _unzipped(path, file, os.fstat(file.fileno()).st_size) as archive:
        yield archive


@contextmanager
def _unzipped(path: Path, file: IO[bytes], size: int) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            check_sizes({member.filename: member.file_size for member in members})
            inflated = sum(member.file_size for member in members)
            if inflated > MAX_MEMBER_BYTES[MANIFEST] + MAX_INFLATION * size:
                raise ValueError(f"it would inflate to {inflated >> 20} MB")
            # Of the other methods, zipfile inflates without a limit.
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise ValueError("it was packed anew")
            yield archive
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        MemoryError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise BundleError(
            f"{path} is cut short, altered or not a bundle ({error}); copy it again, or run `doorsight train`."
        ) from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size)  # with no size, zipfile inflates past the stated one


def _latest(path: Path, archive: zipfile.ZipFile, trusted_key: Path | None) -> Sealed:
    """The bundle's own manifest, or a later one for the same files from the policy file beside it."""
    packed = _sealed(path, archive, trusted_key)
    if policy_file(path).exists():
        # Without the policy file the bundle is an older revision, which a door refuses.
        with suppress(BundleError), _opened(policy_file(path)) as beside:
            amended = _sealed(path, beside, trusted_key)
            old = packed.manifest()
            new = amended.manifest()
            if new.files == old.files and new.revision > old.revision:
                return amended
    return packed


def _sealed(path: Path, archive: zipfile.ZipFile, trusted_key: Path | None) -> Sealed:
    text = _member(archive, MANIFEST)
    decode_versioned(text, Versioned, VERSION, path)  # a newer format may be hashed or signed otherwise
    if _member(archive, DIGEST) != sha256(text).encode():
        raise ValueError("the manifest does not match its hash")
    signature = _member(archive, SIGNATURE) if SIGNATURE in archive.namelist() else None
    if trusted_key is not None:
        _check_signature(path, text, signature, trusted_key)
    return Sealed(text, signature)


def _read(path: Path, archive: zipfile.ZipFile, sealed: Sealed, running: Manifest | None) -> Bundle:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    manifest = sealed.manifest()
    unlisted = sizes.keys() - {MANIFEST, DIGEST, SIGNATURE, *manifest.files}
    if unlisted:
        raise ValueError(f"{min(unlisted)!r} does not belong in it")

    graphs = {}
    arrays = {}
    for name, digest in manifest.files.items():
        member = PurePosixPath(name)
        if member.suffix == ".npy":
            arrays[member.stem] = np.load(io.BytesIO(_checked(archive, name, digest)), allow_pickle=False)
        elif manifest.same_models(running):
            _checked(archive, name, digest, keep=False)
        else:
            graphs[member.stem] = _checked(archive, name, digest)
    classifier = Classifier.from_arrays(arrays, msgspec.structs.replace(manifest.gallery, people=manifest.names))
    models = Models(manifest.extractor, graphs)
    return Bundle(path, sealed, manifest, models, classifier, sizes)


def _checked(archive: zipfile.ZipFile, name: str, digest: str, *, keep: bool = True) -> bytes:
    with archive.open(name) as file:
        data = file.read(archive.getinfo(name).file_size) if keep else b""
        found = hashlib.sha256(data)
        while chunk := file.read(1 << 20):
            found.update(chunk)
    if found.hexdigest() != digest:
        raise ValueError(f"{name} does not match its hash")
    return data


def _check_signature(path: Path, manifest: bytes, signature: bytes | None, trusted_key: Path) -> None:
    from doorsight.edge.bundle.signing import verify

    if signature is None:
        raise BundleError(f"{path} is not signed, and this door takes only signed bundles; train with --sign KEY.")
    if not verify(manifest, signature, trusted_key):
        raise BundleError(f"{path} is altered, or was not signed by {trusted_key}; train with --sign and that key.")
