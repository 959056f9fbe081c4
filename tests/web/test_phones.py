"""A club's week from two admins' phones, by touch and over TLS, with running doors and no terminal."""

import signal

import pytest

import doorsight as api
from doorsight.site.access.rules import Row
from tests.support.doors import Board, WiredLock, pixel_site, visitors_camera
from tests.support.page import expect, fits, follow, learned, listening, signed_in, tap, told, undo, visiting
from tests.support.photographs import portrait
from tests.support.programs import wait_for
from tests.support.sites import ADA, named, png

ROSTER = "Nr,First name,Surname,Status,Phone\n1,Ada,,Active,5\n2,Bo,,{},6\n3,Cy,,Active,7\n4,Dee,Day,Active,8\n"


def upload(page, kind, text):
    tap(page, f"Upload a {kind}…")
    page.get_by_label("File").set_input_files({"name": "export.csv", "mimeType": "text/csv", "buffer": text.encode()})
    tap(page, "Look")
    return page.get_by_role("dialog")


def test_two_admins_act_at_once_and_history_says_who(browser, tmp_path):
    folder = pixel_site(tmp_path / "site")
    front = Board(folder, "front")
    back = Board(folder, "back")
    with (
        front.running(),
        front.relay(),
        back.running(),
        listening(folder) as served,
        signed_in(browser, served, "Ann", 320) as ann,
        signed_in(browser, served, "Ben", 390) as ben,
    ):
        for tab in ("Doors", "History", "Questions", "More", "People"):
            for page in (ann, ben):
                follow(page, tab)
                expect(page.locator("h1")).to_have_text(tab)
                assert fits(page)
        for name in ("Ada", "Bo"):
            ann.get_by_label(f"Tick {name}").tap()
        tap(ann, "Suspend…")
        follow(ben, "Cy")
        tap(ben, "Suspend")
        tap(ann.get_by_role("dialog", name="Suspend these 2?"), "Suspend")
        told(ann, "Suspended Ada and Bo")
        expect(ann.locator("#status.good")).to_contain_text("In force at back and front")
        expect(ann.get_by_role("link", name="Cy Suspended")).to_be_visible()
        assert api.SiteAccess(folder).suspended() == {"Ada", "Bo", "Cy"}
        assert all(door.ok for door in api.Doors(folder).known())

        undo(ben, "Suspended Cy")
        assert api.SiteAccess(folder).suspended() == {"Ada", "Bo"}
        wait_for(lambda: api.Doors(folder).known()[1].relays, "the relay reported")
        follow(ben, "Doors")
        tap(ben.get_by_role("form", name="front"), "Open…")
        tap(ben, "Open now")
        told(ben, "Opened front")
        follow(ann, "History")
        for line in (
            "Opened by hand",
            "Asked to open (front), by Ben",
            "Suspended, by Ann",
            "Resumed (undone), by Ben",
        ):
            expect(ann.locator(".entries")).to_contain_text(line)

        follow(ann, "More")
        tap(ann, "Add an admin…")
        ann.get_by_label("Name").fill("Cat")
        tap(ann, "Make a link")
        expect(ann.get_by_alt_text("QR code")).not_to_have_js_property("naturalWidth", 0)
        with visiting(browser, ann.get_by_label("Link", exact=True).input_value(), ignore_https_errors=True) as cat:
            expect(cat.locator("h1")).to_have_text("Sign in as Cat?")
        tap(ann, "Close")
        tap(ann.get_by_role("group", name="Ben"), "Sign out…")
        tap(ann, "Sign out")
        expect(ben.locator("body")).to_have_text("This device is not signed in. Ask an admin for a new link.")


def test_a_roster_a_table_and_a_backup(browser, tmp_path):
    folder = pixel_site(tmp_path / "site")
    access = api.SiteAccess(folder)
    with listening(folder) as served, signed_in(browser, served, "Ann", 320) as page:
        follow(page, "More")
        dialog = upload(page, "roster", ROSTER.format("Lapsed"))
        expect(page.get_by_label("Member number")).to_have_value("Nr")
        assert fits(page)
        tap(page, "Next")
        expect(page.get_by_label("Lapsed")).not_to_be_checked()
        tap(page, "Next")
        expect(dialog.locator("details", has_text="Would lose access")).to_contain_text("Bo")
        assert "lapsed" not in access.summary()
        tap(page, "Use it")
        told(page, "Updated 4 of the site's people")
        assert "Bo: " in access.summary()
        expect(
            upload(page, "roster", ROSTER.format("Active")).locator("details", has_text="Would gain")
        ).to_contain_text("Bo")
        tap(page, "Use it")
        told(page, "Updated 1 of the site's people")

        access.set_rows("Ada", [Row(hours="Mon 08:00-09:00")])
        with page.expect_download() as download:
            tap(page, "Download the table")
        table = download.value.path().read_text("utf-8-sig")
        access.suspend("Ada")
        expect(upload(page, "table", table + "Boo,suspended\n").get_by_role("alert")).to_contain_text(
            "no one is called 'Boo'"
        )
        tap(page, "Cancel")
        dialog = upload(page, "table", table.replace("09:00", "10:00") + "Cy,suspended\n")
        expect(dialog.get_by_role("group", name="Would gain access")).to_contain_text("Ada: Mon 08:00-10:00")
        expect(dialog.get_by_role("group", name="Would lose access")).to_contain_text("Cy: suspended")
        assert fits(page)
        tap(page, "Use it")
        told(page, "Made 2 changes from the table")
        assert (access.suspended(), access.rows()["Ada"]) == ({"Ada", "Cy"}, [Row(hours="Mon 08:00-10:00")])

        tap(page, "Download a backup…")
        for field in ("Passphrase", "Once more"):
            page.get_by_label(field).fill("a long passphrase")
        with page.expect_download() as download:
            tap(page, "Download")
        api.restore(download.value.path(), "a long passphrase", tmp_path / "restored")
        assert api.SiteAccess(tmp_path / "restored").summary() == access.summary()


def test_a_site_is_started_in_an_empty_folder_with_a_phones_camera(browser, tmp_path, model_folder, monkeypatch):
    monkeypatch.setenv("DOORSIGHT_MODELS", str(model_folder))
    with listening(tmp_path) as served, signed_in(browser, served, "Ann", 390) as page:
        for tab in ("Doors", "History", "Questions", "More", "People"):
            follow(page, tab)
            expect(page.locator("h1")).to_have_text(tab)
            expect(page.locator(".banner.bad:visible")).to_have_count(0)
        tap(page, "Add a person")
        page.locator("#capture").set_input_files({"name": "image.png", "mimeType": "", "buffer": png(portrait(ADA))})
        page.get_by_label("Name", exact=True).fill("Ada")
        tap(page, "Save")
        told(page, "Enrolled Ada")
        learned(page)
        assert named(portrait(ADA, 1), tmp_path / "door.bundle") == "Ada"
        expect(page.locator(".member .tag")).to_have_count(0)


def test_a_door_is_held_open_and_a_lockdown_shuts_it_and_names_the_door_that_it_misses(
    browser, tmp_path, little_patience
):
    folder = pixel_site(tmp_path / "site", ("front", "yard"))
    front = Board(folder, "front")
    yard = Board(folder, "yard")
    with (
        front.running(),
        WiredLock(front).running(api.Doors(folder, timeout=1)) as lock,
        listening(folder) as served,
        signed_in(browser, served, "Ann", 320) as page,
    ):

        def hold():
            tap(page.get_by_role("form", name="front"), "Open…")
            page.get_by_label("For how long").select_option("2 hours")
            tap(page, "Open now")
            expect(page.locator("#pending")).to_contain_text("front is held open")
            assert lock.is_open

        hold()
        tap(page, "Lock now")
        expect(page.locator("#pending")).not_to_contain_text("held open")
        assert not lock.is_open
        hold()
        tap(page, "Lockdown…")
        tap(page, "Lock down")
        expect(page.locator("#lockdown span")).to_have_text("Lockdown at front. The lockdown has not reached yard.")
        wait_for(lambda: not lock.is_open, "the lockdown shut the door")
        assert fits(page)
        with yard.running():
            expect(page.locator("#status")).to_contain_text("Lockdown at front and yard")
            tap(page, "End…")
            tap(page, "End it")
            expect(page.locator("#status.good")).to_contain_text("In force at front and yard")
        assert not any(door.lockdown for door in api.Doors(folder).known())


def test_a_door_is_aimed_by_touch_and_a_hung_one_does_not_look_live(browser, tmp_path):
    folder = pixel_site(tmp_path / "site", ["front"])
    with (
        visitors_camera(tmp_path) as camera,
        Board(folder, "front").daemon(camera) as door,
        listening(folder) as served,
        signed_in(browser, served, "Ann", 390) as page,
        api.Doors(folder, timeout=30).live_view("front") as view,
    ):

        def in_force(condition):
            return wait_for(lambda: next(filter(condition, [view.picture()]), None), "the door took the setting")

        def set_distance():
            tap(page, "Start at this distance")  # The visitors come and go.
            return view.picture().min_face == round(112 * 2 / 3)

        tap(page, "Live view")
        tap(page, "Draw the frame")
        box = page.locator("#frame img").bounding_box()
        finger = page.context.new_cdp_session(page)
        for kind, across, down in (("touchStart", 0.2, 0.1), ("touchMove", 0.5, 0.5), ("touchMove", 0.8, 0.9)):
            point = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        region = in_force(lambda picture: picture.region[0]).region
        assert region == pytest.approx((0.2, 0.1, 0.6, 0.8), abs=0.02)
        wait_for(set_distance, "the face in view set the distance")
        page.get_by_label("Keep small pictures").tap()
        in_force(lambda picture: picture.collects)
        tap(page, "Turn the picture")
        assert in_force(lambda picture: picture.rotation == 90).region == pytest.approx((0.1, 0.2, 0.8, 0.6), abs=0.02)
        assert fits(page)
        tap(page, "Close")
        undo(page, "Aimed front")
        assert in_force(lambda picture: picture.rotation == 0).region == region

        tap(page, "Live view")
        expect(page.locator("#frame")).to_be_visible()
        door.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#frame")).to_be_hidden()
            expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
        finally:
            door.process.send_signal(signal.SIGCONT)
