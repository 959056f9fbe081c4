import shutil
import socket

import pytest

import doorsight as api
from doorsight.edge.bus import server
from doorsight.edge.bus.client import Feed
from doorsight.site.doors.doors import TIMEOUT
from tests.support.doors import Board, pixel_site, visitors_camera


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """A door that is off is given up at once, where the default timeout would wait three seconds for it."""
    await_connection = Feed.await_connection

    def unless_off(feed, seconds):
        with socket.socket() as probe:
            is_off = probe.connect_ex(("127.0.0.1", feed._endpoint.port)) != 0
        await_connection(feed, 0 if is_off and seconds == TIMEOUT else seconds)

    monkeypatch.setattr(Feed, "await_connection", unless_off)
    monkeypatch.setattr(server, "QUIET_MS", 20)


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
