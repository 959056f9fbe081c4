"""Sparing the tests of a site the waits and the repeated work that none of them is about."""

import functools
import os

import pytest

from doorsight.edge.bus import publisher, server
from doorsight.edge.cameras import live
from doorsight.edge.vision import autotune, models
from doorsight.site import store
from doorsight.web import learner


@functools.cache
def _loaded(graphs, role, threads):
    return autotune.fastest(dict(graphs), role, threads)


def _shared_network(graphs, role, threads=1):
    own_graphs = tuple((name, graph) for name, graph in sorted(graphs.items()) if name.partition("+")[0] == role)
    return _loaded(own_graphs, role, threads)


@pytest.fixture(scope="module", autouse=True)
def haste():
    """A conftest.py imports this. It does not reach the programs that a test starts."""
    with pytest.MonkeyPatch.context() as patch:
        # A door with no camera answers only at each tick of its frame loop.
        patch.setattr(live, "TICK_SECONDS", 0.02)
        patch.setattr(publisher, "MIN_STATUS_GAP", 0)
        patch.setattr(learner, "QUIET", 0.1)
        # Flushing to the disk matters only in a power cut, which no test can make.
        patch.setattr(os, "fsync", lambda descriptor: None)
        patch.setattr(store, "SYNCHRONOUS", "OFF")
        patch.setattr(models, "fastest", _shared_network)
        yield


@pytest.fixture(autouse=True)
def no_joining_time(monkeypatch):
    """A door holds its first messages back for subscribers that started before it. A site's doors have none."""
    monkeypatch.setattr(server, "JOINING_TIME", 0)
