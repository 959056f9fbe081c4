"""Writing a bundle. `doorsight.edge.bundle.format` describes the format."""

import io
import zipfile
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import numpy as np

from doorsight.edge.access import Access
from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import (
    DIGEST,
    MANIFEST,
    SIGNATURE,
    VERSION,
    Manifest,
    bundle_id,
    check_sizes,
    sha256,
    verify_bundle,
)
from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.files import replacing
from doorsight.edge.vision.models import Models
from doorsight.export.revisions import Issued, id_at, next_revision, note_issued


def write_bundle(
    path: Path,
    models: Models,
    classifier: Classifier,
    *,
    sign_key: Path | None = None,
    revision: int | None = None,
    identities: Mapping[str, str] = {},
    access: Access | None = None,
) -> str:
    """Put a new bundle at `path`, whole or not at all, and return its id. Its revision is at least `revision`."""
    files = {f"{role}.{'form' if '+' in role else 'onnx'}": graph for role, graph in models.graphs.items()}
    files |= {f"{name}.npy": _npy(array) for name, array in classifier.to_arrays().items()}
    hashes = {name: sha256(data) for name, data in files.items()}
    now = datetime.now(timezone.utc)
    manifest = Manifest(
        VERSION, now, models.extractor, classifier.gallery, hashes, identities=dict(identities), access=access
    )
    return issue_bundle(path, manifest, files, sign_key=sign_key, revision=revision)


def reissue_bundle(
    path: Path, amend: Callable[[Manifest], Manifest], *, sign_key: Path | None, revision: int | None = None
) -> str:
    """The next revision of a bundle, with an amended manifest and the same graphs and arrays."""
    verify_bundle(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if sign_key is not None:
        from doorsight.edge.bundle.signing import sign

        if members.get(SIGNATURE) != sign(members[MANIFEST], sign_key):  # Ed25519 signs the same text the same way
            raise BundleError(f"{path} was not signed with {sign_key}; run `doorsight train`.")
    manifest = msgspec.json.decode(members[MANIFEST], type=Manifest)
    files = {name: members[name] for name in manifest.files}
    return issue_bundle(path, amend(manifest), files, sign_key=sign_key, revision=revision)


def issue_bundle(
    path: Path, manifest: Manifest, files: dict[str, bytes], *, sign_key: Path | None, revision: int | None = None
) -> str:
    """Give a manifest the next revision, sign it, and write it with the graphs and arrays that it lists."""
    revision, parent = next_revision(path, sign_key, at_least=revision or 1)
    now = datetime.now(timezone.utc)
    text = msgspec.json.encode(
        msgspec.structs.replace(manifest, v=VERSION, created=now, revision=revision, parent=parent)
    )
    files = {MANIFEST: text, DIGEST: sha256(text).encode(), **files}
    try:
        check_sizes({name: len(data) for name, data in files.items()})
    except ValueError as error:
        raise BundleError(f"No door would read {path} ({error}): use a smaller model, or fewer people.") from error
    if sign_key is not None:
        from doorsight.edge.bundle.signing import sign

        files[SIGNATURE] = sign(text, sign_key)
        base = id_at(path) or parent
        note_issued(sign_key, Issued(revision, bundle_id(text), base))  # first, so that no number is ever used twice
    try:
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    except OSError as error:
        raise BundleError(f"Can't write {path} ({error.strerror}); any bundle that was there is unchanged.") from error
    return bundle_id(text)


def _npy(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
