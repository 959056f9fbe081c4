"""A site of release 0.1.0 can suspend someone before it has been trained again."""

import tarfile

import doorsight
from tests.release.test_release import HERE, RECIPE, substitute, unpack
from tests.support.doors import running_door
from tests.support.sites import contents


def test_a_suspension_in_a_stored_site_outlasts_its_file_and_the_first_training(tmp_path, monkeypatch):
    with tarfile.open(HERE / "v0.1.0.tar.xz") as archive:
        unpack(archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    substitute(tmp_path / "door.bundle.record.json", "@SITE@", tmp_path.as_posix())
    (access := doorsight.SiteAccess()).suspend("Grace")
    inspection = doorsight.inspect("door.bundle", trusted_key="keys/signing.pub")
    assert (inspection.format, access.suspended()) == (2, {"Grace"})  # a format that the release refuses
    assert [entry.text for entry in doorsight.history(person="Grace")] == ["suspended"]
    (tmp_path / "people" / "access.csv").write_text("name\n")
    doorsight.train(**RECIPE)
    assert access.suspended() == {"Grace"}


def test_what_is_remembered_of_a_door_that_runs_a_stored_bundle_names_no_one(tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    with tarfile.open(HERE / "v0.1.0.tar.xz") as archive:
        unpack(archive, site)
    monkeypatch.chdir(site)
    substitute(site / "door.bundle.record.json", "@SITE@", site.as_posix())
    doorsight.set_up_keys("keys", doors=["front"])
    doors = doorsight.Doors(timeout=30)
    with running_door(site, "front"):
        assert doors.sync().ok
    assert not any(b"Grace" in data for data in contents(site / "doors").values())
    doorsight.SiteAccess().suspend("Grace")
    assert doors.known()[0].pending == ["Grace can still enter at front"]
