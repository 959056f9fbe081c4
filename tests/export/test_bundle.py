import hashlib
import json
import tracemalloc
import zipfile

import numpy as np
import pytest

from doorsight.edge.bundle.format import VERSION, load_bundle
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.vision.models import Models
from tests.support.bundles import write_bundle
from tests.support.galleries import SFACE, faces, learned

PEOPLE = faces(8, 3)
MODELS = Models(SFACE, {"embedder": b"a graph" * 100})


@pytest.fixture(scope="module")
def classifier():
    return learned(PEOPLE[:, :2]).classifier


@pytest.fixture
def bundle(tmp_path, classifier):
    write_bundle(tmp_path / "door.bundle", MODELS, classifier)
    return tmp_path / "door.bundle"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (files | change(files)).items():
            archive.writestr(name, data)


def test_it_comes_back_whole_and_is_private(bundle, classifier):
    loaded = load_bundle(bundle)
    assert loaded.models == MODELS
    assert loaded.classifier.classify(PEOPLE[:, 2]) == classifier.classify(PEOPLE[:, 2])
    assert bundle.stat().st_mode & 0o777 == 0o600


def test_a_cut_or_a_flipped_byte_never_changes_the_result_unseen(bundle, classifier):
    whole = bundle.read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for at in [*rng.integers(len(whole), size=100), *range(len(whole) - 700, len(whole), 3)]:
        bundle.write_bytes(whole[:at])
        with pytest.raises(BundleError):
            load_bundle(bundle)
        bundle.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            assert load_bundle(bundle).classifier.classify(PEOPLE[:, 2]) == classifier.classify(PEOPLE[:, 2])
        except BundleError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    "change",
    [
        lambda files: {"embedder.onnx": b"another graph"},
        lambda files: {"manifest.json": files["manifest.json"].replace(b'"p0"', b'"Eve"')},
        lambda files: {"extra.npy": b""},
    ],
)
def test_a_repacked_bundle_is_refused(bundle, change):
    rewrite(bundle, change)
    with pytest.raises(BundleError, match="altered"):
        load_bundle(bundle)


def test_a_newer_format_says_to_update(bundle):
    def newer(files):
        text = json.dumps(json.loads(files["manifest.json"]) | {"v": VERSION + 1}).encode()
        return {"manifest.json": text, "manifest.sha256": hashlib.sha256(text).hexdigest()}

    rewrite(bundle, newer)
    with pytest.raises(DoorsightError, match="update doorsight"):
        load_bundle(bundle)


def test_a_failed_write_leaves_the_old_bundle_and_no_litter(bundle, classifier, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = bundle.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(BundleError, match="No space"):
        write_bundle(bundle, MODELS, classifier)
    assert bundle.read_bytes() == before
    assert list(bundle.parent.iterdir()) == [bundle]


@pytest.mark.parametrize("name", ["manifest.json", "manifest.sha256", "embedder.onnx"])
@pytest.mark.parametrize("lies", [False, True], ids=["size stated", "size understated"])
def test_a_member_is_not_inflated_past_its_limit(bundle, name, lies):
    with zipfile.ZipFile(bundle) as archive:
        files = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in (files | {name: b" " * (32 << 20)}).items():
            archive.writestr(member, data)
        if lies:
            archive.getinfo(name).file_size = 64
    tracemalloc.start()
    try:
        with pytest.raises(BundleError):
            load_bundle(bundle)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
