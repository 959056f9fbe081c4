"""Writing a bundle. `doorsight.edge.bundle.format` describes the format."""

import io
import zipfile
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import DIGEST, MANIFEST, SIGNATURE, VERSION, Manifest, sha256
from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.files import replacing
from doorsight.edge.vision.models import Models


def write_bundle(path: Path, models: Models, classifier: Classifier, *, sign_key: Path | None = None) -> str:
    """Put a new bundle at `path`, whole or not at all, and return its id."""
    files = {f"{role}.{'form' if '+' in role else 'onnx'}": graph for role, graph in models.graphs.items()}
    files |= {f"{name}.npy": _npy(array) for name, array in classifier.to_arrays().items()}
    hashes = {name: sha256(data) for name, data in files.items()}
    manifest = Manifest(VERSION, datetime.now(timezone.utc), models.extractor, classifier.gallery, hashes)
    text = msgspec.json.encode(manifest)
    files = {MANIFEST: text, DIGEST: sha256(text).encode(), **files}
    if sign_key is not None:
        from doorsight.edge.bundle.signing import sign

        files[SIGNATURE] = sign(text, sign_key)
    try:
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    except OSError as error:
        raise BundleError(f"Can't write {path} ({error.strerror}); any bundle that was there is unchanged.") from error
    return sha256(text)[:8]


def _npy(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
