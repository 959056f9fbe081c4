"""`doorsight review` as the operator meets it, in headless Chromium."""

import re
import shutil
import signal
import subprocess
import sys

import cv2
import pytest

from doorsight.edge.bundle.format import load_bundle
from doorsight.trainer.data.answers import Answer, read_answers

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(orl, tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    film = tmp_path_factory.mktemp("webcam") / "face.y4m"
    frame = cv2.cvtColor(cv2.resize(orl["s10"][0], (96, 112)), cv2.COLOR_BGR2YUV_I420)
    film.write_bytes(b"YUV4MPEG2 W96 H112 F5:1 Ip A1:1 C420jpeg\nFRAME\n" + frame.tobytes())
    flags = [
        "--disable-background-networking",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser, site):
    command = [sys.executable, "-m", "doorsight", "review", "--no-browser"]
    with subprocess.Popen(command, cwd=site.folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0]
            page, errors = browser.new_page(), []
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
            page.goto(address)
            yield page
            page.close()
            assert errors == []
        finally:
            server.send_signal(signal.SIGTERM)


def told(page, text):
    expect(page.locator("#toast span")).to_have_text(f"{text}.")
    for picture in page.locator(".sighting img").all():
        expect(picture).not_to_have_js_property("naturalWidth", 0)


def test_the_weekly_five_minutes(page, site):
    ada, not_zoe, regular, odd = (tuple(site.ids(f"{subject}-*")) for subject in ("s01", "s05", "s04", "s03"))
    question = page.locator(".question h3")
    expect(question).to_have_text("Is this Ada?")
    expect(page.locator(".person h3").first).to_have_text(site.odd_name)

    page.keyboard.press("n")
    told(page, "Noted: not Ada")
    expect(question).to_have_text("Is this Zoë?")
    page.keyboard.press("u")
    told(page, "Undone: Noted: not Ada")
    assert read_answers(site.people) == []

    page.locator(".question .sighting button").first.click()
    told(page, "Noted: not Ada")
    page.keyboard.press("y")
    told(page, "Confirmed 2 sightings of Ada")
    page.keyboard.press("n")
    told(page, "Noted: not Zoë")
    expect(page.locator("#questions")).to_contain_text("All answered")

    page.keyboard.press("y")  # one key too many answers nothing
    page.keyboard.press("j")
    page.keyboard.press("y")
    told(page, f"Confirmed 3 sightings of {site.odd_name}")

    page.get_by_role("button", name="Enroll…").first.click()
    page.keyboard.type("Yuna Ruy")  # in a field, letters are not shortcuts
    page.keyboard.press("Enter")
    told(page, "Enrolled Yuna Ruy")
    assert read_answers(site.people) == [
        Answer("Ada", no=ada[:1]),
        Answer("Ada", yes=ada[1:]),
        Answer("Zoë", no=not_zoe),
        Answer(site.odd_name, yes=odd),
        Answer("Yuna Ruy", yes=regular),
    ]

    page.keyboard.press("r")
    expect(page.locator("#status")).to_contain_text("Retrained.")
    assert "Yuna Ruy" in load_bundle(site.bundle).classifier.people
    assert set(regular) <= site.learned("Yuna Ruy")
    assert set(ada) & site.learned("Ada") == set(ada[1:])


def test_adding_people_by_drop_and_webcam_at_phone_width(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def drop(data):
        files = page.evaluate_handle(
            "b => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(b)], 'a.png')); return d }",
            list(data),
        )
        page.dispatch_event("body", "drop", {"dataTransfer": files})

    drop(b"no photo")
    page.get_by_label("Name").fill("Dropped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not a photo")
    drop(site.png("s09", 0))
    page.keyboard.press("Enter")
    told(page, "Enrolled Dropped")
    assert [file.read_bytes() for file in (site.people / "Dropped").iterdir()] == [site.png("s09", 0)]

    page.get_by_role("button", name="Add a person").click()
    page.get_by_role("button", name="Use the webcam").click()
    page.get_by_role("button", name="Take the photo").click()
    expect(page.locator("#stage img")).to_be_visible()
    assert page.evaluate("document.querySelector('video').srcObject") is None
    page.get_by_label("Name").fill("Filmed")
    page.keyboard.press("Enter")
    told(page, "Enrolled Filmed")
    (photo,) = (site.people / "Filmed").iterdir()
    taken = cv2.resize(cv2.imread(str(photo)), (92, 112))
    assert cv2.matchTemplate(taken, site.faces["s10"][0], cv2.TM_CCOEFF_NORMED).item() > 0.9

    page.get_by_label("Find a person").fill("ZOË")
    expect(page.locator("#people .card h3")).to_have_text(["Zoë"])
    site.sightings.rename(site.folder / "elsewhere")
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#status")).to_contain_text("sightings does not exist")
