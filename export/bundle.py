"""Writing a bundle. `doorsight.edge.bundle.format` describes the format."""

import io
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import (
    MANIFEST,
    MAX_REVISION,
    VERSION,
    Manifest,
    Sealed,
    check_sizes,
    pack_bundle,
    sha256,
)
from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.files import replacing
from doorsight.edge.vision.models import Models


def assemble(models: Models, classifier: Classifier) -> tuple[Manifest, dict[str, bytes]]:
    """A manifest that has no policy yet, and the graphs and arrays that it lists."""
    parts = {f"{role}.{'form' if '+' in role else 'onnx'}": graph for role, graph in models.graphs.items()}
    parts |= {f"{name}.npy": _npy(array) for name, array in classifier.to_arrays().items()}
    _check_readable({name: len(data) for name, data in parts.items()})
    digests = {name: sha256(data) for name, data in parts.items()}
    return Manifest(VERSION, datetime.now(timezone.utc), models.extractor, classifier.gallery, digests), parts


def seal(manifest: Manifest, sign_key: Path | None) -> Sealed:
    if manifest.revision > MAX_REVISION:
        raise BundleError(f"{manifest.revision} is too high for a revision: give the number that the door asks for.")
    text = msgspec.json.encode(msgspec.structs.replace(manifest, v=VERSION, created=datetime.now(timezone.utc)))
    _check_readable({MANIFEST: len(text)})
    return Sealed(text, signature_of(text, sign_key))


def signature_of(text: bytes, sign_key: Path | None) -> bytes | None:
    """One key always signs one text the same way."""
    if sign_key is None:
        return None
    from doorsight.edge.bundle.signing import sign

    return sign(text, sign_key)


def save_bundle(path: Path, sealed: Sealed, parts: Iterable[tuple[str, bytes]]) -> None:
    """Put a bundle at `path`, whole or not at all."""
    try:
        with replacing(path) as file:
            pack_bundle(file, sealed, parts)
    except OSError as error:
        raise BundleError(f"Can't write {path} ({error.strerror}); any bundle that was there is unchanged.") from error


def _check_readable(sizes: dict[str, int]) -> None:
    try:
        check_sizes(sizes)
    except ValueError as error:
        raise BundleError(f"No door would read this bundle ({error}): use a smaller model, or fewer people.") from error


def _npy(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
