"""A site of release 0.1.0 can sync, suspend and erase before it has been trained again."""

import shutil
import tarfile
from pathlib import Path

import pytest

import doorsight
from doorsight.site.opening import open_site
from tests.release.test_release import HERE, PEOPLE, RECIPE, contents, substitute, unpack
from tests.support.doors import Board


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    unpack(tarfile.open(HERE / "v0.1.0.tar.xz"), site)  # noqa: SIM115
    monkeypatch.chdir(site)
    substitute(site / "door.bundle.record.json", "@SITE@", site.as_posix())
    return site


def test_a_suspension_in_a_stored_site_outlasts_the_table_and_the_first_training():
    access = doorsight.SiteAccess()
    access.suspend("Grace")
    inspection = doorsight.inspect("door.bundle", trusted_key="keys/signing.pub")
    assert (inspection.format, inspection.people, access.suspended()) == (3, PEOPLE, {"Grace"})
    assert [entry.text for entry in doorsight.history(person="Grace")] == ["suspended"]
    Path("people/access.csv").write_text("name\n")
    doorsight.train(**RECIPE)
    assert access.suspended() == {"Grace"}


def test_a_door_that_runs_the_stored_bundle_takes_a_sync_and_is_remembered_without_names(site):
    doorsight.set_up_keys("keys", doors=["front"])
    board = Board(site, "front")
    shutil.copy("before-0.3/door.bundle", board.bundle)
    doors = doorsight.Doors(timeout=30)
    with board.running():
        result = doors.sync()
    assert result.ok and result.doors[0].sent
    policies = open_site(site).column("SELECT policy FROM policies")
    assert policies and not any("Grace" in policy for policy in policies)
    doorsight.SiteAccess().suspend("Grace")
    assert doors.known()[0].pending == ["Grace can still enter at front"]


def test_forget_leaves_no_name_in_the_files_that_were_kept_aside():
    doorsight.Site().forget("Zoë Ng", states=["state"])
    assert not Path("before-0.3").exists()
    assert doorsight.inspect("door.bundle").people == ["Ada", "Grace"]
    assert [file for file, data in contents("people").items() if "Zoë" in str(file) or "Zoë".encode() in data] == []
