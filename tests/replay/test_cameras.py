"""Real people before cameras that squeeze, freeze, or hang the wrong way up."""

import shutil
import subprocess
import threading

import cv2
import numpy as np
import pytest

from doorsight.edge.daemon import run
from doorsight.edge.vision.health import PictureHealth
from tests.support.bundles import write_bundle
from tests.support.cameras import MjpegCamera
from tests.support.picture_faults import FAULTS, filmed, watch
from tests.support.programs import ffmpeg
from tests.support.video_scenes import empty_scene

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


@pytest.fixture(scope="module")
def bundle(models, knowing, tmp_path_factory):
    write_bundle(path := tmp_path_factory.mktemp("cameras") / "door.bundle", models, knowing("abcde"))
    return path


def admitted(events):
    return {event.person for event in events if (event.type, event.liveness) == ("recognized", "live")}


@pytest.mark.parametrize("state", FAULTS)
def test_status_tells_of_a_useless_picture_under_a_ticking_clock(bundle, data, tmp_path, state):
    stranger = min((data / "nuaa/live/0003").iterdir())
    _, faults = watch(bundle, filmed(stranger, FAULTS[state], tmp_path / "video.mkv"))
    assert {status.camera for status in faults} == {state} - {"ok"}
    assert all(status.problems for status in faults)


def test_an_empty_scene_is_frozen_only_after_long_and_a_black_one_is_dark(networks, clip):
    scene = next(empty_scene(clip("a/help")[0], 1, np.random.default_rng(0)))
    for image, expected in ((scene, (None, "frozen")), (np.zeros_like(scene), ("dark", "dark"))):
        health, states = PictureHealth(), []
        for second in range(40):
            health.update(image, second, [], networks.detector, is_named=False)
            states.append(health.state)
        assert (states[10], states[-1]) == expected


def test_the_rotation_that_status_asks_for_lets_a_member_in(bundle, clips, tmp_path):
    video, config = filmed(clips["a"][1], FAULTS["sideways"], tmp_path / "video.mkv"), tmp_path / "door.toml"
    config.write_text("[camera]\nrotation = 90")  # a first guess, which is wrong
    events, faults = watch(bundle, video, config)
    assert not admitted(events) and "rotation = 270" in faults[-1].problems[0]
    config.write_text("[camera]\nrotation = 270")
    events, faults = watch(bundle, video, config)
    assert admitted(events) == {"a"} and not faults


@pytest.mark.parametrize(("person", "stated_shape"), [("a", 0), ("c", 2), ("e", 0)])
def test_a_member_gets_in_through_a_squeezed_stream(bundle, clips, tmp_path, person, stated_shape):
    filters = f"fps=10,crop=640:360:0:0,scale=960:1080,setsar={stated_shape}"
    encoding = ("-pix_fmt", "yuv420p", "-preset", "ultrafast", "-crf", 20, "-t", 1.5)
    video = tmp_path / "squeezed.mkv"
    subprocess.run(ffmpeg("-i", clips[person][1], "-vf", filters, *encoding, video), check=True)
    assert admitted(watch(bundle, video)[0]) == {person}


def test_a_member_gets_in_through_a_snapshot_url(bundle, clips):
    camera, events, stop = MjpegCamera(snapshots=True), [], threading.Event()

    def note(event):
        events.append(event)
        if admitted(events):
            stop.set()

    camera.plug(clips["a"][1])
    (patience := threading.Timer(60, stop.set)).start()
    try:
        run(bundle, camera.source, bind="tcp://127.0.0.1:*", on_event=note, stop=stop)
    finally:
        patience.cancel()
        camera.unplug()
    assert admitted(events) == {"a"}


@pytest.mark.parametrize(("someone_passes", "last"), [(True, "ok"), (False, "frozen")])
def test_a_poster_is_no_frozen_picture_and_a_frozen_face_no_poster(bundle, clip, tmp_path, someone_passes, last):
    still = clip("b/please")[0]
    passing = cv2.rectangle(still.copy(), (0, 0), (100, 480), (0, 0, 0), cv2.FILLED)
    for number, image in enumerate([still] * 64 + [passing if someone_passes else still] + [still] * 6):
        cv2.imwrite(str(tmp_path / f"{number}.bmp"), image)
    (config := tmp_path / "door.toml").write_text("[camera]\nfps = 1")
    statuses = []
    run(bundle, tmp_path, config=config, bind="tcp://127.0.0.1:*", on_status=statuses.append)
    assert [status.camera for status in statuses][-2:] == [last, "ended"]
