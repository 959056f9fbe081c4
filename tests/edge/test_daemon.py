import os
import signal
import socket
import stat
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import pytest
import zmq

from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.daemon import run
from doorsight.edge.errors import DoorsightError
from doorsight.edge.journal.reader import read_journal
from doorsight.edge.media.overlay import GRAY
from doorsight.edge.settings import state_home
from tests.support.bundles import write_bundle
from tests.support.clients import drain, scrape
from tests.support.footage import clips_by_person, enroll, first_frame
from tests.support.photographs import film
from tests.support.programs import Program, decisions, doorsight, free_port, wait_for

ABSENT = "/dev/v4l/by-id/absent"


@pytest.fixture
def daemon(bundle, endpoint):
    def daemon(camera, *flags, bundle=bundle, **environment):
        return Program(doorsight("run", bundle, "--camera", camera, "--bind", endpoint, "--json", *flags), environment)

    return daemon


def names(messages):
    return [message["person"] for message in messages if message["type"] == "recognized"]


def test_a_real_clip_gives_one_live_event_to_a_plain_socket(daemon, data, models, networks, endpoint, tmp_path):
    clips = clips_by_person(data)
    write_bundle(tmp_path / "real.bundle", models, enroll(networks, {n: first_frame(c[0]) for n, c in clips.items()}))
    with zmq.Context() as context, context.socket(zmq.SUB) as plain:
        plain.subscribe("")
        plain.connect(endpoint)
        flags = ("--collect", "--state", tmp_path / "state", "--realtime")
        with daemon(clips["b"][1], *flags, bundle=tmp_path / "real.bundle") as door:
            assert door.wait() == 0
        (event,) = decisions(drain(plain))
    assert (event["type"], event["person"], event["liveness"]) == ("recognized", "b", "live")
    assert list((tmp_path / "state" / "sightings").glob("*/*.jpg"))


def test_a_recording_is_read_to_its_end_and_leaves_nothing(daemon, visits, tmp_path):
    with daemon(visits, "--door", "side", XDG_STATE_HOME=str(tmp_path / "home")) as door:
        assert door.wait() == 0
    messages = door.messages(door="side")
    assert names(messages) == ["Ada", "Bob"]
    assert (messages[-1]["camera"], messages[-1]["seq"]) == ("ended", len(decisions(messages)))
    assert messages[0]["provider"] and messages[0]["provider"] in door.err[0]
    assert not (tmp_path / "home").exists()
    assert "Ada" not in "".join(door.err)


def test_numbers_go_on_after_a_restart_and_no_face_is_stored(bundle, visits, endpoint, tmp_path):
    events = []
    for _ in range(2):
        run(bundle, visits, bind=endpoint, state=tmp_path / "state", on_event=events.append)
    assert [event.seq for event in events] == [event.seq for event in read_journal(tmp_path / "state")]
    assert events[-1].seq == len(events) >= 4
    others = {file.name for file in (tmp_path / "state").iterdir() if not file.name.startswith("journal")}
    assert others == {"last-good.bundle", "newest-bundle.json"}


def test_flags_win_over_the_file(bundle, visits, endpoint, tmp_path):
    (config := tmp_path / "door.toml").write_text(f"door = 'back'\nbind = 'nonsense'\ncamera.source = '{visits}'")
    events = []
    run(bundle, config=config, bind=endpoint, on_event=events.append)
    assert events[0].door == "back"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_door_without_its_camera_reports_pets_the_watchdog_and_stops_cleanly(daemon, number):
    name = f"doorsight-test-{os.getpid()}-{number}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        with daemon(ABSENT, "--door", name, NOTIFY_SOCKET=f"@{name}", WATCHDOG_USEC="400000") as door:
            heard = [systemd.recv(1000) for _ in range(5)]
            assert heard[0] == b"READY=1" and heard[1].startswith(b"STATUS=Bundle ") and heard.count(b"WATCHDOG=1") >= 2
            assert "plugged in" in door.expect(camera="lost")["problems"][0]
            door.process.send_signal(number)
            assert door.wait() == 0
    assert not door.said("Traceback") and len(door.said("plugged in")) >= 2
    assert stat.S_IMODE((state_home() / name).stat().st_mode) == 0o700


def test_a_hung_loop_does_not_pet_the_watchdog(bundle, endpoint, monkeypatch):
    stop, name = threading.Event(), f"doorsight-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "1000")

    def hang(status):
        if not stop.is_set():
            assert systemd.recv(100) == b"READY=1"
            with pytest.raises(TimeoutError):
                systemd.recv(100)
        stop.set()

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(0.3)
        run(bundle, ABSENT, bind=endpoint, on_status=hang, stop=stop)


@pytest.fixture
def cut_video(visits, tmp_path):
    images = [cv2.imread(str(visits / f"{number}.png")) for number in range(45)]
    path = film(tmp_path / "cut.avi", images, fps=30)
    os.truncate(path, path.stat().st_size * 3 // 4)
    return path


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--camera", "missing.mkv"], "'missing.mkv' does not exist"),
        (["--camera", __file__], "is not a video"),
        (["--bind", "tcp://0.0.0.0:*"], "doorsight keys"),
        (["--config", "missing.toml"], "Can't read the settings"),
        (["--metrics", "nowhere"], "127.0.0.1:9464"),
        (["--threads", "0"], "1 to 64"),
        (["--record", "a.txt"], ".mp4"),
        (["--state", __file__], "name a folder"),
    ],
)
def test_a_mistake_gets_one_sentence(daemon, visits, flags, cause):
    with daemon(visits, *flags) as door:
        assert door.wait() == 1
    assert len(door.err) == 1 and cause in door.err[0] and not door.out


def test_a_busy_port_gets_one_sentence(daemon, visits, endpoint):
    with socket.create_server(("127.0.0.1", int(endpoint.rpartition(":")[2]))), daemon(visits) as door:
        assert door.wait() == 1
    assert len(door.err) == 1 and "is in use" in door.err[0]


@pytest.mark.parametrize("flags", [[], ["--realtime"]])
def test_a_cut_video_gives_its_events_and_then_fails(daemon, cut_video, flags):
    with daemon(cut_video, *flags) as door:
        assert door.wait() == 1
    assert "Ada" in names(door.messages())
    assert "cut short" in door.err[-1] and not door.said("Traceback")


def test_metrics_count_frames_stages_events_and_the_cameras_state(bundle, visits, endpoint):
    port, scrapes, events = free_port(), [], []

    def scrape_at_end(status):
        if status.camera == "ended":
            scrapes.append(scrape(port))

    run(bundle, visits, bind=endpoint, metrics=str(port), on_event=events.append, on_status=scrape_at_end)
    samples = scrapes[0]
    assert (samples["doorsight_frames_total"], samples["doorsight_events_total:recognized"]) == (45, 2)
    assert (samples["doorsight_camera_state:ended"], samples["doorsight_camera_state:ok"]) == (1, 0)
    assert samples["doorsight_fps"] > 0 and samples["doorsight_stage_seconds_sum:embed"] > 0
    assert "Ada" not in str(samples)


@pytest.mark.parametrize("name", ["aim.mp4", "aim.mkv", "100%d.avi"])
def test_record_writes_private_annotated_video_and_overwrites_nothing(bundle, visits, endpoint, tmp_path, name):
    run(bundle, visits, bind=endpoint, record=tmp_path / name)
    images = [frame.image for frame in video_frames(tmp_path / name)]
    assert len(images) == 45
    assert (cv2.absdiff(images[12], (*GRAY, 0)).max(axis=2) < 30).any()  # the region, on a black frame
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    with pytest.raises(DoorsightError, match="exists already"):
        run(bundle, visits, bind=endpoint, record=tmp_path / name)


def test_telemetry_is_off_before_onnxruntime_loads_and_no_trainer_library_does():
    code = """
import os, sys
def hook(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(hook)
import doorsight.edge.daemon
unwanted = {"scipy", "sklearn", "onnx", "PIL", "doorsight.trainer", "doorsight.export", "prometheus_client", "paho"}
print(*unwanted & set(sys.modules))
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == ["1"]


def test_idle_threads_sleep(daemon, tmp_path):
    with daemon(ABSENT, "--threads", 4, "--state", tmp_path / "state") as door:
        door.expect(camera="lost")
        threads = list(Path(f"/proc/{door.process.pid}/task").glob("*/stat"))
        assert len(threads) > 4
        wait_for(lambda: all(") S " in thread.read_text() for thread in threads), "all threads sleep at once", 30)


@pytest.mark.parametrize(("earlier", "folders"), [("shed", ["shed"]), ("front", ["front", "shed"])])
def test_a_door_named_by_its_keys_has_its_own_state_folder(
    bundle, visits, keys, tmp_path, monkeypatch, earlier, folders
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    set_up_keys(keys, doors=["shed"])
    run(bundle, visits, bind="tcp://127.0.0.1:*", door=earlier, state=state_home() / "front")
    before = len(list(read_journal(state_home() / "front")))
    run(bundle, visits, bind="tcp://127.0.0.1:*", keys=keys / "shed.door", collect=True)
    assert sorted(folder.name for folder in state_home().iterdir()) == folders
    assert [event.door for event in read_journal(state_home() / "shed")] == ["shed"] * before * (
        1 + (earlier == "shed")
    )


def test_events_of_a_video_are_marked_in_the_journal(bundle, visits, tmp_path):
    run(bundle, visits, bind="tcp://127.0.0.1:*", state=tmp_path)
    assert {event.recording for event in read_journal(tmp_path)} == {True}
