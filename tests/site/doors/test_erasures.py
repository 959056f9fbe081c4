"""An erasure reaches a real door, whatever has become of the site's files or the door's."""

import shutil
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.photographs import doorsight, face, save
from tests.support.sites import contents

NAME = "Dagny Holm"
PASSPHRASE = "four words will do"


def enroll(site):
    save(site / f"people/{NAME}.png", face(8))
    api.train(output=site / "door.bundle")


def visit(site, board):
    """The door gets the bundle, sees the person and Ada, and is synced again."""
    board.install(site)
    board.journal(NAME, "Ada", ids=read_manifest(site / "door.bundle")[1].policy.ids)
    for number, (name, subject) in enumerate({NAME: 8, "Ada": 0}.items()):
        save(board.collect(number, name) / "1.jpg", face(subject, 1))
    with board.running():
        assert api.Doors(site, timeout=30).sync().ok
    assert len(list(site.glob("sightings/front/*"))) == 2


def assert_erased(site, board):
    """Ada's visit and sighting stay."""
    for folder in (site, board.folder):
        assert not [path for path, data in contents(folder).items() if b"Dagny" in data or "Dagny" in str(path)]
    assert [event.person for event in api.read_journal(board.state)] == ["Ada"]
    assert {entry.person for entry in api.history(site) if entry.event} == {"Ada"}
    for folder in (site / "sightings/front", board.state / "sightings"):
        assert [approach.name[-1] for approach in folder.iterdir()] == ["1"]
    assert board.admitted() == {"Ada", "Bo", "Cy"}


def forget(exit_code=0):
    result = doorsight("forget", NAME, "--yes")
    assert result.exit_code == exit_code, result.output
    return result.stdout


@pytest.fixture
def visited(site, only_front):
    enroll(site)
    visit(site, only_front)
    return only_front


def test_forget_fetches_first_and_then_erases_at_the_door(site, visited):
    save(visited.collect(2) / "1.jpg", face(8))  # The door gave it no name, and it has not been fetched.
    with visited.running():
        assert f"Erased {NAME}." in forget()
    assert_erased(site, visited)


@pytest.mark.parametrize("named_by", ["sign", "keys"])
def test_the_keys_may_lie_outside_the_site(site, visited, tmp_path, named_by):
    stick = tmp_path / "stick"
    if named_by == "sign":
        (site / "keys").rename(stick)
        api.train(sign=stick / "signing.key")
    else:
        stick.mkdir()
        (site / "keys/workstation.key").rename(stick / "workstation.key")
        api.Doors(site, keys=stick / "workstation.key")
    with visited.running():
        assert f"Erased {NAME}." in forget()
        assert doorsight("sync").exit_code == 0
    assert_erased(site, visited)


def test_someone_who_joined_after_the_backup_that_was_restored(site, only_front, tmp_path, monkeypatch):
    api.backup(tmp_path / "site.backup", PASSPHRASE, site)
    enroll(site)
    visit(site, only_front)
    restored = tmp_path / "restored"
    api.restore(tmp_path / "site.backup", PASSPHRASE, restored)
    monkeypatch.chdir(restored)
    with only_front.running():
        assert doorsight("sync", "--yes").exit_code == 0
        assert f"Erased {NAME}." in forget()
    assert_erased(restored, only_front)


@pytest.mark.parametrize("lost", [["site.sqlite"], ["site.sqlite", "door.bundle"]], ids=" and ".join)
def test_after_the_record_was_lost_and_the_site_trained_anew(site, visited, lost):
    for name in lost:
        (site / name).unlink()
    api.train(features="pixels", cropped=True, liveness=False)
    with visited.running():
        assert doorsight("sync", f"front={visited.endpoint}", "--yes").exit_code == 0
        assert f"Erased {NAME}." in forget()
    assert_erased(site, visited)


def test_an_erasure_that_the_door_has_missed_outlasts_the_loss_of_the_record(site, visited):
    assert "Not reached: front" in forget(exit_code=1)
    (site / "site.sqlite").unlink()
    api.train(features="pixels", cropped=True, liveness=False)
    with visited.running():
        assert doorsight("sync", f"front={visited.endpoint}", "--yes").exit_code == 0
    assert_erased(site, visited)


@pytest.mark.parametrize("first", [["sync"], ["suspend", "Bo"]], ids=" ".join)
def test_a_doors_older_card_is_erased_again(site, visited, tmp_path, first):
    card = shutil.copytree(visited.folder, tmp_path / "card")
    with visited.running():
        assert f"Erased {NAME}." in forget()
    shutil.rmtree(visited.folder)
    shutil.copytree(card, visited.folder)
    with visited.running():
        assert doorsight(*first).exit_code == doorsight("resume", "Bo").exit_code == 0
    assert_erased(site, visited)


def test_a_door_that_syncs_starts_after_an_erasure_on_the_board(site, only_front, doors):
    enroll(site)
    with only_front.running():
        assert doors.sync().ok
    only_front.journal(NAME, "Ada", ids=read_manifest(site / "door.bundle")[1].policy.ids)
    said = doorsight("forget", NAME, "--state", only_front.state, "--yes").stdout
    assert "still holds their face" in said and f"Erased {NAME}" not in said
    assert [event.person for event in api.read_journal(only_front.state)] == ["Ada"]
    with only_front.running():
        assert f"Erased {NAME}." in forget()
    assert not any(b"Dagny" in data for data in contents(only_front.folder).values())


def test_a_door_that_is_off_is_named_and_no_one_is_called_erased(visited):
    said = forget(exit_code=1)
    assert "Not reached: front" in said and "Erased" not in said
    assert not any(b"Dagny" in data for data in contents(Path()).values())
