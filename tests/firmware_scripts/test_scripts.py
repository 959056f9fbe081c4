"""The scripts' refusals and ways back, in a scratch root. tests/installed runs them on a real system."""

import os
import shutil
import signal
import stat
import sys
import sysconfig
import zipfile
from pathlib import Path

import cv2
import pytest

from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.settings import load_settings
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.tools.orl import orl_faces
from tests.support.bundles import write_next_bundle
from tests.support.doors import visitors_camera
from tests.support.footage import enroll
from tests.support.programs import Program, wait_for
from tests.support.scratch_board import PYTHON, SCRIPTS, Board

pytestmark = pytest.mark.skipif(not shutil.which("systemd-sysusers"), reason="systemd is not installed")

# The self-check takes seconds. The test with real wheels runs it, and test_doctor.py shows what makes it fail.
PROGRAM = """#!/bin/sh
[ ! -e "$(dirname "$0")/../refuses-settings" ] || [ "$2" != --config ] || exit 1
case "$*" in
"doctor --only runtime") exit {self_check} ;;
--version) echo "doorsight, version {version}" ;;
*) exec "$(dirname "$0")/python" -I -m doorsight "$@" ;;
esac
"""


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path / "root")


@pytest.fixture
def wheels(tmp_path):
    """Makes a folder with a tiny archive that runs this checkout, in place of a minute's real install."""

    def wheels(version, *, self_check=0, marker=None):
        folder = tmp_path / f"wheels-{version}"
        folder.mkdir()
        packages = sysconfig.get_path("purelib", vars={"base": "."})
        with zipfile.ZipFile(folder / f"doorsight-{version}-py3-none-any.whl", "w") as wheel:
            # As a site folder, ours also brings the editable install's mapping of folders to packages.
            ours = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            wheel.writestr(f"{packages}/checkout.pth", "\n".join([str(SCRIPTS.parent), *sys.path, ours]))
            wheel.writestr("bin/doorsight", PROGRAM.format(version=version, self_check=self_check))
            if marker:
                wheel.writestr(marker, "")
        return folder

    return wheels


@pytest.fixture(scope="module")
def gallery():
    models = prepare_models("pixels", cropped=True, liveness=False, folder=None)
    return models, enroll(Networks(models), {"Ada": orl_faces()["s01"][0]})


@pytest.fixture
def export(tmp_path, gallery):
    def export(name, key):
        write_next_bundle(tmp_path / name, *gallery, sign_key=key)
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
    first = wheels("1")
    old, new = export("old", keys / "signing.key"), export("new", keys / "signing.key")
    board.run("install.sh", "--wheels", first, "--keys", keys, "--bundle", old, "--pin", "17", "--active", "high")
    settings = load_settings(config := board.etc / "doorsight.toml")
    assert (settings.camera.source, settings.relay.endpoints) == ("picamera", ("back=tcp://127.0.0.1:5556",))
    assert (settings.relay.pin, settings.relay.active_high) == (17, True)
    assert settings.bus.keys.read_bytes() == (keys / "back.door").read_bytes()
    assert (mode(settings.bus.keys), mode(settings.trusted_key), mode(config)) == (0o600, 0o640, 0o640)
    assert not (board.etc / "keys/signing.key").exists()
    assert "doorsight-relay:" in (board.root / "etc/passwd").read_text()

    # Only a signed bundle gets to the door, and after it has run, no older one.
    unsigned = export("unsigned", None)
    assert "not signed" in board.run("deploy.sh", unsigned, fails=True)
    with board.start_service("--camera", "/dev/v4l/by-id/absent") as door:
        door.expect(door="back")
        # The settings on the disk would take it, but the door runs on those that it started with.
        config.write_text((strict := config.read_text()).replace("trusted_key =", "# trusted_key ="))
        said = board.run("deploy.sh", unsigned, fails=True)
        assert "does not run" in said and "not signed" in said and "Deployed" not in said
        config.write_text(strict)
        assert "Deployed" in board.run("deploy.sh", new)
    assert "older" in board.run("deploy.sh", old, fails=True)

    # A second install keeps what the operator has done. Release 0.1.0 had the bundle itself in the link's place.
    (board.etc / "bundle/door.bundle").replace(board.etc / "door.bundle")
    config.write_text(edited := f"# mine\n{config.read_text()}")
    board.run("update.sh", "--wheels", first, "--keys", keys)
    assert (board.etc / "door.bundle").is_symlink()
    assert config.read_text() == edited and (board.etc / "door.bundle").read_bytes() == new.read_bytes()
    assert boot.read_text().count("dtparam=strict_gpiod") == 1 and "otg_mode=1\n[all]\n" in boot.read_text()

    good = board.current
    assert "self-check" in board.run("update.sh", "--wheels", wheels("2", self_check=1), fails=True)
    strict_version = wheels("2.1", marker="refuses-settings")
    assert "refuses this door's settings" in board.run("update.sh", "--wheels", strict_version, fails=True)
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


@pytest.fixture
def installed(board, wheels, export, tmp_path, quick_venvs):
    set_up_keys(tmp_path / "keys")
    bundle = export("door.bundle", tmp_path / "keys/signing.key")
    board.run("install.sh", "--wheels", wheels("1"), "--keys", tmp_path / "keys", "--bundle", bundle)


def test_aiming_reaches_no_subscriber_and_purging_finds_a_state_folder_elsewhere(board, installed, tmp_path):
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


def test_aiming_ends_with_a_whole_video_and_the_door_running(board, installed, tmp_path):
    def press_ctrl_c(script):
        os.killpg(script, signal.SIGINT)

    def reach_time_limit(script):
        timeout = Path(f"/proc/{script}/task/{script}/children").read_text()
        os.kill(int(timeout), signal.SIGALRM)

    def aim_until(end, video):
        # It gets a process group of its own, as at a terminal, which sends Ctrl-C to the whole group.
        command = ["setsid", "env", "--default-signal=INT", SCRIPTS / "aim.sh", video, "600"]
        with Program(command, {"DOORSIGHT_ROOT": str(board.root)}) as aiming:
            wait_for(lambda: video.exists() and video.stat().st_size, "the first frame came")
            end(aiming.process.pid)
            assert aiming.wait() == 0 and aiming.said("Recorded")
        assert cv2.VideoCapture(str(video)).read()[0]
        assert (board.root / "systemctl.log").read_text().splitlines()[-1] == "start doorsight.service"

    config = board.etc / "doorsight.toml"
    with visitors_camera(tmp_path) as camera:
        config.write_text(config.read_text().replace("picamera", camera))
        aim_until(press_ctrl_c, tmp_path / "first.mp4")
        aim_until(reach_time_limit, tmp_path / "second.mp4")


@pytest.mark.skipif("DOORSIGHT_WHEELS" not in os.environ, reason="DOORSIGHT_WHEELS names no folder of real wheels")
def test_a_jetson_installs_offline_from_real_wheels_and_makes_its_own_keys(board, export):
    board.add("etc/nv_tegra_release")
    wheels = Path(os.environ["DOORSIGHT_WHEELS"])
    (runtime,) = wheels.glob("onnxruntime*.whl")
    assert "Move" in board.run("install.sh", "--wheels", wheels, "--gpu-wheel", runtime)
    settings = load_settings(board.etc / "doorsight.toml")
    assert (settings.camera.source, settings.relay.board) == ("jetson", "jetson")
    assert (board.current / runtime.name).exists()
    bundle = export("door.bundle", board.etc / "keys/signing.key")
    shutil.copy(bundle, board.etc)
    with board.start_service("--camera", "/dev/v4l/by-id/absent") as door:
        door.expect(door="front", camera="lost")
        assert "Deployed" in board.run("deploy.sh", bundle)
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
