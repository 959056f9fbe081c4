import os
import shutil

import pytest

from doorsight.trainer.data.cache import Cache, cache_path, forget


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"pixels")
    return tmp_path / "a.jpg"


def fetch(path, fresh, kind="sface"):
    with Cache() as cache:
        return cache.fetch(path, kind, lambda: fresh)[1]


def test_an_unchanged_file_is_not_read_again_wherever_it_moves(photo):
    assert fetch(photo, b"first") == fetch(photo, b"second") == b"first"
    assert fetch(photo.rename(photo.with_name("b.jpg")), b"third") == b"first"
    assert cache_path().stat().st_mode & 0o077 == cache_path().parent.stat().st_mode & 0o077 == 0


def test_another_model_shares_nothing(photo):
    fetch(photo, b"first")
    assert fetch(photo, b"second", kind="pixels") == b"second"


def test_another_photo_of_the_same_name_size_and_date_is_noticed(photo):
    fetch(photo, b"old face", kind="pixels")
    fetch(photo, b"old face")
    before = photo.stat()
    other = photo.with_name("other")
    other.write_bytes(b"PIXELS")
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fetch(other.replace(photo), b"new face") == b"new face"
    assert b"old face" not in cache_path().read_bytes()


def test_a_deleted_photo_leaves_no_trace_after_the_next_use(photo):
    fetch(photo, b"her features")
    assert b"her features" in cache_path().read_bytes()
    photo.unlink()
    with Cache():
        pass
    assert b"her features" not in cache_path().read_bytes()


def test_forgetting_reaches_copies_and_every_model_and_no_one_else(photo):
    other = photo.with_name("other.jpg")
    other.write_bytes(b"someone else")
    fetch(other, b"his features")
    fetch(photo, b"her features")
    fetch(shutil.copy(photo, photo.with_name("copy.jpg")), b"her features", kind="pixels")
    assert forget([photo]) == 2
    stored = b"".join(file.read_bytes() for file in cache_path().parent.iterdir())
    assert b"her features" not in stored
    assert b"his features" in stored


def test_a_damaged_cache_is_replaced(photo):
    fetch(photo, b"first")
    cache_path().write_bytes(b"junk" * 999)
    assert fetch(photo, b"second") == b"second"
    assert fetch(photo, b"third") == fetch(photo, b"fourth") == b"third"


def test_work_goes_on_where_there_can_be_no_cache(photo, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(photo))
    assert fetch(photo, b"first") == b"first"
