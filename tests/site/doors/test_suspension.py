"""The commands, against a running door."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.bus.register import REGISTER_FILE
from doorsight.site import bundle
from tests.support.doors import Board
from tests.support.photographs import doorsight, face, refusal, save
from tests.support.programs import bytes_written

HEAVY = {"flask", "onnx", "scipy", "sklearn"}
LIST_IMPORTS = """
import sys, doorsight.cli
doorsight.cli.main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


def test_suspend_and_resume_reach_the_door_with_no_other_change(site, only_front):
    with only_front.running():
        (site / "people" / "access.csv").write_text("name,hours\nAda,Sun\n")
        assert doorsight("suspend", "bo").exit_code == 0
        assert only_front.admitted() == {"Ada", "Cy"}
        assert api.resume("Bo").ok and only_front.admitted() == {"Ada", "Bo", "Cy"}


def test_a_suspension_that_reaches_no_door_fails_and_says_who_may_enter(site):
    assert "Bo may still enter at back" in refusal(doorsight("suspend", "Bo"))
    assert "did you mean 'Ada'" in refusal(doorsight("suspend", "Adda"))
    (site / "keys" / "workstation.key").unlink()
    assert "Cy may still enter at back" in refusal(doorsight("suspend", "Cy"))
    assert api.SiteAccess().suspended() == {"Bo", "Cy"}


@pytest.mark.parametrize("older", [["workstation.key"], [REGISTER_FILE], ["workstation.key", REGISTER_FILE]])
def test_older_keys_that_are_put_back_hide_no_door(site, only_front, tmp_path, older):
    shutil.copytree(site / "keys", tmp_path / "older")
    assert doorsight("keys", "--door", "front", "--door", "side").exit_code == 0
    for name in older:
        shutil.copy(tmp_path / "older" / name, site / "keys")
    with only_front.running():
        result = doorsight("suspend", "Bo")
    assert "Bo may still enter at side" in refusal(result) and "side: NOT current" in result.stdout


def test_a_revoked_door_that_a_rule_names_stops_nothing_and_lifts_no_limit(site, front):
    (site / "people/access.csv").write_text("name,doors\nAda,back\nBo,front back\n")
    assert doorsight("access").exit_code == 0
    assert doorsight("keys", "--revoke", "back").exit_code == 0
    (site / "people/access.csv").write_text("name,doors\nAda,back\nBo,front back\nCy,back\n")
    with front.running():
        assert [doorsight(command).exit_code for command in ("train", "access", "sync")] == [0, 0, 0]
    assert front.admitted() == {"Bo"}


@pytest.mark.parametrize("cut", ["_sign_if_stale", "save_bundle"])
def test_a_newcomer_whose_training_was_cut_off_can_be_suspended(site, only_front, monkeypatch, cut):
    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    save(site / "people/Dan.png", face(8))
    with monkeypatch.context() as patch:
        patch.setattr(bundle, cut, press_ctrl_c)
        assert doorsight("train").exit_code == 1
    with only_front.running():
        assert doorsight("suspend", "Dan").exit_code == 0
        assert only_front.admitted() == {"Ada", "Bo", "Cy"}
        assert doorsight("resume", "Dan").exit_code == 0
        assert only_front.admitted() == {"Ada", "Bo", "Cy", "Dan"}


def test_the_last_member_can_be_removed(only_front):
    with only_front.running():
        for name, left in {"Ada": {"Bo", "Cy"}, "Bo": {"Cy"}, "Cy": set()}.items():
            assert doorsight("remove", name).exit_code == 0
            assert only_front.admitted() == left
        assert doorsight("train").exit_code == doorsight("sync").exit_code == 0
    with only_front.running():
        assert only_front.admitted() == set() and doorsight("sync").exit_code == 0


@pytest.mark.parametrize("gone", ["sightings", "people/Bo.png", "people", "door.bundle"])
def test_someone_can_be_removed_whatever_has_gone(site, only_front, gone):
    save(site / "sightings/1.png", face(1, 1))
    api.train()
    Path(gone).rename(site.parent / "gone")
    with only_front.running():
        assert doorsight("remove", "Bo").exit_code == 0
    assert only_front.admitted() == set(api.inspect("door.bundle").people) == {"Ada", "Cy"}


def test_someone_can_be_removed_and_renamed_without_the_models(club, model_folder, tmp_path):
    models = tmp_path / "models"
    models.symlink_to(model_folder)
    api.train(models=models)
    models.unlink()
    assert doorsight("remove", "Bob Berg").exit_code == doorsight("rename", "Cy Young", "Cy Old").exit_code == 0
    assert api.inspect("door.bundle").people == ["Ada Byrne", "Cy Old"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what a process has written")
def test_a_change_of_access_is_small_at_a_door_and_outlasts_its_restart(club):
    api.set_up_keys("keys", doors=["front"])
    club.train()
    front = Board(club.folder, "front")
    assert front.bundle.stat().st_size > 10_000_000
    with front.daemon() as door:
        door.expect(type="status")
        before = bytes_written(door.process.pid)
        (report,) = api.suspend("Bob Berg").doors
        assert report.ok and 0 < report.sent <= bytes_written(door.process.pid) - before < 100_000
        door.kill()
    with front.daemon() as door:
        assert door.expect(type="status")["bundle"] == report.bundle
    assert front.admitted() == {"Ada Byrne", "Cy Young"}


@pytest.mark.parametrize("words", [["suspend", "Bo"], ["remove", "Bo"], ["rename", "Bo", "Bodil"], ["sync"]])
def test_a_change_of_access_loads_no_library_of_training_or_of_the_page(site, only_front, words):
    (site / "people/access.csv").write_text("name,hours\nAda,Sun\n")
    before = api.inspect("door.bundle").id
    with only_front.running():
        done = subprocess.run([sys.executable, "-c", LIST_IMPORTS, *words], capture_output=True, text=True, check=True)
    imported = set(done.stdout.splitlines()[-1].split())
    assert "doorsight.site.store" in imported and not HEAVY & imported
    assert api.inspect("door.bundle").id != before
