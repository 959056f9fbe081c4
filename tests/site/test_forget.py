import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import doorsight as api
from doorsight.cli import main
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.journal.reader import read_journal
from doorsight.trainer.data.cache import cache_path
from tests.support.sites import collect, contents, journal


def forget(*arguments, typed=None):
    return CliRunner().invoke(main, ["forget", *map(str, arguments)], input=typed)


def test_no_trace_is_left_on_the_workstation(site, tmp_path, monkeypatch):
    name = "Ada Lovelace"
    (site.people / "Ada").rename(site.people / name)
    site.save(site.people / f"{name}.png", "s01", 5)
    site.train()
    club = api.Site(site.folder)
    club.answer(name, yes=site.ids("s01-*"), no=site.ids("s04-*"), sure=True)
    club.answer("Zoë", no=site.ids("s05-*"))
    site.train(report=site.folder / "last week.html")
    site.train()
    with closing(sqlite3.connect(cache_path())) as database:
        cached = database.execute("SELECT path, data FROM entries").fetchall()
    features = [data[-200:] for path, data in cached if name.encode() in path or b"s01-" in path]
    assert len(features) == 5
    assert any(feature in cache_path().read_bytes() for feature in features)

    # Since training: a move, a copy, their own photo, an approach that the door named, and the door's own journal.
    (site.sightings / "s01-1.png").rename(site.sightings / "moved.png")
    shutil.copy(site.sightings / "s01-2.png", site.sightings / "copy.png")
    site.save(site.sightings / "new.png", "s01", 0)
    approach = collect(site.sightings, 1, name, site.png("s20", 0))
    journal(tmp_path / "state" / "doorsight" / "front", name, "Zoë")
    monkeypatch.chdir(site.folder)

    result = forget(name, typed="y\n")
    assert result.exit_code == 0, result.output
    for text in ("moved.png", "copy.png", "new.png", "last week", "journal (1)", "Copy it to each door"):
        assert text in result.output
    assert not approach.exists()
    assert {file.name[:3] for file in site.sightings.iterdir()} == {"s03", "s04", "s05", "s06"}
    assert len(list(site.sightings.iterdir())) == 12
    assert sorted(site.store.column("SELECT face FROM answers")) == sorted(site.ids("s05-*"))
    assert sorted(load_bundle(site.bundle).classifier.people) == [site.odd_name, "Zoë"]
    for path, data in contents(tmp_path).items():
        assert name not in str(path)
        assert not any(trace in data for trace in (name.encode(), *features)), path


@pytest.mark.parametrize(("flags", "typed", "code"), [(["--dry-run"], None, 0), ([], "n\n", 1), ([], None, 1)])
def test_nothing_goes_without_consent(site, flags, typed, code):
    before = contents(site.folder)
    result = forget("Ada", "--bundle", site.bundle, *flags, typed=typed)
    assert result.exit_code == code
    assert str(site.people / "Ada") in result.output
    assert contents(site.folder) == before


@pytest.mark.parametrize("name", ["Ad", "*", "..", "", "answers", "../people/Ada"])
def test_only_a_whole_name_erases(site, name):
    (site.people / "answers.json").write_text('{"v": 1, "answers": []}')
    before = contents(site.folder)
    result = forget(name, "--bundle", site.bundle, "--yes")
    assert result.exit_code == 1
    assert ("did you mean 'Ada'" in result.output) == (name == "Ad")
    assert contents(site.folder) == before


def test_the_last_person_leaves_a_bundle_of_no_one_and_a_link_is_not_followed(site, tmp_path):
    shutil.rmtree(site.people / site.odd_name)
    shutil.rmtree(site.people / "Zoë")
    site.train()
    (site.people / "Ada").rename(tmp_path / "album")
    (site.people / "Ada").symlink_to(tmp_path / "album")
    result = forget("Ada", "--bundle", site.bundle, "--yes")
    assert result.exit_code == 0
    assert "only the link" in result.output
    assert api.inspect(site.bundle).people == []
    assert not list(site.people.iterdir())
    assert (tmp_path / "album" / "1.png").exists()


def test_a_later_sighting_is_found_by_its_face_also_if_it_shows_others(site, model_folder):
    site.train(features="sface", cropped=False, models=model_folder)
    cv2.imwrite(str(site.sightings / "both.png"), np.hstack([site.faces["s02"][1], site.faces["s04"][5]]))
    before = set(site.sightings.iterdir())
    result = forget("Zoë", "--bundle", site.bundle, "--yes")
    assert f"other people too\n    {site.sightings / 'both.png'}" in result.output
    assert before - set(site.sightings.iterdir()) == {site.sightings / "both.png"}


def test_a_door_forgets_events_and_approaches(tmp_path):
    journal(tmp_path, "Ada Lovelace", "Bob", "Ada Lovelace")
    folders = [collect(tmp_path / "sightings", *case) for case in enumerate(["Ada Lovelace", "Bob", None, None])]
    (folders[3] / "approach.json").unlink()
    result = forget("Ada Lovelace", "--state", tmp_path, "--yes")
    assert "journal (2)" in result.output
    assert f"Erased Ada Lovelace from {tmp_path}" in result.output
    assert [folder.exists() for folder in folders] == [False, True, True, False]
    assert [event.person for event in read_journal(tmp_path)] == ["Bob"]
    assert not any(b"Lovelace" in data for data in contents(tmp_path).values())


def test_a_wrong_place_or_a_newer_note_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert "name one with --bundle" in forget("Ada").output
    assert "not a door's state folder" in forget("Ada", "--state", tmp_path).output
    folder = collect(tmp_path / "sightings", 1, "Ada")
    (folder / "approach.json").write_text('{"v": 2}')
    assert "newer doorsight" in forget("Ada", "--state", tmp_path, "--yes").output
    assert folder.exists()


@pytest.mark.parametrize("who", ["Zoë", "Ada"])
def test_a_refused_face_leaves_the_bundle_with_its_owner_or_with_whom_it_was_not(site, model_folder, who):
    for number in (1, 2, 3):
        site.save(site.sightings / f"s02-{number}.png", "s02", number)
    # At so lax a rate anyone comes near the threshold, as a sister does at the usual one.
    settings = {"features": "sface", "cropped": False, "models": model_folder, "fpir": 0.5}
    site.train(**settings)
    api.Site(site.folder).answer("Ada", no=site.ids("s02-*"))
    site.train(**settings)
    refused = [face.tobytes() for face in load_bundle(site.bundle).classifier.refusals.refused_faces]
    assert all(face in site.bundle.read_bytes() for face in refused)

    result = forget(who, "--bundle", site.bundle, "--yes")
    assert result.exit_code == 0, result.output
    assert load_bundle(site.bundle).classifier.refusals is None
    assert not any(face in data for face in refused for data in contents(site.folder).values())
    site.train(**settings)
    assert load_bundle(site.bundle).classifier.refusals is None
