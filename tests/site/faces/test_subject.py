"""Whose face is enrolled from real photos and video."""

import shutil
import subprocess
from functools import cache

import cv2
import numpy as np
import pytest

import doorsight as api
from doorsight.edge.vision.search import upright
from tests.support.footage import first_frame
from tests.support.photographs import save


@pytest.fixture
def train(tmp_path, model_folder, data):
    save(tmp_path / "people/Zed.jpg", cv2.imread(str(data / "color/gatech/s01/photo-01.jpg")))
    return lambda: api.train(output=tmp_path / "door.bundle", models=model_folder, liveness=False, threads=1)


@pytest.fixture
def named(tmp_path):
    """It asks the bundle that is there when it is first called."""
    recognizer = cache(lambda: api.Recognizer(tmp_path / "door.bundle"))
    return lambda image: recognizer().identify(image)[0].person


@pytest.fixture
def london(data):
    return lambda number, kind="neutral": cv2.imread(str(data / f"color/london/{number:03}/{kind}.jpg"))


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is absent")
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


def group(*placed, size=(1680, 720)):
    """A picture of (photo, left, side)."""
    canvas = np.full((size[1], size[0], 3), 210, np.uint8)
    for photo, left, side in placed:
        top = (size[1] - side) // 2
        canvas[top : top + side, left : left + side] = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)
    return canvas


def test_a_larger_bystander_gets_no_key_and_the_face_in_all_photos_does(train, named, london, tmp_path):
    save(tmp_path / "people/Ada/1.jpg", group((london(1), 640, 400), (london(3), 1040, 640)))
    assert train().left_out == ["Ada"]
    save(tmp_path / "people/Ada/2.jpg", group((london(1, "smiling"), 400, 400), (london(5), 900, 400)))
    save(tmp_path / "people/Ada/3.jpg", group((london(7), 400, 400), (london(1), 900, 400)))
    assert train().problems == []
    assert (named(london(1, "smiling")), named(london(3, "smiling"))) == ("Ada", None)


def test_a_small_stranger_in_the_middle_of_a_selfie_gets_no_key(train, named, london, tmp_path):
    owner = london(1)
    middle = owner.shape[1] // 4
    save(
        tmp_path / "people/Ada.jpg",
        group((owner[middle:-middle, middle:-middle], 0, 270), (london(3), 570, 140), size=(1280, 720)),
    )
    assert train().problems == []
    assert (named(london(1, "smiling")), named(london(3, "smiling"))) == ("Ada", None)


def selfie(london):
    """Tom, and a friend in the middle whose face is half as wide again."""
    return group((london(1, "smiling"), 20, 460), (london(3), 485, 710))


def test_a_selfie_with_a_friend_asks_which_is_meant(train, named, london, tmp_path):
    save(tmp_path / "people/Tom.jpg", selfie(london))
    assert "not clear which is Tom" in train().problems[0]
    assert named(london(3, "smiling")) is None


def test_the_face_in_a_selfie_stays_chosen_when_the_portrait_goes(train, named, london, tmp_path):
    portrait = save(tmp_path / "people/Tom/portrait.jpg", london(1))
    save(tmp_path / "people/Tom/selfie.jpg", selfie(london))
    train()
    portrait.unlink()
    assert train().problems == []
    assert (named(london(1)), named(london(3, "smiling"))) == ("Tom", None)


def test_a_photo_of_the_companion_in_the_first_one_does_not_move_the_key(train, named, london, tmp_path):
    save(tmp_path / "people/Una/1.jpg", group((london(1), 480, 720), (london(3), 1250, 220)))
    assert train().problems == []
    save(tmp_path / "people/Una/2.jpg", london(3, "smiling"))
    assert "may show different people" in train().problems[0]
    assert (named(london(1, "smiling")), named(london(3))) == ("Una", None)


def test_a_passer_by_in_a_video_gets_no_key(train, named, data, tmp_path):
    passing = "[1:v]trim=duration=0.4,crop=256:192:176:40,scale=640:480,setsar=1[d];[0:v]setsar=1[a];[a][d]concat"
    clips = data / "clips"
    ffmpeg(
        "-i",
        clips / "a/again.mkv",
        "-i",
        clips / "d/eat.mkv",
        "-filter_complex",
        passing,
        "-preset",
        "ultrafast",
        tmp_path / "people/Ada.mp4",
    )
    assert "also shows someone else" in train().problems[0]
    assert [named(first_frame(clips / clip)) for clip in ("a/help.mkv", "d/night.mkv")] == ["Ada", None]


@pytest.mark.parametrize(("suffix", "turn"), [("m2ts", "transpose=1"), ("flv", "hflip,vflip"), ("h264", "transpose=2")])
def test_a_video_is_set_upright_in_any_container(train, named, data, tmp_path, suffix, turn):
    video = tmp_path / f"people/Ada.{suffix}"
    ffmpeg("-i", data / "clips/a/again.mkv", "-t", 0.6, "-vf", turn, "-c:v", "libx264", "-preset", "ultrafast", video)
    assert train().problems == []
    assert named(first_frame(data / "clips/a/help.mkv")) == "Ada"


def test_sideways_photos_are_enrolled_upright(train, data, tmp_path):
    for person, turns in (("s09", 1), ("s17", 1), ("s13", 3)):
        photo = cv2.resize(cv2.imread(str(data / f"color/gatech/{person}/photo-01.jpg")), (2016, 1512))
        save(tmp_path / f"people/{person}.jpg", upright(photo, turns))
    record = train().record
    assert ([person.photos[0].spot.turns for person in record.people], record.look_alikes) == ([0, 3, 1, 3], [])


@pytest.mark.parametrize(("cut", "left_out"), [(2, []), (2000, ["Ada"])])
def test_a_jpeg_is_enrolled_if_it_has_every_pixel(train, data, tmp_path, cut, left_out):
    (tmp_path / "people/Ada.jpg").write_bytes((data / "color/london/001/neutral.jpg").read_bytes()[:-cut])
    assert train().left_out == left_out


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("color/gatech/s13/photo-01.jpg", "color/gatech/s45/photo-01.jpg"),
        ("lfw/frequent/Hu_Jintao/Hu_Jintao_0001.jpg", "lfw/frequent/Britney_Spears/Britney_Spears_0001.jpg"),
    ],
)
def test_a_wrong_second_photo_shares_no_key(train, named, data, tmp_path, first, second):
    shutil.copy(data / first, tmp_path / "people/Ada.jpg")
    train()
    site = api.Site(tmp_path)
    assert site.add_photo("Ada", data / second).doubt.kind == "unlike"
    site.train()
    assert (named(data / first), named(data / second)) == ("Ada", None)


def test_forget_takes_the_persons_visit_and_keeps_those_of_a_man_who_only_resembles_them(train, data, tmp_path):
    save(tmp_path / "people/D.png", first_frame(data / "clips/d/eat.mkv"))
    for clip in ("d/night", "b/bird", "b/milk", "b/please"):
        save(tmp_path / f"sightings/{clip.replace('/', '-')}.png", first_frame(data / f"clips/{clip}.mkv"))
    train()
    api.Site(tmp_path).forget("D")
    left = sorted(path.stem for path in (tmp_path / "sightings").iterdir())
    assert left == ["b-bird", "b-milk", "b-please"]
