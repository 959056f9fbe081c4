"""A club's week from two admins' phones, by touch and over TLS, with running doors and no terminal."""

import doorsight as api
from doorsight.site.access.rules import Row
from tests.support.doors import Board, pixel_site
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
        for line in ("Opened by hand", "Suspended, by Ann", "Resumed (undone), by Ben"):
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
