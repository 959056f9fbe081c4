"""`doorsight roster`: what a membership system's export may change, and what it may not."""

import os
import pty
import subprocess
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

import doorsight as api
from doorsight.site.access.roster import apply_roster
from doorsight.site.opening import open_site
from doorsight.site.people import everyone
from doorsight.site.store import Outdated
from tests.support import programs
from tests.support.doors import Board, pixel_site
from tests.support.photographs import doorsight, refusal

HEADER = "No,Name,Status,Expires,Card,Email"
FLAGS = ["--number", "No", "--name", "Name", "--status", "Status", "--good", "Active"]
FLAGS += ["--until", "Expires", "--card", "Card"]
ADA, BO, CY = "1,Ada,Active", "2,Bo,Active", "3,Cy,Active"
ALL = {"Ada", "Bo", "Cy"}


def export(*rows, encoding="utf-8"):
    file = Path("members.csv")
    file.write_text("\n".join([HEADER, *rows]), encoding=encoding)
    return file


def roster(*rows, flags=()):
    return doorsight("roster", export(*rows), *flags)


def people():
    return {person.name: person for person in everyone(open_site(".")).values()}


@pytest.fixture
def members(club):
    assert roster(ADA, BO, CY, flags=FLAGS).exit_code == 0
    return club


def test_a_weekly_run_lapses_and_restores_with_no_question(members):
    result = roster(ADA, "2,Bo,Lapsed")
    assert (result.exit_code, members.admitted()) == (0, {"Ada"})
    assert "Lose: Bo (Lapsed), Cy (not in the roster)." in result.stdout
    result = roster(ADA, "0002,BO,ACTIVE")
    assert (result.exit_code, members.admitted()) == (0, {"Ada", "Bo"})
    assert "Gain: Bo (restored)." in result.stdout
    assert list(map(str, api.Site().changes()[-3:])) == [
        "Bo: lapsed (Lapsed)",
        "Cy: lapsed (not in the roster)",
        "Bo: restored",
    ]


def test_an_export_is_taken_as_it_comes(club):
    club.add_photo("Jiří Dvořák")
    club.add_photo("Šárka Černá", 11)
    club.train()
    rows = [
        "Členové klubu",
        "Číslo;Příjmení;Jméno;Stav;Platnost do;Telefon",
        "1;Dvořák;Jiří;Aktivní;21.3.2099.;601",
        "2;Černá;Šárka;Lapsed;1.1.2026.;602",
        "3;Růžička;Zdeněk;Aktivní;;603",
        "Celkem;;;;;",
    ]
    Path("club.csv").write_bytes("\r\n".join(rows).encode("cp1250"))
    assert "--number 'Číslo' --name 'Jméno' --name 'Příjmení' --status Stav --good 'Aktivní'" in refusal(
        doorsight("roster", "club.csv")
    )
    result = api.roster(
        "club.csv", number="Číslo", name=["Jméno", "Příjmení"], status="Stav", good="Aktivní", until="Platnost do"
    )
    assert (result.ok, result.preview.join, result.preview.without_photo) == (True, *[["Zdeněk Růžička"]] * 2)
    assert "was read as" in str(result.preview)
    assert club.admitted("2099-03-21 23:59") == ALL | {"Jiří Dvořák"}
    assert club.admitted("2099-03-22 00:00") == ALL


def test_a_workbook_says_the_same_as_its_csv(club):
    roster("001,Ada,Active,2099-03-01T23:59:59Z,4711", flags=FLAGS)
    workbook = openpyxl.Workbook()
    workbook.active.append(HEADER.split(","))
    workbook.active.append([1, "Ada", "Active", datetime(2099, 3, 1, 18, 30), 4711])
    workbook.save("members.xlsx")
    assert api.roster("members.xlsx").preview.updates == []
    assert (people()["Ada"].paid_until, people()["Ada"].card) == (date(2099, 3, 1), "4711")


def test_at_a_terminal_it_asks_for_the_columns_once(club):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n\n9\n\n\n0\n1 3\n")
    command = programs.doorsight("roster", export(ADA, "2,Bo,Lapsed", "3,Cy,Life"))
    printed = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True, timeout=60).stdout
    os.close(keyboard)
    os.close(terminal)
    assert "Type one number from the list" in printed
    assert club.admitted() == {"Ada", "Cy"}
    assert roster(ADA, BO, "3,Cy,Life").exit_code == 0
    assert club.admitted() == ALL


def test_a_status_is_not_overlooked_for_want_of_a_flag(club):
    assert "--status Status --good Active" in refusal(roster(ADA, "2,Bo,Lapsed", flags=FLAGS[:4]))
    assert roster(ADA, "2,Bo,Lapsed", flags=[*FLAGS[:4], "--status", "", "--until", ""]).exit_code == 0
    assert club.admitted() == ALL


def test_it_touches_no_suspension_removal_or_hours(members):
    api.suspend("Ada")
    api.Site().remove("Bo")
    api.SiteAccess().set_rows("Cy", [api.Row(hours="Tue")])
    roster("1,Ada,Lapsed", "2,Bo,Lapsed", CY)
    assert "stays suspended" in roster(ADA, BO, "3,Cy,Active,2099-03-03").stdout
    assert members.admitted() == set()
    assert members.admitted("2099-03-03 12:00") == {"Cy"}
    assert members.admitted("2099-03-10 12:00") == set()
    assert people().keys() == ALL


def test_resuming_does_not_end_a_lapse(members):
    api.suspend("Bo")
    roster(ADA, CY)
    assert "membership lapsed" in doorsight("resume", "Bo").stdout
    assert members.admitted() == {"Ada", "Cy"}


def test_someone_who_was_never_in_a_roster_never_lapses(club):
    assert "never lapse: Bo, Cy." in roster(ADA, flags=FLAGS).stdout
    assert club.admitted() == ALL


def test_a_joiner_waits_for_a_photo_and_an_untrained_photo_gets_its_row(members):
    members.add_photo("Eve", 11)
    result = roster(ADA, BO, CY, "4,Dan,Active", "5,Eve,Lapsed", "6,Flo,Lapsed")
    assert "Wait for a photo: Dan." in result.stdout
    members.train()
    assert members.admitted() == ALL
    members.add_photo("Dan")
    members.train()
    assert members.admitted() == ALL | {"Dan"}
    assert {name: each.number for name, each in people().items() if name not in ALL} == {"Dan": "4", "Eve": "5"}


def test_two_rows_of_one_name_match_no_one(club):
    result = roster(ADA, "2,Bo,Active", "7,Bo,Active", flags=FLAGS)
    assert "never lapse: Bo, Cy." in result.stdout
    assert [people()[name].number for name in ("Bo", "Bo (2)", "Bo (7)")] == [None, "2", "7"]
    assert doorsight("rename", "Bo", "Bo (7)", "--same-person").exit_code == 0
    roster(ADA, "2,Bo,Active", "7,Bo,Lapsed")
    assert club.admitted() == {"Ada", "Cy"}


def test_a_known_name_under_another_number_is_another_person_until_they_are_merged(members):
    roster(ADA, "17,Bo,Active", CY, flags=["--yes"])
    members.train()
    assert members.admitted() == {"Ada", "Cy"}
    assert doorsight("rename", "Bo", "Bo (17)", "--same-person").exit_code == 0
    assert "Nothing has changed" in roster(ADA, "17,Bo,Active", CY).stdout
    assert members.admitted() == {"Ada", "Bo (17)", "Cy"}


def test_a_number_that_has_passed_to_someone_else_gives_no_key(members):
    result = roster(ADA, "2,Dan,Active", CY, flags=["--yes"])
    assert "gives Bo's number, 2, to Dan" in result.stdout
    assert (members.admitted(), people().keys()) == ({"Ada", "Cy"}, ALL)
    api.Site().remove("Bo")
    roster(ADA, "2,Dan,Active", CY)
    assert (members.admitted(), people()["Dan"].number, people()["Bo"].number) == ({"Ada", "Cy"}, "2", None)


def test_new_numbers_for_everyone_are_matched_only_when_asked(members):
    rows = "2,Ada,Active", "1,Bo,Lapsed", "30,Cy,Active"
    assert "Nothing is changed" in refusal(roster(*rows))
    assert "Nothing is changed" in refusal(roster(*rows, flags=["--renumber"]))
    assert roster(*rows, flags=["--renumber", "--yes"]).exit_code == 0
    assert {name: person.number for name, person in people().items()} == {"Ada": "2", "Bo": "1", "Cy": "30"}
    assert members.admitted() == {"Ada", "Cy"}


def test_a_new_name_waits_for_a_yes_and_holds_up_no_lapse(members):
    roster("1,Ada,Lapsed", BO, CY)
    rows = "1,Ada King,Active", BO
    assert "All is in force but" in refusal(roster(*rows))
    assert members.admitted() == {"Bo"}
    assert roster(*rows, flags=["--yes"]).exit_code == 0
    assert members.admitted() == {"Ada King", "Bo"}
    assert (members.people / "Ada King.png").exists()


def test_a_name_that_was_given_at_the_site_stays(members):
    api.Site().rename("Bo", "Robert")
    assert "Nothing has changed" in roster(ADA, BO, CY).stdout
    assert "Robert" in members.admitted()


def test_a_file_that_would_lapse_many_needs_a_yes(club):
    others = [f"{number},Member {number},Active" for number in range(4, 51)]
    roster(ADA, BO, CY, *others, flags=FLAGS)
    result = roster(*others[3:])
    assert (result.exit_code, club.admitted()) == (1, ALL)
    assert "6 of 50 members would lapse" in result.stdout
    assert roster(*others[2:], flags=["--dry-run"]).exit_code == 0
    assert club.admitted() == ALL
    assert api.roster(export(*others[3:]), yes=lambda preview: "Ada" in preview.lose).ok
    assert club.admitted() == set()


def test_an_older_roster_gives_nothing_back_without_a_yes(members):
    roster(ADA, CY)
    result = api.roster(export(CY, BO, ADA))
    assert (result.ok, result.sync, members.admitted()) == (False, None, {"Ada", "Cy"})
    assert roster(ADA, BO, CY, flags=["--yes"]).exit_code == 0
    assert members.admitted() == ALL


def test_an_old_export_that_was_never_seen_is_known_by_its_dates(members):
    roster(f"{ADA},2099-12-31", "2,Bo,Lapsed", f"{CY},2099-12-31")
    result = roster(f"{ADA},2099-06-30", BO, f"{CY},2099-06-30")
    assert (result.exit_code, members.admitted()) == (1, {"Ada", "Cy"})
    assert "2 end dates would move back" in result.stdout


def test_a_file_that_was_cut_off_lifts_no_end_date(members):
    roster(ADA, BO, f"{CY},2020-01-31")
    assert roster(ADA, BO, f"{CY},,99").exit_code == 1
    assert members.admitted() == {"Ada", "Bo"}


def test_an_erased_member_who_is_still_in_the_export_gets_no_key(members):
    api.forget("Bo", bundles=["door.bundle"])
    assert "Wait for a photo: Bo." in roster(ADA, BO, CY).stdout
    members.train()
    assert members.admitted() == {"Ada", "Cy"}


def test_a_card_is_kept_and_never_shown(members):
    result = roster(f"{ADA},,00471108,ada@example.org", BO, CY)
    preview = api.roster("members.csv").preview
    assert people()["Ada"].card == "00471108"
    assert "471108" not in result.output + repr(preview) + repr(api.Site().changes())
    assert b"example.org" not in (members.folder / "site.sqlite").read_bytes()


def test_those_who_share_a_card_are_named(members):
    assert "share a card" not in roster(f"{ADA},,4711", f"{BO},,4712", CY).stdout
    result = roster(f"{ADA},,4711", f"{BO},,004711", "3,Cy,Lapsed,,4711")
    assert "takes them for one: Ada and Bo." in result.stdout
    assert "4711" not in result.output


def test_an_order_of_dates_is_remembered_and_checked(members):
    assert "--dates" in refusal(roster(f"{ADA},03/04/2099", BO, CY))
    roster(f"{ADA},03/04/2099", BO, CY, flags=["--dates", "day-first"])
    roster(f"{ADA},03/05/2099", BO, CY)
    assert people()["Ada"].paid_until == date(2099, 5, 3)
    assert "have the month first" in refusal(roster(f"{ADA},03/12/2099", f"{BO},03/25/2099", CY))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("2,#N/A,Active", "error #N/A"),
        ("2,Bo,Active,#REF!", "error #REF!"),
        ("2,Bo,Active,27/03/21", "ambiguous"),
        ("2,Bo,Active,21/3/2570", "out of range"),
        ("1,Bo,Active", "in row 2 too"),
        ("1.23457E+11,Bo,Active", "rounded"),
        ("2,Berg, Bo,Active,,,bo@example.org", "more cells"),
    ],
)
def test_a_cell_that_is_unclear_names_its_row_and_changes_nothing(members, row, words):
    before = people()
    sentence = refusal(roster(ADA, row))
    assert "row 3" in sentence and words in sentence
    assert people() == before


@pytest.mark.parametrize("name", ["Ji?í", "../Dan", "former", "D" * 101])
def test_a_name_that_no_one_can_have_leaves_out_only_its_row(members, name):
    assert "Row 4 is left out" in roster(ADA, BO, f"4,{name},Active").stdout
    assert (people().keys(), members.admitted()) == (ALL, {"Ada", "Bo"})


def test_a_preview_that_is_out_of_date_is_not_applied(members):
    preview = api.roster(export(ADA, BO), dry_run=True).preview
    roster("1,Ada,Lapsed", BO, CY)
    with pytest.raises(Outdated):
        apply_roster(open_site("."), preview, is_confirmed=True)
    assert members.admitted() == {"Bo", "Cy"}


def test_it_goes_to_the_doors_at_once_and_fails_until_they_have_it(tmp_path, monkeypatch):
    monkeypatch.chdir(pixel_site(tmp_path / "site", doors=["front"]))
    board = Board(Path.cwd(), "front")
    assert "front" in refusal(roster(ADA, "2,Bo,Lapsed", flags=FLAGS))
    with board.running():
        result = api.roster("members.csv")
    assert (result.ok, [door.state for door in result.sync.doors]) == (True, ["current"])


def test_a_lapse_outlasts_a_merger_also_when_its_number_has_passed_on(members):
    members.add_photo("Guest")
    members.train()
    roster("2,Ada,Active", "30,Cy,Active", flags=["--renumber", "--yes"])
    assert members.admitted() == {"Ada", "Cy", "Guest"}
    assert doorsight("rename", "Bo", "Guest", "--same-person").exit_code == 0
    assert members.admitted() == {"Ada", "Cy"}
