"""Suspending and limiting people, and all that must not lift a ban."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from doorsight.export.bundle import save_bundle
from doorsight.site.access.compare import access_changes
from tests.support.photographs import doorsight

TABLE = "name,status,hours\n*,,Mon-Fri 08:00-18:00\n"


@pytest.fixture
def access(club):
    club.table.write_text(TABLE)
    access = api.SiteAccess()
    access.publish()
    return access


def test_suspend_and_resume_relearn_nothing(club, access):
    before = read_manifest(club.bundle)[1]
    assert access.suspend("bo").changed
    assert not access.suspend("Bo").changed
    assert (club.admitted(), read_manifest(club.bundle)[1].files) == ({"Ada", "Cy"}, before.files)
    assert access.resume("Bo").changed
    assert club.policy == before.policy
    assert [change.action for change in api.Site().changes()[-2:]] == ["suspended", "resumed"]


@pytest.mark.parametrize("edit", [TABLE + "Bo,,Tue\n", TABLE + "Nobody\n", "no header", ""], ids=range(4))
def test_no_other_edit_goes_out_with_a_suspension(club, access, edit):
    club.table.write_text(edit)
    club.add_photo("Dan")
    access.suspend("Ada")
    assert (club.admitted(), club.admitted("2099-03-02 07:00")) == ({"Bo", "Cy"}, set())


def rename_the_photo(club):
    (club.people / "Bo.png").rename(club.people / "Robert.png")


def remove_and_reinstate(club):
    api.Site().remove("Bo")
    api.Site().reinstate("Bo")


MISHAPS = {
    "nothing else": (lambda club: None, "Bo"),
    "the table is lost": (lambda club: club.table.unlink(), "Bo"),
    "the bundle is lost": (lambda club: club.bundle.unlink(), "Bo"),
    "the photo is renamed": (rename_the_photo, "Robert"),
    "a new name": (lambda club: api.Site().rename("Bo", "Robert"), "Robert"),
    "a merger": (lambda club: api.Site().rename("Bo", "Ada", same_person=True), "Ada"),
    "removal": (remove_and_reinstate, "Bo"),
}


@pytest.mark.parametrize("is_typed", [True, False], ids=["typed", "by command"])
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_ban_outlasts_an_old_table_and_a_mishap(club, access, mishap, is_typed):
    if is_typed:
        club.table.write_text(TABLE + "Bo,suspended\n")
        access.publish()
    else:
        access.suspend("Bo")
    club.table.write_text(TABLE)
    happen, name = MISHAPS[mishap]
    happen(club)
    doorsight("train")
    assert club.policy.ids.keys() - club.admitted() == {name}
    access.resume(name)
    assert club.policy.ids.keys() == club.admitted()


def test_a_ban_outlasts_the_loss_of_the_record(club, access):
    access.suspend("Bo")
    (club.folder / "site.sqlite").unlink()
    api.train(features="pixels", cropped=True, liveness=False, threads=1)
    assert club.admitted() == {"Ada", "Cy"}


def test_a_suspension_waits_for_no_training_and_outlasts_it(club, access):
    bans = []

    def meanwhile(*_):
        if not bans:
            with ThreadPoolExecutor(1) as other:
                bans.append(other.submit(api.SiteAccess().suspend, "Bo").result(timeout=30))
            assert club.admitted() == {"Ada", "Cy"}

    club.add_photo("Dan")
    api.Site().train(meanwhile)
    assert bans and club.admitted() == {"Ada", "Cy", "Dan"}


def test_a_newcomer_is_suspended_after_a_training_that_was_cut_off_at_its_bundle(club, monkeypatch):
    def save_and_stop(*arguments):
        save_bundle(*arguments)
        raise KeyboardInterrupt

    club.add_photo("Dan")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("doorsight.site.bundle.save_bundle", save_and_stop)
        club.train()
    assert "Dan" in club.admitted()
    assert doorsight("suspend", "Dan").exit_code == 0
    assert club.admitted() == {"Ada", "Bo", "Cy"}


def test_everyone_can_be_removed_with_their_photos_gone(club):
    shutil.rmtree(club.people)
    for name, left in (("Ada", {"Bo", "Cy"}), ("Bo", {"Cy"}), ("Cy", set())):
        assert doorsight("remove", name).exit_code == 0
        assert club.admitted() == left


def test_older_keys_that_are_put_back_make_no_door_drop_out(club):
    api.set_up_keys("keys", doors=["front"])
    shutil.copytree("keys", "older")
    api.set_up_keys("keys", doors=["back"])
    api.suspend("Ada")
    shutil.rmtree("keys")
    shutil.move("older", "keys")
    result = api.suspend("Bo")
    assert not result.ok and "back" in result.failure


def test_each_bundle_of_the_site_gets_a_suspension(club, access):
    api.train(output="side.bundle", features="pixels", cropped=True, liveness=False, threads=1)
    access.suspend("Ada")
    policy = read_manifest(club.folder / "side.bundle")[1].policy
    assert policy.objection(policy.ids["Ada"], "front", None) == "suspended"


def test_setting_rows_keeps_a_suspension_and_refuses_what_is_unclear(club, access):
    api.set_up_keys("keys", doors=["front", "shop"])
    access.suspend("Bo")
    unclear = [api.Row(doors="shed"), api.Row(hours="9:00-5:00")]
    unclear += [api.Row(last_day=day) for day in ("03/04/2027", "01/09/27", "0027-09-01")]
    for row in unclear:
        with pytest.raises(api.DoorsightError, match="Nothing is changed"):
            access.set_rows("Bo", [row])
    assert "in the past" in access.set_rows("Bo", [api.Row(last_day="2020-09-01")]).text
    rows = [api.Row("shop", "Tue 06:00-08:00; Sat 09:00-10:00"), api.Row(last_day="2099-03-07")]
    access.set_rows("Bo", rows)
    assert (access.rows()["Bo"], access.suspended()) == (rows, {"Bo"})


def test_the_zone_stays_when_the_laptop_travels(club, access):
    assert "Times are in the zone Asia/Tokyo" in doorsight("access", "--timezone", "Asia/Tokyo").stdout
    club.train()
    assert club.policy.timezone == "Asia/Tokyo"
    with pytest.raises(api.DoorsightError, match="not a time zone"):
        access.set_timezone("Tokio")


def test_who_gains_and_loses_at_a_door(club, access):
    bo = [club.policy.ids["Bo"]]

    def changes(*rows):
        before = club.policy
        access.set_rows("Bo", rows)
        found = access_changes(before, club.policy, "front")
        return found.gain, found.lose, found.shut_out

    assert changes(api.Row(hours="Mon-Wed 08:00-18:00"), api.Row(hours="Thu,Fri 08:00-18:00")) == ([], [], [])
    assert changes(api.Row(hours="Sun 22:00-09:00")) == (bo, bo, [])
    assert changes(api.Row(hours="Mon 01:00-02:00")) == ([], bo, [])
    assert changes(api.Row(doors="front", last_day="2099-01-01")) == (bo, bo, [])
    assert changes(api.Row(doors="front", last_day="2099-01-02")) == (bo, [], [])
    assert changes(api.Row(doors="back")) == ([], bo, bo)


@pytest.mark.parametrize("work", ["suspend('Ada')", "roster('members.csv', number='no', name='name')"])
def test_everyday_work_loads_no_library_of_training(club, access, work):
    (club.folder / "members.csv").write_text("no,name\n1,Ada\n")
    script = f"import sys, doorsight; doorsight.{work}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"flask", "onnx", "scipy", "sklearn"}.intersection(loaded)
