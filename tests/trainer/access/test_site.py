"""Suspending and limiting people, and all that must not lift a ban."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from doorsight.site.access.compare import access_changes
from doorsight.trainer.state.changes import FILE_NAME as LOG
from tests.support.photographs import doorsight

SHEET = "\ufeffName;Hours;Status\r\n*;Mon-Fri 08:00-18:00;\r\nAda;;\r\n\r\n"


@pytest.fixture
def access(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Europe/Berlin")  # it would cache $TZ for later tests
    site.sheet = site.people / "access.csv"
    site.sheet.write_bytes(SHEET.encode())
    (access := api.SiteAccess()).publish()
    return access


def manifest(site):
    return read_manifest(site.bundle)[1]


def test_suspend_and_resume_relearn_nothing_and_leave_the_file_as_it_was(site, access):
    before = manifest(site)
    for name in ("zoë", "Ada", site.odd_name):
        assert access.suspend(name).changed
        assert not access.suspend(name).changed
    assert access.suspended() == set(before.gallery.people)
    assert (manifest(site).files, manifest(site).revision) == (before.files, before.revision + 3)
    for name in before.gallery.people:
        assert access.resume(name).changed
    assert (manifest(site).access, site.sheet.read_bytes()) == (before.access, SHEET.encode())
    assert [change.action for change in api.Site().changes()[-6:]] == ["suspended"] * 3 + ["resumed"] * 3
    assert access.resume("Ada").text == "Ada is not suspended by name."


def test_a_site_without_the_file_gets_one(site):
    assert "copy it there now" in doorsight("suspend", "Zoë", "--bundle", site.bundle).stdout
    site.train()
    assert manifest(site).access.objection("Zoë", "front", None) == "suspended"
    assert manifest(site).access.objection("Ada", "front", None) is None


@pytest.mark.parametrize("edit", [SHEET + "Zoë;;\r\n", SHEET + "Nobody;;\r\n", "no header", ""], ids=range(4))
def test_no_other_edit_goes_out_with_a_suspension_and_no_mistake_holds_it_up(site, access, edit):
    before = manifest(site).access
    site.sheet.write_bytes(edit.encode())
    site.save(site.people / "New" / "1.png", "s09", 0)
    access.suspend("Ada")
    after = manifest(site)
    assert (access.suspended(), after.access.default) == ({"Ada"}, before.default)
    assert "Zoë" not in after.access.people and "New" not in after.gallery.people


def restore_the_file(site):
    site.sheet.write_bytes(SHEET.encode())


def save_over_it(site):
    site.sheet.write_bytes((SHEET + "Ada;Sat;\r\n").encode())


def copy_back_an_unseen_old_file(site):
    save_over_it(site)
    os.utime(site.sheet, (1e9, 1e9))


def edit_an_old_file(site):
    save_over_it(site)


def lose_the_file(site):
    site.sheet.unlink()


def lose_the_log(site):
    restore_the_file(site)
    (site.folder / LOG).unlink()


def lose_the_bundle(site):
    restore_the_file(site)
    site.bundle.unlink()


def lose_the_record(site):
    restore_the_file(site)
    (site.folder / "door.bundle.record.json").unlink()


def rename_the_folder(site):
    restore_the_file(site)
    (site.people / "Zoë").rename(site.people / "Zoe King")


def rename_and_restore(site):
    api.Site().rename("Zoë", "Zoe King")
    restore_the_file(site)


def merge(site):
    api.Site().rename("Zoë", "Ada", same_person=True)
    restore_the_file(site)


def remove_and_reinstate(site):
    api.Site().remove("Zoë")
    restore_the_file(site)
    api.Site().reinstate("Zoë")


def suspend_someone_else_in_an_old_file(site):
    restore_the_file(site)
    api.SiteAccess().set_rows("Ada", [api.Row(hours="Sun")])


MISHAPS = {
    restore_the_file: "Zoë",
    save_over_it: "Zoë",
    copy_back_an_unseen_old_file: "Zoë",
    edit_an_old_file: "Zoë",
    lose_the_file: "Zoë",
    lose_the_log: "Zoë",
    lose_the_bundle: "Zoë",
    lose_the_record: "Zoë",
    rename_the_folder: "Zoe King",
    rename_and_restore: "Zoe King",
    merge: "Ada",
    remove_and_reinstate: "Zoë",
    suspend_someone_else_in_an_old_file: "Zoë",
}


@pytest.mark.parametrize("mishap", MISHAPS, ids=lambda mishap: mishap.__name__)
def test_only_resume_lifts_a_ban(site, access, mishap):
    if mishap is not save_over_it:  # one that was typed is the easier to lift
        site.sheet.write_bytes((SHEET + "Zoë;;suspended\r\n").encode())
        access.publish()
    else:
        access.suspend("Zoë")
    mishap(site)
    site.train()
    access.publish()
    assert access.suspended() == {MISHAPS[mishap]}
    assert manifest(site).access.default
    access.resume(MISHAPS[mishap])
    access.publish()
    assert not access.suspended()


def test_a_later_edit_lifts_only_what_was_typed(site, access):
    site.sheet.write_bytes((SHEET + "Zoë;;suspended\r\n").encode())
    access.publish()
    site.sheet.write_bytes((SHEET + "Zoë;Mon-Fri 08:00-18:00;active\r\n").encode())
    assert "Zoë: resumed" in access.publish().text
    access.suspend(site.odd_name)
    site.sheet.write_bytes((SHEET + "Zoë;Mon-Fri 08:00-18:00;\r\n").encode())
    assert f"{site.odd_name} stays suspended" in access.publish().text
    assert access.suspended() == {site.odd_name}
    assert site.sheet.read_text().count("suspended") == 1


@pytest.mark.parametrize("slow", ["train", "rename", "forget", "backup"])
def test_a_suspension_waits_for_no_slow_change_and_outlasts_it(site, access, slow, tmp_path):
    bans = []

    def meanwhile(*_):
        if not bans:
            with ThreadPoolExecutor(1) as other:
                bans.append(other.submit(api.SiteAccess(patience=0).suspend, "Zoë").result())
                assert "under way" in str(other.submit(api.Site(patience=0).remove, "Ada").exception())
            assert access.suspended() == {"Zoë"}

    club = api.Site()
    if slow == "backup":
        api.backup(tmp_path / "copy", "a passphrase", progress=meanwhile)
        restored = api.SiteAccess(api.restore(tmp_path / "copy", "a passphrase", tmp_path / "restored").path)
        assert (restored.publish().changed, restored.suspended()) == (False, set())
        assert restored.suspend("Ada").changed
    elif slow == "rename":
        club.rename("Zoë", "Zoe King", progress=meanwhile)
    else:
        club.train(meanwhile) if slow == "train" else club.erasure("Ada").carry_out(meanwhile)
    assert bans and access.suspended() == {"Zoe King" if slow == "rename" else "Zoë"}
    assert not access.publish().changed and access.resume(*access.suspended()).changed


def test_a_missing_file_keeps_its_rules_until_that_is_confirmed(site, access):
    access.suspend("Zoë")
    before = manifest(site).access
    with pytest.raises(api.DoorsightError, match="first delete"):
        site.train(unset="access")
    site.sheet.unlink()
    assert "--unset access" in doorsight("train").stdout
    assert manifest(site).access == before
    site.save(site.people / "Guest" / "1.png", "s09", 0)
    with pytest.raises(api.DoorsightError, match="limits for Guest"):
        site.train()
    assert "Zoë: resumed" in doorsight("train", "--unset", "access").stdout
    site.train()
    assert manifest(site).access is None


def test_a_mistake_in_the_file_stops_a_training_but_no_removal(site, access):
    before = site.bundle.read_bytes()
    site.sheet.write_bytes((SHEET + "Zoey;;suspended\r\n").encode())
    with pytest.raises(api.DoorsightError, match="row 5: no one is called 'Zoey'"):
        site.train()
    assert site.bundle.read_bytes() == before
    api.Site().remove("Zoë")
    assert manifest(site).access.default and "Zoë" not in manifest(site).gallery.people


def test_a_folder_that_was_renamed_and_not_yet_trained_counts_for_the_old_key(site, access):
    (site.people / "Zoë").rename(site.people / "Zoe King")
    site.sheet.write_bytes((SHEET + "Zoe King;Sun;\r\n").encode())
    access.publish()
    access.suspend("Zoe King")
    assert (access.suspended(), manifest(site).access.people["Zoë"][0].schedule.hours) == ({"Zoë"}, ("Sun",))
    site.train()
    assert access.suspended() == {"Zoe King"}


def test_a_table_that_is_not_read_is_pointed_out(site, access):
    os.utime(site.sheet, (1e9, 1e9))
    assert not access.publish().text
    for table in (site.people / "Access.xlsx", site.folder / "access.csv"):
        table.write_bytes(b"name")
        assert f"{table} is not read" in access.publish().text


def test_each_bundle_of_the_site_gets_the_suspension(site, access):
    api.train(output="side.bundle", features="pixels", cropped=True, liveness=False)
    access.suspend("Ada")
    assert api.SiteAccess("side.bundle").suspended() == {"Ada"}
    access.resume("Ada")
    assert not api.SiteAccess("side.bundle").suspended()


def test_setting_rows_keeps_a_suspension_and_everyone_elses_lines(site, access):
    api.set_up_keys("keys", doors=["front", "shop"])
    access.suspend("Zoë")
    before = site.sheet.read_bytes()
    for row in (api.Row(doors="shed"), api.Row(hours="9:00-5:00"), api.Row(last_day="03/04/2027")):
        with pytest.raises(api.DoorsightError, match="Nothing is changed"):
            access.set_rows("Zoë", [row])
    assert site.sheet.read_bytes() == before
    rows = [api.Row("shop", "Tue 06:00-08:00; Sat 09:00-10:00"), api.Row(last_day="2099-03-07")]
    access.set_rows("Zoë", rows)
    assert (access.rows()["Zoë"], access.suspended()) == (rows, {"Zoë"})
    assert SHEET.partition("\r\n")[2].encode() in site.sheet.read_bytes()
    assert manifest(site).access.people["Zoë"][1].schedule.last_day == date(2099, 3, 7)
    access.set_rows("Zoë", [])
    assert ("Zoë" in access.rows(), access.suspended()) == (False, {"Zoë"})


def test_the_zone_stays_when_the_laptop_travels_and_a_site_that_depends_on_the_clock_is_warned(site, access):
    assert "Times are in the zone Asia/Tokyo" in doorsight("access", "--timezone", "Asia/Tokyo").stdout
    site.sheet.write_text("name,hours\n*,Mon\n")
    assert "has lost the time" in doorsight("train").stdout
    assert manifest(site).access.timezone == "Asia/Tokyo"
    with pytest.raises(api.DoorsightError, match="not a time zone"):
        access.set_timezone("Tokio")


def test_who_gains_and_loses_at_a_door(site, access):
    def changes(name, *rows, door="front"):
        before = manifest(site)
        access.set_rows(name, rows)
        found = access_changes(before, manifest(site), door)
        return found.gain, found.lose, found.shut_out

    assert changes("Zoë", api.Row(hours="Mon-Wed 08:00-18:00"), api.Row(hours="Thu,Fri 08:00-18:00")) == ([], [], [])
    assert changes("Zoë", api.Row(hours="Sun 22:00-09:00")) == (["Zoë"], ["Zoë"], [])
    assert changes("Zoë", api.Row(hours="Mon 01:00-02:00")) == ([], ["Zoë"], [])
    assert changes("Ada", api.Row(doors="front", last_day="2099-01-01")) == ([], ["Ada"], [])
    assert changes("Ada", api.Row(doors="front", last_day="2099-01-02")) == (["Ada"], [], [])
    assert changes("Ada", api.Row(doors="back")) == ([], ["Ada"], ["Ada"])
    before = manifest(site)
    api.Site().rename("Zoë", "Zoe King")
    assert access_changes(before, manifest(site), "front") == access_changes(before, before, "front")


def test_a_site_that_was_restored_knows_of_a_ban_by_the_doors_bundle(site, access, tmp_path):
    old = api.SiteAccess(shutil.copytree(site.folder, tmp_path / "old"))
    access.suspend("Zoë")
    at_door = manifest(site)
    access.resume("Zoë")
    assert (old.unlifted(at_door), access.unlifted(at_door)) == (["Zoë"], [])


def test_everyday_work_loads_no_library_that_it_does_not_need(site, access):
    script = "import sys, doorsight; {}; print(*sorted({{*{}}} & sys.modules.keys()))"
    for work, heavy in (
        ("doorsight.suspend('Ada')", ["flask", "onnx", "scipy", "sklearn"]),
        ("doorsight.Site", ["flask", "onnx", "sklearn"]),
        ("list(doorsight.history())", ["av", "cv2", "onnx", "onnxruntime", "scipy", "sklearn"]),
    ):
        assert subprocess.check_output([sys.executable, "-c", script.format(work, heavy)], text=True).split() == []
