import shutil
import time

import pytest
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.edge import schedule as clock
from doorsight.edge.bundle.format import read_manifest
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.tools import chain, doctor
from tests.support import bus
from tests.support.programs import Program, doorsight, wait_for

SETTINGS = """
bind = "{endpoint}"
state = "state"
trusted_key = "keys/signing.pub"
bus.keys = "keys/front.door"
relay.keys = "keys/relay.client"
"""


@pytest.fixture
def examine(tmp_path, endpoint, keys, bundle, export, monkeypatch):
    """Runs doctor on a sound door with `extra` settings. Returns its exit code and what it printed."""
    export(bundle, "Ada", sign_key=keys / "signing.key")
    (keys / "signing.key").rename(tmp_path / "signing.key")
    for module, name in ((clock, "SYNC_MARK"), (doctor, "JETSON_MARK"), (doctor, "PI_CONFIG")):
        monkeypatch.setattr(module, name, tmp_path / name)
    clock.SYNC_MARK.touch()

    def examine(*flags, extra=""):
        (tmp_path / "door.toml").write_text(SETTINGS.format(endpoint=endpoint) + extra)
        result = CliRunner().invoke(main, ["doctor", str(bundle), "--config", str(tmp_path / "door.toml"), *flags])
        return result.exit_code, result.output

    return examine


def test_a_sound_door_that_is_not_running_fails_for_that_alone_and_nothing_is_created(examine, visits, tmp_path):
    code, output = examine("--camera", str(visits))
    verdicts = {line.split()[1]: line.split()[0] for line in output.splitlines()}
    assert code == 1 and [name for name in verdicts if verdicts[name] == "FAIL"] == ["door"]
    assert set(verdicts) == {"door", "relay", "runtime", "settings", "bundle", "camera", "keys", "clock", "disk"}
    assert {verdicts[name] for name in ("runtime", "settings", "keys", "clock", "disk")} == {"ok"}
    assert "can't check liveness" in output and "92x112" in output
    assert not (tmp_path / "state").exists()


def test_a_native_crash_is_reported_not_suffered(examine, monkeypatch):
    monkeypatch.setattr(doctor, "RUNTIME_PROBE", "import os; os.kill(os.getpid(), 9)")
    code, output = examine()
    assert code == 1 and "Killed" in output and len(output.splitlines()) == 1


def test_a_jetson_on_its_cpu_is_told_of_the_gpu(examine):
    doctor.JETSON_MARK.touch()
    assert "onnxruntime-gpu" in examine("--only", "runtime")[1]


def test_an_unsigned_bundle_and_an_absent_camera_fail(examine, bundle, export):
    export(bundle, "Ada")
    code, output = examine("--only", "bundle", "--only", "camera", "--camera", "/dev/v4l/by-id/absent")
    assert code == 1 and "--sign" in output and "plugged in" in output


def test_a_running_door_speaks_for_its_camera(examine, bundle, tmp_path):
    examine("--only", "settings")
    command = doorsight(
        "run", bundle, "--config", tmp_path / "door.toml", "--camera", "/dev/v4l/by-id/absent", "--json"
    )
    with Program(command) as door:
        door.expect(camera="lost")
        wait_for(lambda: "running door's camera is lost" in examine("--only", "camera")[1], "doctor hears the door")


def test_keys_that_are_exposed_are_mended_and_those_that_do_not_match_fail(examine, keys, tmp_path):
    (keys / "front.door").chmod(0o644)
    assert examine("--only", "keys")[0] == 0 and not (keys / "front.door").stat().st_mode & 0o077
    set_up_keys(tmp_path / "other")
    shutil.copy(tmp_path / "other" / "relay.client", keys)
    assert "do not know each other" in examine("--only", "keys")[1]


def test_an_unsynchronized_clock_is_a_warning_while_no_rule_needs_it(examine):
    clock.SYNC_MARK.unlink()
    code, output = examine("--only", "clock")
    assert code == 0 and "not synchronized" in output


def test_a_relays_own_hours_fail_with_the_upgrade_step(examine):
    code, output = examine("--only", "settings", extra="relay.allow = [{everyone = true, hours = ['Mon']}]")
    assert code == 1 and "access.csv" in output


def test_a_pyav_that_cannot_open_a_stream_fails(examine, monkeypatch):
    breaking = "from doorsight.edge.cameras import stream; stream.LENIENT['dropped_argument'] = 1"
    monkeypatch.setattr(doctor, "STREAM_PROBE", breaking + doctor.STREAM_PROBE)
    code, output = examine("--only", "runtime")
    assert code == 1 and "PyAV fails" in output and "dropped_argument" in output


def test_a_pi_that_would_keep_its_pin_on_after_a_crash_is_named(examine):
    doctor.PI_CONFIG.write_text("[all]\n#dtparam=strict_gpiod\n")
    assert "strict_gpiod" in examine("--only", "settings", extra="relay.pin = 17\nrelay.active_high = true")[1]


def test_a_nearly_full_disk_fails(examine, monkeypatch):
    monkeypatch.setattr(doctor, "MIN_FREE_MB", 10**12)
    code, output = examine("--only", "disk")
    assert code == 1 and "make room" in output


def test_a_face_that_could_never_be_large_enough_fails(examine, visits):
    code, output = examine("--only", "camera", "--camera", str(visits), extra="watch.min_face = 200")
    assert code == 1 and "min_face" in output


@pytest.fixture
def relay_settings(tmp_path, endpoint):
    return f"""
relay.endpoints = ["{endpoint}"]
relay.command = ["touch", "{tmp_path / "opened"}"]
relay.allow = [{{people = ["Ada"], doors = ["front"]}}]
"""


@pytest.fixture
def door(examine, keys, bundle, endpoint, monkeypatch):
    identity = read_manifest(bundle)[0]
    monkeypatch.setattr(bus, "beat", lambda feed: feed.status(camera="ok", fps=30, bundle=identity))
    with bus.Door(endpoint, keys=keys / "front.door") as door:
        yield door


def test_the_whole_chain_passes_only_while_the_relay_runs(examine, door, relay_settings, tmp_path, monkeypatch):
    flags = ("--only", "door", "--only", "relay")
    examine("--only", "settings", extra=relay_settings)
    with bus.doorsight("relay", "--config", tmp_path / "door.toml") as relay:
        relay.expect("Following")
        wait_for(lambda: examine(*flags, extra=relay_settings)[1].count("ok  ") == 2, "both checks pass")
        assert "opens only for Ada at front" in examine(*flags, extra=relay_settings)[1]
    time.sleep(0.5)
    monkeypatch.setattr(chain, "RELAY_SECONDS", 0.5)
    code, output = examine(*flags, extra=relay_settings)
    assert code == 1 and "hears nothing from the relay" in output
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ('"Ada"', '"Adda"', "write 'Ada'"),
        ('"front"', '"frnt"', "write 'front'"),
        ('"touch"', '"tuch"', "Can't find the program 'tuch'"),
        ("relay.endpoints = [", 'relay.endpoints = ["ipc://absent"] #', "No door answers at ipc://absent"),
        ("relay.command =", 'relay.pin = 17\nrelay.active_high = true\nrelay.board = "jetson" #', "Can't use pin 17"),
        ("relay.allow =", "#", "No rule"),
    ],
)
def test_a_relay_that_would_refuse_a_member_fails(examine, door, relay_settings, monkeypatch, old, new, sentence):
    for name in ("DOOR_SECONDS", "RELAY_SECONDS"):
        monkeypatch.setattr(chain, name, 0.2)
    code, output = examine("--only", "relay", extra=relay_settings.replace(old, new))
    assert code == 1 and sentence in output


def test_a_relay_that_knows_only_the_doors_former_key_fails(examine, keys):
    stale = (keys / "relay.client").read_bytes()
    set_up_keys(keys, rotate=["front"])
    (keys / "relay.client").write_bytes(stale)
    assert examine("--only", "keys")[0] == 1
