"""The Questions tab as the operator meets it, in headless Chromium."""

import pytest

from doorsight.web.learner import Learner
from tests.support.page import PHONE, answers, expect, fits, follow, looked, press, reviewing, tap, told, undo
from tests.support.sites import holders


@pytest.fixture(autouse=True)
def fixed_agenda(monkeypatch):
    """A training would ask other questions."""
    monkeypatch.setattr(Learner, "_is_due", lambda _: False)


@pytest.fixture
def page(browser, site):
    with reviewing(browser, site.bundle, "questions") as page:
        yield page


def key(page, letter):
    looked(page)
    page.keyboard.press(letter)


def test_the_weekly_five_minutes_by_keyboard(page, site):
    ada, not_zoe, regular, odd = (tuple(site.ids(f"{subject}-*")) for subject in ("s01", "s05", "s04", "s03"))
    question = page.locator(".question h2")
    expect(question).to_have_text("Is this Ada?")
    expect(page.locator("#learned h3")).to_have_text(site.odd_name)

    key(page, "n")
    told(page, "Noted: not Ada")
    expect(question).to_have_text("Is this Zoë?")
    key(page, "u")
    expect(page.get_by_role("button", name="Undo", exact=True)).to_be_enabled()
    page.keyboard.press("Enter")
    told(page, "Undone: Noted: not Ada")
    assert answers(site) == {}

    page.locator(".question .under").first.focus()
    key(page, "Enter")
    expect(page.locator(".question .sighting")).to_have_count(2)
    expect(page.locator(".question .under").first).to_be_focused()
    key(page, "y")
    told(page, "Confirmed 2 sightings of Ada")
    key(page, "n")
    told(page, "Noted: not Zoë")
    expect(page.locator("#questions")).to_contain_text("All answered")

    key(page, "y")  # one key too many answers nothing
    key(page, "j")
    key(page, "y")
    told(page, f"Confirmed 3 sightings of {site.odd_name}")

    press(page, "Enroll…")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("Yuna Ruy")  # in a field, letters are not shortcuts
    page.keyboard.press("Enter")
    told(page, "Enrolled Yuna Ruy")
    assert answers(site) == {
        (None, "ignored"): set(ada[:1]),
        ("Ada", "yes"): set(ada[1:]),
        ("Zoë", "no"): set(not_zoe),
        (site.odd_name, "yes"): set(odd),
        ("Yuna Ruy", "yes"): set(regular),
    }

    site.train()
    assert "Yuna Ruy" in holders(site.bundle)
    assert set(regular) <= site.learned("Yuna Ruy")
    assert set(ada) & site.learned("Ada") == set(ada[1:])


def test_a_second_yes_does_not_confirm_the_next_face_unseen(page, site, usual_pace):
    looked(page)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.keyboard.press("y")
    expect(page.locator(".question h2")).to_have_text("Is this Zoë?")
    expect(page.locator(".question .sighting img").last).not_to_have_js_property("naturalWidth", 0)
    page.clock.run_for(200)
    page.keyboard.press("y")
    page.clock.resume()
    key(page, "n")
    told(page, "Noted: not Zoë")
    assert answers(site).keys() == {("Ada", "yes"), ("Zoë", "no")}


def test_a_stale_tab_overrules_no_answer_and_undoes_no_other_than_it_has_named(page, site):
    other = page.context.new_page()
    other.goto(page.url)
    press(page, "No")
    told(page, "Noted: not Ada")
    press(other, "Yes")
    expect(other.locator("#toast .bad")).to_contain_text("answered elsewhere")
    expect(other.locator(".question h2")).to_have_text("Is this Zoë?")
    page.locator("#undo").click()
    expect(page.get_by_role("dialog")).to_contain_text("Noted: not Ada")
    press(other, "No")
    told(other, "Noted: not Zoë")

    press(page.get_by_role("dialog"), "Undo")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("no longer your last change")
    page.reload()
    undo(page, "Noted: not Zoë")
    assert answers(site) == {("Ada", "no"): set(site.ids("s01-*"))}


def test_a_face_taken_out_of_an_unknown_card_is_not_enrolled_from_the_dismissed(page, site):
    odd, *rest = site.ids("s04-*")
    card = page.locator("#unknown .card").first
    card.locator(".under").first.click()
    expect(card.locator(".sighting")).to_have_count(2)
    press(card, "Dismiss")
    follow(page, "Show 1 dismissed")
    expect(page.locator("#unknown h2")).to_have_text("Dismissed faces")
    press(card, "Enroll…")
    page.get_by_label("Name", exact=True).fill("Regular")
    press(page, "Save")
    told(page, "Enrolled Regular")
    site.train()
    assert set(rest) <= site.learned("Regular")
    assert odd not in site.learned("Regular")


def test_on_a_phone_a_tap_enlarges_and_no_message_covers_the_answers(browser, site):
    with reviewing(browser, site.bundle, "questions", viewport=PHONE, has_touch=True) as page:
        looked(page)
        assert fits(page)
        face = page.locator(".question .sighting img").first
        width = face.bounding_box()["width"]
        face.tap(position={"x": width - 8, "y": 8})
        expect(page.locator("#zoom img")).not_to_have_js_property("naturalWidth", 0)
        assert page.locator("#zoom img").bounding_box()["width"] > 2 * width
        press(page, "Close")
        assert answers(site) == {}

        press(page, "Yes")
        told(page, "Confirmed 3 sightings of Ada")
        toast, bar = page.locator("#toast > div").bounding_box(), page.locator("#bar").bounding_box()
        assert toast["y"] + toast["height"] <= bar["height"]
        assert toast["x"] + toast["width"] <= page.locator("#undo").bounding_box()["x"]


def test_a_second_tap_and_a_held_key_answer_nothing_and_the_next_question_starts_at_the_top(browser, site, usual_pace):
    with reviewing(browser, site.bundle, "questions", viewport={"width": 320, "height": 400}, has_touch=True) as page:
        yes = page.get_by_role("button", name="Yes", exact=True)
        page.clock.install()
        for cover, button in (
            (page.locator(".question .zoom").first, "Close"),
            (page.get_by_role("button", name="Someone else"), "Cancel"),
        ):
            looked(page)
            cover.tap()
            expect(page.locator("dialog[open]")).to_be_visible()
            page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
            tap(page, button)
            yes.tap(force=True)
            page.clock.resume()
        looked(page)
        assert answers(site) == {}

        yes.focus()
        assert page.evaluate("scrollY") > 0
        page.keyboard.down("Enter")
        expect(page.locator(".question h2")).to_have_text("Is this Zoë?")
        expect(page.locator(".question h2")).to_be_in_viewport()
        assert page.evaluate("scrollY") == 0
        looked(page)
        expect(yes).to_be_focused()
        page.keyboard.down("Enter")  # The key was never let go, so this is a repeat.
        looked(page)
        assert list(answers(site)) == [("Ada", "yes")]
