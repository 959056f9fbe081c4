"""One board's life on a real Debian 13, by the manual's commands alone. Only the pin is a stand-in.

The tests are steps, and each begins where the one before it ended. `make test-installed` runs them.
"""

import csv
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path

import pytest

from tests.installed.machines import WORKSTATION_ADDRESS, Board, Terminal, call, make_network
from tests.installed.visitors import LEAVER, MEMBER, STRANGER, Visitors
from tests.support.cameras import RtspCamera
from tests.support.manual import ROOT, blocks, read, sections
from tests.support.programs import Program, wait_for

RELEASE = "5689daa"  # 0.2.0
PULSE = 3  # seconds
MONTH_OF_EVENTS = 3000
NO_CAMERA = "--camera /dev/v4l/by-id/absent"
HOURS = "Mon-Fri 08:00-18:00"
PASSPHRASE = "DOORSIGHT_PASSPHRASE='long enough for this'"
SERVICES = ("doorsight", "doorsight-relay", "doorsight-mqtt")


def recipe(page, title):
    return "".join(blocks(sections(read(page))[title], "sh")).splitlines()


def board_command(purpose):
    """From the table of commands in the reference."""
    return re.search(rf"^\| {purpose}.*?\| `(.+?)`", read("reference/boards.md"), re.MULTILINE)[1]


def upgrade_command(start):
    """From the steps in the changelog's top section."""
    steps = read(ROOT / "CHANGELOG.md").split("### Upgrading")[1]
    return re.search(rf"`({re.escape(start)}[^`]*)`", steps)[1]


SET_UP, *FIRST_CHECKS = recipe("set-up-a-door.md", "5. Install the door")


class Club:
    """An operator's computer, with the project's folder in its home, and a site with two members."""

    def __init__(self, home, project, visitors):
        (home / "club/people").mkdir(parents=True)
        self.home, self.site = home, home / "club"
        self.use(project)
        program = home / "doorsight-program/doorsight"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nPYTHONPATH=~/doorsight exec {sys.executable} -m doorsight "$@"')
        program.chmod(0o755)
        path = f"{program.parent}:{os.environ['PATH']}"
        self.terminal = Terminal(home, os.environ | visitors.environment | {"PATH": path, "TZ": "Europe/Kiev"})
        self.type = self.terminal.type
        visitors.save_photos(self.site / "people")
        for line in recipe("set-up-a-door.md", "4. Enroll people"):
            self.type(line + visitors.training_flags * line.endswith("train"))

    def use(self, project):
        (self.home / "doorsight").unlink(missing_ok=True)
        (self.home / "doorsight").symlink_to(project)

    def history(self):
        self.type("doorsight sync")
        entries = [json.loads(line) for line in self.type("doorsight history --json").splitlines()]
        return [entry for entry in entries if entry["seq"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    make_network(folder := tmp_path_factory.mktemp("installed"))
    return folder


@pytest.fixture(scope="module")
def board(folder):
    with Board(Path(os.environ["DOORSIGHT_DEBIAN"]), folder) as board:
        yield board


@pytest.fixture(autouse=True)
def step(request, board):
    """Prints each step, and the board's log if it fails."""
    start, failures = time.monotonic(), request.session.testsfailed
    print(f"\n{request.node.name.removeprefix('test_').replace('_', ' ')}")
    yield
    if request.session.testsfailed > failures:
        print(board.shell("journalctl --no-pager --lines 40 --unit 'doorsight*' || true"))
    print(f" {time.monotonic() - start:.0f} s", end="")


@pytest.fixture(scope="module")
def visitors(folder):
    return Visitors(folder)


@pytest.fixture(scope="module")
def camera(folder):
    return RtspCamera(folder, host=WORKSTATION_ADDRESS)


@pytest.fixture(scope="module")
def old_club(folder, visitors):
    """It begins with release 0.2.0, on the workstation and on the board."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    (release := folder / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
    for package in ("edge", "export", "trainer"):
        (release / "doorsight" / package).symlink_to(f"../{package}")
    return Club(folder / "old-home", release, visitors)


@pytest.fixture(scope="module")
def club(folder, visitors):
    return Club(folder / "home", ROOT, visitors)


@pytest.fixture(scope="module")
def broker(folder):
    (folder / "passwords").touch(0o600)
    call("mosquitto_passwd", "-b", folder / "passwords", "doorsight", "secret")
    settings = f"listener 1883 {WORKSTATION_ADDRESS}\npassword_file {folder}/passwords\nuser root\nlog_type all\n"
    (folder / "mosquitto.conf").write_text(settings)
    with Program(["mosquitto", "-c", str(folder / "mosquitto.conf")]) as broker:
        yield broker


@pytest.fixture
def visit(club, camera, visitors):
    def visit(name, kind):
        """Shows someone to the camera until the door says `kind` of them. Returns the visit, as History has it."""
        with listening(club) as listener, camera.showing(visitors.video(name)):
            event = listener.expect(type=kind, person=None if name == STRANGER else name)
        time.sleep(1)  # for the relay's word
        return next(entry for entry in club.history() if entry["seq"] == event["seq"])

    return visit


@contextmanager
def listening(club):
    line = "cd ~/club && exec doorsight listen --json --keys keys/listen.client front=tcp://front.local:5556"
    with Program(["bash", "-c", line], club.terminal.environment) as listener:
        listener.expect(type="status")
        yield listener


def await_lock(club, state="ok"):
    with listening(club) as listener:
        listener.expect(lock=state)


def assert_opens_by_hand(club, board):
    before = len(board.pulses())
    assert "Opened front." in club.type("doorsight open front")
    assert len(board.pulses()) == before + 1
    wait_for(lambda: board.pulses()[-1].end, "the pulse has ended")
    assert board.pulses()[-1].end - board.pulses()[-1].start == pytest.approx(PULSE, abs=1)


def await_relay_of_any_release(club):
    with listening(club) as listener:
        wait_for(lambda: any(status["relays"] for status in listener.messages(type="status")), "the relay reports")


def traces(board):
    """Whatever bears our name, or holds keys or faces."""
    patterns = "-iname '*doorsight*' -o -name '*.bundle' -o -name '*.door' -o -name '*.client' -o -name 'journal.sql*'"
    files = board.shell(f"find / /tmp /run -xdev \\( {patterns} \\) -prune -print").split()
    users = board.shell("grep -h doorsight /etc/passwd /etc/group; systemctl list-units -q --all 'doorsight*'")
    return files + users.splitlines()


def test_a_terminal_that_closes_during_the_set_up_leaves_nothing(club, board):
    for words in (r"\[sudo\]", "Installing into"):
        club.terminal.close_during(SET_UP, words)
        wait_for(lambda: not board.shell("pgrep -f '[d]oorsight-setup' || true"), "the installer has ended")
        assert not board.shell("find /home/pi /tmp /opt /etc -path '*doorsight*' -type f")


def test_release_0_2_0_is_installed(old_club, board):
    old_club.type(f"{SET_UP} {NO_CAMERA}")
    await_relay_of_any_release(old_club)


def test_it_is_updated_and_goes_back_with_one_command(old_club, board):
    def release():
        return board.shell("realpath /opt/doorsight/current")

    before = release()
    parts = "README.md pyproject.toml doorsight edge export firmware_scripts trainer"
    old_club.type(f"tar -c -C {ROOT} {parts} | ssh pi@front.local 'mkdir project && tar -x -C project'")
    old_club.terminal.over_ssh(f"cd project && {board_command('Update')} && cd && rm -r project")
    assert release() != before
    assert_opens_by_hand(old_club, board)
    assert "--rotate relay" in old_club.terminal.over_ssh("sudo doorsight doctor --only keys")

    old_club.terminal.over_ssh(board_command("Go back"))
    assert release() == before
    assert_opens_by_hand(old_club, board)


def test_the_changelogs_steps_upgrade_the_old_site_and_its_door(old_club, board):
    settings = board.root / "etc/doorsight/doorsight.toml"
    plain_settings = settings.read_text()
    settings.write_text(f'{plain_settings}\n[[relay.allow]]\npeople = ["{LEAVER}"]\nhours = ["{HOURS}"]\n')
    old_club.type(f"doorsight suspend '{MEMBER}'")
    shared_key = shutil.copy(board.root / "etc/doorsight/keys/listen.client", old_club.home)

    # Sync with 0.2.0 once more, and make a backup.
    assert "front: current" in old_club.type("doorsight sync")
    old_club.type(f"{PASSPHRASE} doorsight backup ~/before.backup")

    # Move the relay's own hours into access.csv.
    with (old_club.site / "people/access.csv").open("r+", newline="") as file:
        columns = next(csv.reader(file))
        file.read()
        csv.DictWriter(file, columns).writerow({"name": LEAVER, "hours": HOURS})
    assert "front: current" in old_club.type("doorsight sync")
    settings.write_text(plain_settings)

    # Update the workstation. Its first command migrates the site, and says that the door must follow.
    old_club.use(ROOT)
    said = old_club.type("doorsight sync", status=1)
    assert "Migrated" in said and "set_up_door.sh" in said

    # Give the board keys of its own, and update it.
    old_club.type(upgrade_command("doorsight keys --rotate"))
    update = upgrade_command("firmware_scripts/set_up_door.sh").replace("NAME USER@HOST", "front pi@front.local")
    assert "front: current" in old_club.type(f"~/doorsight/{update}")

    old_club.type(upgrade_command("doorsight train"))
    said = old_club.type("doorsight sync")
    assert "front: current" in said and "--rotate" not in said
    shutil.rmtree(old_club.site / "before-0.3")

    assert_opens_by_hand(old_club, board)
    assert len(old_club.history()) == 3  # each opening, on both versions
    access = old_club.type("doorsight access")
    assert re.search(f"{MEMBER}.*suspended", access) and re.search(f"{LEAVER}.*{HOURS}", access)
    restored = old_club.type(f"{PASSPHRASE} doorsight restore ~/before.backup ~/copy && cd ~/copy && doorsight access")
    assert re.search(f"{MEMBER}.*suspended", restored)
    old_club.type(f"timeout 4 doorsight listen --keys {shared_key} tcp://front.local:5556", status=124)
    assert "Refused a client" in board.shell("journalctl --no-pager --unit doorsight")


def test_uninstalling_leaves_nothing(old_club, board):
    old_club.terminal.over_ssh(board_command("Uninstall"))
    assert (board.root / "var/lib/doorsight/journal.sqlite").exists()
    old_club.terminal.over_ssh(board_command("Erase"))
    assert traces(board) == []


def test_the_manual_installs_a_door_that_opens_as_soon_as_the_script_ends(club, board, camera):
    board.write("boot/firmware/config.txt", "")  # so it restarts, as a Pi does
    prompts = club.terminal.sudo_prompts
    said = club.type(f"{SET_UP} --camera {shlex.quote(camera.source)}")
    assert "front: current" in said and "BUT" not in said
    assert (board.boots, club.terminal.sudo_prompts) == (2, prompts + 1)
    assert "Opened front." in "".join(map(club.type, FIRST_CHECKS))
    assert len(board.pulses()) == 1
    assert not board.shell("find /home/pi /tmp -path '*doorsight*' -type f")


def test_the_manuals_bridge_connects_to_a_stock_broker(club, board, broker):
    (example,) = blocks(read("reference/home-assistant.md"), "toml")
    settings = board.root / "etc/doorsight/doorsight.toml"
    settings.write_text(settings.read_text().replace("[mqtt]\n", example))
    board.write("etc/doorsight/mqtt-password", "secret")
    board.shell("cd /etc/doorsight && chown root:doorsight mqtt-password && chmod 640 mqtt-password")
    club.terminal.over_ssh("sudo systemctl enable --now doorsight-mqtt")
    wait_for(lambda: broker.said("doorsight/front/status"), "a status reaches the broker")


def test_a_stranger_stays_out(visit, board):
    before = board.pulses()
    assert visit(STRANGER, "unknown")["opened"] is False
    assert [pulse.start for pulse in board.pulses()] == [pulse.start for pulse in before]


def test_a_suspended_member_stays_out(club, visit, board):
    before = len(board.pulses())
    club.type(f"doorsight suspend '{MEMBER}'")
    assert visit(MEMBER, "denied")["reason"] == "suspended"
    assert len(board.pulses()) == before
    club.type(f"doorsight resume '{MEMBER}'")


def test_someone_is_erased_from_a_month_of_events(club, visit, board):
    def holders():
        folders = (board.root / "etc/doorsight", board.root / "var/lib/doorsight", board.root / "var/log")
        files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
        return [file for file in files if LEAVER.encode() in file.read_bytes()]

    visit(LEAVER, "recognized")
    board.shell("systemctl stop doorsight")
    repeat_events(board.root / "var/lib/doorsight/journal.sqlite", MONTH_OF_EVENTS)
    board.shell("systemctl start doorsight")
    await_lock(club)
    assert len(club.history()) >= MONTH_OF_EVENTS and holders()

    club.type(f"doorsight forget --yes '{LEAVER}'")
    assert "front: current" in club.type("doorsight sync")
    assert not holders()
    assert LEAVER not in {entry["person"] for entry in club.history()}


def repeat_events(journal, total):
    """Fill the journal with copies of the events that it has."""
    with closing(sqlite3.connect(journal)) as db, db:
        rows = db.execute("SELECT clock, person, json FROM events").fetchall()
        (last,) = db.execute("SELECT seq FROM journal").fetchone()
        for seq in range(last + 1, last + total + 1):
            _, person, body = rows[seq % len(rows)]
            event = json.loads(body) | {"seq": seq, "time": datetime.now(timezone.utc).isoformat()}
            db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (seq, rows[-1][0], person, json.dumps(event)))
        db.execute("UPDATE journal SET seq = ?", (last + total,))


@pytest.mark.parametrize("fault", ["KILL", "STOP"])
def test_a_relay_that_fails_at_the_end_of_a_pulse_is_locked_within_five_seconds(club, board, fault):
    relay = board.unit("doorsight-relay", "MainPID")
    before = len(board.pulses())
    with Program(["bash", "-c", "cd ~/club && doorsight open front"], club.terminal.environment):
        start = wait_for(lambda: board.pulses()[before:], "the pulse has begun")[0].start
        time.sleep(max(0, start + PULSE - 0.5 - time.monotonic()))
        board.shell(f"kill -{fault} {relay}")
    late = wait_for(lambda: board.pulses()[-1].end, "the lock has shut") - start - PULSE
    print(f"  locked {late:.1f} s after the pulse's end")
    assert late < 5
    await_new_process(board, "doorsight-relay", relay)


def await_new_process(board, service, old):
    def is_replaced():
        time.sleep(0.5)
        return board.unit(service, "MainPID") != old and board.unit(service, "ActiveState") == "active"

    wait_for(is_replaced, f"{service} runs again")


@pytest.mark.parametrize("fault", ["KILL", "STOP"])
def test_the_door_and_the_bridge_come_back(club, board, broker, fault):
    processes = {service: board.unit(service, "MainPID") for service in ("doorsight", "doorsight-mqtt")}
    board.shell(f"kill -{fault} {' '.join(processes.values())}")
    for service, old in processes.items():
        await_new_process(board, service, old)
    statuses = len(broker.said("doorsight/front/status"))
    wait_for(lambda: broker.said("doorsight/front/status")[statuses:], "a status reaches the broker")
    await_lock(club)
    assert_opens_by_hand(club, board)


def test_a_door_without_its_relay_fails_to_open_and_to_sync(club, board):
    board.shell("systemctl stop doorsight-relay")
    await_lock(club, "failed")
    assert "its lock is not working" in club.type("doorsight sync", status=1)
    assert "has not said that it opened" in club.type("doorsight open front", status=1)
    board.shell("systemctl start doorsight-relay")
    await_lock(club)


def test_hours_without_a_time_server_are_one_failure_and_an_old_zone_name_is_none(club, board, camera, visitors):
    def failures():
        said = club.terminal.over_ssh("sudo doorsight doctor || true")
        return [line for line in re.sub(r"\x1b\[\d+m", "", said).splitlines() if line.startswith("FAIL")]

    assert not (board.root / "usr/share/zoneinfo/Europe/Kiev").exists()
    assert "Europe/Kiev" in club.type("doorsight history --last 1")
    (club.site / "people/access.csv").write_text(f"name,hours\n{MEMBER},Mon-Sun 00:00-24:00\n")
    club.type("doorsight sync --yes")
    # Without the models, the relay check fails too: it opens for no face.
    expected = [] if visitors.can_be_live else ["relay"]
    with listening(club) as listener, camera.showing(visitors.video(STRANGER)):
        listener.expect(camera="ok")
        assert [line.split()[1] for line in failures()] == ["clock", *expected]
        board.shell("mkdir -p /run/systemd/timesync && touch /run/systemd/timesync/synchronized")  # as timesyncd does
        assert [line.split()[1] for line in failures()] == expected


def test_a_member_is_let_in_through_rtsp(visit, board, visitors):
    before = len(board.pulses())
    entry = visit(MEMBER, "recognized")
    assert {board.unit(service, "ActiveState") for service in SERVICES} == {"active"}
    versions = "import av, platform; print('Python', platform.python_version(), 'with PyAV', av.__version__)"
    python = board.shell(f'/opt/doorsight/current/bin/python -c "{versions}"')
    systemd = board.shell("systemctl --version").splitlines()[0]
    assert python.startswith("Python 3.13")
    print(f"  {python}, under {systemd}\n  {entry['door']}  {entry['person']}  {entry['text']}")
    if not visitors.can_be_live:
        assert (entry["opened"], len(board.pulses())) == (False, before)
        pytest.skip("she was recognized, but a face opens the lock only with the models and clips in ../shared")
    assert (entry["opened"], len(board.pulses())) == (True, before + 1)
