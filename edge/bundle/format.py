"""The bundle's format, and reading it.

A bundle is an uncompressed zip. `manifest.json` lists the SHA-256 of every graph and array; `manifest.sha256` and,
if it is signed, `manifest.sig` cover the manifest.
"""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import Classifier, Gallery
from doorsight.edge.system.versioned import Versioned, decode_versioned
from doorsight.edge.vision.models import Extractor, Models

VERSION = 1
MAX_BYTES = 1 << 30
MANIFEST, DIGEST, SIGNATURE = "manifest.json", "manifest.sha256", "manifest.sig"


class Manifest(Versioned, frozen=True, forbid_unknown_fields=True):
    created: datetime
    extractor: Extractor
    gallery: Gallery
    files: dict[str, str]  # ROLE.onnx, ROLE+VARIANT.form and NAME.npy, with their SHA-256

    def same_models(self, other: "Manifest | None") -> bool:
        def graphs(manifest: Manifest) -> dict[str, str]:
            return {name: digest for name, digest in manifest.files.items() if not name.endswith(".npy")}

        return other is not None and self.extractor == other.extractor and graphs(self) == graphs(other)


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


def load_bundle(path: Path | str, *, trusted_key: Path | None = None, running: Manifest | None = None) -> Bundle:
    """Read and check a bundle. With `trusted_key`, only one that this key signed is accepted.

    If its models are those of `running`, they are checked without being held in memory, and `models` has no graphs.
    """
    path = Path(path)
    try:
        file = path.open("rb")
    except OSError as error:
        raise BundleError(f"Can't read the bundle {path} ({error.strerror}); `doorsight train` makes one.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _read(path, archive, trusted_key, running)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise BundleError(
            f"{path} is cut short, altered or not a bundle ({error}); copy it again, or run `doorsight train`."
        ) from error


def _read(path: Path, archive: zipfile.ZipFile, trusted_key: Path | None, running: Manifest | None) -> Bundle:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES >> 20} MB")
    text = archive.read(MANIFEST)
    decode_versioned(text, Versioned, VERSION, path)  # a newer format may be hashed or signed otherwise
    if archive.read(DIGEST) != sha256(text).encode():
        raise ValueError("the manifest does not match its hash")
    if trusted_key is not None:
        _check_signature(path, text, archive.read(SIGNATURE) if SIGNATURE in sizes else None, trusted_key)
    manifest = msgspec.json.decode(text, type=Manifest)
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
    return Bundle(path, sha256(text)[:8], manifest, models, classifier, sizes, SIGNATURE in sizes)


def _checked(archive: zipfile.ZipFile, name: str, digest: str, *, keep: bool = True) -> bytes:
    with archive.open(name) as file:
        found = hashlib.sha256(data := file.read() if keep else b"")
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
