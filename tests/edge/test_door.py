"""`doorsight.Door`: a program's own frames."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

import doorsight
from doorsight import Door, DoorsightError
from doorsight.edge.access import Keyholder, Policy
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.cameras.recorded import video_frames
from tests.support.bundles import write_bundle
from tests.support.footage import FPS, clips_by_person, enroll, first_frame, read_clip
from tests.support.programs import wait_for

BLANK = np.zeros((112, 92, 3), np.uint8)


@pytest.fixture(scope="module")
def images(visits):
    return [cv2.imread(str(visits / f"{number}.png")) for number in range(45)]


@pytest.fixture(scope="module")
def real_bundle(data, models, networks, tmp_path_factory):
    photos = {name: first_frame(clips[0]) for name, clips in clips_by_person(data).items()}
    path = tmp_path_factory.mktemp("real") / "door.bundle"
    write_bundle(path, models, enroll(networks, photos))
    return path


def play(door, images, start=0.0):
    events = []
    for number, image in enumerate(images):
        events += door.step(image, start + number / FPS)
    return events + door.finish()


def verdicts(events):
    return [(event.type, event.person, event.reason) for event in events if event.person]


def comparable(events):
    return [replace(event, time="", journal="", recording=False) for event in events]


def sockets():
    links = (Path("/proc/self/fd", name) for name in os.listdir("/proc/self/fd"))  # noqa: PTH208
    return {link.readlink() for link in links if link.is_socket()}


def test_it_gives_the_daemons_events_even_from_one_reused_array(real_bundle, data):
    clip = clips_by_person(data)["b"][1]
    from_daemon = []
    doorsight.run(real_bundle, clip, bind="tcp://127.0.0.1:*", on_event=from_daemon.append)
    events = []
    buffer = np.empty_like(first_frame(clip))
    with Door(real_bundle) as door:
        for frame in video_frames(clip):
            buffer[:] = frame.image
            events += door.step(buffer, frame.time)
            buffer[:] = 0
        events += door.finish()
    assert comparable(events) == comparable(from_daemon)
    assert ("recognized", "b", "live") in [(event.type, event.person, event.liveness) for event in events]


def test_a_still_picture_of_a_member_opens_nothing(real_bundle, data):
    still = first_frame(clips_by_person(data)["b"][1])
    with Door(real_bundle) as door:
        events = play(door, [still] * 60)
    assert events and not [event for event in events if event.type == "recognized"]


def test_seconds_since_1970_and_arrays_that_are_views_work_too(real_bundle, data):
    in_rgb = [np.ascontiguousarray(image[..., ::-1]) for image in read_clip(clips_by_person(data)["b"][1])]
    with Door(real_bundle) as door:
        events = play(door, [image[..., ::-1] for image in in_rgb], start=np.float64(1.8e9))
    assert verdicts(events) == [("recognized", "b", None)]


def test_a_suspension_counts_from_the_moment_that_the_bundle_is_replaced(bundle, images):
    with Door(bundle) as door:
        assert verdicts(play(door, images)) == [("recognized", "Ada", None), ("recognized", "Bob", None)]
        loaded = load_bundle(bundle)
        policy = Policy({"Ada": Keyholder("Ada", suspended=True), "Bob": Keyholder("Bob")})
        write_bundle(bundle, loaded.models, loaded.classifier, revision=loaded.manifest.revision + 1, policy=policy)
        assert verdicts(play(door, images)) == [("denied", "Ada", "suspended"), ("recognized", "Bob", None)]


def test_by_default_it_opens_no_socket_and_writes_no_state(bundle, images, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    before = sockets()
    with Door(bundle) as door:
        assert len(verdicts(play(door, images))) == 2
        assert sockets() <= before and door.endpoint is None
    assert list(tmp_path.iterdir()) == [bundle]


def test_it_publishes_and_keeps_a_journal_if_asked(bundle, images, keys, tmp_path):
    heard = []

    def listen():
        door.step(BLANK, 0)
        message = subscriber.receive(timeout=0.05)
        heard.append(message)
        return message

    with (
        Door(bundle, bind="tcp://127.0.0.1:*", keys=keys / "front.door", state=tmp_path / "state") as door,
        doorsight.Subscriber(door.endpoint, keys=keys / "listen.client") as subscriber,
    ):
        wait_for(listen, "a status came")
        events = play(door, images)
        wait_for(lambda: listen() and events[-1] in heard, "the events came")
    assert [message for message in heard if isinstance(message, doorsight.Event)] == events
    assert [event.seq for event in doorsight.read_journal(tmp_path / "state")] == [event.seq for event in events]
    assert not any(event.recording for event in events)


def test_a_bare_port_is_no_endpoint(bundle):
    with pytest.raises(doorsight.DoorsightError, match="'5556' is not an endpoint"):
        Door(bundle, bind=5556)


def test_a_recording_is_marked_if_asked(bundle, images):
    with Door(bundle, recording=True) as door:
        assert {event.recording for event in play(door, images)} == {True}


@pytest.mark.parametrize(
    ("image", "seconds", "cause"),
    [
        (None, 1, "not None"),
        ("photo.jpg", 1, "not a str"),
        ([BLANK], 1, "not a list"),
        (BLANK[..., 0], 1, r"not \(112, 92\) uint8"),
        (BLANK.transpose(2, 0, 1), 1, r"not \(3, 112, 92\)"),
        (np.zeros((112, 92, 4), np.uint8), 1, r"not \(112, 92, 4\)"),
        (BLANK / 255, 1, "float64"),
        (BLANK[:4], 1, "this is 92x4"),
        (np.broadcast_to(BLANK[0, 0], (9000, 100, 3)), 1, "this is 100x9000"),
        (BLANK, 0.5, "backward, from 1.0 to 0.5"),
        (BLANK, float("nan"), "not nan"),
        (BLANK, "2", "not '2'"),
        (BLANK, None, "not None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_frame_is_named_and_the_door_goes_on(bundle, images, image, seconds, cause):
    with Door(bundle) as door:
        door.step(BLANK, 1)
        with pytest.raises(DoorsightError, match=cause):
            door.step(image, seconds)
        assert verdicts(play(door, images[:15], start=1)) == [("recognized", "Ada", None)]


@pytest.mark.parametrize("shape", [(16, 16), (16, 8192), (8192, 16), (481, 641)])
def test_any_size_within_the_limits_can_be_looked_at(real_bundle, shape):
    noise = np.random.default_rng(0)
    with Door(real_bundle) as door:
        assert not play(door, [noise.integers(0, 256, (*shape, 3), np.uint8) for _ in range(4)])


def test_a_closed_door_takes_no_frames(bundle):
    door = Door(bundle)
    door.close()
    door.close()
    with pytest.raises(DoorsightError, match="closed"):
        door.step(BLANK, 0)


def test_run_sends_a_list_of_frames_to_door(bundle):
    with pytest.raises(DoorsightError, match=r"not a list.*doorsight\.Door"):
        doorsight.run(bundle, [BLANK])
