"""Moving a site to another computer."""

import os
import shutil
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.bus.protocol import Reply
from doorsight.site.backup.cipher import CHUNK_BYTES, MAGIC, SALT_BYTES, TAG_BYTES
from doorsight.site.history.store import HistoryStore
from tests.support.photographs import doorsight, refusal

PASSPHRASE = "zwölf Boxkämpfer"


def test_a_site_works_under_another_path_once_the_original_is_gone(site, tmp_path, monkeypatch):
    monkeypatch.chdir(site.folder)
    monkeypatch.setenv("DOORSIGHT_PASSPHRASE", PASSPHRASE)
    api.set_up_keys(tmp_path / "old" / "keys")
    site.sightings = Path(shutil.move(site.sightings, tmp_path / "old"))
    (site.people / "Ada" / "1.png").rename(tmp_path / "old" / "ada.png")
    (site.people / "Ada" / "1.png").symlink_to(tmp_path / "old" / "ada.png")
    (site.people / "Ada" / "loop").symlink_to(site.people)
    before = site.train(sign=tmp_path / "old" / "keys" / "signing.key")
    api.SiteAccess().suspend("Zoë")
    with HistoryStore(site.folder) as store:
        store.append("front", store.cursor("front"), Reply(journal="j", until=3))
        history = list(api.history())
        assert "is in it too" in doorsight("backup", tmp_path / "club.backup").stdout
    assert b"Ada" not in (tmp_path / "club.backup").read_bytes()[:4096]
    monkeypatch.chdir(tmp_path)
    for folder in (site.folder, tmp_path / "old"):
        shutil.rmtree(folder)

    monkeypatch.setenv("DOORSIGHT_PASSPHRASE", PASSPHRASE.replace("ö", "o\u0308"))
    doorsight("restore", "club.backup", "new/laptop")
    assert all(not path.stat().st_mode & 0o077 for path in Path("new/laptop").rglob("*"))
    assert list(api.history("new/laptop")) == history
    training = (club := api.Site("new/laptop")).train()
    assert (training.record.identities, training.record.sightings.keys()) == (
        before.identities,
        before.sightings.keys(),
    )
    assert club.access.suspended() == {"Zoë"}
    assert api.inspect(club.bundle).signature == "unchecked"
    assert "is a site already" in refusal(doorsight("restore", "club.backup", "new/laptop"))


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
