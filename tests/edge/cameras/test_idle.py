"""What an empty scene saves, on real H.264 and JPEG and the video's own clock."""

from itertools import count

import av
import numpy as np
import pytest

from doorsight.edge.cameras.capture import encoded
from doorsight.edge.cameras.idle import AFTER_FACE, MAX_HOLD, Demand, KeyFrameGate
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.cameras.stillness import StillnessGate
from doorsight.edge.cameras.stream import decode_stream
from doorsight.edge.media.pixels import jpeg

FPS = 20
# Eight seconds: five of the first frame, and then the pattern moves under noise.
STILL_THEN_MOVING = (
    "-vf",
    "tpad=start_mode=clone:start=100:stop_mode=clone:stop=40,noise=c0s=30:c0f=t:enable='gte(t,5)'",
)


def decoded(path, *, idle, face_at=None):
    demand, ticks, images = Demand(), count(-1), {}
    with av.open(path) as video:
        for frame in decode_stream(video, CameraSettings(idle_key_frames=idle), 1, demand, lambda: next(ticks) / FPS):
            images[number := round(frame.time * FPS)] = frame.image
            if number == face_at:
                demand.renew(frame.time)
    return images


@pytest.fixture(scope="module")
def video(encode):
    return encode("idle.mkv", *STILL_THEN_MOVING, "-bf", 0, "-g", 40, "-sc_threshold", 0)


def test_a_still_scene_gives_key_frames_and_motion_gives_whole_pictures_at_once(video):
    few, every = decoded(video, idle=True), decoded(video, idle=False)
    assert len(every) == 160
    assert [number for number in few if number < 100] == [0, 40, 80]
    assert set(range(104, 120)) <= few.keys()
    assert all(np.array_equal(image, every[number]) for number, image in few.items())


def test_a_face_in_a_key_frame_brings_all_frames_for_a_while(video):
    seen = [number for number in decoded(video, idle=True, face_at=0) if number < 100]
    assert seen == [*range(round(AFTER_FACE * FPS)), 80]


def passed_by_the_gate(frames, demand):
    return [round(frame.time * FPS) for frame in StillnessGate(demand).wanted(frames)]


def test_a_still_scene_gives_a_frame_a_second_and_motion_gives_one_at_the_next_glance(video):
    demand = Demand()
    ticks = count(-1)
    with av.open(video) as stream:
        passed = passed_by_the_gate(
            decode_stream(stream, CameraSettings(), 1, demand, lambda: next(ticks) / FPS), demand
        )
    assert [number for number in passed if number <= 80] == [0, 20, 40, 60, 80]
    assert {102, 104, 106} <= set(passed)
    assert demand.unwanted_frames == 160 - len(passed)


def jpeg_frames(images):
    for number, image in enumerate(images):
        frame = encoded(b"" if image is None else jpeg(image), None)
        frame.time = number / FPS
        yield frame


def test_a_small_head_among_jpegs_is_passed_on_at_once_and_a_broken_one_stops_nothing():
    noise = np.random.default_rng(0)
    images = [noise.normal(100, 3, (480, 640, 3)).astype(np.uint8) for _ in range(12)]
    for image in images[8:]:
        image[200:232, 300:324] = 140
    images[4] = None
    assert passed_by_the_gate(jpeg_frames(images), Demand()) == [0, 8]


def test_every_frame_is_passed_on_while_a_face_is_in_view():
    demand = Demand()
    demand.renew(0, seconds=0.5)
    still = [np.full((48, 64, 3), 100, np.uint8)] * 20
    assert passed_by_the_gate(jpeg_frames(still), demand) == list(range(11))


def test_a_stream_that_reorders_its_frames_is_decoded_whole(encode):
    assert len(decoded(encode("reordered.mkv", *STILL_THEN_MOVING, "-bf", 2, "-g", 40), idle=True)) > 150


def test_a_single_large_packet_wakes_nothing_and_rare_key_frames_hold_nothing_for_long():
    gate = KeyFrameGate(Demand())
    due = [gate.due(n, 9000 if n % 25 == 0 else 1000, n / FPS, is_key=n == 0) for n in range(200)]
    assert [number for packets in due for number in packets] == list(range(200))
    assert not any(due[1 : round(MAX_HOLD * FPS)])
