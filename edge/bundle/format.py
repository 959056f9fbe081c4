"""The bundle's format, and reading it.

A bundle is an uncompressed zip. `manifest.json` lists the SHA-256 of every graph and array; `manifest.sha256` and,
if it is signed, `manifest.sig` cover the manifest. Format 2 adds the revision, the parent, people's ids and the
rules of access; a bundle of format 1 has revision 0.
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec
import numpy as np

from doorsight.edge.access import Access
from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import Classifier, Gallery
from doorsight.edge.system.versioned import Versioned, decode_versioned
from doorsight.edge.vision.models import Extractor, Models

VERSION = 2
MANIFEST, DIGEST, SIGNATURE = "manifest.json", "manifest.sha256", "manifest.sig"
MAX_BYTES = 1 << 30
MAX_MEMBER_BYTES = {MANIFEST: 4 << 20, DIGEST: 64, SIGNATURE: 64}
MAX_GRAPH_OR_ARRAY_BYTES = 512 << 20
MAX_INFLATION = 10  # of a bundle that was zipped anew; weights hardly shrink
MAX_REVISION = 2**53 - 1

Revision = Annotated[int, msgspec.Meta(ge=0, le=MAX_REVISION)]


class Manifest(Versioned, frozen=True, forbid_unknown_fields=True):
    created: Annotated[datetime, msgspec.Meta(tz=True)]
    extractor: Extractor
    gallery: Gallery
    files: dict[str, str]  # ROLE.onnx, ROLE+VARIANT.form and NAME.npy, with their SHA-256
    revision: Revision = 0  # a door takes only a higher one
    parent: str | None = None  # the id of the bundle that was made before this one
    identities: dict[str, str] = msgspec.field(default_factory=dict)  # by name: an id that outlasts it
    access: Access | None = None  # with none, everyone may enter

    def same_models(self, other: "Manifest | None") -> bool:
        def graphs(manifest: Manifest) -> dict[str, str]:
            return {name: digest for name, digest in manifest.files.items() if not name.endswith(".npy")}

        return other is not None and self.extractor == other.extractor and graphs(self) == graphs(other)

    def same_faces(self, other: "Manifest") -> bool:
        """Whether both give every face the same name and score, as when only the rules of access differ."""
        return (self.extractor, self.files, self.gallery) == (other.extractor, other.files, other.gallery)


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    id: str  # the start of the manifest's hash, which covers everything
    manifest: Manifest
    models: Models
    classifier: Classifier
    sizes: dict[str, int]  # bytes per file
    signed: bool  # whether it carries a signature; only a trusted key shows that it is a good one


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def bundle_id(manifest: bytes) -> str:
    return sha256(manifest)[:8]


def load_bundle(path: Path | str, *, trusted_key: Path | None = None, running: Manifest | None = None) -> Bundle:
    """Read and check a bundle. With `trusted_key`, only one that this key signed is accepted.

    If its models are those of `running`, they are checked without being held in memory, and `models` has no graphs.
    """
    with _opened(Path(path)) as archive:
        return _read(Path(path), archive, trusted_key, running)


def read_manifest(path: Path, trusted_key: Path | None = None) -> tuple[str, Manifest]:
    """A bundle's id and manifest, without reading its graphs and arrays."""
    with _opened(path) as archive:
        return _manifest(path, archive, trusted_key)


def verify_bundle(path: Path, trusted_key: Path | None = None) -> str:
    """Check every byte of a bundle without holding it in memory, and return its id."""
    with _opened(path) as archive:
        identity, manifest = _manifest(path, archive, trusted_key)
        for name, digest in manifest.files.items():
            _checked(archive, name, digest, keep=False)
        return identity


def check_sizes(sizes: dict[str, int]) -> None:
    """Raises ValueError for members that no door would read."""
    for name, size in sizes.items():
        if size > (limit := MAX_MEMBER_BYTES.get(name, MAX_GRAPH_OR_ARRAY_BYTES)):
            raise ValueError(f"{name!r} has {size:,} bytes, and may have {limit:,}")
    if sum(sizes.values()) > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES >> 20} MB")


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise BundleError(f"Can't read the bundle {path} ({error.strerror}); `doorsight train` makes one.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            check_sizes({member.filename: member.file_size for member in members})
            inflated = sum(member.file_size for member in members)
            if inflated > MAX_MEMBER_BYTES[MANIFEST] + MAX_INFLATION * path.stat().st_size:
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


def _manifest(path: Path, archive: zipfile.ZipFile, trusted_key: Path | None) -> tuple[str, Manifest]:
    text = _member(archive, MANIFEST)
    decode_versioned(text, Versioned, VERSION, path)  # a newer format may be hashed or signed otherwise
    if _member(archive, DIGEST) != sha256(text).encode():
        raise ValueError("the manifest does not match its hash")
    if trusted_key is not None:
        signature = _member(archive, SIGNATURE) if SIGNATURE in archive.namelist() else None
        _check_signature(path, text, signature, trusted_key)
    return bundle_id(text), msgspec.json.decode(text, type=Manifest)


def _read(path: Path, archive: zipfile.ZipFile, trusted_key: Path | None, running: Manifest | None) -> Bundle:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    identity, manifest = _manifest(path, archive, trusted_key)
    if unlisted := sizes.keys() - {MANIFEST, DIGEST, SIGNATURE, *manifest.files}:
        raise ValueError(f"{min(unlisted)!r} does not belong in it")

    graphs, arrays = {}, {}
    for name, digest in manifest.files.items():
        member = PurePosixPath(name)
        if member.suffix == ".npy":
            arrays[member.stem] = np.load(io.BytesIO(_checked(archive, name, digest)), allow_pickle=False)
        elif manifest.same_models(running):
            _checked(archive, name, digest, keep=False)
        else:
            graphs[member.stem] = _checked(archive, name, digest)
    classifier = Classifier.from_arrays(arrays, manifest.gallery)
    models = Models(manifest.extractor, graphs)
    return Bundle(path, identity, manifest, models, classifier, sizes, SIGNATURE in sizes)


def _checked(archive: zipfile.ZipFile, name: str, digest: str, *, keep: bool = True) -> bytes:
    with archive.open(name) as file:
        found = hashlib.sha256(data := file.read(archive.getinfo(name).file_size if keep else 0))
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
