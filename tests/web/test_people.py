"""The People tab, in headless Chromium on a phone's screen."""

import io
from pathlib import Path

import cv2
import pillow_heif
import pytest
from PIL import Image

from doorsight.site.faces.reading import reading_faces
from doorsight.site.faces.verdicts import give_verdict
from doorsight.trainer.data.subject import candidates_in
from doorsight.web.people import PEOPLE_SHOWN
from tests.support.page import PHONE, Operator, answers, expect, fits, follow, learned, press, reviewing, told, undo
from tests.support.photographs import face, pair, portrait, save
from tests.support.sites import ADA, BOB, CY, DAN, EVE, contents, holders, named, png, sighting_ids


@pytest.fixture
def page(browser, club):
    with reviewing(browser, club.bundle, "people", viewport=PHONE) as page:
        yield page


def choose(page, content, file="photo.png", name=None):
    page.locator("dialog[open] #file").set_input_files({"name": file, "mimeType": "", "buffer": content})
    expect(page.locator("#stage img")).not_to_have_js_property("naturalWidth", 0)
    if name:
        page.get_by_label("Name", exact=True).fill(name)
    press(page, "Save")


def asked(page, title, faces=2):
    dialog = page.get_by_role("dialog", name=title)
    expect(dialog.locator("img")).to_have_count(faces)
    for picture in dialog.locator("img").all():
        expect(picture).not_to_have_js_property("naturalWidth", 0)
    assert fits(page)
    return dialog


def reported(page, text):
    expect(page.locator("#toast, dialog[open] h2").filter(has_text=text)).to_have_count(1)
    assert fits(page)


def test_a_face_is_picked_from_a_group_and_learned_by_itself(page):
    press(page, "Add a person")
    choose(page, png(pair(face(EVE), face(DAN))), name="Dan")
    asked(page, "Which face is Dan?").get_by_label("Face 2").check()
    press(page, "Use this face")
    told(page, "Noted: that is Dan")

    follow(page, "Cy Young")
    press(page, "Delete")
    expect(page.locator("#person")).to_contain_text("no key until you add a photo")
    learned(page)
    assert [named(portrait(person, 1)) for person in (DAN, EVE, CY)] == ["Dan", None, None]


def test_an_unlike_photo_is_shown_beside_the_first(page, club):
    before = contents(Path("people"))
    follow(page, "Cy Young")

    def add(choice):
        press(page, "Add a photo")
        choose(page, png(portrait(EVE)))
        press(asked(page, "Are both Cy Young?"), choice)

    add("Cancel")
    told(page, "Cancelled. Nothing was changed")
    assert contents(Path("people")) == before
    add("Same person")
    expect(page.locator("#photos .card")).to_have_count(2)
    undo(page, "Noted: that is Cy Young")
    expect(page.locator("#photos .card")).to_have_count(1)
    add("Replace")
    told(page, "This is now the only photo of Cy Young")
    learned(page)
    assert [named(portrait(person, 1)) for person in (EVE, CY)] == ["Cy Young", None]


def test_one_face_under_two_names_is_merged_and_a_left_out_photo_is_settled(page):
    press(page, "Add a person")
    choose(page, png(portrait(ADA, 2)), name="A. Byrne")
    dialog = asked(page, "One person under two names?")
    expect(dialog.locator("figcaption")).to_have_text(["Ada Byrne", "A. Byrne"])
    press(dialog, "Same person")
    reported(page, "Merged A. Byrne into Ada Byrne")
    expect(page.locator("#photos .card")).to_have_count(2)

    save(Path("people/Émile.png"), pair(face(20), face(21)))
    follow(page, "All people")
    follow(page, "Needs attention")
    expect(page.locator(".member").first).to_contain_text("Left out")
    page.get_by_label("Find a person").fill("EMI")
    expect(page.locator(".member h2")).to_have_text(["Émile"])
    assert "EMI" not in page.url
    follow(page, "Émile")
    press(page, "Decide…")
    asked(page, "Which face is Émile?").get_by_label("Face 1").check()
    press(page, "Use this face")
    expect(page.locator("#photos .tag")).to_have_text(["In use"])


def test_twins_are_declared_different_and_a_refusal_that_cannot_hold_is_warned_of(page, club):
    press(page, "Add a person")
    choose(page, png(portrait(ADA, 2)), name="Bea Byrne")
    press(asked(page, "One person under two names?"), "Different people")
    expect(page.get_by_role("dialog")).to_have_count(0)
    club.answer("Bob Berg", no=sighting_ids(club, f"{BOB}-1.png"))
    expect(page.locator("#people")).to_contain_text("can't be told apart from Bob Berg")
    assert holders() == ["Ada Byrne", "Bea Byrne", "Bob Berg", "Cy Young"]


def test_someone_can_be_suspended_while_a_training_computes(page, club):
    with club.locked():
        follow(page, "Bob Berg")
        press(page, "Suspend")
        reported(page, "Suspended Bob Berg")
    assert club.access.suspended() == {"Bob Berg"}


def test_rename_merge_remove_reinstate_and_erase(page):
    odd = '<b>Bo & "co" ' + "W" * 60
    follow(page, "Bob Berg")
    press(page, "Rename…")
    page.get_by_label("New name").fill("a/b")
    press(page, "Rename")
    expect(page.get_by_role("alert")).to_contain_text("slash")
    page.get_by_label("New name").fill(odd)
    press(page, "Rename")
    expect(page.locator("h1")).to_have_text(odd)
    reported(page, "Renamed Bob Berg to")
    assert named(portrait(BOB, 1)) == odd

    press(page, "Merge…")
    page.get_by_label("Their other name").fill("cy young")
    press(page, "Compare")
    press(asked(page, "One person under two names?"), "Cancel")
    press(page, "Remove…")
    press(page, "Remove")
    reported(page, "Removed")
    assert holders() == ["Ada Byrne", "Cy Young"]
    press(page, "Reinstate")
    reported(page, "Reinstated")
    assert odd in holders()

    press(page, "Erase…")
    expect(page.get_by_role("dialog")).to_contain_text("Delete their sightings")
    assert fits(page)
    press(page, "Erase for good")
    reported(page, "Erased")
    expect(page.locator(".member h2")).to_have_text(["Ada Byrne", "Cy Young"])
    assert named(portrait(BOB, 1)) is None
    assert not list(Path("sightings").glob(f"{BOB}-*"))


def test_heic_has_a_preview_and_a_photo_is_replaced(page, club):
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(portrait(CY, 1))).save(heic)
    follow(page, "Cy Young")
    press(page, "Replace…")
    choose(page, heic.getvalue(), "IMG_1.HEIC")
    told(page, "Replaced a photo of Cy Young")
    assert [file.suffix for file in Path("people").glob("Cy*/*")] == [".heic"]
    assert not Path("people/Cy Young.png").exists()

    press(page, "Replace…")
    choose(page, png(portrait(EVE)))
    press(asked(page, "Are both Cy Young?"), "Same person")
    expect(page.locator("#photos .card")).to_have_count(2)


def test_adding_people_by_drop_and_webcam(browser, site):
    with reviewing(browser, site.bundle, "people") as page:

        def drop(data):
            files = page.evaluate_handle(
                "b => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(b)], 'a.png')); return d }",
                list(data),
            )
            page.dispatch_event("body", "drop", {"dataTransfer": files})

        drop(b"no photo")
        expect(page.get_by_role("alert")).to_contain_text("not a photo")
        drop(site.png("s09", 0))
        page.get_by_label("Name", exact=True).fill("Dropped")
        page.keyboard.press("Enter")
        told(page, "Enrolled Dropped")
        assert [file.read_bytes() for file in (site.people / "Dropped").iterdir()] == [site.png("s09", 0)]

        press(page, "Add a person")
        press(page, "Use the camera")
        press(page, "Take the photo")
        expect(page.locator("#stage img")).to_be_visible()
        assert not page.evaluate("document.querySelector('video').srcObject.active")
        page.get_by_label("Name", exact=True).fill("Filmed")
        page.keyboard.press("Enter")
        told(page, "Enrolled Filmed")
        (photo,) = (site.people / "Filmed").iterdir()
        taken = cv2.resize(cv2.imread(str(photo)), (92, 112))
        assert cv2.matchTemplate(taken, site.faces["s10"][0], cv2.TM_CCOEFF_NORMED).item() > 0.9


def test_a_poor_photo_comes_first_however_many_people_there_are(site):
    for number in range(PEOPLE_SHOWN):
        save(site.people / f"A {number}.png", face(10 + number // 2, number % 2))
    save(site.people / "Zz.png", face(8)[::4, ::4])
    site.train()
    first_page = Operator(site.bundle).get("people?group=Needs+attention").text
    assert "<bdi>Zz</bdi>" in first_page
    assert "<bdi>Zoë</bdi></h2>" in Operator(site.bundle).get("people?search=zoe").text


def test_a_members_name_for_another_face_shows_both_and_says_who_is_suspended(browser, club):
    club.access.suspend("Ada Byrne")
    with reviewing(browser, club.bundle, "questions", viewport=PHONE) as page:
        press(page, "Enroll…")
        page.get_by_label("Name", exact=True).fill("Cy Young")
        press(page, "Save")
        dialog = asked(page, "Is this really Cy Young?")
        assert answers(club) == {}
        press(dialog, "Yes, I am sure")
        told(page, "Confirmed 2 sightings of Cy Young")

        follow(page, "People")
        press(page, "Add a person")
        choose(page, png(portrait(ADA, 2)), name="Adeline")
        expect(asked(page, "One person under two names?")).to_contain_text("Ada Byrne, who is suspended")


def test_a_no_that_would_lock_a_member_out_is_questioned(browser, club):
    for shot in (3, 4, 5):
        save(Path(f"sightings/{BOB}-{shot}.png"), portrait(BOB, shot))
    club.train()
    with reviewing(browser, club.bundle, "people", viewport=PHONE) as page:
        follow(page, "Bob Berg")
        page.locator("#sightings .under").first.click()
        question = asked(page, "Really not Bob Berg?")
        assert answers(club) == {}  # or a training would take it to the doors while the admin is still looking
        press(question, "Cancel")
        told(page, "Cancelled. Nothing was changed")
        learned(page)
        page.locator("#sightings .under").first.click()
        press(page, "It is someone else")
        told(page, "Noted: that is someone else")
        assert list(answers(club)) == [("Bob Berg", "no")]
        learned(page)
        undo(page, "Noted: that is someone else")
        assert answers(club) == {}


def test_a_photo_that_an_erasure_has_kept_gets_a_key_only_on_a_yes(page, club):
    with club.locked():
        save(Path("people/Daniel.png"), portrait(DAN, 3))
        with reading_faces(club.store) as reading:
            (face_kept,) = candidates_in(reading.reader.portraits([club.folder / "people/Daniel.png"], "People")[0])
        give_verdict(club.store, {face_kept.id: 0}, "ignored")  # as `forget` marks a face that may be theirs
        club.train()
    follow(page, "Daniel")
    press(page, "Decide…")
    assert "Daniel" not in holders()
    press(asked(page, "Is this Daniel?", faces=1), "Yes, give this face a key")
    told(page, "Noted: that is Daniel")
    learned(page)
    assert "Daniel" in holders()
