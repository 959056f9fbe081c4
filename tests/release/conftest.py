"""The site that release 0.2.0 left. make_archive_0_2.py says who is who in it."""

import json
import tarfile

import pytest

from tests.release.test_release import HERE, unpack
from tests.support.haste import haste  # noqa: F401


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Work in the stored site, which is not migrated yet. Returns what the release read from it."""
    unpack(tarfile.open(HERE / "v0.2.0.tar.xz"), tmp_path)  # noqa: SIM115
    monkeypatch.chdir(tmp_path / "site")
    return json.loads((tmp_path / "expected.json").read_bytes())
