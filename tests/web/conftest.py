import shutil

import cv2
import pytest

from tests.support.haste import haste  # noqa: F401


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
