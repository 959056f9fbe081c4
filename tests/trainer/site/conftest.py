import shutil

import pytest

import doorsight as api
from tests.support.sites import lay_out


@pytest.fixture(scope="session")
def original(tmp_path_factory, model_folder):
    return lay_out(tmp_path_factory.mktemp("club") / "site", model_folder)


@pytest.fixture
def club(original, tmp_path, monkeypatch):
    """A trained site, as the working folder."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "site"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return api.Site()
