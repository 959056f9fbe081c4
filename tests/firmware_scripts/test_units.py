import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "firmware_scripts"
UNITS = sorted(path.name for path in (SCRIPTS / "units").glob("*.service"))


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def directives(unit):
    text = "".join((SCRIPTS / "units" / name).read_text() for name in (unit, "common.conf"))
    pairs = [line.partition("=") for line in text.splitlines() if line[:1].isalpha()]
    return {key: " ".join(value for other, _, value in pairs if other == key) for key, _, _ in pairs}


@pytest.fixture
def analyze(tmp_path):
    """Runs systemd-analyze on the units, laid out with their drop-ins and a program that exists."""
    for unit in UNITS:
        text = (SCRIPTS / "units" / unit).read_text()
        (tmp_path / unit).write_text(text.replace("/opt/doorsight/current/bin/doorsight", sys.executable))
        (tmp_path / f"{unit}.d").mkdir()
        shutil.copy(SCRIPTS / "units" / "common.conf", tmp_path / f"{unit}.d")

    def analyze(*arguments):
        command = ["systemd-analyze", *arguments, *(tmp_path / unit for unit in UNITS)]
        return subprocess.run(command, capture_output=True, text=True)

    return analyze


@needs("shellcheck")
def test_shellcheck():
    subprocess.run(["shellcheck", "--external-sources", *SCRIPTS.glob("*.sh")], check=True)


@needs("systemd-analyze")
def test_systemd_accepts_the_units_and_would_notice_a_misspelt_key(analyze, tmp_path):
    result = analyze("verify", "--recursive-errors=no")
    assert (result.returncode, result.stderr) == (0, "")
    with (tmp_path / f"{UNITS[0]}.d" / "common.conf").open("a") as file:
        file.write("WatchdogSeconds=1\n")
    assert analyze("verify", "--recursive-errors=no").returncode


@needs("systemd-analyze")
def test_systemd_rates_the_units_as_little_exposed(analyze):
    result = analyze("security", "--offline=true", "--threshold=30")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("unit", UNITS)
def test_every_service_is_restarted_for_ever_and_leaves_onnxruntime_what_it_needs_on_arm(unit):
    found = directives(unit)
    assert found["StartLimitIntervalSec"] == "0" and "ORT_DISABLE_TELEMETRY=1" in found["Environment"]
    assert not {"MemoryDenyWriteExecute", "InaccessiblePaths", "ProcSubset"} & set(found)


@pytest.mark.parametrize(
    ("unit", "group"),
    [("doorsight.service", "video"), ("doorsight-relay.service", "gpio"), ("doorsight-osdp.service", "dialout")],
)
def test_hardening_hides_no_device(unit, group):
    found = directives(unit)
    assert not {"PrivateDevices", "DeviceAllow", "DevicePolicy", "ProtectClock"} & set(found)
    assert group in found["SupplementaryGroups"].split()
    for name in found["SupplementaryGroups"].split():
        assert f"g {name} " in (SCRIPTS / "sysusers.conf").read_text()
