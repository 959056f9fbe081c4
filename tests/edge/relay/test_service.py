import re
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import msgspec
import pytest
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.edge.bus import publisher
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.events import CaughtUp, to_json
from doorsight.edge.relay.rules import Rule
from doorsight.edge.relay.service import Relay
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.settings import load_settings
from tests.support.bus import Cable, Door, doorsight, joined, take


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

        def relay(max_age=10):
            return Relay(RelaySettings(max_age_seconds=max_age), subscriber, lock, lambda: [Rule(("Ada",))])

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
        for people, outcome in [('"Ada"', "(dry run)"), ('"Bo"', "no rule names"), ('"Bo', "rules can't be read")]:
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


@pytest.mark.parametrize("page", ["relay", "home-assistant", "security"])
def test_the_documented_settings_load(page, tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", (Path(__file__).parents[3] / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "door.toml").write_text(example)
        assert load_settings(tmp_path / "door.toml") != load_settings(None)
