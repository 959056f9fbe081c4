"""The scripts' refusals and ways back, in a scratch root. tests/installed runs them on a real system."""

import json
import os
import shutil
import signal
import stat
import sys
import sysconfig
import zipfile
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest

import doorsight as api
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.settings import load_settings
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.tools.demo import orl_faces
from tests.support.bundles import write_next_bundle
from tests.support.doors import NO_CAMERA, pixel_site, visitors_camera
from tests.support.footage import enroll
from tests.support.programs import Program, wait_for
from tests.support.scratch_board import PYTHON, SCRIPTS, Board

pytestmark = pytest.mark.skipif(not shutil.which("systemd-sysusers"), reason="systemd is not installed")


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path / "root")


@pytest.fixture
def wheels(tmp_path):
    """Makes a folder with a tiny wheel that runs this checkout, in place of a minute's real install."""

    def wheels(version, *, entry="doorsight.cli:main", marker=None):
        (folder := tmp_path / f"wheels-{version}").mkdir()
        info = f"doorsight-{version}.dist-info"
        with zipfile.ZipFile(folder / f"doorsight-{version}-py3-none-any.whl", "w") as wheel:
            # As a site folder, ours also brings the editable install's mapping of folders to packages.
            ours = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            wheel.writestr("checkout.pth", "\n".join([str(SCRIPTS.parent), *sys.path, ours]))
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: doorsight\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\ndoorsight = {entry}\n")
            wheel.writestr(f"{info}/RECORD", "")
            if marker:
                wheel.writestr(f"doorsight-{version}.data/data/{marker}", "")
        return folder

    return wheels


@pytest.fixture
def export(tmp_path):
    models = prepare_models("pixels", cropped=True, liveness=False, folder=None)
    classifier = enroll(Networks(models), {"Ada": orl_faces()["s01"][0]})

    def export(name, key):
        write_next_bundle(tmp_path / name, models, classifier, sign_key=key)
        return tmp_path / name

    return export


@pytest.fixture
def quick_venvs(board, monkeypatch):
    board.add("quick/python3", PYTHON.format(python=sys.executable)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{board.root / 'quick'}:{os.environ['PATH']}")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_pi_from_install_through_updates_to_uninstall(board, wheels, export, tmp_path, quick_venvs):
    boot = board.add("boot/firmware/config.txt", "[cm4]\notg_mode=1")
    set_up_keys(keys := tmp_path / "keys", doors=["back"])
    board.run("install.sh", "--wheels", first := wheels("1"), "--keys", keys)
    settings = load_settings(config := board.etc / "doorsight.toml")
    assert (settings.camera.source, settings.relay.endpoints) == ("picamera", ("back=tcp://127.0.0.1:5556",))
    assert settings.bus.keys.read_bytes() == (keys / "back.door").read_bytes()
    assert (mode(settings.bus.keys), mode(settings.trusted_key), mode(config)) == (0o600, 0o640, 0o640)
    assert not (board.etc / "keys/signing.key").exists()
    assert "doorsight-relay:" in (board.root / "etc/passwd").read_text()

    # Only a signed bundle gets to the door, and after it has run, no older one.
    old, new = export("old", keys / "signing.key"), export("new", keys / "signing.key")
    unsigned = export("unsigned", None)
    assert "not signed" in board.run("deploy.sh", unsigned, fails=True)
    assert "Deployed" not in board.run("deploy.sh", old)  # no door has said so
    with board.start_service("--camera", "/dev/v4l/by-id/absent") as door:
        door.expect(door="back")
        # The settings on the disk would take it, but the door runs on those that it started with.
        config.write_text((strict := config.read_text()).replace("trusted_key =", "# trusted_key ="))
        said = board.run("deploy.sh", unsigned, fails=True)
        assert "does not run" in said and "not signed" in said and "Deployed" not in said
        config.write_text(strict)
        assert "Deployed" in board.run("deploy.sh", new)
    assert "older" in board.run("deploy.sh", old, fails=True)

    # A second install keeps what the operator has done.
    config.write_text(edited := f"# mine\n{config.read_text()}")
    board.run("install.sh", "--wheels", first)
    assert config.read_text() == edited and (board.etc / "door.bundle").read_bytes() == new.read_bytes()
    assert boot.read_text().count("dtparam=strict_gpiod") == 1 and "otg_mode=1\n[all]\n" in boot.read_text()

    good = board.current
    assert "self-check" in board.run("update.sh", "--wheels", wheels("2", entry="absent:main"), fails=True)
    failing = wheels("3", marker="fails-to-start")
    assert "earlier one runs again" in board.run("update.sh", "--wheels", failing, fails=True)
    assert board.current == good and len(list((board.opt / "releases").iterdir())) == 2
    assert "version 4" in board.run("update.sh", "--wheels", wheels("4"))
    for _ in range(2):
        assert "version 1" in board.run("update.sh", "--rollback")

    for _ in range(2):
        board.run("uninstall.sh")
    assert "disable --now doorsight-relay.service" in (board.root / "systemctl.log").read_text()
    assert not (board.opt / "releases").exists() and not list((board.root / "etc/systemd/system").iterdir())
    assert config.exists() and (settings.state / "journal.sqlite").exists()
    board.run("uninstall.sh", "--purge")
    assert not board.etc.exists() and not settings.state.exists() and not board.opt.exists()


def test_keys_change_whole_or_not_at_all(board, wheels, export, tmp_path, quick_venvs):
    def install(*options, wheel=wheels("1"), fails=False):  # noqa: B008
        return board.run("install.sh", "--wheels", wheel, *options, fails=fails)

    def installed():
        files = [*(board.etc / "keys").iterdir(), board.etc / "doorsight.toml", board.etc / "door.bundle"]
        return {file.name: (file.read_bytes(), mode(file)) for file in files}

    set_up_keys(keys := tmp_path / "keys", doors=["front", "shed"])
    set_up_keys(others := tmp_path / "others")
    install("--keys", keys, "--door", "front", "--bundle", export("door.bundle", keys / "signing.key"))
    before = installed()
    assert "another site's" in install("--keys", others, fails=True)
    assert "would refuse the door's bundle" in install("--keys", others, "--replace-keys", fails=True)
    move = ["--keys", others, "--replace-keys", "--bundle", export("other.bundle", others / "signing.key")]
    assert "settings are back" in install(*move, wheel=wheels("2", marker="fails-to-start"), fails=True)
    assert installed() == before

    install("--keys", keys, "--door", "shed")
    assert load_settings(board.etc / "doorsight.toml").relay.endpoints == ("shed=tcp://127.0.0.1:5556",)
    assert installed().keys() == before.keys() - {"front.door"} | {"shed.door"}

    install(*move)
    assert [path.name for path in board.etc.rglob("*.bundle")] == ["door.bundle"] * 2  # the link, and its file
    with board.start_service("--camera", "/dev/v4l/by-id/absent") as door:
        door.expect(door="front")


def test_aiming_reaches_no_subscriber_and_purging_finds_a_state_folder_elsewhere(
    board, wheels, export, tmp_path, quick_venvs
):
    board.run("install.sh", "--wheels", wheels("1"))
    board.run("deploy.sh", export("door.bundle", board.etc / "keys/signing.key"))
    stick, config = board.add("media/my stick/minutes.txt").parent, board.etc / "doorsight.toml"
    (frames := tmp_path / "frames").mkdir()
    for number in range(15):
        cv2.imwrite(str(frames / f"{number}.png"), orl_faces()["s01"][0])
    text = config.read_text().replace(f'"{board.root}/var/lib/doorsight"', f"'{stick}'  # more room")
    config.write_bytes(text.replace("picamera", str(frames)).replace("\n", "\r\n").encode("utf-8-sig"))

    with board.start_service("--camera", "/dev/v4l/by-id/absent"):  # which holds the door's port and state folder
        board.run("aim.sh", video := tmp_path / "aim.mp4")
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == 15 and mode(video) == 0o600
    board.run("aim.sh", tmp_path / "aim.txt", fails=True)
    orders = (board.root / "systemctl.log").read_text().splitlines()
    assert [order.split()[0] for order in orders if not order.startswith("is-")][-4:] == ["stop", "start"] * 2

    assert str(stick) in board.run("uninstall.sh") and (stick / "journal.sqlite").exists()
    config.write_bytes(config.read_bytes() + b"[broken")
    board.run("uninstall.sh", "--purge")
    assert [path.name for path in stick.iterdir()] == ["minutes.txt"]


@pytest.mark.parametrize("end", ["Ctrl-C", "time limit"])
def test_aiming_ends_with_a_whole_video_and_the_door_running(board, wheels, export, tmp_path, quick_venvs, end):
    board.run("install.sh", "--wheels", wheels("1"))
    board.run("deploy.sh", export("door.bundle", board.etc / "keys/signing.key"))
    config, video = board.etc / "doorsight.toml", tmp_path / "aim.mp4"
    with visitors_camera(tmp_path) as camera:
        config.write_text(config.read_text().replace("picamera", camera))
        # A group of its own, as at a terminal, which sends Ctrl-C to all of it.
        script = ["setsid", "env", "--default-signal=INT", SCRIPTS / "aim.sh", video, "600"]
        with Program(script, {"DOORSIGHT_ROOT": str(board.root)}) as aiming:
            wait_for(lambda: video.exists() and video.stat().st_size, "the first frame came")
            if end == "Ctrl-C":
                os.killpg(aiming.process.pid, signal.SIGINT)
            else:  # as `timeout` is told that the time is up
                children = Path(f"/proc/{aiming.process.pid}/task/{aiming.process.pid}/children")
                os.kill(int(children.read_text()), signal.SIGALRM)
            assert aiming.wait() == 0 and aiming.said("Recorded")
    assert cv2.VideoCapture(str(video)).read()[0]
    assert (board.root / "systemctl.log").read_text().splitlines()[-1] == "start doorsight.service"


@contextmanager
def serving(board):
    with board.start_service("--camera", NO_CAMERA) as door:
        door.expect(door="front")
        yield f"front={load_settings(board.etc / 'doorsight.toml').bind}"


def test_one_update_brings_a_door_of_the_first_release_to_sync(board, wheels, quick_venvs, tmp_path, monkeypatch):
    monkeypatch.chdir(pixel_site(tmp_path / "site", doors=["front"]))
    options = ["--wheels", wheels("1"), "--keys", "keys", "--bundle", "door.bundle", "--pin", "17"]
    assert "--active" in board.run("install.sh", *options, fails=True)
    board.run("install.sh", *options, "--active", "high")
    config, door_file = board.etc / "doorsight.toml", board.etc / "keys/front.door"
    config.write_text(config.read_text().replace("tcp://*:", "tcp://127.0.0.1:"))
    old_keys = json.loads(door_file.read_text())
    del old_keys["workstation"], old_keys["revoked"]
    door_file.write_text(json.dumps(old_keys))
    (board.etc / "bundle/door.bundle").replace(board.etc / "door.bundle")
    api.SiteAccess().suspend("Bo")
    second = wheels("2")
    assert "--keys DIR" in board.run("update.sh", "--wheels", second)
    board.run("update.sh", "--wheels", second, "--keys", "keys")
    assert load_settings(config).bind == "tcp://*:5556"
    with serving(board) as address:
        result = api.Doors(timeout=30).sync(address)
    assert result.ok and result.doors[0].sent


@pytest.mark.skipif("DOORSIGHT_WHEELS" not in os.environ, reason="DOORSIGHT_WHEELS names no folder of real wheels")
def test_a_jetson_installs_offline_from_real_wheels_and_makes_its_own_keys(board, export):
    board.add("etc/nv_tegra_release")
    wheels = Path(os.environ["DOORSIGHT_WHEELS"])
    (runtime,) = wheels.glob("onnxruntime*.whl")
    assert "Move" in board.run("install.sh", "--wheels", wheels, "--gpu-wheel", runtime)
    settings = load_settings(board.etc / "doorsight.toml")
    assert (settings.camera.source, settings.relay.board) == ("jetson", "jetson")
    assert (board.current / runtime.name).exists()
    board.run("deploy.sh", export("door.bundle", board.etc / "keys/signing.key"))
    with board.start_service("--camera", "/dev/v4l/by-id/absent") as door:
        door.expect(door="front", camera="lost")
        assert door.stop() == 0


def test_an_old_or_32_bit_python_is_refused(board, monkeypatch):
    board.add("old/python3", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{board.root / 'old'}:{os.environ['PATH']}")
    assert "64-bit Python 3.10" in board.run("install.sh", fails=True)
    assert not board.opt.exists()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["install.sh", "--keys", "/absent"], ".door file"),
        (["install.sh", "--wheels", "/absent"], "pip wheel"),
        (["install.sh", "--wheels"], "needs a value"),
        (["install.sh", "--what"], "Usage:"),
        (["install.sh", "--replace-keys"], "needs --keys"),
        (["aim.sh", "aim.mp4"], "not installed"),
        (["update.sh"], "not installed"),
        (["deploy.sh", "/absent"], "not a file"),
    ],
)
def test_a_mistake_changes_nothing(board, command, complaint):
    assert complaint in board.run(*command, fails=True)
    assert not board.opt.exists() and not board.etc.exists()
