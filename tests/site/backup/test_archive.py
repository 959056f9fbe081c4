"""Moving a site to another computer."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import pytest

import doorsight as api
from doorsight.site.backup.cipher import CHUNK_BYTES, MAGIC, SALT_BYTES, TAG_BYTES
from doorsight.site.opening import open_site
from tests.support.doors import Board, pixel_site
from tests.support.photographs import doorsight, face, refusal

PASSPHRASE = "zwölf Boxkämpfer"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return pixel_site(tmp_path_factory.mktemp("original") / "site", doors=["front"])


@pytest.fixture
def site(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "site"))
    return api.Site()


def test_a_site_works_under_another_path_once_the_original_is_gone(site, tmp_path, monkeypatch):
    board = Board(site.folder, "front")
    board.journal("Ada", None)
    old = tmp_path / "old"
    (old / "sightings").mkdir(parents=True)
    cv2.imwrite(str(old / "sightings" / "1.png"), face(1))
    Path("people/Ada.png").rename(old / "ada.png")
    Path("people/Ada.png").symlink_to(old / "ada.png")
    Path("people/loop").symlink_to(site.folder / "people")
    for key in Path("keys").iterdir():
        key.rename(old / key.name)
    (old / "diary.txt").write_text("no key")
    before = api.train(sightings=old / "sightings", sign=old / "signing.key").record
    site.access.suspend("Bo")
    with board.running():
        assert api.Doors(timeout=30).sync().ok
    history = list(api.history())
    assert [entry.person for entry in history if entry.door] == ["Ada", None]

    monkeypatch.setenv("DOORSIGHT_PASSPHRASE", PASSPHRASE)
    assert "is in it too" in doorsight("backup", tmp_path / "club.backup").stdout
    assert b"people/Ada" not in (tmp_path / "club.backup").read_bytes()
    monkeypatch.chdir(tmp_path)
    for folder in (site.folder, old):
        shutil.rmtree(folder)

    monkeypatch.setenv("DOORSIGHT_PASSPHRASE", PASSPHRASE.replace("ö", "o\u0308"))
    doorsight("restore", "club.backup", "new/laptop")
    assert "is a site already" in refusal(doorsight("restore", "club.backup", "new/laptop"))
    monkeypatch.chdir("new/laptop")
    assert all(not path.stat().st_mode & 0o077 for path in Path().rglob("*"))
    assert not list(Path().rglob("diary.txt"))
    assert list(api.history()) == history
    assert api.Doors().known()[0].bundle == api.inspect("door.bundle").id
    club = api.Site()
    assert club.record.sightings and all(spot.file.exists() for spot in club.record.sightings.values())
    after = club.train().record
    assert [person.id for person in after.people] == [person.id for person in before.people]
    assert after.sightings.keys() == before.sightings.keys()
    assert club.access.suspended() == {"Bo"}
    with board.running():
        assert api.Doors(timeout=30).sync().ok


def test_the_keys_that_were_named_for_a_sync_are_taken_in(site, tmp_path):
    api.set_up_keys(tmp_path / "stick", doors=["shed"])
    open_site(".").set_setting("workstation_key", str(tmp_path / "stick" / "workstation.key"))
    api.backup(tmp_path / "club.backup", PASSPHRASE)
    keys = {key.name: key.read_bytes() for key in (tmp_path / "stick").glob("[!.]*")}
    shutil.rmtree(tmp_path / "stick")
    folder = api.restore(tmp_path / "club.backup", PASSPHRASE, tmp_path / "new").path
    restored = open_site(folder)
    key_folder = restored.placed(restored.setting("workstation_key")).parent
    assert key_folder.is_relative_to(folder)
    assert {key.name: key.read_bytes() for key in key_folder.iterdir()} == keys


def test_a_suspension_does_not_wait_for_a_backup(site, tmp_path):
    def suspend_meanwhile(stage, done, total):
        if done == 1:
            assert other_program.submit(api.SiteAccess().suspend, "Bo").result(30).changed

    with ThreadPoolExecutor(1) as other_program:
        api.backup(tmp_path / "club.backup", PASSPHRASE, progress=suspend_meanwhile)
    assert site.access.suspended() == {"Bo"}
    folder = api.restore(tmp_path / "club.backup", PASSPHRASE, tmp_path / "new").path
    assert api.SiteAccess(folder).suspended() == set()
    assert api.inspect(folder / "door.bundle", trusted_key="keys/signing.pub").people == ["Ada", "Bo", "Cy"]


def test_a_backup_that_is_not_whole_or_not_ours_restores_nothing(site, tmp_path):
    (site.folder / "zz large").write_bytes(os.urandom(CHUNK_BYTES))
    whole = api.backup(file := tmp_path / "club.backup", PASSPHRASE, site.folder).path.read_bytes()
    first_chunk = len(MAGIC) + 1 + SALT_BYTES + CHUNK_BYTES + TAG_BYTES
    for content, passphrase, words in (
        (whole, "another one", "another passphrase"),
        (whole[:first_chunk], PASSPHRASE, "cut short"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), PASSPHRASE, "damaged"),
        (MAGIC + b"\x02" + whole[len(MAGIC) + 1 :], PASSPHRASE, "newer doorsight"),
        (site.bundle.read_bytes(), PASSPHRASE, "not a backup"),
    ):
        file.write_bytes(content)
        with pytest.raises(api.DoorsightError, match=words):
            api.restore(file, passphrase, tmp_path / "new")
        assert not list(tmp_path.glob("new/*"))
    file.write_bytes(whole)
    (tmp_path / "new" / "people").mkdir()
    with pytest.raises(api.DoorsightError, match="already holds people"):
        api.restore(file, PASSPHRASE, tmp_path / "new")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["people"]


def test_a_backup_overwrites_only_a_backup_and_needs_a_passphrase(site, tmp_path):
    for file, passphrase, folder, words in (
        (site.bundle, PASSPHRASE, site.folder, "stays as it is"),
        (tmp_path / "b", "short", site.folder, "8 characters"),
        (tmp_path / "b", PASSPHRASE, tmp_path, "not a site"),
    ):
        with pytest.raises(api.DoorsightError, match=words):
            api.backup(file, passphrase, folder)
    first, second = (api.backup(site.folder / "club.backup", PASSPHRASE, site.folder) for _ in range(2))
    assert first.files == second.files
