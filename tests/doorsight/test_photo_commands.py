"""train, identify, inspect and evaluate, as users call them."""

import json
import os
import shutil
import threading

import numpy as np
import pytest

import doorsight as api
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.media.images import read_image
from doorsight.edge.vision.embedder import Embedder
from tests.support.photographs import doorsight, face, film, json_lines, no_face, portrait, refusal, save, scene

PEOPLE = {"Ada": 1, "Bob": 5, "Zoë, Jr.": 9}
PIXELS = ("--features", "pixels", "--cropped")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, model_folder):
    site = tmp_path_factory.mktemp("site")
    for name, person in PEOPLE.items():
        save(site / "people" / f"{name}.jpg", portrait(person))
    return api.train(site / "people", site / "door.bundle", models=model_folder, liveness=False, threads=1).bundle


@pytest.fixture
def crops(tmp_path, monkeypatch):
    """A site of face crops, which needs no model file, as the working folder."""
    monkeypatch.chdir(tmp_path)
    for name, person in PEOPLE.items():
        save(tmp_path / "people" / name / "1.png", face(person))
    return tmp_path / "people"


def test_train_writes_private_files_and_says_what_it_skipped(crops, tmp_path):
    (crops / "Cy.jpg").write_text("not a photo")
    (crops / "Ada/badge.pdf").write_bytes(b"%PDF-1.4")
    (crops / "\x1b[2J.jpg").write_text("nor this")
    result = doorsight("train", "people", "-o", "new/door.bundle", "--report", "new/report.html", *PIXELS)
    assert result.exit_code == 0
    assert "Enrolled 3 people from 3 photos, and left out 1." in result.stdout
    assert "Cy.jpg is not a photo" in result.stdout
    assert "badge.pdf is not a photo" in result.stdout
    assert "Cy is left out" in result.stdout
    assert "\\x1b[2J" in result.stdout
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "new").iterdir()} == {0}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["empty"], "empty holds no photo"),
        (["absent"], "absent is not a folder"),
        (["broken"], "Ada.jpg is not a photo"),
        (["people", "--fpir", "1"], "--fpir"),
        (["people", "--fpir", "nan"], "--fpir"),
        (["people", "--sightings", "absent"], "absent does not exist"),
        (["people", "--strangers", "empty"], "Nothing in empty shows a face"),
        (["people", "--generic", "empty"], "empty holds no photo"),
        (["people", "--sign", "absent.key"], "absent.key"),
        (["people", "--report", "door.bundle"], "overwrite"),
        (["people", "--report", "door.bundle/report.html"], "Can't write"),
        (["people", "--report", "people/Ada/1.png"], "names a folder, a photo"),
        (["people", "--features", "absent.onnx"], "absent.onnx"),
        (["people", "--features", "sface", "--models", "empty"], "face_recognition_sface"),
    ],
)
def test_a_failed_train_says_why_and_leaves_the_bundle(crops, tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/Ada.jpg").write_text("no")
    (tmp_path / "door.bundle").write_text("the previous one")
    assert cause in refusal(doorsight("train", *PIXELS, *arguments))
    assert (tmp_path / "door.bundle").read_text() == "the previous one"


def test_adding_a_person_embeds_only_their_photo(crops, monkeypatch):
    doorsight("train", "people", *PIXELS)
    embed, calls = Embedder.embed, []
    monkeypatch.setattr(Embedder, "embed", lambda self, images: calls.append(1) or embed(self, images))
    doorsight("train", "people", *PIXELS)
    assert not calls
    save(crops / "Cy.png", face(20, 7)[::-1])
    assert "Enrolled 4 people" in doorsight("train", "people", *PIXELS).stdout
    assert calls


def test_the_flags_reach_the_bundle_and_inspect_shows_them(crops, tmp_path):
    set_up_keys(tmp_path / "keys")
    set_up_keys(tmp_path / "others")
    doorsight("train", "people", *PIXELS, "--fpir", 0.02, "--kernel", "rbf", "--sign", "keys/signing.key")
    (shown,) = json_lines(doorsight("inspect", "door.bundle", "--json"))
    assert (shown["people"], shown["features"]["name"]) == (list(PEOPLE), "pixels")
    assert (shown["fpir"], shown["kernel"], shown["cropped"], shown["liveness"]) == (0.02, "rbf", True, False)
    assert shown["signature"] == "unchecked"
    assert "by the trusted key" in doorsight("inspect", "door.bundle", "--trusted-key", "keys/signing.pub").stdout
    assert "not signed by" in refusal(doorsight("inspect", "door.bundle", "--trusted-key", "others/signing.pub"))


@pytest.mark.parametrize("command", [["inspect"], ["identify", "people"], ["evaluate", "people"]])
@pytest.mark.parametrize("damage", [lambda data: data[:-99], lambda data: data.replace(b"Ada", b"Eve")])
def test_a_cut_or_altered_bundle_is_refused(crops, tmp_path, command, damage):
    doorsight("train", "people", *PIXELS)
    (tmp_path / "bad.bundle").write_bytes(damage((tmp_path / "door.bundle").read_bytes()))
    assert "cut short, altered" in refusal(doorsight(command[0], "bad.bundle", *command[1:]))


def test_sightings_are_learned_from(bundle, model_folder, tmp_path):
    for number, (person, shot) in enumerate([(1, 1), (1, 2), (1, 3), (30, 0), (30, 1)]):
        save(tmp_path / f"seen/{number}.jpg", portrait(person, shot))
    options = {"models": model_folder, "liveness": False, "sightings": str(tmp_path / "seen")}
    record = api.train(bundle.parent / "people", tmp_path / "door.bundle", **options).record
    learned = {p.name: sorted(record.sightings[one].file.stem for one in p.learned) for p in record.people if p.learned}
    assert learned == {"Ada": ["0", "1", "2"]}


def test_only_closed_set_learns_from_every_sighting(crops, tmp_path):
    for number, person in enumerate([1, 5, 30, 31]):
        save(tmp_path / f"seen/{number}.png", face(person, 1))
    arguments = ["train", "people", "--sightings", "seen", *PIXELS]
    assert "Learned from 4 of 4" in doorsight(*arguments, "--closed-set").stdout
    assert "Learned from 4 of 4" not in doorsight(*arguments).stdout


def test_a_kernel_that_does_not_suit_the_features_is_refused(bundle, model_folder, tmp_path):
    for kernel, cause in (("hellinger", "negative"), ("cubic", "no kernel 'cubic'")):
        with pytest.raises(api.DoorsightError, match=cause):
            api.train(bundle.parent / "people", tmp_path / "b", models=model_folder, liveness=False, kernel=kernel)


def test_identify_prints_a_line_a_file_in_order_on_any_number_of_threads(bundle, tmp_path):
    save(tmp_path / "1.png", scene((face(30), 20, 60, 0.9), (face(9, 1), 160, 30, 1.5)))
    save(tmp_path / "2.png", no_face())
    (tmp_path / "3.png").write_text("broken")
    film(tmp_path / "4.avi", [portrait(5, 1)] * 8)
    save(tmp_path / os.fsdecode(b"5 caf\xe9.png"), portrait(1, 1))
    result = doorsight("identify", bundle, tmp_path, "--json", "--threads", 1)
    two, none, broken, video, odd_name = json_lines(result)

    zoe, stranger = two["faces"]
    assert list(zoe) == list(stranger) == ["person", "closest", "score", "box"]
    assert (zoe["person"], zoe["closest"], stranger["person"]) == ("Zoë, Jr.", "Zoë, Jr.", None)
    assert stranger["score"] < api.inspect(bundle).threshold <= zoe["score"]
    assert 150 < zoe["box"][0] < 190
    assert none == {"file": str(tmp_path / "2.png"), "faces": []}
    assert list(broken) == ["file", "error"]
    assert [found["person"] for found in video["faces"] + odd_name["faces"]] == ["Bob", "Ada"]
    assert os.fsencode(odd_name["file"]).endswith(b"caf\xe9.png")
    assert result.exit_code == 0
    assert doorsight("identify", bundle, tmp_path, "--json", "--threads", 3).stdout == result.stdout


def test_identify_fails_when_it_has_read_nothing(bundle, tmp_path):
    assert "holds no photo" in refusal(doorsight("identify", bundle, tmp_path))
    result = doorsight("identify", bundle, tmp_path / "absent.jpg")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "absent.jpg can't be opened" in result.stderr


def test_draw_marks_a_copy_and_overwrites_nothing(bundle, tmp_path):
    photo = save(tmp_path / "ada.jpg", portrait(1, 1))
    original = photo.read_bytes()
    (line,) = json_lines(doorsight("identify", bundle, photo, "--json", "--draw", tmp_path))
    assert photo.read_bytes() == original
    left, top, _, height = line["faces"][0]["box"]
    blue, green, red = read_image(tmp_path / "ada-2.jpg")[top : top + height, left].mean(axis=0)
    assert green > max(blue, red) + 10


def test_the_python_api_takes_arrays_and_refuses_what_is_no_image(bundle):
    recognizer = api.Recognizer(str(bundle))
    assert [found.person for found in recognizer.identify(portrait(5, 1))] == ["Bob"]
    with pytest.raises(api.DoorsightError, match="uint8"):
        recognizer.identify(np.zeros((9, 9)))


def test_evaluate_counts_each_outcome(bundle, tmp_path):
    visitors = {"Ada/1": portrait(1, 1), "Ada/2": portrait(1, 2), "Bob/1": portrait(5, 1), "Bob/ada": portrait(1, 3)}
    visitors |= {"Bob/wall": no_face(), "Refused": portrait(30)}
    for name, image in visitors.items():
        save(tmp_path / f"visitors/{name}.png", image)
    (tmp_path / "visitors/Ada/broken.png").touch()
    for name, image in {"1": portrait(31), "2": portrait(32), "bob": portrait(5, 2), "wall": no_face()}.items():
        save(tmp_path / f"strangers/{name}.png", image)
    arguments = ["evaluate", bundle, tmp_path / "visitors", "--strangers", tmp_path / "strangers"]

    found = json.loads(doorsight(*arguments, "--json").stdout)
    rates = [found[name] for name in ("rank1", "misses", "wrong_names", "strangers_admitted")]
    assert [(rate["count"], rate["total"]) for rate in rates] == [(3, 6), (3, 6), (1, 6), (1, 3)]
    assert all(rate["low"] < rate["rate"] < rate["high"] for rate in rates)
    assert found["worst"][0] == {"person": "Bob", "photos": 3, "misses": 2, "taken_for": ["Ada"]}
    assert (found["not_enrolled"], len(found["no_face"]), len(found["unreadable"])) == (["Refused"], 2, 1)
    assert "Bob: missed in 2 of 3, taken for Ada" in doorsight(*arguments).stdout


def test_evaluate_refuses_visitors_of_whom_none_is_enrolled(bundle, tmp_path):
    shutil.copy(bundle.parent / "people/Ada.jpg", tmp_path / "IMG_0001.jpg")
    assert "name its folders" in refusal(doorsight("evaluate", bundle, tmp_path))


def test_threads_embed_at_the_same_time_and_keep_the_order(bundle, tmp_path, monkeypatch):
    photos = [save(tmp_path / f"{name}.jpg", portrait(PEOPLE[name], 1)) for name in ("Bob", "Ada")]
    meeting, embed = threading.Barrier(2, timeout=20), Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda *arguments: (meeting.wait(), embed(*arguments))[1])
    results = api.Recognizer(bundle, threads=2).identify_all(photos)
    assert [result.faces[0].closest for result in results] == ["Bob", "Ada"]


def test_evaluate_says_when_it_is_given_the_training_photos(bundle, tmp_path):
    visitors = shutil.copytree(bundle.parent / "people", tmp_path / "visitors")
    save(visitors / "Bob.jpg", portrait(PEOPLE["Bob"], 3))
    assert doorsight("evaluate", bundle, visitors).stdout.startswith("Training has seen 2 of these 3 photos")
    assert api.evaluate(bundle, visitors).trained_on == [str(visitors / "Ada.jpg"), str(visitors / "Zoë, Jr..jpg")]
