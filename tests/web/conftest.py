import shutil
from functools import partial
from pathlib import Path

import cv2
import pytest

import doorsight as api
from doorsight.web import app, learner
from tests.support.haste import haste, no_joining_time  # noqa: F401

# The page's pauses, in milliseconds: before a button can be pressed, and between two requests for news.
SHORTER_PAUSES = {
    "page.js": {"LOOK = 500": "LOOK = 10"},
    "news.js": {"CALM = 1500": "CALM = 300", "BUSY = 300": "BUSY = 150"},
}


@pytest.fixture(scope="session")
def brisk_scripts(tmp_path_factory):
    folder = shutil.copytree(Path(app.__file__).with_name("static"), tmp_path_factory.mktemp("page") / "static")
    for name, pauses in SHORTER_PAUSES.items():
        script = (folder / name).read_text("utf-8")
        for usual, shorter in pauses.items():
            assert usual in script
            script = script.replace(usual, shorter)
        (folder / name).write_text(script, "utf-8")
    return folder


@pytest.fixture
def usual_pace():
    """A test that is about the page's pauses asks for this."""


@pytest.fixture(autouse=True)
def brisk_pace(request, brisk_scripts, monkeypatch):
    if "usual_pace" not in request.fixturenames:
        monkeypatch.setattr(app, "Flask", partial(app.Flask, static_folder=brisk_scripts))
        monkeypatch.setattr(learner, "LOOK_EVERY", 0.5)


@pytest.fixture
def little_patience(monkeypatch):
    """For a test in which a door is off."""
    monkeypatch.setitem(api.Doors.__init__.__kwdefaults__, "timeout", 1.0)


@pytest.fixture(scope="module")
def browser(orl, tmp_path_factory):
    """Headless Chromium, with a face before its webcam."""
    playwright = pytest.importorskip("playwright.sync_api")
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
