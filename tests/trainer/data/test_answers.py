import shutil

import numpy as np
import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.trainer.data.answers import Answer, apply_answers, read_answers, write_answers
from doorsight.trainer.state.record import read_record, record_path


def applied(*answers):
    sighted = apply_answers(list(answers), ["Ada", "Zoë"], ["a", "b"], np.zeros((2, 4)), np.arange(2))
    return sighted.confirmed, sighted.rejected


def test_the_later_answer_wins():
    yes, no, nobody = Answer("Ada", yes=("a",)), Answer("Ada", no=("a",)), Answer(None, no=("a",))
    assert applied(no, yes) == applied(nobody, yes) == ({0: 0}, {})
    assert applied(yes, no) == ({}, {0: {0}})
    assert applied(yes, nobody) == ({}, {0: {0, 1}})
    assert applied(yes, Answer(" Zoe\u0308", yes=("a",))) == ({0: 1}, {})
    assert applied(yes, Answer("Zoë", no=("a", "b", "gone"))) == ({0: 0}, {1: {1}})


def test_what_was_answered_about_someone_who_left_teaches_nothing():
    answers = [Answer("Bob", yes=("a",), no=("b",)), Answer("Ada", no=("b",))]
    sighted = apply_answers(answers, ["Ada", "Zoë"], ["a", "b"], np.zeros((2, 4)), np.arange(2))
    assert (sighted.confirmed, sighted.rejected, sighted.ignored) == ({}, {1: {0}}, {0, 1})


def test_the_file_is_private_and_survives_a_windows_editor(tmp_path):
    answers = [Answer("Zoë", ("a",), ("b",)), Answer(None, no=("c",))]
    write_answers(tmp_path, answers)
    file = tmp_path / "answers.json"
    assert file.stat().st_mode & 0o077 == 0
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert read_answers(tmp_path) == answers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'{"v": 99, "other": 1}', "update doorsight"),
        (b'{"v": 1, "answers": [{"person": "Ada", "not": ["a"]}]}', "unknown field `not`"),
        (b"", "damaged"),
        (b"\xff\xfe{", "damaged"),
    ],
)
def test_answers_that_cannot_be_understood_stop_training(site, text, message):
    before = site.bundle.read_bytes()
    (site.people / "answers.json").write_bytes(text)
    with pytest.raises(DoorsightError, match=message):
        site.train()
    assert site.bundle.read_bytes() == before


def test_train_obeys_answers_after_sightings_are_moved_and_renamed(site, model_folder):
    sface = {"features": "sface", "cropped": False, "models": model_folder}
    site.train(**sface)
    plain, strangers = site.ids("s01-*"), site.ids("s04-*")
    assert site.learned("Ada")
    assert not site.learned("Zoë")

    write_answers(site.people, [Answer("Zoë", yes=tuple(strangers)), Answer("Ada", no=tuple(plain))])
    (site.sightings / "old").mkdir()
    for number, file in enumerate(sorted(site.sightings.glob("*.png"), reverse=True)):
        file.rename(site.sightings / "old" / f"{number}.jpg")
    site.train(**sface)
    assert site.learned("Zoë") == set(strangers)
    assert not site.learned("Ada")


def test_a_copy_of_a_site_refers_to_its_own_files(site, tmp_path):
    shutil.copytree(site.folder, tmp_path / "copy")
    record = read_record(tmp_path / "copy" / "door.bundle")
    assert record.recipe.people == tmp_path / "copy" / "people"
    assert all(spot.file.parent == tmp_path / "copy" / "sightings" for spot in record.sightings.values())


def test_the_record_keeps_file_names_that_are_not_unicode(site):
    (site.sightings / "s01-1.png").rename(site.sightings / "caf\udce9.png")
    site.train()
    assert all(spot.file.exists() for spot in site.record.sightings.values())


@pytest.mark.parametrize(("text", "message"), [('{"v": 99}', "update doorsight"), ("[", "damaged"), ("[]", "damaged")])
def test_a_bad_record_is_refused(tmp_path, text, message):
    record_path(tmp_path / "door.bundle").write_text(text)
    with pytest.raises(DoorsightError, match=message):
        read_record(tmp_path / "door.bundle")
