import os
import re
import signal
import socket
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from unittest.mock import MagicMock

import msgspec
import pytest
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.edge.bus import publisher, reports
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.bus.protocol import Outcomes, Reply
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.events import CaughtUp, Status, to_json
from doorsight.edge.relay.rules import AllowRule
from doorsight.edge.relay.service import Relay
from doorsight.edge.relay.settings import RelaySettings
from tests.support.bus import PATIENCE, Cable, Door, doorsight, joined, take, wait_for


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    set_up_keys(folder)
    return folder


@pytest.fixture(scope="module")
def door(keys):
    with Door(keys=keys / "front.door") as door:
        yield door


@pytest.fixture
def site(door, keys):
    with ExitStack() as stack:
        cable = stack.enter_context(Cable(door.endpoint))
        subscriber = joined(stack.enter_context(Subscriber(cable.endpoint, keys=keys / "relay.client")))
        lock = MagicMock()

        def relay(max_age=10, lock=lock, **more):
            return Relay(
                RelaySettings(max_age_seconds=max_age, **more), subscriber, lock, lambda: [AllowRule(("Ada",))]
            )

        yield SimpleNamespace(cable=cable, lock=lock, relay=relay, next=lambda: take(subscriber, 1)[0])


@pytest.mark.parametrize("stamp", ["1970-01-01T00:00:00.000Z", "2099-01-01T00:00:00.000Z"])
def test_a_fresh_event_opens_once_whatever_the_doors_clock_says(door, site, stamp, monkeypatch):
    monkeypatch.setattr(publisher, "timestamp", lambda: stamp)
    door.see()
    relay, event = site.relay(), site.next()
    assert "Granted Ada at front" in relay.handle(event)
    assert "the event is a repeat" in relay.handle(event)
    assert site.lock.pulse.call_count == 1


def test_nothing_else_opens(door, site):
    relay = site.relay()
    for details, reason in [
        ({"person": None, "type": "unknown"}, "the face is unknown"),
        ({"type": "spoof"}, "a print or a screen"),
        ({"liveness": "unchecked"}, "could not check that the face is live"),
        ({"person": "Bo"}, "no rule names this person"),
        ({"seen_at": time.monotonic() - 60}, " s old"),
    ]:
        door.see(**details)
        assert re.search(f"Refused .*{reason}", relay.handle(site.next()))
    door.see()
    event = site.next()
    assert "caught up" in relay.handle(msgspec.json.decode(to_json(event), type=CaughtUp))
    assert "did not vouch" in relay.handle(msgspec.structs.replace(event, seq=event.seq + 1))
    site.lock.pulse.assert_not_called()


def test_a_recording_opens_only_when_that_is_asked_for(door, site):
    door.see()
    event = msgspec.structs.replace(site.next(), recording=True)
    assert re.search("Refused .* from a recording", site.relay().handle(event))
    assert "Granted" in site.relay(lock=None).handle(event)
    site.lock.pulse.assert_not_called()
    assert "Granted" in site.relay(recordings=True).handle(event)


def test_an_event_held_up_on_the_way_does_not_open(door, site):
    site.cable.flowing.clear()
    door.see()
    time.sleep(0.4)
    site.cable.flowing.set()
    assert re.search("Refused .* old", site.relay(max_age=0.3).handle(site.next()))
    site.lock.pulse.assert_not_called()


def write_settings(folder, door, keys, *, max_age=10, people='"Ada"'):
    path = folder / "door.toml"
    path.write_text(f"""
        [relay]
        endpoints = ["{door.endpoint}"]
        keys = "{keys / "relay.client"}"
        command = ["sh", "-c", "echo open >> {folder / "lock"}"]
        lock_command = ["sh", "-c", "echo shut >> {folder / "lock"}"]
        pulse_seconds = 60
        max_age_seconds = {max_age}
        [[relay.allow]]
        people = [{people}]
    """)
    return path


def moves(folder):
    return (folder / "lock").read_text().split()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_the_relay_locks_however_it_ends(door, keys, tmp_path, number):
    settings = write_settings(tmp_path, door, keys)
    with doorsight("relay", "--config", settings, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)) as relay:
        relay.expect("Following")
        door.see()
        relay.expect("Granted Ada")
        code = relay.stop(number)
    if number == signal.SIGKILL:  # the unit's ExecStopPost
        code = CliRunner().invoke(main, ["relay", "--config", str(settings), "--off"]).exit_code
    assert (code, moves(tmp_path)) == (0, ["shut", "open", "shut"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("people =", "untill = 2027-01-01\npeople ="),
        ("[relay]", "[mqtt]\nhots = 1\n[relay]"),
        ('["Ada"]', '["Ada]'),
        ("pulse_seconds = 60", "pulse_seconds = 600 # \udcff"),
        (' command = ["sh"', ' command = ["/absent/strike"'),
    ],
)
@pytest.mark.parametrize("flags", [["--off"], []])
def test_a_mistake_in_the_settings_does_not_keep_the_lock_open(door, keys, tmp_path, old, new, flags):
    settings = write_settings(tmp_path, door, keys)
    text = settings.read_text().replace('lock_command = ["sh",', 'lock_command = [\n"sh",\n').replace(old, new)
    settings.write_text(text, errors="surrogateescape")
    result = CliRunner().invoke(main, ["relay", "--config", str(settings), *flags])
    assert (result.exit_code, moves(tmp_path)) == (0 if flags else 1, ["shut"])


def test_a_pin_is_driven_off_from_a_broken_file(tmp_path, monkeypatch):
    gpiozero = pytest.importorskip("gpiozero")
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    levels = []
    monkeypatch.setattr(gpiozero.OutputDevice, "off", lambda device: levels.append(device.pin.state))
    (tmp_path / "door.toml").write_text("[relay]\npin = 17\nactive_high = false\n[[relay.allow]]\nuntil = 2027-13-01\n")
    result = CliRunner().invoke(main, ["relay", "--config", str(tmp_path / "door.toml"), "--off"])
    assert "Locked, but" in result.stderr and levels == [True]


def test_a_killed_relay_is_locked_as_it_was_wired_even_with_its_settings_gone(door, keys, tmp_path):
    settings = write_settings(tmp_path, door, keys)
    with doorsight("relay", "--config", settings) as relay:
        relay.expect("Following")
        door.see()
        relay.expect("Granted Ada")
        relay.process.send_signal(signal.SIGTSTP)
        relay.expect("can't be suspended")
    settings.unlink()
    codes = [CliRunner().invoke(main, ["relay", "--config", str(settings), "--off"]).exit_code for _ in range(2)]
    assert (codes, moves(tmp_path)) == ([0, 1], ["shut", "open", "shut"])


def test_a_relay_is_ready_only_with_a_door_and_a_lock_that_shuts_and_it_tells_the_door(
    keys, tmp_path, endpoint, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = write_settings(tmp_path, SimpleNamespace(endpoint=endpoint), keys)
    settings.write_text(settings.read_text().replace("echo shut", "test -e mended && echo shut"))
    with ExitStack() as stack:
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind("notify")
        systemd.settimeout(PATIENCE)
        (tmp_path / "mended").touch()
        with doorsight("relay", "--config", settings, env=os.environ | {"NOTIFY_SOCKET": "notify"}):
            assert systemd.recv(999) == b"STATUS=No door answers."
        (tmp_path / "mended").unlink()

        relay = stack.enter_context(
            doorsight("relay", "--config", settings, env=os.environ | {"NOTIFY_SOCKET": "notify"})
        )
        door = stack.enter_context(Door(endpoint, keys=keys / "front.door"))
        workstation = stack.enter_context(Subscriber(endpoint, keys=keys / "workstation.key"))
        wait_for(lambda: "Locking failed" in str(take(workstation, 1, Status)[0].problems))
        door.see()
        assert "can't be locked" in relay.expect("Failed Ada") and "open" not in moves(tmp_path)
        (tmp_path / "mended").touch()
        said = list(iter(lambda: systemd.recv(999).decode(), "READY=1"))
        assert "Locking failed" in said[0] and said[-1] == "STATUS=Following its door."
        door.see("Bo")
        door.see()

        def outcomes():
            found = workstation.connections[0].ask(Outcomes(), Reply, PATIENCE).outcomes
            return found[2:] and found

        told = wait_for(outcomes)
        assert [(one.seq, one.opened, one.relay) for one in told] == [
            (1, False, "relay"),
            (2, False, "relay"),
            (3, True, "relay"),
        ]
        assert told[1].reason == "no rule names this person"
        wait_for(lambda: not take(workstation, 1, Status)[0].problems)
        relay.stop(signal.SIGKILL)
        monkeypatch.setattr(reports, "RELAY_SILENCE", 0.1)
        wait_for(lambda: "has gone silent" in str(take(workstation, 1, Status)[0].problems))


def test_systemd_hears_from_a_relay_while_a_slow_command_runs(door, keys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = write_settings(tmp_path, door, keys)
    settings.write_text(settings.read_text().replace("echo open", "touch begun; sleep 3; echo open"))
    watched = os.environ | {"NOTIFY_SOCKET": "notify", "WATCHDOG_USEC": "1000000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        with doorsight("relay", "--config", settings, env=watched) as relay:
            relay.expect("Following")
            door.see()
            wait_for((tmp_path / "begun").exists)
            with suppress(BlockingIOError):
                while systemd.recv(999, socket.MSG_DONTWAIT):
                    pass
            assert [systemd.recv(999) for _ in range(2)] == [b"WATCHDOG=1"] * 2 and "open" not in moves(tmp_path)


def test_a_relay_with_hours_of_its_own_does_not_start(door, keys, tmp_path):
    settings = write_settings(tmp_path, door, keys, people='"Ada"]\nhours = ["Mon-Sun"')
    result = CliRunner().invoke(main, ["relay", "--config", str(settings)])
    assert result.exit_code == 1 and "access.csv" in result.stderr and moves(tmp_path) == ["shut"]


def test_a_relay_that_was_frozen_refuses_what_it_missed(door, keys, tmp_path):
    with doorsight("relay", "--config", write_settings(tmp_path, door, keys, max_age=0.3)) as relay:
        relay.expect("Following")
        relay.process.send_signal(signal.SIGSTOP)
        door.see()
        time.sleep(0.4)
        relay.process.send_signal(signal.SIGCONT)
        assert "old" in relay.expect("Refused Ada")
    assert moves(tmp_path) == ["shut"]


def test_a_dry_run_moves_nothing_and_edited_rules_count_at_once(door, keys, tmp_path):
    settings = write_settings(tmp_path, door, keys)
    with doorsight("relay", "--config", settings, "--dry-run") as relay:
        relay.expect("Following")
        for people, outcome in [
            ('"Ada"', "(dry run)"),
            ('"Bo"', "no rule names"),
            ('"Bo', "rules can't be read"),
            ('"Ada"]\nhours = ["Mon-Sun"', "only the door applies"),
        ]:
            write_settings(tmp_path, door, keys, people=people)
            door.see()
            assert outcome in relay.expect("Ada at front")
    assert not (tmp_path / "lock").exists()


def test_a_door_that_stops_at_once_still_vouches_for_its_last_event(endpoint, monkeypatch):
    monkeypatch.setattr("doorsight.edge.bus.server.QUIET_MS", 1000)  # room for a loaded machine
    with doorsight("relay", endpoint, "--dry-run", "--everyone") as relay:
        with Door(endpoint) as door:
            relay.expect("Following")
            door.see()
        assert "Granted" in relay.expect("Ada")


@pytest.mark.parametrize(
    ("options", "sentence"), [(["--everyone", "--command", "true"], "Without keys"), (["--dry-run"], "No rule")]
)
def test_the_relay_does_not_start_unsafely(endpoint, options, sentence):
    result = CliRunner().invoke(main, ["relay", endpoint, *options])
    assert result.exit_code == 1
    assert sentence in result.stderr


@pytest.mark.parametrize(("is_system_log", "who"), [(True, "someone"), (False, "Ada")])
def test_no_name_goes_to_the_system_log(door, site, monkeypatch, is_system_log, who):
    output = os.fstat(1)  # as a service's children inherit the variable, it counts only if it names their own output
    monkeypatch.setenv("JOURNAL_STREAM", f"{output.st_dev}:{output.st_ino + (not is_system_log)}")
    event = door.see()
    assert f"Granted {who} at front, seq {event.seq}" in site.relay().handle(site.next())
