import shutil

import pytest

import doorsight as api
from tests.support.doors import Board, pixel_site, visitors_camera


@pytest.fixture(scope="session")
def first_site(tmp_path_factory):
    return pixel_site(tmp_path_factory.mktemp("first") / "site")


@pytest.fixture
def site(first_site, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(first_site, tmp_path / "site"))
    return folder


@pytest.fixture
def front(site):
    return Board(site, "front")


@pytest.fixture
def back(site):
    return Board(site, "back")


@pytest.fixture
def only_front(site, front):
    api.set_up_keys(site / "keys", revoke=["back"])
    return front


@pytest.fixture
def doors(site):
    """Patient with a loaded machine. A test of a dead door makes its own."""
    return api.Doors(site, timeout=30)


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    with visitors_camera(tmp_path_factory.mktemp("camera")) as source:
        yield source
