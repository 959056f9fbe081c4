"""A picture of an enrolled person must not be admitted."""

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras.frame import Frame
from doorsight.edge.liveness import fusion, minifasnet
from doorsight.edge.liveness.context_motion import ContextMotion, Motion
from doorsight.edge.liveness.deformation import Deformation
from doorsight.edge.liveness.minifasnet import NO_COLOR, NO_MODELS, NO_ROOM
from doorsight.edge.media.images import read_image
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.footage import enroll, first_frame, play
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
    [("F1", ("spoof", "x", "spoof")), ("F2", ("spoof", "x", "spoof")), ("T1", ("recognized", "x", "live"))],
)
def test_the_published_samples_as_shaky_video(networks, data, rng, name, expected):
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


@pytest.mark.parametrize("frames", [70, 200], ids=["taken away", "kept there"])
def test_a_color_photo_that_fools_the_networks_and_is_cut_close_is_too_rigid(
    pipeline, clip, fooled, monkeypatch, frames
):
    scene = [*clip("b/please"), *clip("b/please")[::-1]] * 2
    images = holding(clip("a/help")[0][58:168, 282:360], scene[:frames], trembling(60, 200, frames))
    assert [event for event in said(play(pipeline("ac"), images)) if event[1]] == [("spoof", "a", "spoof")]
    monkeypatch.setattr(fusion, "LEAST_CHANGE", 0)
    assert ("recognized", "a", "live") in said(play(pipeline("ac"), images))


def test_rigidity_tells_a_face_from_a_picture_that_is_turned_and_lit_differently(clip, rng):
    def change(images):
        return change_between(*((image, tuple(A_FACE.tolist())) for image in images))

    turns = [cv2.getRotationMatrix2D((325, 110), angle, 1 + angle / 100) for angle in range(8)]
    held = [cv2.warpAffine(clip("a/help")[0], turn, (640, 480)) for turn in turns]
    held = [photograph(cv2.convertScaleAbs(image, alpha=1 - 0.04 * index), rng) for index, image in enumerate(held)]
    assert 0 < change(held) < fusion.LEAST_CHANGE < fusion.CHANGE_IF_DOUBTED < change(clip("a/help")[:36:3])
    assert change([held[0], np.zeros_like(held[0])]) == 0


def slid(image, left, top):
    """The picture and its face's box, with the face moved there."""
    return np.roll(image, (left - A_FACE[0], top - A_FACE[1]), (1, 0)), (left, top, *A_FACE[2:].tolist())


def change_between(*looks):
    rigidity = Deformation()
    for look in looks:
        rigidity.add(*look)
    return rigidity.change


@pytest.mark.parametrize("place", [(-4, 69), (-20, 69), (-50, 69), (590, 69), (288, -25), (288, 410)], ids=str)
def test_the_edge_of_the_frame_does_not_change_a_pictures_shape(clip, place):
    inside, cut = slid(clip("a/help")[0], 288, 69), slid(clip("a/help")[0], *place)
    assert max(change_between(inside, cut), change_between(cut, inside)) < fusion.LEAST_CHANGE


def test_a_real_face_at_the_edge_of_the_frame_still_changes(clip):
    assert change_between(*(slid(image, 288, -20) for image in clip("a/help")[:36:3])) > fusion.CHANGE_IF_DOUBTED


def test_blur_and_a_loose_box_do_not_change_a_pictures_shape(clip):
    image, box = slid(clip("a/help")[0], 288, 69)
    for later in (
        (cv2.GaussianBlur(image, (0, 0), 2), box),
        (cv2.blur(image, (9, 1)), box),
        (image, (278, 59, 86, 111)),
    ):
        assert change_between((image, box), later) < fusion.LEAST_CHANGE


@pytest.mark.parametrize("light", [(1, 1, 1), (0.95, 1, 1.04), (1, 0.95, 0.9)], ids=["white", "warm", "cool"])
def test_a_gray_photo_is_refused_even_if_it_fools_the_networks_and_is_cut_close(pipeline, clip, fooled, light):
    photo = (gray(clip("a/help")[0][55:170, 278:364]) * light).astype(np.uint8)
    images = holding(photo, clip("b/please"), trembling(60, 200, 80))
    assert [event for event in said(play(pipeline("ac"), images)) if event[1]] == [("spoof", "a", "spoof")]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image * 0.2,
        lambda image: image * (1.3, 1, 0.75),
        lambda image: (image + gray(image).astype(float)) / 2,
        lambda image: gray(image) * (0.3, 0.4, 0.55),
    ],
    ids=["dark", "blue light", "washed out", "one even, dark skin tone"],
)
def test_a_real_face_is_not_taken_for_a_gray_one(networks, clips, spoil):
    for paths in clips.values():
        image = first_frame(paths[0])
        box = networks.detector.detect(image, min_score=0.7).boxes[0].astype(int)
        assert not minifasnet.is_gray(minifasnet.grown(cv2.convertScaleAbs(spoil(image)), box, 0.8))


def test_the_real_person_gets_in_after_a_fake_of_them(pipeline, clip):
    fake = holding(print_of_a(clip), clip("b/please")[:50], trembling(240, 12, 50))
    images = fake + [np.zeros_like(fake[0])] * 30 + clip("a/help")
    assert said(play(pipeline("ac"), images)) == [("spoof", "a", "spoof"), ("recognized", "a", "live")]


def test_flatness_tells_a_held_picture_from_a_head_and_from_a_shaking_camera(clip, rng):
    def motions(images, box):
        flatness = ContextMotion()
        return {flatness.add(image, box) for image in list(images)[:30:3]}

    real = motions(clip("a/help"), tuple(A_FACE))
    sheet = clip("a/help")[0][:260, 200:440] // 2
    held = motions(holding(sheet, clip("b/please"), trembling(200, 20, 30)), (288, 91, 66, 91))
    assert real & {Motion.FLAT, Motion.HOODED, Motion.FREE} == {Motion.FREE}
    assert held & {Motion.FLAT, Motion.FREE} == {Motion.FLAT}
    assert Motion.FLAT not in motions(shaky(clip("a/help")[0], 30, rng), tuple(A_FACE))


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


def test_a_frozen_stream_is_a_fault_and_admits_no_one(pipeline, clip):
    door, images = pipeline(), clip("a/help")
    assert not [decision for index in range(90) for decision in door.step(Frame(index / 30, images[0]))]
    assert door.frozen
    decisions = [d for index, image in enumerate(images, 90) for d in door.step(Frame(index / 30, image))]
    assert not door.frozen
    assert [(decision.person, decision.liveness) for decision in decisions] == [("a", "live")]


def test_a_picture_that_only_noise_changes_is_not_live(pipeline, clip, rng):
    assert play(pipeline(), (photograph(clip("a/help")[0], rng, noise=3) for _ in range(90))) == []


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (gray, NO_COLOR),
        (lambda image: (gray(image) * (1.0, 0.8, 0.95)).astype(np.uint8), NO_COLOR),
        (lambda image: cv2.putText(gray(image), "12:00:00", (10, 30), 0, 1, (0, 255, 255), 2), NO_COLOR),
        (lambda image: image[30:160, 260:375], NO_ROOM),
    ],
    ids=["gray", "infrared tint", "gray with a colored clock", "close up"],
)
def test_it_says_when_it_cannot_tell(pipeline, clip, spoil, reason):
    door = pipeline()
    assert said(play(door, map(spoil, clip("b/please")))) == [("recognized", "b", "unchecked")]
    assert door.unchecked == reason


def test_a_bundle_without_the_networks_never_says_live(vision_without_liveness, knowing, clip):
    door = Pipeline(vision_without_liveness, knowing("ab"), WatchSettings())
    assert door.unchecked == NO_MODELS
    assert said(play(door, clip("a/help"))) == [("recognized", "a", "unchecked")]
