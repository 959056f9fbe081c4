"""Which files and faces are enrolled, and what is said about the others."""

import os
import unicodedata

import pytest

import doorsight as api
from doorsight.site.listing import list_people
from tests.support.photographs import face, film, no_face, pair, portrait, save, scene

ADA, BOB, CY = 0, 5, 9


@pytest.fixture
def enrolling(model_folder, tmp_path):
    def enroll_photos(photos, others=("Zed.png",)):
        for name, image in (photos | dict.fromkeys(others, portrait(30))).items():
            save(tmp_path / name, image)
        bundle = tmp_path.with_name(f"{tmp_path.name}-site") / "door.bundle"
        return api.train(tmp_path, bundle, models=model_folder, liveness=False, threads=1)

    return enroll_photos


def sides(training):
    """For each of Ada's enrolled files, the side of the picture on which her face is."""
    spots = [photo.spot for photo in training.record.people[0].photos]
    return {spot.file.name: ["left", "middle", "right"][int(3 * (spot.box[0] + spot.box[2] / 2))] for spot in spots}


def test_names_come_from_folders_and_files_as_people_write_them(tmp_path):
    decomposed = unicodedata.normalize("NFD", "Zoë")
    files = [
        "Dr. J. O'Neil, Jr..PNG",
        '"Ace" <b>.png',
        "李雷/a.png",
        "李雷/2024/b.png",
        "Zoë.png",
        f"{decomposed}/c.png",
    ]
    for name in [*files, "Ada.jpg.png", " Bob .png", "李雷/._a.png", "__MACOSX/Ada.png"]:
        save(tmp_path / name, face(0), ".png")
    for name in (".DS_Store", "李雷/Thumbs.db", "desktop.ini", "answers.json", "staff.csv"):
        (tmp_path / name).write_text("x")
    (tmp_path / "Empty").mkdir()
    listing = list_people(tmp_path)
    counts = {name: len(own) for name, own in listing.people.items()}
    assert counts == {"Dr. J. O'Neil, Jr.": 1, '"Ace" <b>': 1, "李雷": 2, "Zoë": 2, "Ada": 1, "Bob": 1, "Empty": 0}
    assert listing.others == [tmp_path / "staff.csv"]


def test_bad_files_are_listed_and_stop_nothing(enrolling, tmp_path):
    (tmp_path / "Ada").mkdir()
    (tmp_path / "Nobody").mkdir()
    (tmp_path / "Ada/empty.jpg").touch()
    (tmp_path / "Ada/broken.mp4").write_bytes(b"\0\0\0\x18ftypisom" + bytes(99))
    (tmp_path / "Ada/gone.jpg").symlink_to("nowhere")
    enrollment = enrolling({"Ada/good.png": portrait(ADA), "Wall.png": no_face(), "Line\nbreak.png": portrait(BOB)})
    assert enrollment.people == ["Ada", "Zed"]
    assert enrollment.left_out == ["Nobody", "Wall"]
    for word in ("empty.jpg", "broken.mp4", "gone.jpg", "Wall.png", "Nobody is left out", "be a name"):
        assert sum(word in problem for problem in enrollment.problems) == 1, word


def test_a_file_name_that_is_not_unicode_is_read(enrolling):
    assert "Ada" in enrolling({os.fsdecode(b"Ada/caf\xe9.png"): portrait(ADA)}).people


def test_with_no_usable_photo_the_cause_is_given(enrolling):
    with pytest.raises(api.DoorsightError, match=r"Ada\.png shows no face"):
        enrolling({"Ada.png": no_face()}, others=())


@pytest.mark.parametrize(
    "group",
    [
        pair(face(ADA), face(BOB)),
        scene(
            *((face(person), 20 + 130 * place, 50, 1.2) for place, person in enumerate([BOB, ADA, CY])), size=(410, 240)
        ),
    ],
    ids=["two", "three"],
)
def test_equal_faces_are_not_guessed_between(enrolling, group):
    enrollment = enrolling({"Ada.png": group})
    assert enrollment.left_out == ["Ada"]
    assert "not clear which is Ada" in enrollment.problems[0]


def test_a_face_that_dominates_is_taken(enrolling):
    enrollment = enrolling({"Ada.png": scene((face(BOB), 20, 60, 0.7), (face(ADA), 165, 30, 1.5))})
    assert (sides(enrollment), enrollment.problems) == ({"Ada.png": "right"}, [])


def test_the_face_that_matches_the_other_photos_beats_a_larger_one(enrolling):
    group = scene((face(ADA, 2), 20, 60, 0.8), (face(BOB), 165, 30, 1.5))
    enrollment = enrolling({"Ada/alone.png": portrait(ADA), "Ada/group.png": group})
    assert sides(enrollment) == {"alone.png": "middle", "group.png": "left"}


def test_group_photos_alone_give_the_one_face_that_they_share(enrolling):
    enrollment = enrolling({"Ada/1.png": pair(face(ADA), face(BOB)), "Ada/2.png": pair(face(CY), face(ADA, 2))})
    assert sides(enrollment) == {"1.png": "left", "2.png": "right"}


def test_a_couple_who_are_always_together_are_not_guessed_between(enrolling):
    photos = {"Ada/1.png": pair(face(ADA), face(BOB)), "Ada/2.png": pair(face(BOB, 1), face(ADA, 2))}
    assert enrolling(photos).left_out == ["Ada"]


def test_a_face_repeated_in_one_photo_is_one_person(enrolling):
    assert enrolling({"Ada.png": pair(face(ADA), face(ADA, 2))}).problems == []


def test_a_photo_of_someone_else_is_flagged_and_gets_no_key_even_if_copied(enrolling):
    own = {f"Ada/{shot}.png": portrait(ADA, shot) for shot in range(2)}
    enrollment = enrolling(own | {f"Ada/wrong{copy}.png": portrait(CY) for copy in range(3)})
    assert set(sides(enrollment)) == {"0.png", "1.png"}
    (problem,) = enrollment.problems
    assert "wrong0.png and " in problem


def test_one_photo_each_of_two_people_enrolls_neither(enrolling):
    enrollment = enrolling({"Ada/1.png": portrait(ADA), "Ada/2.png": portrait(CY)})
    assert enrollment.left_out == ["Ada"]
    assert "different people" in enrollment.problems[0]


def test_a_short_video_enrolls_like_a_photo(enrolling, tmp_path):
    film(tmp_path / "Ada.avi", [scene((face(ADA), 60 + 3 * step, 30, 1.5)) for step in range(12)])
    training = enrolling({"Ada/still.png": portrait(ADA)})
    frames = [photo.spot.frame for photo in training.record.people[0].photos]
    assert (frames.count(None), training.problems) == (1, [])
    assert len(frames) > 2
