"""Answers about sightings, on the page and in answers.json."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.errors import DoorsightError
from doorsight.site.faces.verdicts import read_verdicts
from tests.support.photographs import portrait
from tests.support.sites import ADA, BOB, DAN, named, png, sighting_ids, write_answers


def test_the_later_answer_wins(site):
    club = api.Site(site.bundle)
    names = {member.id: member.name for member in club.people()}
    seen = site.ids("s01-1*")

    def after(*answer):
        club.answer(*answer)
        verdicts = read_verdicts(club.store, names)
        return verdicts.confirmed.get(seen[0]), verdicts.rejected.get(seen[0])

    assert after("Ada", (), seen) == (None, {"Ada"})
    assert after("Ada", seen) == ("Ada", None)
    assert after("Zoë", (), seen) == ("Ada", {"Zoë"})
    assert after("Zoë", seen) == ("Zoë", None)
    assert after(None, (), seen) == (None, None)


def test_a_regular_who_was_dismissed_joins_as_any_new_member(club):
    club.answer(None, no=sighting_ids(club, f"{DAN}-*"))
    club.add_photo("Dan", png(portrait(DAN)))
    club.train()
    assert [named(portrait(DAN, shot)) for shot in (1, 2, 3)] == ["Dan"] * 3


@pytest.mark.parametrize(("face", "kind"), [(DAN, "unlike"), (BOB, "taken")])
def test_a_members_name_for_a_plainly_different_face_is_questioned(club, face, kind):
    seen = sighting_ids(club, f"{face}-*")
    asked = club.name_sightings("Cy Young", seen)
    assert (asked.doubt.kind, list(asked.doubt.faces)) == (kind, seen)
    assert asked.doubt.beside is not None
    write_answers(Path("people"), {"person": "Cy Young", "yes": seen})
    assert any("A yes in answers.json waits" in warning for warning in club.train().warnings)
    assert named(portrait(face, 1)) != "Cy Young"
    club.name_sightings("Cy Young", seen, sure=True)
    assert list(read_verdicts(club.store).confirmed) == seen


def test_an_old_answers_file_overrules_no_answer_on_the_page(club):
    seen = sighting_ids(club, f"{ADA}-*")
    club.answer("Ada Byrne", no=seen)
    write_answers(Path("people"), {"person": "Ada Byrne", "yes": seen})
    assert club.train().record.people[0].learned == []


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
    plain = site.ids("s01-*")
    assert site.learned("Ada")
    write_answers(site.people, {"person": "Ada", "no": plain})
    (site.sightings / "old").mkdir()
    for number, file in enumerate(sorted(site.sightings.glob("*.png"), reverse=True)):
        file.rename(site.sightings / "old" / f"{number}.jpg")
    site.train(**sface)
    assert not site.learned("Ada")


def test_a_copy_of_a_site_refers_to_its_own_files(site, tmp_path):
    shutil.copytree(site.folder, tmp_path / "copy")
    record = api.Site(tmp_path / "copy").record
    assert record.recipe.people == tmp_path / "copy" / "people"
    assert all(spot.file.parent == tmp_path / "copy" / "sightings" for spot in record.sightings.values())


def test_the_record_keeps_file_names_that_are_not_unicode(site):
    (site.sightings / "s01-1.png").rename(site.sightings / "caf\udce9.png")
    site.train()
    assert all(spot.file.exists() for spot in site.record.sightings.values())


def test_a_newer_or_a_damaged_record_is_refused(site):
    with closing(sqlite3.connect(site.folder / "site.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(DoorsightError, match="newer doorsight"):
        site.train()
    (site.folder / "site.sqlite").write_bytes(b"not a database" * 99)
    with pytest.raises(DoorsightError, match="restore a backup"):
        site.train()
