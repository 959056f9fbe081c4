"""A picture of an enrolled person must not be admitted."""

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras.frame import Frame
from doorsight.edge.liveness.cues import NO_COLOR, NO_MODELS
from doorsight.edge.liveness.face_motion import FaceMotion
from doorsight.edge.media.images import read_image
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.conditions import CHANGING, shake, shake_under_a_clock, under
from tests.support.footage import enroll, play
from tests.support.spoof_scenes import MEDIA, photograph, present, shaky
from tests.support.video_scenes import empty_scene

A_FACE = np.array([288, 69, 66, 91])  # at the start of a/help


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def said(decisions):
    return [(decision.type, decision.person, decision.liveness) for _, decision in decisions]


def gray(image):
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def holding(photo, images, corners):
    """`images`, with `photo` held at each of `corners` in turn."""
    held = [image.copy() for image in images]
    for image, (left, top) in zip(held, corners, strict=False):
        image[top : top + photo.shape[0], left : left + photo.shape[1]] = photo
    return held


def print_of_a(clip):
    return cv2.copyMakeBorder(clip("a/help")[0][35:200, 250:390], 6, 6, 6, 6, cv2.BORDER_CONSTANT, value=(235,) * 3)


def trembling(left, top, count):
    return [(left + round(3 * np.sin(index / 3)), top + round(2 * np.cos(index / 4))) for index in range(count)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("F1", ("spoof", "x", "spoof")), ("F2", ("spoof", "x", "spoof")), ("T1", ("unverified", "x", "unchecked"))],
)
def test_the_published_samples_as_shaky_video(networks, data, rng, name, expected):
    """T1 is a photo of a live face, but it is a photo all the same."""
    photo = read_image(data / "spoof" / f"image_{name}.jpg")
    door = Pipeline(networks, enroll(networks, {"x": photo}), WatchSettings())
    assert said(play(door, shaky(photo, 50, rng))) == [expected]


def test_a_fake_does_not_escape_by_filling_the_picture(networks, data, rng):
    photo = read_image(data / "spoof" / "image_F2.jpg")
    door = Pipeline(networks, enroll(networks, {"x": photo}), WatchSettings())
    assert said(play(door, shaky(photo[170:580, 100:420], 30, rng))) == [("spoof", "x", "spoof")]


@pytest.mark.parametrize("medium", MEDIA[:4], ids=str)
def test_a_simulated_presentation_gives_one_spoof(pipeline, clip, medium):
    rng = np.random.default_rng(1)  # some draws have so much moire that the picture matches no one
    decisions = play(pipeline("abde"), present(clip("a/help"), A_FACE, clip("c/book")[:40], medium, rng))
    assert [event for event in said(decisions) if event[1]] == [("spoof", "a", "spoof")]


@pytest.mark.parametrize("frames_to_slide", [1, 30])
def test_a_live_stranger_who_slides_a_photo_over_their_face(pipeline, clip, frames_to_slide):
    stranger = clip("b/please") + clip("b/please")[::-1]
    slide = [(240, round(top)) for top in np.linspace(150, 12, frames_to_slide)]
    images = stranger[:20] + holding(print_of_a(clip), stranger[20:100], slide + trembling(240, 12, 80))
    assert [event for event in said(play(pipeline("ac"), images)) if event[1]] == [("spoof", "a", "spoof")]


@pytest.mark.parametrize(
    ("people", "holder"), [("ac", ("unknown", None, "unchecked")), ("ab", ("recognized", "b", "live"))]
)
def test_a_photo_beside_a_live_face(pipeline, clip, people, holder):
    images = holding(print_of_a(clip), clip("b/please"), trembling(365, 20, 80))
    assert sorted(said(play(pipeline(people), images))) == sorted([holder, ("spoof", "a", "spoof")])


def test_a_gray_print_in_a_colored_scene_is_judged(pipeline, clip):
    images = holding(gray(print_of_a(clip)), clip("b/please"), trembling(240, 12, 80))
    assert said(play(pipeline("ac"), images)) == [("spoof", "a", "spoof")]


def test_a_held_picture_is_stopped_by_its_motion_where_it_leaves_the_networks_unsure(
    pipeline, clip, networks, monkeypatch
):
    monkeypatch.setattr(networks, "liveness", {2.7: lambda tensor: [np.array([-100.0, 2.0, 0.0])]})
    monkeypatch.setattr(networks, "closeup", None)
    images = holding(clip("a/help")[0][:260, 200:440], clip("b/please"), trembling(30, 150, 80))
    assert [event for event in said(play(pipeline("ac"), images)) if event[1]] == [("spoof", "a", "spoof")]
    assert said(play(pipeline("ac"), clip("a/help"))) == [("recognized", "a", "live")]


def motion(images, box=(288, 69, 66, 91)):
    """The means of `rigid`, `carried` and `free`."""
    compared = FaceMotion()
    return np.mean([moved[1:] for image in images if (moved := compared.add(image, box)) and moved.has_moved], axis=0)


def test_motion_tells_a_held_picture_from_a_head_and_from_a_shaking_camera(clip, rng):
    sheet = clip("a/help")[0][:260, 200:440]
    held = holding(sheet, clip("b/please")[:30], trembling(200, 20, 30))[::3]
    real_rigid, real_carried, real_free = motion(clip("a/help")[:30:3])
    rigid, carried, free = motion([photograph(image, rng) for image in held], (288, 91, 66, 91))
    assert real_rigid + 0.3 < rigid
    assert real_carried < 0.5 < 1.5 < carried
    assert free < 0.1 < real_free
    assert motion(under(shake, clip("a/help")[:30:3], 10))[1] < carried / 2


def test_the_real_person_gets_in_after_a_fake_of_them(pipeline, clip):
    fake = holding(print_of_a(clip), clip("b/please")[:50], trembling(240, 12, 50))
    images = fake + [np.zeros_like(fake[0])] * 30 + clip("a/help")
    assert said(play(pipeline("ac"), images)) == [("spoof", "a", "spoof"), ("recognized", "a", "live")]


def test_a_fake_is_embedded_seldom_and_a_member_who_takes_its_place_gets_in(pipeline, clip):
    fake = holding(print_of_a(clip), clip("b/please")[:50], trembling(240, 12, 50))
    door = pipeline("ab")
    assert said(play(door, fake)) == [("spoof", "a", "spoof")]
    assert door.stage_calls["embed"] < door.stage_calls["liveness"] / 2
    assert said(play(pipeline("ab"), fake + clip("b/please"))) == [("spoof", "a", "spoof"), ("recognized", "b", "live")]


def test_someone_in_a_hood_who_walks_up_is_live(pipeline, clip):
    room = next(empty_scene(clip("c/learn")[0], 1, np.random.default_rng(0))).astype(np.float32) * 1.2
    figure = cv2.ellipse(np.zeros((480, 640), np.float32), (308, 135), (60, 80), 0, 0, 360, 1, -1)
    figure[190:, 210:420] = 1
    images = []
    for index, image in enumerate(clip("c/learn")):
        scale = 0.6 * 1.015**index
        move = np.array([[scale, 0, 320 - 310 * scale], [0, scale, 200 + scale * (6 * np.sin(index / 2.5) - 110)]])
        cover = cv2.warpAffine(cv2.blur(figure, (15, 15)), move, (640, 480))[..., None]
        images.append(cv2.convertScaleAbs(cover * cv2.warpAffine(image, move, (640, 480)) + (1 - cover) * room))
    assert said(play(pipeline(), images)) == [("recognized", "c", "live")]


def test_a_frozen_stream_admits_no_one(pipeline, clip):
    door, images = pipeline(), clip("a/help")
    assert not [decision for index in range(90) for decision in door.step(Frame(index / 30, images[0]))]
    decisions = [d for index, image in enumerate(images, 90) for d in door.step(Frame(index / 30, image))]
    assert [(decision.person, decision.liveness) for decision in decisions] == [("a", "live")]


@pytest.mark.parametrize("condition", CHANGING)
def test_a_still_is_not_live_whatever_the_light_and_the_camera_do(pipeline, clip, condition):
    """A picture that moves beneath writing looks like one that is held up in a scene."""
    expected = ("spoof", "a", "spoof") if condition is shake_under_a_clock else ("unverified", "a", "unchecked")
    assert said(play(pipeline(), under(condition, clip("a/help")[:1] * 20, 10), fps=10)) == [expected]


def test_a_picture_that_only_noise_changes_is_not_live(pipeline, clip, rng):
    images = (photograph(clip("a/help")[0], rng, noise=3) for _ in range(90))
    assert said(play(pipeline(), images)) == [("unverified", "a", "unchecked")]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (gray, NO_COLOR),
        (lambda image: (gray(image) * (1.0, 0.8, 0.95)).astype(np.uint8), NO_COLOR),
        (lambda image: cv2.putText(gray(image), "12:00:00", (10, 30), 0, 1, (0, 255, 255), 2), NO_COLOR),
    ],
    ids=["gray", "infrared tint", "gray with a colored clock"],
)
def test_it_says_when_it_cannot_tell(pipeline, clip, spoil, reason):
    door = pipeline()
    assert said(play(door, map(spoil, clip("b/please")))) == [("recognized", "b", "unchecked")]
    assert door.unchecked == reason


def test_a_bundle_without_the_networks_never_says_live(vision_without_liveness, knowing, clip):
    door = Pipeline(vision_without_liveness, knowing("ab"), WatchSettings())
    assert door.unchecked == NO_MODELS
    assert said(play(door, clip("a/help"))) == [("recognized", "a", "unchecked")]
