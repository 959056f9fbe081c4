import math
import random

import pytest

from doorsight.edge.liveness.fusion import BOUND, STALE, Cues, Evidence, LivenessTest, Reading, Scene
from tests.support.screens import screen_readings, verdicts

FILLING = Scene(size=0.6)


def showing(ratios, start=0.0, **facts):
    return [Evidence(start + index / 10, ratio, **facts) for index, ratio in enumerate(ratios)]


def frames_to_live(test, frames):
    return next((count for count, frame in enumerate(frames, 1) if test.add(frame) == "live"), math.inf)


def refused_for_a_minute():
    test = LivenessTest()
    assert [test.add(frame) for frame in showing([-7] * 600)][-1] == "spoof"
    return test


@pytest.mark.parametrize("has_moved", [False, None])
def test_a_face_that_is_not_seen_to_move_is_never_live_but_can_be_a_fake(has_moved):
    assert verdicts(showing([99] * 600, has_moved=has_moved)) == {}
    assert verdicts(showing([-7] * 3, has_moved=has_moved)).keys() == {"spoof"}


def test_frames_from_before_a_face_had_its_name_give_only_a_head_start():
    test = LivenessTest()
    assert {test.add(frame, is_named=False) for frame in showing([7] * 10)} == {None}
    assert frames_to_live(test, showing([2] * 9, start=1)) == 1
    assert frames_to_live(LivenessTest(), showing([2] * 9)) == 4


def test_a_broken_network_speaks_against_a_face():
    assert Reading(0, Cues(wide=math.nan)).weigh().log_ratio < 0


@pytest.mark.parametrize("seed", range(5))
def test_a_replay_gains_nothing_by_its_best_seconds(seed):
    rng, bad, good = random.Random(seed), [-4] * 30, [6] * 15
    ratios = bad + [ratio for _ in range(20) for ratio in bad + good * rng.randrange(2)]
    assert "live" not in verdicts(showing(ratios))


def test_nor_by_a_pause():
    test = refused_for_a_minute()
    paused = showing([7] * 9999, start=60, has_moved=False)
    assert frames_to_live(test, paused + showing([4] * 100, start=1060)) == math.inf
    assert frames_to_live(refused_for_a_minute(), showing([4] * 100, start=3600)) == math.inf


@pytest.mark.parametrize("scene", [Scene(size=0.12), Scene(brightness=200)], ids=["a step back", "a porch light"])
def test_a_new_scene_lets_a_refused_person_in(scene):
    assert frames_to_live(refused_for_a_minute(), showing([4] * 99, start=60, scene=scene)) == 6


def test_going_back_and_forth_between_scenes_gains_nothing():
    test, far = refused_for_a_minute(), Scene(size=0.12)
    assert frames_to_live(test, showing([-7] * 50, start=60, scene=far) + showing([4] * 50, start=65)) == math.inf


@pytest.mark.parametrize("ratio", [4, 5.5])
def test_a_face_that_fills_the_view_must_look_live_for_seconds(ratio):
    assert 2 <= verdicts(showing([ratio] * 99, scene=FILLING))["live"] <= 3


@pytest.mark.parametrize("cues", [Cues(wide=5, free=2), Cues(wide=8)], ids=["a backdrop", "certain networks"])
def test_unless_it_is_unlike_a_screen_for_half_a_second(cues):
    unlike, like = (Reading(0, shown, scene=FILLING).weigh() for shown in (cues, Cues(wide=5)))

    def wait(frames):
        return verdicts(frame._replace(time=index / 10) for index, frame in enumerate(frames))["live"]

    assert wait([unlike] * 99) < 1
    assert wait([unlike, unlike, unlike, like] * 30) > 2


def test_a_filling_screen_gains_little_by_being_hidden_between_its_best_frames():
    frames = [Evidence(index * STALE * 0.9, 7.0, scene=FILLING) for index in range(4)]
    assert verdicts(frames) == {}


def test_neither_a_poor_picture_nor_faint_doubt_is_called_a_fake():
    assert verdicts(showing([-7] * 99, is_clear=False)) == verdicts(showing([-0.5] * 999)) == {}


def test_what_spoke_for_a_face_goes_stale():
    assert verdicts(Evidence(index * (STALE + 0.1), BOUND - 1) for index in range(20)) == {}


def test_asking_whether_a_frame_would_admit_changes_nothing():
    test = LivenessTest()
    assert [test.would_admit(frame) for frame in showing([4, 4, 7])] == [False, False, True]
    assert test.log_odds == 0


def test_an_earlier_fake_slows_the_real_person_but_does_not_convict_them():
    assert LivenessTest(doubt=500).add(Evidence(0, -3.0)) is None
    counts = [frames_to_live(LivenessTest(doubt), showing([4] * 99)) for doubt in (-50, 0, 500)]
    assert counts == [2, 2, 6]


@pytest.mark.parametrize("every", [1, 2, 3, 5])
def test_no_real_screen_opens_from_any_starting_frame_at_any_frame_rate(data, every):
    for name, readings in screen_readings(data, "fake").items():
        frames = [reading.weigh() for reading in readings]
        assert not any("live" in verdicts(frames[start::every]) for start in range(len(frames))), name


def test_the_live_people_who_were_recorded_with_them_get_in(data):
    for name, readings in screen_readings(data, "live").items():
        assert verdicts(reading.weigh() for reading in readings).keys() == {"live"}, name
