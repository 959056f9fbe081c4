import json

import pytest

from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.tools.orl import orl_faces
from tests.support.bundles import write_bundle
from tests.support.footage import clips_by_person, enroll, first_frame
from tests.support.photographs import doorsight


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def bundle(data, models, networks, tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "door.bundle"
    photos = {person: first_frame(clips[0]) for person, clips in clips_by_person(data).items()}
    write_bundle(path, models, enroll(networks, photos))
    return path


@pytest.fixture(scope="module")
def pixel_bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "pixels.bundle"
    models = prepare_models("pixels", cropped=True, liveness=False, folder=None)
    write_bundle(path, models, enroll(Networks(models), {"Ada": orl_faces()["s01"][0]}))
    return path


def bench(*arguments):
    return doorsight("bench", *arguments)


def test_without_a_camera_every_stage_is_timed_and_the_decision_is_called_an_estimate(bundle):
    text = bench(bundle).stdout
    for stage in ("detect", "follow", "embed", "classify", "liveness"):
        assert f"Stage       {stage}" in text
    assert all(words in text for words in ("split-int8", "Frame rate", "Estimate", "CPUExecutionProvider"))


def test_a_clip_gives_the_measured_time_to_its_decision(bundle, data):
    result = json.loads(bench(bundle, "--camera", clips_by_person(data)["a"][1], "--json", "--threads", 2).stdout)
    (decision,) = result["decisions"]
    assert (decision["type"], decision["person"]) == ("recognized", "a")
    assert 1 < decision["frames"] < result["frames"]
    assert (result["size"], result["threads"], result["estimated_recognition_ms"]) == ([640, 480], 2, None)


def test_a_bundle_for_crops_is_timed_for_as_long_as_asked(pixel_bundle):
    result = json.loads(bench(pixel_bundle, "--json", "--seconds", 1).stdout)
    assert result["frames"] == 31
    assert {"embed", "classify"} <= result["stages_ms"].keys()


def test_a_missing_source_is_explained(pixel_bundle, tmp_path):
    result = bench(pixel_bundle, "--camera", tmp_path / "none.mkv")
    assert result.exit_code == 1
    assert "does not exist" in result.stderr
