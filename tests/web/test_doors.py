"""Doors, History and access on a phone's screen, with real daemons and a real relay."""

import re
import shutil
import subprocess
from dataclasses import replace
from datetime import datetime, timezone

import pytest

import doorsight as api
from doorsight.edge.bus import reports
from doorsight.site.access.rules import Row
from doorsight.web.history import ENTRIES_SHOWN
from doorsight.web.web import name_handle
from tests.support.cameras import MjpegCamera
from tests.support.doors import MEMBERS, Board, pixel_site, visitors_camera
from tests.support.page import PHONE, Operator, expect, fits, follow, press, reviewing, told
from tests.support.programs import ffmpeg, free_port, wait_for
from tests.support.sites import holders, png

BACK = "back <i>& yard"


@pytest.fixture
def folder(tmp_path):
    return pixel_site(tmp_path / "site", ("front", BACK))


def door(page, name):
    return page.get_by_role("form", name=name)


def test_a_suspension_stays_pending_on_every_tab_until_the_door_has_it(browser, folder, little_patience):
    front, back = Board(folder, "front"), Board(folder, BACK)
    with front.running(), reviewing(browser, folder / "door.bundle", viewport=PHONE) as page:
        with back.running():
            expect(page.locator(".door .tag")).to_have_text(["Up to date"] * 2)
        expect(door(page, BACK)).to_contain_text("Can't be reached")
        assert fits(page)

        follow(page, "People")
        follow(page, "Bo")
        press(page, "Suspend")
        told(page, "Suspended Bo")
        expect(page.locator("#status.bad")).to_contain_text(f"Not in force at {BACK}")
        assert api.SiteAccess(folder).suspended() == {"Bo"}
        for tab in ("Questions", "History", "People"):
            follow(page, tab)
            expect(page.locator("h1")).to_have_text(tab)
            expect(page.locator("#pending")).to_contain_text(f"Bo can still enter at {BACK}")
            assert fits(page)
        expect(page.get_by_role("link", name="Bo Suspended")).to_be_visible()

        with back.running():
            expect(page.locator("#pending .banner")).to_have_count(0)
            follow(page, "Bo")
            press(page, "Resume")
            expect(page.locator("#status.good")).to_contain_text(f"In force at {BACK} and front")
        follow(page, "Doors")
        press(page, "Sync now")
        expect(page.locator("#toast .bad")).to_contain_text(f"Not done at {BACK}")


def test_opening_the_live_view_and_their_traces_in_history(browser, folder, tmp_path, little_patience):
    front = Board(folder, "front")
    Board(folder, BACK)
    with reviewing(browser, folder / "door.bundle", viewport=PHONE) as page:
        with front.running(), front.relay():
            wait_for(lambda: api.Doors(folder).sync(fetch=False).doors[1].relays, "the relay reported")
            for name in (BACK, "front"):
                press(door(page, name), "Open…")
                press(page, "Open now")
                if name == BACK:
                    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("was not opened")
                    press(page, "Cancel")
            told(page, "Opened front")
            assert front.times_opened == 1
            press(door(page, "front"), "Live view")
            expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("plugged in")

        with visitors_camera(tmp_path) as camera, front.running(camera):
            expect(page.locator("#in-view")).to_contain_text("Ada")
            expect(page.locator("#view img")).not_to_have_js_property("naturalWidth", 0)
            assert fits(page)
            with page.expect_request("**/stop-looking"):
                press(page, "Close")
            follow(page, "History")
            expect(page.locator(".entries")).to_contain_text("Opened by hand")
            expect(page.locator(".entries")).to_contain_text("The live view was watched")
        assert not list(folder.rglob("*.jpg"))


def test_hours_and_guest_dates(browser, folder):
    access = api.SiteAccess(folder)
    with reviewing(browser, folder / "door.bundle", "people", viewport=PHONE) as page:
        follow(page, "Hours for everyone")
        press(page, "Set hours or dates…")
        page.get_by_label("Hours").fill("9-5")
        press(page, "Save")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Nothing is changed")
        page.get_by_label("Hours").fill("Mon-Sun 07:00-23:00")
        press(page, "Save")
        told(page, "Changed the access of everyone")
        expect(page.locator("#status.warn")).to_contain_text("A door needs a copy of door.bundle")

        follow(page, "All people")
        follow(page, "Cy")
        press(page, "Set hours or dates…")
        page.get_by_label("Only some").check()
        press(page, "Save")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("at least one door")
        page.get_by_label(BACK).check()
        page.get_by_label("First day").fill("2047-03-01")
        page.get_by_label("Last day").fill("2047-03-07")
        assert fits(page)
        press(page, "Save")
        expect(page.locator("#person .tag").first).to_have_text("Until 7 March 2047")
        assert access.rows()["Cy"] == [Row(BACK, "Mon-Sun 07:00-23:00", "2047-03-01", "2047-03-07")]

        press(page, "Change…")
        expect(page.get_by_label(BACK)).to_be_checked()
        access.set_rows("Cy", [Row(hours="Tue 06:00-08:00")])
        press(page, "Save")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("changed elsewhere")
        press(page, "Cancel")
        press(page, "Change…")
        press(page, "Delete rule")
        expect(page.get_by_role("dialog", name="This gives Cy more access")).to_contain_text("Mon-Sun 07:00-23:00")
        assert "Cy" in access.rows()
        press(page, "Delete rule")
        expect(page.locator("#access")).to_contain_text("The same as for everyone")
        assert list(access.rows()) == ["*"]


def test_a_guest_keeps_all_the_clubs_hours_and_a_past_day_is_questioned(browser, folder):
    access = api.SiteAccess(folder)
    club = [Row(hours="Mon-Fri 07:00-22:00"), Row(hours="Sat-Sun 09:00-18:00")]
    access.set_rows("*", club)
    with reviewing(browser, folder / "door.bundle", "people", viewport=PHONE) as page:
        follow(page, "Cy")
        press(page, "Set hours or dates…")
        page.get_by_label("Last day").fill("0027-09-01")
        press(page, "Save")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("out of range")
        page.get_by_label("Last day").fill("2021-09-01")
        press(page, "Save")
        expect(page.get_by_role("dialog")).to_contain_text("1 September 2021, has passed")
        assert "Cy" not in access.rows()
        press(page, "Save anyway")
        expect(page.locator(".rule")).to_have_count(2)
        assert access.rows()["Cy"] == [replace(row, last_day="2021-09-01") for row in club]

        press(page, "Change…")
        page.get_by_label("Last day").fill("2047-09-01")
        press(page, "Save")
        expect(page.locator("#person .tag").first).to_have_text("Until 1 September 2047")
        assert access.rows()["Cy"] == [replace(row, last_day="2047-09-01") for row in club]


def test_the_tables_mistakes_and_proposals_follow_from_the_file(browser, folder):
    access = api.SiteAccess(folder)
    table = folder / "people" / "access.csv"
    table.write_text("name,status\nBo,suspended\nCy,suspended\n")
    access.publish()
    with Board(folder, "front").running(), reviewing(browser, folder / "door.bundle", viewport=PHONE) as page:
        expect(door(page, "front")).to_contain_text("Up to date")
        table.write_text("name,status\nAdda,suspended\n")
        expect(page.locator("#pending")).to_contain_text("Adda")
        expect(door(page, "front")).not_to_contain_text("Up to date")
        table.write_text("name,status\nAda,suspended\n")
        expect(page.locator("#pending")).not_to_contain_text("Adda")
        wait_for(lambda: access.suspended() == {"Ada", "Bo", "Cy"}, "what narrows is applied")

        press(page, "Review…")
        page.get_by_label("Cy would").uncheck()
        press(page, "Allow")
        expect(page.get_by_role("dialog")).to_contain_text("Bo: resumed")
        press(page, "Close")
        press(page, "Review…")
        press(page, "Decline")
        expect(page.locator("#pending")).not_to_contain_text("access.csv")
        assert access.suspended() == {"Ada", "Cy"}


def test_history_is_filtered_and_paged(browser, folder):
    front, back = Board(folder, "front"), Board(folder, BACK)
    front.journal("Cy", *["Ada"] * ENTRIES_SHOWN)
    back.journal("Bo", None)
    with front.running(), back.running(), reviewing(browser, folder / "door.bundle", "history", viewport=PHONE) as page:
        entries = page.locator(".entry")
        expect(entries).to_have_count(ENTRIES_SHOWN)
        follow(page, "Older")
        expect(entries.filter(has_text="Cy at front")).to_have_count(1)
        page.get_by_label("Door").select_option(BACK)
        expect(entries).to_contain_text([f"Unknown face at {BACK}", f"Bo at {BACK}"])
        page.get_by_label("Person").select_option("Bo")
        expect(entries).to_have_count(1)
        assert fits(page)
        page.get_by_label("From").fill(f"{datetime.now(timezone.utc).year + 2}-01-01")
        expect(page.locator("#history")).to_contain_text("Nothing to show")


def test_an_unknown_is_seen_in_history_named_there_and_let_in(browser, folder, tmp_path):
    api.Site(folder).forget("Bo")
    with (
        visitors_camera(tmp_path) as camera,
        Board(folder, "front").daemon(camera, "--collect") as front,
        reviewing(browser, folder / "door.bundle", "history?door=front", viewport=PHONE) as page,
    ):
        press(page, "Name…")
        expect(page.get_by_role("dialog").locator("img")).not_to_have_js_property("naturalWidth", 0)
        page.get_by_label("Name", exact=True).fill("Bea")
        press(page, "Save")
        told(page, "Enrolled Bea")
        expect(page.locator(".entry", has_text="Named later").first).to_contain_text("Bea")
        front.expect(type="recognized", person="Bea")
        front.expect(len(front.out), type="recognized", person="Ada")
        assert fits(page)


def test_a_restored_site_lifts_no_ban_until_the_gains_were_shown(folder, tmp_path):
    with Board(folder, "front").running():
        old = shutil.copytree(folder, tmp_path / "old")
        api.suspend("Bo", folder)
        operator = Operator(old / "door.bundle")
        assert operator.post("sync").json["bad"]
        assert "Bo would gain access at front" in operator.post("ask-overrule", door="front").json["dialog"]
        (theirs,) = (door for door in api.Doors(old).known() if door.name == "front")
        assert operator.post("overrule", bundle=theirs.bundle).status_code == 409
        operator.post("overrule", bundle=theirs.bundle, gain=theirs.gains[0])
        assert [door.ok for door in api.Doors(old).known() if door.name == "front"] == [True]


def test_no_other_site_or_user_can_open_or_watch(folder):
    with Board(folder, "front").running() as front:
        operator = Operator(folder / "door.bundle")
        for path in ("open-door", "look", "sync", "resume", "aim", "lockdown"):
            for headers in ({}, {"Origin": "http://elsewhere.test"}, {"Origin": "null"}):
                assert operator.post(path, headers, door="front").status_code == 403
            assert operator.client.post(f"/{path}", headers={"Origin": "http://localhost"}).status_code == 403
            assert operator.get(f"{path}?door=front").status_code == 405
        assert list(api.read_journal(front.state)) == []
        assert "was not opened" in operator.post("open-door", door="front").text  # it has no lock
        assert [event.type for event in api.read_journal(front.state)] == ["opened"]


def test_a_guest_has_their_dates_before_they_have_a_key(folder, orl):
    access = api.SiteAccess(folder)
    access.set_rows("*", [Row(hours="Mon 07:00-22:00"), Row(hours="Sat 09:00-18:00")])
    operator = Operator(folder / "door.bundle")
    assert "has passed" in operator.upload("Guest", png(orl["s09"][0]), last_day="2021-03-07").text
    operator.upload("Guest", png(orl["s09"][0]), last_day="2047-03-07")
    assert access.rows()["Guest"] == [replace(row, last_day="2047-03-07") for row in access.rows()["*"]]
    assert "Guest" not in api.inspect(folder / "door.bundle").people


def test_a_visit_with_no_picture_has_a_reason_at_a_door_that_collects(folder):
    front = Board(folder, "front")
    front.journal(None)
    operator = Operator(folder / "door.bundle")
    with front.running():
        operator.post("sync")
    assert "No picture" not in operator.get("history").text
    operator.post("aim", door="front", changes='{"collect": true}')
    assert "No picture: " in operator.get("history").text
    for changes in ("[1]", "{", '{"camera": "x"}', '{"rotation": 45}', '{"name": "x"}'):
        assert operator.post("aim", door="front", changes=changes).status_code == 400


def test_an_erasure_stays_pending_for_a_door_that_is_off_and_every_tab_outlasts_the_last_person(folder, monkeypatch):
    monkeypatch.setitem(api.Doors.__init__.__kwdefaults__, "timeout", 0.1)
    Board(folder, "front")
    operator = Operator(folder / "door.bundle")
    for name in MEMBERS:
        token = re.search(
            r'name="erasure" value="(\w+)"', operator.post("ask-erase", who=name_handle(name)).json["dialog"]
        )
        assert operator.post("erase", erasure=token[1]).status_code == 200
        if name == "Ada":
            assert "front still has the data of 1 erased person" in operator.get("doors").text
    assert [operator.get(tab).status_code for tab in ("doors", "history", "people", "questions", "more")] == [200] * 5


def test_a_bare_address_is_taken_and_a_door_whose_relay_has_died_is_not_green(
    browser, tmp_path, little_patience, monkeypatch
):
    folder = pixel_site(tmp_path / "site", ["front"])
    front = Board(folder, "front")
    api.Doors(folder).set_address("front", f"127.0.0.1:{free_port()}")
    with front.running(), reviewing(browser, folder / "door.bundle", viewport=PHONE) as page:
        press(page, "Address…")
        page.get_by_role("dialog").get_by_role("textbox").fill(front.endpoint.removeprefix("tcp://"))
        page.keyboard.press("Enter")
        with front.relay():
            expect(page.locator(".door dt:text('Lock') + dd").last).to_have_text("Working")
            expect(page.locator("#status.good")).to_be_visible()
        monkeypatch.setattr(reports, "RELAY_SILENCE", 0)
        expect(page.locator(".door .tag.bad")).to_be_visible()
        expect(page.locator("#status.good")).to_have_count(0)


def test_the_live_view_says_that_a_picture_is_frozen(browser, tmp_path):
    folder = pixel_site(tmp_path / "site", ["front"])
    still = tmp_path / "still.mkv"
    subprocess.run(ffmpeg("-loop", 1, "-i", folder / "people/Ada.png", "-t", 2, "-c:v", "ffv1", still), check=True)
    camera = MjpegCamera()
    camera.plug(still)
    try:
        with Board(folder, "front").running(camera.source), reviewing(browser, folder / "door.bundle") as page:
            press(page, "Live view")
            expect(page.locator("#picture-problem")).to_contain_text("frozen: restart the camera")
    finally:
        camera.unplug()


def test_several_people_are_resumed_and_removed_at_once_after_a_question(folder):
    operator, access = Operator(folder / "door.bundle"), api.SiteAccess(folder)

    def post(action, **more):
        ticked = [name_handle("Ada"), name_handle("Bo")]
        address = f"/{operator.gate.secret}/{action}-several"
        operator.client.post(address, data={"ticked": ticked, **more}, headers={"Origin": "http://localhost"})

    post("suspend", sure="yes")
    post("resume")
    assert access.suspended() == {"Ada", "Bo"}
    post("resume", sure="yes")
    assert access.suspended() == set()
    post("remove", sure="yes")
    assert holders(folder / "door.bundle") == ["Cy"]
