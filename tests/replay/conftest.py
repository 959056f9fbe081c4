"""Real people on video, and a pipeline that knows them."""

import hashlib
from functools import lru_cache

import pytest

from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.runtime import Network
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.footage import clips_by_person, enroll, first_frame, read_clip


@pytest.fixture(scope="package")
def answers():
    return {}


@pytest.fixture
def remembering_networks(networks, answers, monkeypatch):
    """Most tests show the same few clips, so the embedder and the liveness networks run only once on each input."""
    remembered = {networks.embedder.network, networks.closeup, *networks.liveness.values()}
    run = Network.__call__

    def run_once(network, tensor):
        if network not in remembered:
            return run(network, tensor)
        key = network, hashlib.sha1(tensor.tobytes()).digest()
        if key not in answers:
            answers[key] = run(network, tensor)
        return answers[key]

    monkeypatch.setattr(Network, "__call__", run_once)
    return networks


@pytest.fixture(scope="package")
def clips(data):
    return clips_by_person(data)


@pytest.fixture(scope="package")
def clip(data):
    """clip("a/help") is its frames. Don't draw on them."""
    return lru_cache(4)(lambda name: read_clip(data / "clips" / f"{name}.mkv"))


@pytest.fixture(scope="package")
def knowing(networks, clips):
    """knowing("ab") is a classifier of people a and b."""
    return lru_cache(lambda people: enroll(networks, {person: first_frame(clips[person][0]) for person in people}))


@pytest.fixture(scope="package")
def vision_without_liveness(models):
    return Networks(models, liveness=False)


@pytest.fixture
def pipeline(remembering_networks, knowing):
    def make(people="abcde", collector=None, **settings):
        return Pipeline(remembering_networks, knowing(people), WatchSettings(**settings), collector)

    return make
