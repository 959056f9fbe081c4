"""Real people on video, and a pipeline that knows them."""

from functools import lru_cache

import pytest

from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.footage import clips_by_person, enroll, first_frame, read_clip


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
def pipeline(networks, knowing):
    def make(people="abcde", collector=None, **settings):
        return Pipeline(networks, knowing(people), WatchSettings(**settings), collector)

    return make
