import shutil
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras import capture, live
from doorsight.edge.cameras.csi import full_view_mode
from doorsight.edge.cameras.frame import BrokenFrame, CameraError, Frame
from doorsight.edge.cameras.live import LiveCamera
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.cameras.sources import open_camera
from tests.support.cameras import BoardCamera, make_camera
from tests.support.programs import wait_for

BLACK = np.zeros((4, 4, 3), np.uint8)
SMALL = {"width": 128, "height": 96, "timeout": 1}


@pytest.fixture
def device(request, tmp_path, monkeypatch):
    if request.param == "rtsp" and not shutil.which("mediamtx"):
        pytest.skip("mediamtx is not installed")
    device = make_camera(request.param, tmp_path)
    if isinstance(device, BoardCamera):
        monkeypatch.setenv("PATH", device.path)
    yield device
    device.unplug()


@pytest.mark.parametrize("device", ["rtsp", "mjpeg", "snapshot", "picamera", "jetson"], indirect=True)
def test_a_camera_comes_back_after_absence_stall_and_new_resolution(device, encode, until, caplog, capfd):
    with closing(open_camera(CameraSettings(device.source, **SMALL))) as camera:
        frames = iter(camera)
        until(frames, lambda _: camera.state == "lost")
        device.plug(encode("small.mkv", "-bf", 0))
        assert until(frames, bool).image.shape == (96, 128, 3)

        device.stall(True)
        until(frames, lambda _: camera.state == "lost")
        device.stall(False)
        until(frames, bool)

        losses = camera.losses
        device.unplug()
        until(frames, lambda _: camera.losses > losses)
        device.plug(encode("large.mkv", "-bf", 0, size="256x192"))
        assert until(frames, bool).image.shape == ((96, 128, 3) if isinstance(device, BoardCamera) else (192, 256, 3))
    assert "Trying again" in caplog.text
    assert "hunter" not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("device", ["rtsp", "mjpeg", "snapshot"], indirect=True)
def test_a_wrong_password_is_reported_without_being_shown(device, encode, until, caplog, capfd):
    device.plug(encode("a.mkv", "-bf", 0))
    with closing(open_camera(CameraSettings(device.source.replace("hunter", "hunter%40")))) as camera:
        until(camera, lambda _: camera.problem)
    assert "password" in camera.problem
    assert "hunter" not in camera.problem + caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("device", ["picamera", "jetson"], indirect=True)
def test_a_board_camera_keeps_colors_shadows_and_highlights(device, chart, until):
    device.plug(chart[0])
    with closing(open_camera(CameraSettings(device.source, **SMALL))) as camera:
        frames = iter(camera)
        for _ in range(3):  # a wrong frame size would shift the later ones
            image = until(frames, bool).image
            assert np.abs(image[:, 16::32].astype(int) - chart[1][:, 16::32]).max() <= 3


@pytest.mark.parametrize("device", ["picamera"], indirect=True)
def test_a_board_camera_passes_on_its_programs_complaint_and_refuses_padded_rows(device, until):
    with closing(open_camera(CameraSettings("picamera"))) as camera:
        until(camera, lambda _: camera.problem)
    assert "no cameras available" in camera.problem
    with pytest.raises(CameraError, match="divisible by 128"):
        open_camera(CameraSettings("picamera", width=800))


@pytest.mark.parametrize(("size", "mode"), [((1280, 720), "1640:1232"), ((1920, 1080), "3280:2464")])
def test_a_pi_camera_is_asked_for_its_full_view(size, mode):
    listing = """0 : imx219 [3280x2464] (/base/soc/i2c0mux/i2c@1/imx219@10)
    Modes: 'SRGGB10_CSI2P' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
                             1640x1232 [41.85 fps - (0, 0)/3280x2464 crop]
                             1920x1080 [47.57 fps - (680, 692)/1920x1080 crop]
                             3280x2464 [21.19 fps - (0, 0)/3280x2464 crop]
1 : imx708 [4608x2592] (/base/soc/i2c0mux/i2c@0/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
"""
    assert full_view_mode(listing, *size) == mode
    assert full_view_mode("No cameras available!", *size) is None


@pytest.mark.parametrize("device", ["jetson"], indirect=True)
def test_a_jetsons_camera_is_handed_back(device, encode, until, tmp_path):
    with closing(open_camera(CameraSettings("jetson"))) as camera:  # frames of this size overfill a pipe
        until(camera, lambda _: camera.problem)
        assert "jetson-io.py" in camera.problem
        device.plug(encode("a.mkv"))
        until(camera, bool)
        assert (tmp_path / "busy").exists()
    assert not (tmp_path / "busy").exists()


def test_a_missing_camera_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CameraError, match=r"rpicam-vid.*apt install"):
        open_camera(CameraSettings("picamera"))


class UsbCamera:
    """In place of cv2.VideoCapture: it gives `pictures`, of which `None` is an empty JPEG, and then fails."""

    def __init__(self, pictures, has_mjpeg=False):
        self.has_mjpeg = has_mjpeg
        self.pictures, self.asked, self.released = iter(pictures), {}, False

    def isOpened(self):
        return True

    def set(self, name, value):
        self.asked[name] = value
        return True

    def get(self, name):
        return self.asked[name] if self.has_mjpeg else 0

    def grab(self):
        self.picture = next(self.pictures, False)
        return self.picture is not False

    def retrieve(self):
        if self.picture is None:
            raise cv2.error("empty buffer")
        return True, self.picture

    def release(self):
        self.released = True


def test_a_usb_camera_is_asked_for_its_size_and_outlives_a_bad_frame(monkeypatch):
    device = UsbCamera([BLACK, None, BLACK])
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    frames = capture.usb_frames(0, CameraSettings(width=640))
    with pytest.raises(BrokenFrame):
        _ = next(frames).image
    assert [frame.image.shape for frame in frames] == [BLACK.shape]
    assert device.asked[cv2.CAP_PROP_FRAME_WIDTH] == 640 and device.released


def test_a_usb_cameras_jpegs_are_decoded_only_when_looked_at(monkeypatch):
    jpegs = [cv2.imencode(".jpg", BLACK + gray)[1].reshape(1, -1) for gray in (0, 50, 100)]
    device = UsbCamera([*jpegs, None], has_mjpeg=True)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    frames = list(capture.usb_frames(0, CameraSettings()))
    assert device.asked[cv2.CAP_PROP_CONVERT_RGB] == 0 and not any(frame.is_converted for frame in frames)
    assert [frame.image.max() for frame in frames] == [50, 100]


def test_a_device_that_opens_but_gives_nothing_points_to_picamera(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: UsbCamera([]))
    with pytest.raises(CameraError, match="picamera"):
        next(capture.usb_frames(0, CameraSettings()))


def test_an_absent_usb_camera_is_waited_for(until):
    with closing(open_camera(CameraSettings("/dev/v4l/by-id/absent"))) as camera:
        until(camera, lambda _: camera.state == "lost")
    assert "plugged in" in camera.problem


def test_a_slow_reader_gets_the_newest_frame_with_its_own_picture(until, monkeypatch):
    monkeypatch.setattr(live, "SOON_SECONDS", 0)  # as from a slow camera
    busy, decoded = threading.Event(), []

    def connect():
        for number in range(10):
            decoded.append(number)
            yield Frame(number, lambda: BLACK + decoded[-1])
            busy.wait()
        decoded.append(99)

    with closing(LiveCamera(connect, 60, reconnect=False)) as camera:
        frames = iter(camera)
        until(frames, bool)
        busy.set()
        wait_for(lambda: 99 in decoded, "all frames came")
        assert [(frame.time, frame.image.max()) for frame in frames if frame] == [(9, 9)]
    assert camera.dropped == 8


def test_frames_that_an_idle_reader_hands_back_are_never_converted(monkeypatch):
    monkeypatch.setattr(live, "LEND_SECONDS", 60)
    converted, taken = [], []

    def connect():
        yield Frame(-1, np.zeros((1, 1, 3)), lasting=True)
        wait_for(lambda: taken, "the reader is ready")
        time.sleep(0.2)  # for it to ask for the next one
        yield from (Frame(number, lambda: converted.append(1)) for number in range(20))

    with closing(camera := LiveCamera(connect, 60, reconnect=False)):
        for frame in filter(None, camera):
            taken.append(frame.time)
    assert taken == list(range(-1, 20))
    assert not converted


def test_a_fast_cameras_frames_are_not_converted_for_a_busy_reader(monkeypatch):
    monkeypatch.setattr(live, "SOON_SECONDS", 60)
    made = [Frame(number, lambda: BLACK) for number in range(5)]

    def connect():
        yield from made

    with closing(LiveCamera(connect, 60)) as camera:
        wait_for(lambda: camera.dropped >= len(made), "all were given up")
    assert not any(frame.is_converted for frame in made)


def test_lasting_frames_that_a_busy_reader_misses_are_never_converted():
    made = []

    def connect():
        for number in range(5):
            made.append(Frame(number, lambda: BLACK, lasting=True).turned(90))
            yield made[-1]

    with closing(LiveCamera(connect, 1)) as camera:
        wait_for(lambda: camera.losses, "all frames came")
    assert made and not any(frame.is_converted for frame in made)


def test_a_hung_driver_ends_the_process_so_that_it_is_restarted(monkeypatch):
    monkeypatch.setattr(live, "STUCK_SECONDS", 0)
    freed = threading.Event()

    def connect():
        freed.wait()
        yield Frame(0, BLACK)

    with closing(LiveCamera(connect, 0.01)) as camera:
        with pytest.raises(CameraError, match="hangs"):
            list(camera)
        freed.set()
