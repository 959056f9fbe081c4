"""What real doorways do to a picture, at a camera's usual pace and at a slow one's."""

import subprocess
from functools import lru_cache
from itertools import cycle, islice

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras.frame import Frame
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.media.overlay import GREEN
from doorsight.edge.watch.aiming import caption, color
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.conditions import BEARABLE, dusk, motion_blur, sun, under
from tests.support.footage import enroll_described, first_frame, read_clip, walkers
from tests.support.programs import ffmpeg
from tests.support.spoof_scenes import photograph

SECONDS = 5
RATES = pytest.mark.parametrize("fps", [10, 5, 2])
FISHEYE = "v360=input=flat:ih_fov=120:iv_fov=105:output=fisheye:h_fov=125:v_fov=100:w=800:h=600"
SODIUM = "colorchannelmixer=rr=0.5:rg=0.5:gr=0.3:gg=0.35:bb=0.12"
BACKLIGHT = "curves=all='0/0 0.45/0.16 0.6/0.35 0.7/0.9 1/1'"
LOSSLESS = ("-c:v", "rawvideo")
SPOILINGS = {
    "fisheye": ("d/night", FISHEYE, LOSSLESS),
    "sodium light": ("e/want", SODIUM, LOSSLESS),
    "H.265": ("e/want", "null", ("-c:v", "libx265", "-preset", "ultrafast", "-crf", "24")),
}
HANDS_HIDE_THE_FACE = pytest.mark.xfail(
    strict=True, reason="e/want shows its face for 0.4 s between hands, and the frame that admits a face must match"
)


@pytest.fixture(scope="module")
def filmed(data, tmp_path_factory):
    """filmed("a/help", filters) is that clip at 10 frames a second, looped."""
    path = tmp_path_factory.mktemp("doorway") / "clip.nut"

    @lru_cache(2)
    def film(name, filters="null", codec=LOSSLESS):
        path.unlink(missing_ok=True)
        source = data / "clips" / f"{name}.mkv"
        command = ffmpeg("-i", source, "-vf", f"fps=10,{filters}", *codec, "-pix_fmt", "yuv420p", path)
        subprocess.run(command, check=True, capture_output=True)
        return list(islice(cycle(read_clip(path)), 10 * SECONDS))

    return film


def visit(door, images, fps=10):
    """What is said, and the hints that are given, when a camera sends `fps` of these 10 frames a second."""
    decisions, hints = [], set()
    for index, image in enumerate(images[:: 10 // fps]):
        decisions += door.step(Frame(index / fps, image))
        hints.add(door.hint)
    return [(it.type, it.person, it.liveness) for it in decisions + door.finish()], hints - {None}


def live(person):
    return ("recognized", person, "live")


@RATES
def test_a_porch_light_ends_night_mode(pipeline, filmed, fps):
    door = pipeline()
    said, hints = visit(door, filmed("b/please", "hue=s=0")[:10] + filmed("b/please")[10:], fps)
    assert said == [("recognized", "b", "unchecked"), live("b")]
    assert "more_light" in hints
    assert door.unchecked is None


def test_a_face_that_is_not_let_in_is_not_drawn_as_if_it_were(pipeline, filmed):
    door, drawn = pipeline(), []
    for index, image in enumerate(filmed("b/please", "hue=s=0")[:8] + filmed("b/please")[8:20]):
        door.step(Frame(index / 10, image))
        drawn += [(color(seen) == GREEN, "unchecked" in caption(seen)) for seen in door.in_view if seen.person]
    assert (drawn[0], drawn[-1]) == ((False, True), (True, False))


@RATES
def test_close_and_then_a_step_back(pipeline, filmed, fps):
    close = filmed("b/please", "crop=256:144:200:30,scale=1280:720")[:15]
    assert visit(pipeline(), close + filmed("b/please", "scale=1280:720")[15:35], fps)[0] == [live("b")]


def standing_still(images, seconds):
    """A clip's first third of a second, there and back again, with new noise in each frame."""
    rng, there_and_back = np.random.default_rng(0), cycle(images[:10] + images[9::-1])
    return [photograph(image, rng) for image in islice(there_and_back, 0, 30 * seconds, 3)]


@pytest.mark.parametrize(("name", "fps"), [("c/learn", 10), ("c/learn", 2), ("d/night", 10)])
def test_someone_who_stands_still_gets_in(pipeline, clip, name, fps):
    assert visit(pipeline(), standing_still(clip(name), 4), fps)[0] == [live(name[0])]


@pytest.mark.parametrize("fps", [5, 2])
def test_someone_too_still_for_a_slow_camera_is_told_to_move_and_then_gets_in(pipeline, clip, fps):
    """This face moves by a third of a pixel, which a slow camera can't tell from a picture in changing light."""
    moving = clip("d/night")[::3]
    said, hints = visit(pipeline(), standing_still(clip("d/night"), 2) + moving + moving[::-1], fps)
    assert (said, hints) == ([live("d")], {"move"})


@RATES
@pytest.mark.parametrize("spoiling", SPOILINGS)
def test_a_spoiled_picture_gives_one_event(pipeline, filmed, request, spoiling, fps):
    if (spoiling, fps) == ("sodium light", 2):
        request.applymarker(HANDS_HIDE_THE_FACE)
    name, filters, codec = SPOILINGS[spoiling]
    assert visit(pipeline(), filmed(name, filters, codec), fps)[0] == [live(name[0])]


@pytest.mark.parametrize("name", ["a/help", "d/night"])
def test_harsh_backlight_lets_in_whom_it_leaves_recognizable(pipeline, filmed, name):
    assert visit(pipeline(), filmed(name, BACKLIGHT)[:25])[0] == [live(name[0])]


@pytest.mark.parametrize("name", ["b/please", "e/want"])
def test_and_asks_the_others_for_light_and_lets_them_in_when_it_comes(pipeline, filmed, name):
    said, hints = visit(pipeline(), filmed(name, BACKLIGHT)[:10] + filmed(name)[:25])
    assert said == [live(name[0])]
    assert "more_light" in hints


@pytest.mark.parametrize("condition", BEARABLE)
@pytest.mark.parametrize("name", ["b/please", "c/learn", "e/want"])
def test_flicker_glass_and_shaking_keep_no_one_out(pipeline, filmed, name, condition):
    assert visit(pipeline(), list(under(condition, filmed(name), 10)))[0] == [live(name[0])]


@pytest.mark.parametrize(
    ("condition", "hint"), [(motion_blur, "hold_still"), (dusk, "more_light"), (sun, "less_light")]
)
def test_a_poor_picture_gives_a_hint_and_no_alarm(pipeline, clip, condition, hint):
    said, hints = visit(pipeline("ac"), list(under(condition, clip("b/please")[::3], 10)))
    assert said == [("unverified", None, "unchecked")]
    assert hints == {hint}


def test_masked_faces_are_found_from_a_few_steps_away(pipeline, data):
    """Each of the 86 faces is about as small as may open the door. One scan finds about half, and more follow."""
    found = 0
    for photo in data.glob("color/mfr2/*/mask*"):
        image = np.full((480, 640, 3), 120, np.uint8)
        image[150:250, 250:350] = cv2.resize(cv2.imread(str(photo)), (100, 100), interpolation=cv2.INTER_AREA)
        door = pipeline()
        door.step(Frame(0, image))
        found += any(seen.ignored != "too_small" or seen.track for seen in door.in_view)
    assert found >= 40


def test_a_face_in_full_profile_raises_no_alarm(pipeline, data):
    profile = cv2.imread(str(data / "color/cfp/009/profile-1.jpg"))
    image = np.full((480, 640, 3), 120, np.uint8)
    image[150:290, 250:390] = cv2.resize(profile, (140, 140), interpolation=cv2.INTER_AREA)
    assert visit(pipeline(), [image] * 30)[0] == []
    door = pipeline()
    door.step(Frame(0, image))
    assert [seen.ignored for seen in door.in_view] == ["turned_away"]


def test_a_member_in_glare_is_no_fake(pipeline, clip):
    said, hints = visit(pipeline(), list(under(sun, clip("a/help")[::3], 10)))
    assert said == [("unverified", "a", "unchecked")]
    assert hints == {"less_light"}


@pytest.fixture(scope="module")
def walk(networks, data):
    """walk(absent) is what the real doorway gives without `absent` enrolled: timed events, and the door."""
    people = walkers(networks, data)

    def play(absent=None, seconds=13, start=0):
        enrolled = {name: photos for name, photos in people.items() if name != absent}
        door = Pipeline(networks, enroll_described(networks, enrolled), WatchSettings())
        frames = islice(video_frames(data / "doorway/walk.mkv"), start, round(30 * seconds))
        return [(frame.time, decision) for frame in frames for decision in door.step(frame)], door

    return play


@pytest.mark.parametrize("start", [0, 1])
def test_members_get_in_as_they_walk_for_few_embeddings(walk, start):
    """The fourth is let in and then matches no one for a moment. That must not keep out those behind."""
    said, door = walk(start=start)
    admitted = [decision.person for _, decision in said if decision.liveness == "live"]
    assert len(admitted) == len(set(admitted)) >= 11
    assert not [decision for now, decision in said if decision.type in ("unknown", "spoof") and now < 12]
    assert door.stage_calls["embed"] <= 3 * 12


def test_a_stranger_who_walks_in_front_is_unknown_and_keeps_those_behind_out(walk):
    """From 4 s until he passes under the camera at 4.8 s, the first man is over twice as near as the next two."""
    said, _ = walk(absent="p01", seconds=5.5)
    assert [decision.type for now, decision in said if 3 < now < 5.5] == ["unknown"]


@pytest.fixture(scope="module")
def stranger(data):
    """Someone who stands close to the camera."""
    return read_clip(data / "nuaa/live/0011/01_07_03-0.mkv")


@RATES
def test_a_member_behind_a_stranger_gets_in_only_when_the_stranger_has_gone(pipeline, filmed, stranger, fps):
    member = filmed("a/help")
    both = [np.hstack(pair) for pair in zip(member[:20], cycle(stranger))]
    said, hints = visit(pipeline(), both, fps)
    assert sorted(said, key=str) == [("unknown", None, "unchecked"), ("unverified", "a", "unchecked")]
    assert "come_closer" in hints
    alone = [np.hstack([image, np.full_like(image, 120)]) for image in member]
    assert visit(pipeline(), both + alone, fps)[0] == [("unknown", None, "unchecked"), live("a")]


def test_a_stranger_who_looks_away_for_a_moment_still_stands_in_front(pipeline, filmed, stranger):
    hidden = cv2.blur(stranger[0], (99, 99))
    images = [
        np.hstack(pair) for pair in zip(filmed("a/help"), stranger[:5] + [hidden] * 15 + stranger[5:10], strict=False)
    ]
    assert live("a") not in visit(pipeline(), images)[0]


def test_a_stranger_who_takes_the_place_of_an_admitted_member_keeps_those_behind_out(pipeline, filmed, stranger):
    member = filmed("a/help")
    nobody = np.full_like(member[0], 120)
    in_front = filmed("b/please", "crop=240:180:200:20,scale=640:480")
    first = [np.hstack([nobody, image]) for image in in_front[:40]]
    second = [np.hstack(pair) for pair in zip(member[:40], cycle(stranger))]
    said, _ = visit(pipeline(), first + second)
    assert live("b") in said
    assert live("a") not in said


def test_a_member_in_the_background_gets_in_on_coming_forward(pipeline, filmed):
    far = filmed("a/help", "scale=272:204,pad=640:480:184:20:gray")[:20]
    assert visit(pipeline(), far) == ([("unverified", "a", "unchecked")], {"come_closer"})
    assert visit(pipeline(), far + filmed("a/help")[:20])[0] == [live("a")]
    assert visit(pipeline(min_face=32), far)[0] == [live("a")]


def test_each_face_in_view_says_why_it_is_ignored(pipeline, clips, stranger):
    image = np.hstack([first_frame(clips["a"][1]), stranger[0]])

    def reasons(**settings):
        door = pipeline(**settings)
        door.step(Frame(0, image))
        return [seen.ignored for seen in sorted(door.in_view, key=lambda seen: seen.box)]

    assert reasons() == ["not_nearest", None]
    assert reasons(min_face=110) == ["too_small", None]
    assert reasons(region=(0.27, 0, 0.73, 1)) == ["outside_region", None]


def test_a_stranger_who_has_made_way_keeps_no_one_out(pipeline, filmed, stranger):
    member = filmed("a/help", "pad=640:600:0:120:gray,crop=640:480:0:0")[:12]
    assert live("a") in visit(pipeline(), stranger[:5] + [np.full_like(member[0], 120)] * 6 + member)[0]


def under_a_poster(images, poster, rng):
    return [photograph(np.hstack([image, poster]), rng, noise=3) for image in images]


def test_a_poster_keeps_no_member_out_even_after_someone_has_hidden_it(pipeline, filmed, stranger):
    member, rng = filmed("a/help"), np.random.default_rng(0)
    nobody = [np.full_like(member[0], 120)]
    waiting = under_a_poster(nobody * 6, stranger[0], rng) * 105
    hidden = under_a_poster(nobody * 10, nobody[0], rng)
    dusk = under_a_poster(member[:20], cv2.convertScaleAbs(stranger[0], alpha=0.6), rng)
    assert live("a") in visit(pipeline(), waiting + hidden + dusk * 2, fps=2)[0]


def test_a_poster_is_still_one_at_dusk(pipeline, clip):
    door = pipeline()
    rng = np.random.default_rng(0)
    poster = clip("a/help")[0]
    for second in range(63):
        door.step(Frame(second, photograph(poster, rng)))
    door.step(Frame(63, dusk(poster, 0, rng)))
    assert [seen.is_poster for seen in door.in_view] == [True]


def test_someone_who_hardly_moves_for_a_minute_is_no_poster(pipeline, data):
    door = pipeline()
    images = cycle(read_clip(data / "grid/pwij3p.mpg")[::5])
    for second in range(70):
        door.step(Frame(second, next(images)))
    nearest = max(door.in_view, key=lambda seen: seen.box[3])
    assert not nearest.is_poster


def test_a_stranger_who_waits_as_long_is_no_poster(pipeline, filmed, stranger):
    member = filmed("a/help")
    waiting = [np.full_like(member[0], 120)] * 630 + member[:40]
    images = [np.hstack(pair) for pair in islice(zip(waiting, cycle(stranger)), 0, None, 10)]
    said, hints = visit(pipeline(), [image for image in images for _ in range(10)], fps=1)
    assert live("a") not in said and "come_closer" in hints


def test_a_stranger_who_holds_quite_still_for_a_while_is_no_poster(pipeline, filmed, stranger):
    member, rng = filmed("a/help"), np.random.default_rng(0)
    waiting = under_a_poster([np.full_like(member[0], 120)] * 6, stranger[0], rng) * 35
    said, hints = visit(pipeline(), waiting + under_a_poster(member[:20], stranger[0], rng) * 2, fps=2)
    assert live("a") not in said and "come_closer" in hints
