"""One event for each approach, whatever becomes of the tracks."""

import gc
import weakref

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras.frame import Frame
from doorsight.edge.recognition.pooling import PooledTemplate
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.approach import Approach
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.reid import MAX_APPROACHES
from doorsight.edge.watch.settings import WatchSettings
from doorsight.export.models import prepare_models
from doorsight.tools.orl import orl_faces
from tests.support.commands import hear, train
from tests.support.footage import enroll, play, read_clip
from tests.support.video_scenes import lineup

NOBODY = np.full((480, 640, 3), 150, np.uint8)


def said(decisions):
    return [(decision.type, decision.person) for _, decision in decisions]


def step(pipeline, images, first=0):
    """Like `play`, but the stream goes on."""
    frames = (Frame(index / 30, image) for index, image in enumerate(images, first))
    return [(decision.type, decision.person) for frame in frames for decision in pipeline.step(frame)]


def side_by_side(*clips):
    return [np.hstack([image[:, 200:420] for image in images]) for images in zip(*clips, strict=False)]


@pytest.mark.parametrize("person", "abcde")
def test_each_clip_gives_one_live_event_and_none_for_a_person_left_out(pipeline, clips, person):
    for path in clips[person]:
        images = read_clip(path)
        [(_, decision)] = play(pipeline(), images)
        assert (decision.type, decision.person, decision.liveness) == ("recognized", person, "live")
        assert said(play(pipeline("abcde".replace(person, "")), images)) == [("unknown", None)]


@pytest.mark.parametrize("name", ["a/again", "a/no", "b/bird"])
def test_a_door_with_one_person_keeps_out_strangers_who_share_its_room_and_camera(pipeline, clip, name):
    assert said(play(pipeline("d"), clip(name))) == [("unknown", None)]


def test_the_real_commands_tell_a_plain_subscriber(clips, model_folder, tmp_path):
    bundle = train(clips, "abcd", model_folder, tmp_path)
    [event] = hear(bundle, clips["b"][1], "--collect", "--state", str(tmp_path / "collecting"))
    assert (event["type"], event["person"], event["liveness"]) == ("recognized", "b", "live")
    assert list(tmp_path.glob("collecting/sightings/*/1.jpg"))
    expired = tmp_path / "plain/sightings/20200101T000000Z-0123abcd"  # from when this door collected
    expired.mkdir(parents=True)
    (expired / "1.jpg").touch()
    [event] = hear(bundle, clips["e"][1], "--state", str(tmp_path / "plain"))
    assert (event["type"], event["person"]) == ("unknown", None)
    assert not list(tmp_path.glob("plain/**/*.jpg"))


def test_several_faces_at_once(pipeline, clip):
    decisions = play(pipeline("ab"), side_by_side(clip("a/help"), clip("c/learn"), clip("b/please")))
    by_place = sorted(decisions, key=lambda pair: pair[1].box[0])
    assert said(by_place) == [("recognized", "a"), ("unknown", None), ("recognized", "b")]
    assert len({decision.track for _, decision in decisions}) == 3


def test_people_shoulder_to_shoulder_are_not_taken_for_one_flat_picture(pipeline, clip):
    images = lineup([clip(name) for name in ("a/no", "b/please", "c/learn")], [265, 317, 310], (384, 480))
    assert sorted(said(play(pipeline(), images))) == [("recognized", person) for person in "abc"]


def test_two_people_who_change_places_are_not_announced_again(pipeline, clip):
    known, stranger = clip("a/help"), clip("b/please")
    images = side_by_side(known, stranger) + side_by_side(stranger, known)
    assert said(play(pipeline("ac"), images)) == [("recognized", "a"), ("unknown", None)]


@pytest.mark.parametrize(
    ("people", "expected"),
    [
        ("ab", [("recognized", "a"), ("recognized", "b")]),
        ("ac", [("recognized", "a"), ("unknown", None)]),
        ("bc", [("unknown", None), ("recognized", "b")]),
        ("cd", [("unknown", None), ("unknown", None)]),
    ],
)
def test_a_track_that_changes_hands_gives_each_person_their_event(pipeline, clip, people, expected):
    assert said(play(pipeline(people), clip("a/help")[:30] + clip("b/milk"))) == expected


@pytest.mark.parametrize("before", [15, 18, 30])
def test_a_name_does_not_stay_on_the_next_face(pipeline, clip, before):
    door = pipeline("ac")
    step(door, clip("a/help")[:before])
    assert [seen.person for seen in door.in_view] == ["a"]
    step(door, clip("b/milk")[:6], before)
    assert [seen.person for seen in door.in_view] == [None]


def test_taking_off_a_mask_follows_unknown_on_the_same_track(pipeline, clip):
    images = clip("b/please")
    masked = [image.copy() for image in images[:55]]
    for image, other in zip(masked, clip("a/help"), strict=False):
        image[45:140, 280:355] = other[65:160, 283:358]
    decisions = play(pipeline("bc"), masked + images[55:])
    assert said(decisions) == [("unknown", None), ("recognized", "b")]
    assert decisions[0][1].track == decisions[1][1].track


@pytest.mark.parametrize(("people", "event"), [("ab", ("recognized", "a")), ("bc", ("unknown", None))])
@pytest.mark.parametrize(("gap", "approaches"), [(6, 1), (45, 1), (100, 2)])
def test_only_a_long_absence_starts_another_approach(pipeline, clip, people, event, gap, approaches):
    images = clip("a/help")
    assert said(play(pipeline(people), images[:25] + [NOBODY] * gap + images[25:])) == [event] * approaches


@pytest.mark.parametrize("gap", [9, 12, 15])
def test_a_member_who_takes_the_place_of_one_who_was_let_in_gets_in_too(pipeline, clips, gap):
    """The two look alike from afar, and the place is empty so briefly that one track goes on from face to face."""
    first, second = ([image[:288, 128:512] for image in read_clip(clips[person][1])[:30]] for person in "ab")
    images = first + [NOBODY[:288, :384]] * gap + second
    assert said(play(pipeline(), images)) == [("recognized", "a"), ("recognized", "b")]


def test_the_next_member_does_not_keep_an_approach_going(pipeline, clips):
    """The first is back after 4 s, which is a new approach although someone stood in their place meanwhile."""
    first, second = (read_clip(clips[person][1])[:30] for person in "da")
    empty = [NOBODY] * 15
    images = first + empty + second + second[::-1] + second + empty + first
    assert said(play(pipeline(), images)) == [("recognized", "d"), ("recognized", "a"), ("recognized", "d")]


def test_a_hand_that_crosses_the_face_adds_no_event(pipeline, clip):
    images = [image.copy() for image in clip("b/please")]
    for index, image in enumerate(images[15:60]):
        cv2.ellipse(image, (250 + 3 * index, 95), (24, 50), 10, 0, 360, (120, 135, 165), -1)
    assert said(play(pipeline(), images)) == [("recognized", "b")]


def test_a_stranger_who_steps_away_gets_no_fresh_tries(pipeline, clip, monkeypatch):
    tries, add = [], PooledTemplate.add
    monkeypatch.setattr(PooledTemplate, "add", lambda self, feature: (tries.append(self.tries), add(self, feature))[1])
    visit = clip("a/help")[:20]
    door = pipeline("bc")
    step(door, visit + [NOBODY] * 30 + visit + [NOBODY] * 150 + visit)
    assert len(tries) >= 5
    assert tries == list(range(len(tries)))
    tries.clear()
    step(door, visit, 30 * 100)
    assert tries[0] == 0


def test_a_camera_gap_or_a_new_resolution_is_the_same_approach(pipeline, clip):
    door, images = pipeline(), clip("a/help")
    assert step(door, images[:20]) == [("recognized", "a")]
    assert door.reset() == []
    assert step(door, images[20:40] + [cv2.resize(image, (960, 720)) for image in images[40:]], 40) == []
    assert [seen.track for seen in door.in_view] == [1]


def test_a_new_bundle_takes_effect_in_the_middle_of_an_approach(pipeline, networks, knowing, clip):
    images = side_by_side(clip("a/help"), clip("b/please"))
    door = pipeline("ac")
    assert step(door, images[:2]) == []
    door.use(networks, knowing("bc"))
    assert step(door, images[2:], 2) + step(door, [NOBODY] * 120, len(images)) == [
        ("recognized", "b"),
        ("unknown", None),
    ]


@pytest.mark.parametrize(("every", "scale"), [(6, 1), (15, 1), (1, 0.5), (1, 2.25)])
def test_other_frame_rates_and_sizes(pipeline, clip, every, scale):
    images = [cv2.resize(image, None, fx=scale, fy=scale) for image in clip("b/please")[::every]]
    assert said(play(pipeline(), images, fps=30 / every)) == [("recognized", "b")]


def test_a_tilted_head(pipeline, clip):
    tilt = cv2.getRotationMatrix2D((310, 120), 32, 1)
    images = [cv2.warpAffine(image, tilt, (640, 480), borderMode=cv2.BORDER_REFLECT) for image in clip("b/milk")]
    assert said(play(pipeline(), images)) == [("recognized", "b")]


def test_odd_frames_are_survived(pipeline):
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (1, 700), (700, 1), (2, 3), (33, 31), (480, 640)]
    images = [rng.integers(0, 256, (*shape, 3), np.uint8) for shape in shapes]
    assert play(pipeline(region=(0.9, 0.9, 0.1, 0.1)), images, fps=2) == play(pipeline(), images, fps=2) == []


def test_region_and_minimum_face(pipeline, clip):
    images = side_by_side(clip("a/help"), clip("c/book"))[:20]  # faces of about 90 and 68 pixels
    assert said(play(pipeline(region=(0.5, 0, 0.5, 1)), images)) == [("recognized", "c")]
    assert said(play(pipeline(min_face=80), images)) == [("recognized", "a")]
    assert said(play(pipeline(region=(0, 0.6, 1, 0.4)), images)) == []


def test_a_region_outside_the_picture_is_refused():
    with pytest.raises(ValueError, match="region"):
        WatchSettings(region=(0.5, 0.0, 0.6, 1.0))


@pytest.fixture(scope="module")
def crops(model_folder):
    faces = orl_faces()
    networks = Networks(prepare_models("sface", cropped=True, liveness=False, folder=model_folder))
    return faces, networks, enroll(networks, {name: faces[name][0] for name in ("s02", "s03")})


@pytest.mark.parametrize("blanks", [0, 1, 10])
def test_cropped_frames(crops, blanks):
    faces, networks, classifier = crops
    gap = [np.zeros_like(faces["s02"][0])] * blanks
    images = [image for name in ("s02", "s12", "s03") for image in [*np.repeat(faces[name][1:], 3, axis=0), *gap]]
    door = Pipeline(networks, classifier, WatchSettings())
    decisions = play(door, images)
    assert said(decisions) == [("recognized", "s02"), ("unknown", None), ("recognized", "s03")]
    assert {decision.liveness for _, decision in decisions} == {"unchecked"}
    assert "crops" in door.unchecked


def test_what_is_remembered_stays_bounded_and_holds_no_frame(crops):
    faces, networks, classifier = crops
    door, frames = Pipeline(networks, classifier, WatchSettings(away=0.5)), []
    for index in range(MAX_APPROACHES + 16):
        image = faces[f"s{index % 40 + 1:02}"][index // 40].copy()
        frames.append(weakref.ref(image))
        door.step(Frame(index * 0.6, image))
    del image
    gc.collect()
    assert not any(frame() is not None for frame in frames)
    assert MAX_APPROACHES <= sum(isinstance(thing, Approach) for thing in gc.get_objects()) <= MAX_APPROACHES + 5
