"""A real door and relay, under an operator who does everything in random order.

Whatever the order, the lock opens only for a live, allowed person in the newest accepted bundle, is shut when the pulse
ends, and opens once the faults are gone. DOORSIGHT_TEST_SEEDS=50 tries more orders.
"""

import json
import os
import random
import resource
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.edge.bundle.format import read_manifest
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.events import Event
from doorsight.edge.journal.reader import back_up_journal, read_journal
from doorsight.edge.system.files import write_private
from tests.support.bus import Program, wait_for
from tests.support.programs import free_port

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to fill another process's disk")

SEEDS = range(int(os.environ.get("DOORSIGHT_TEST_SEEDS", 2)))
STEPS = 40
PULSE, SLACK = 0.3, 5.0  # seconds; the slack is for starting the command on a loaded machine
YEAR = 365 * 86400
ROOT = Path(__file__).parents[2]
GALLERIES = [("Ada", "Bob", "Cy"), ("Ada", "Cy"), ("Bob", "Cy")]
LEFT_OUT = "Cy"  # of the relay's rules
SETTINGS = """
bind = "{endpoint}"
state = "state"
trusted_key = "keys/signing.pub"
camera.source = 0
bus.keys = "keys/front.door"

[relay]
endpoints = ["{endpoint}"]
keys = "keys/relay.client"
command = ["sh", "-c", 'cat >> "$0/moves" && touch "$0/unlocked"', "{folder}"]
lock_command = ["sh", "-c", 'test ! -e "$0/jammed" && echo null >> "$0/moves"', "{folder}"]
pulse_seconds = {pulse}
max_age_seconds = 10
allow = [{{ people = ["Ada", "Bob"] }}]
"""
MISTAKES = ["untill = 2027-01-01", '[mqtt]\nhost = "', "[watch]\nmin_face = 0"]


class Site:
    """Its attributes say what the operator has done. Each method in `ACTIONS` is one thing that they may do next."""

    def __init__(self, folder, export, stack, chance):
        self.folder, self.export, self.stack, self.chance = folder, export, stack, chance
        self.config, self.bundle, self.state = folder / "door.toml", folder / "door.bundle", folder / "state"
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.door = self.relay = self.accepted = None
        self.faults, self.issued, self.granted, self.heard = set(), [], [], []
        self.has_copy = False
        self.listener = stack.enter_context(Subscriber(self.endpoint, keys=folder / "keys/listen.client", since=0))
        (folder / "moves").touch()
        self.mend_all()

    # The operator

    def deploy(self):
        self.export(
            draft := self.folder / "draft", *self.chance.choice(GALLERIES), sign_key=self.folder / "keys/signing.key"
        )
        identity, manifest = read_manifest(draft)
        self.issued.append((manifest.revision, identity, manifest.gallery.people, draft.read_bytes()))
        self._put(self.issued[-1][-1], self.issued[-1])

    def deploy_an_earlier_bundle(self):
        self._put((earlier := self.chance.choice(self.issued))[-1], earlier)

    def deploy_a_bad_bundle(self):
        self.export(self.folder / "unsigned", *GALLERIES[0])
        self._put(self.chance.choice([self.issued[-1][-1][:500], (self.folder / "unsigned").read_bytes()]), None)

    def back_up(self):
        if self.door and "disk" not in self.faults:
            back_up_journal(self.state, self.folder / "backup")

    def restore(self):
        if (self.folder / "backup").exists():
            self.kill_door()
            for file in self.state.glob("journal.sqlite*"):
                file.unlink()
            shutil.copy(self.folder / "backup", self.state / "journal.sqlite")
            self.start_door()

    def kill_door(self):
        if self.door:
            self.door.stop(self.chance.choice([signal.SIGKILL, signal.SIGTERM]))
            self.door = None

    def restart_door(self, *flags):
        self.kill_door()
        self.start_door(*flags)

    def try_a_video(self):
        self.restart_door("--camera", "clip.mkv")

    def start_door(self, *flags):
        door = self._start("run", self.bundle, "--json", *flags)
        wait_for(lambda: self._statuses(door) or door.process.poll() is not None)
        if self._statuses(door):
            self.door, self.is_recording = door, bool(flags)
            self._limit_disk()
            self._await_bundle()
        else:
            assert "settings" in self.faults or not (self._is_file_good() or self.has_copy), door.lines

    def restart_relay(self):
        """As systemd does it."""
        if self.relay:
            self.relay.stop(self.chance.choice([signal.SIGKILL, signal.SIGTERM]))
            CliRunner().invoke(main, ["relay", "--config", str(self.config), "--off"])
            assert "jammed" in self.faults or self._is_shut()
        self.relay = None
        relay = self._start("relay")
        if "settings" in self.faults:
            assert relay.process.wait(30) == 1
        else:
            self.relay = relay
            if self.door:
                relay.expect("Following")

    def kill_relay_in_mid_pulse(self):
        self.visit(then=lambda: (self.chance.choice([self.spoil_settings, list])(), self.restart_relay()))

    def fill_disk(self):
        self.faults.add("disk")
        self._limit_disk()

    def spoil_settings(self):
        self.faults.add("settings")
        self._write_settings(self.chance.choice(MISTAKES))

    def jam_lock(self):
        self.faults.add("jammed")
        (self.folder / "jammed").touch()
        self.restart_relay()

    def jump_clock(self):
        if self.relay and self.door:
            self._await_relay()
            self._set_clock(self.chance.choice([-10, 10]) * YEAR)

    def mend_all(self):
        """Nothing that still runs is restarted, but for a door that plays a file."""
        self.faults.clear()
        self._write_settings("")
        self._set_clock(0)
        self._limit_disk()
        (self.folder / "jammed").unlink(missing_ok=True)
        if not self.issued or not (self.door or self._is_file_good()):
            self.deploy()
        if not self.door or self.is_recording:
            self.restart_door()
        if not self.relay:
            self.restart_relay()
        wait_for(self._is_shut)
        self._await_relay(is_well=True)
        assert self.visit(self.accepted[2][0], "live")

    def visit(self, person=None, liveness=None, then=None):
        """Returns whether the lock opened."""
        if not self.door:
            return False
        person = person or self.chance.choice(GALLERIES[0])
        liveness = liveness or self.chance.choice(["live", "live", "live", "unchecked"])
        if self.relay:
            self._await_relay()
        start, said = len(self.door.lines), len(self.relay.lines) if self.relay else 0
        self.door.tell(f"{person} {liveness}")
        self.door.expect('"left"')
        events = [event for event in self._messages(self.door, start) if event["type"] == "recognized"]
        for event in events if self.relay else ():
            wait_for(lambda event=event: f"seq {event['seq']}:" in "".join(self.relay.lines[said:]))
        opened = [move for move in self._moves() if move][len(self.granted) :]
        self.granted += opened
        is_welcome = liveness == "live" and person in self.accepted[2] and person != LEFT_OUT and not self.is_recording
        is_working = self.relay and not self.faults - {"clock"}
        assert [event["person"] for event in opened] == ([person] if is_welcome and is_working else [])
        if then:
            then()
        wait_for(lambda: "jammed" in self.faults or self._is_shut())
        if opened and not then:  # a relay that was killed locks as it is restarted
            unlocked, locked = ((self.folder / name).stat().st_mtime for name in ("unlocked", "moves"))
            assert locked - unlocked < PULSE + SLACK
        return bool(opened)

    # What is observed

    def listen(self):
        while message := self.listener.receive(0):
            self.heard += [message] if isinstance(message, Event) else []

    def audit(self):
        journal = {(event.journal, event.seq) for event in read_journal(self.state)}
        wait_for(lambda: self.listen() or journal <= {(event.journal, event.seq) for event in self.heard})
        assert len({(event.journal, event.seq) for event in self.heard}) == len(self.heard)
        assert [move for move in self._moves() if move] == self.granted

    def _moves(self):
        """The event for each unlocking, and None for each locking."""
        return [json.loads(line) for line in (self.folder / "moves").read_text().split("\n")[:-1]]

    def _is_shut(self):
        return self._moves()[-1:] == [None]

    def _messages(self, door, start=0):
        return [json.loads(line) for line in door.lines[start:] if line.startswith("{")]

    def _statuses(self, door, start=0):
        return [message for message in self._messages(door, start) if message["type"] == "status"]

    def _await_relay(self, *, is_well=False):
        def has_reported():
            status = self._statuses(self.door)[-1]
            return status["relays"] and not (is_well and "Locking failed" in str(status["problems"]))

        wait_for(lambda: any("Following" in line for line in self.relay.lines) and has_reported())

    def _is_file_good(self):
        return self.in_place and (not self.accepted or self.in_place[0] >= self.accepted[0])

    def _await_bundle(self):
        if self._is_file_good():
            self.has_copy = "disk" not in self.faults
            self.accepted = self.in_place
        wait_for(lambda: self._statuses(self.door)[-1]["bundle"] == self.accepted[1])
        if not self._is_file_good():
            wait_for(lambda: "refused" in str(self._statuses(self.door)[-1]["problems"]))

    def _put(self, data, issued):
        write_private(self.bundle, data)
        self.in_place = issued
        if self.door:
            self._await_bundle()

    def _start(self, *arguments):
        words = ("-m", "tests.support.scripted", self.folder, *arguments, "--config", self.config)
        return self.stack.enter_context(Program(*words, cwd=ROOT))

    def _limit_disk(self):
        if self.door:
            most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
            resource.prlimit(self.door.process.pid, resource.RLIMIT_FSIZE, (0 if "disk" in self.faults else most, most))

    def _set_clock(self, offset):
        self.faults = self.faults | {"clock"} if offset else self.faults - {"clock"}
        write_private(self.folder / "offset", str(offset).encode())

    def _write_settings(self, mistake):
        text = SETTINGS.format(**vars(self), pulse=PULSE)
        write_private(self.config, (text + mistake).encode())


ACTIONS = {
    Site.visit: 9,
    Site.deploy: 3,
    Site.deploy_an_earlier_bundle: 2,
    Site.deploy_a_bad_bundle: 2,
    Site.back_up: 3,
    Site.restore: 2,
    Site.restart_door: 2,
    Site.try_a_video: 1,
    Site.kill_relay_in_mid_pulse: 2,
    Site.fill_disk: 1,
    Site.spoil_settings: 1,
    Site.jam_lock: 1,
    Site.jump_clock: 2,
    Site.mend_all: 5,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_lock_keeps_its_promises_in_any_order(seed, tmp_path, keys, export, faces):
    for name, face in faces.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), face)
    chance = random.Random(seed)
    with ExitStack() as stack:
        site = Site(tmp_path, export, stack, chance)
        for action in [*chance.choices(list(ACTIONS), list(ACTIONS.values()), k=STEPS), Site.mend_all]:
            print(action.__name__, sorted(site.faults))
            action(site)
            site.listen()
        site.audit()
