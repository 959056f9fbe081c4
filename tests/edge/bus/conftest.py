import pytest

from doorsight.edge.bus import server, subscriber
from tests.support.haste import no_joining_time  # noqa: F401


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(server, "QUIET_MS", 20)
    monkeypatch.setattr(subscriber, "TICK", 0.05)
