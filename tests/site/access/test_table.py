"""access.csv only proposes: no edit of it, and no old copy, gives anyone more without a yes."""

import pytest

import doorsight as api
from tests.support.photographs import doorsight

HEADER = "name,status,doors,hours,from,until"
EXPIRED = "2020-01-31"
ALL = {"Ada", "Bo", "Cy"}
WITHOUT_BO = {"Ada", "Cy"}


@pytest.fixture
def save(club):
    def save(*rows, newline="\n", flags=()):
        club.table.write_bytes(newline.join([HEADER, *rows]).encode())
        return doorsight("access", *flags)

    return save


def test_what_narrows_applies_at_once_and_what_widens_waits(club, save):
    assert save("Bo,,,Tue", "Cy,,,Tue").exit_code == 0
    assert club.admitted() == {"Ada"}
    for result in (save("Ada,suspended", "Bo,,,Mon-Tue", "Cy,,,Tue"), doorsight("access"), doorsight("train")):
        assert (result.exit_code, club.admitted()) == (1, set())
        assert "Bo would gain access" in result.output
    assert doorsight("access", "--yes").exit_code == 0
    assert club.admitted() == {"Bo"}


def test_a_newcomers_first_rules_need_no_yes(club, save):
    save("*,,,Tue")
    club.add_photo("Dan")
    assert save("*,,,Tue", "Dan,,,Mon").exit_code == 0
    assert doorsight("train").exit_code == 0
    assert club.admitted() == {"Dan"}


def test_a_declined_proposal_is_not_made_again(club, save):
    save("Bo,,,Tue")
    save("Bo,,,Mon")
    access = api.SiteAccess()
    access.publish(no=access.publish().proposals)
    assert (access.publish(yes=True).proposals, club.admitted()) == ([], WITHOUT_BO)


def test_doorsight_never_writes_the_table(club, save):
    save("Bo,,,Tue")
    before = club.table.read_bytes()
    api.suspend("Ada")
    api.SiteAccess().set_rows("Cy", [api.Row(hours="Wed")])
    api.Site().rename("Bo", "Robert")
    club.train()
    assert (club.table.read_bytes(), club.admitted(), club.admitted("2099-03-03 12:00")) == (before, set(), {"Robert"})


def test_dates_that_were_given_elsewhere_outlast_a_spreadsheet_that_was_left_open(club, save):
    save("Ada,,,Mon")
    api.SiteAccess().set_rows("Bo", [api.Row(last_day=EXPIRED)])
    assert save("Ada,,,Mon", "Cy,,,Mon", flags=["--yes"]).exit_code == 0
    assert club.admitted() == WITHOUT_BO


def test_a_typed_suspension_outlasts_a_spreadsheet_that_was_left_open(club, save):
    save("Ada,,,Mon", "Bo,suspended")
    result = save("Ada,,,Mon", newline="\r\n")
    assert (result.exit_code, club.admitted()) == (1, WITHOUT_BO)
    assert "Bo would no longer be suspended" in result.output


def test_deleting_a_row_with_an_end_date_waits_for_a_yes(club, save):
    save("Ada,,,Mon", f"Bo,,,,,{EXPIRED}")
    assert (save("Ada,,,Mon").exit_code, club.admitted()) == (1, WITHOUT_BO)
    assert (doorsight("access", "--yes").exit_code, club.admitted()) == (0, ALL)


@pytest.mark.parametrize("status", ["active", ""])
def test_ending_a_typed_suspension_keeps_a_guests_dates(club, save, status):
    save(f"Bo,,,,,{EXPIRED}", "Bo,suspended")
    save(f"Bo,,,,,{EXPIRED}", f"Bo,{status}", flags=["--yes"])
    assert (api.SiteAccess().suspended(), club.admitted()) == (set(), WITHOUT_BO)


def test_a_row_that_was_added_during_a_suspension_holds_from_its_end(club):
    api.suspend("Bo")
    club.table.write_text(f"{HEADER}\nBo,,,Tue")
    api.resume("Bo")
    assert (club.admitted(), club.admitted("2099-03-03 12:00")) == (WITHOUT_BO, ALL)


def test_resume_says_when_a_rows_dates_still_keep_them_out(club, save):
    save(f"Bo,suspended,,,2020-01-01,{EXPIRED}")
    assert "no longer suspended, but can't enter now" in doorsight("resume", "Bo").stdout
    assert club.admitted() == WITHOUT_BO


def test_dates_stay_readable_when_the_guest_who_showed_their_order_is_erased(club, save):
    save("Ada,,,,,25/03/2099", "Bo,,,,,03/04/2099")
    api.forget("Ada", bundles=["door.bundle"])
    assert save("Bo,,,,,03/04/2099", "Cy,,,Tue").exit_code == 0
    assert (club.admitted("2099-04-03 12:00"), club.admitted("2099-04-04 12:00")) == ({"Bo"}, set())


@pytest.mark.parametrize("name", ["access (1).csv", "access - Sheet1.csv"])
def test_a_download_under_another_name_is_pointed_out(club, save, name):
    (club.people / name).write_text(f"{HEADER}\nBo,suspended")
    assert f"{name} is not read" in save("Ada,,,Mon").output


def test_a_missing_table_keeps_its_rules_until_they_are_dropped(club, save):
    save("Bo,,,Tue")
    club.table.unlink()
    assert "--unset access" in doorsight("access", "--yes").output
    assert club.admitted() == WITHOUT_BO
    doorsight("train", "--unset", "access", "--yes")
    assert club.admitted() == ALL


def test_a_mistake_in_the_table_holds_up_no_suspension_and_no_removal(club, save):
    assert save("Nobody,suspended").exit_code == 1
    assert doorsight("suspend", "Ada").exit_code == 0
    assert doorsight("remove", "Bo").exit_code == 0
    assert club.admitted() == {"Cy"}


def test_a_rule_for_a_revoked_door_stays_readable_and_opens_no_other(club, save):
    api.set_up_keys("keys", doors=["front", "bike shed"])
    save("Bo,,bike shed")
    api.set_up_keys("keys", revoke=["bike shed"])
    assert save("Bo,,bike shed,Mon", "Cy,,front").exit_code == 0
    club.train()
    assert api.SiteAccess().rows()["Bo"] == [api.Row("bike shed", "Mon")]
    assert club.admitted() == WITHOUT_BO
