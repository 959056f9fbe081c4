"""The bridge and the blueprints against Home Assistant's own core. `make test-home-assistant` runs these."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from paho.mqtt import publish

from doorsight.edge.mqtt.discovery import MAX_DELAY_SECONDS
from tests.support.broker import broker, on, watching
from tests.support.bus import Cable, Door, doorsight, wait_for
from tests.support.manual import ROOT, blocks, read
from tests.support.programs import free_port

LOCK = {"name": "Front door", "command_topic": "lock/set", "optimistic": True, "unique_id": "lock"}
# What release 0.2.0 left at the broker.
OLD_FACE_TOPIC = "homeassistant/event/doorsight_front/face/config"
OLD_FACE = {
    "name": "Face",
    "state_topic": "doorsight/front/event",
    "event_types": ["recognized", "unknown", "spoof", "unverified", "denied", "opened", "watched"],
    "availability_topic": "doorsight/front/availability",
    "device": {"identifiers": ["doorsight_front"], "name": "front", "model": "doorsight"},
    "unique_id": "doorsight_front_face",
}
OLD_AUTOMATION = {
    "alias": "old",
    "triggers": [{"trigger": "state", "entity_id": "event.front_face"}],
    "conditions": [
        {"condition": "state", "entity_id": "event.front_face", "attribute": "event_type", "state": "recognized"}
    ],
    "actions": [],
}


class House:
    """A broker, Home Assistant, a door and its bridge. Each can be restarted."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.port = free_port()
        self._parts = {name: stack.enter_context(ExitStack()) for name in ("broker", "core", "bridge")}
        self._markers = itertools.count()
        self.door = stack.enter_context(Door())
        shutil.copytree(ROOT / "home_assistant", folder / "blueprints/automation/doorsight")
        self._write_configuration("[]")
        self.start_broker()
        self.start_core()

    def start_broker(self):
        self._parts["broker"].close()
        settings = ["allow_anonymous true", "persistence true", f"persistence_location {self.folder}/"]
        self._parts["broker"].enter_context(broker(self.folder, self.port, settings))

    def start_core(self):
        self._parts["core"].close()
        python = Path(os.environ["HOME_ASSISTANT_VENV"], "bin/python")
        command = [python, "-I", Path(__file__).with_name("core.py"), self.folder, str(self.port)]
        core = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.core = self._parts["core"].enter_context(core)
        wait_for(lambda: self.ask("is_connected"))

    def stop_bridge(self):
        self._parts["bridge"].close()
        wait_for(lambda: self.state("sensor.front_camera") in ("unavailable", None))

    def start_bridge(self, *flags, port=None):
        self.stop_bridge()
        bridge = doorsight("mqtt", self.door.endpoint, "--port", port or self.port, *flags)
        self._parts["bridge"].enter_context(bridge)
        wait_for(lambda: self.state("sensor.front_camera") == "ok")

    def ask(self, *question):
        print(json.dumps(question), file=self.core.stdin, flush=True)
        return json.loads(self.core.stdout.readline())

    def state(self, entity):
        return self.ask("states").get(entity)

    def retain(self, topic, payload):
        publish.single(topic, payload, retain=True, port=self.port, hostname="127.0.0.1")

    def automate(self, *automations):
        self._write_configuration(json.dumps(automations))
        self.ask("reload_automations")

    def automate_in_yaml(self, text):
        self._write_configuration(text)
        self.ask("reload_automations")

    def settle(self):
        """Wait until a denial has come all the way. Whatever was sent before it has then been acted on."""

        def has_arrived():
            marker = f"Marker {next(self._markers)}"
            self.door.see(marker, "denied")
            time.sleep(0.3)
            return marker in self.state("sensor.front_last_visitor")

        wait_for(has_arrived)
        time.sleep(0.5)  # Home Assistant gathers new subscriptions for a moment.

    @contextmanager
    def expecting(self, runs):
        """Inside the block, the obvious automation runs this often, and the blueprint unlocks as often."""
        before = self._unlockings()
        yield
        self.settle()
        assert self._unlockings() == (before[0] + runs, before[1] + runs)

    def _unlockings(self):
        return self.ask("runs", "obvious"), len(self.ask("calls", "lock.unlock"))

    def _write_configuration(self, automations):
        (self.folder / "automations.yaml").write_text(automations)
        (self.folder / "configuration.yaml").write_text(
            f"http: {{server_host: 127.0.0.1, server_port: {free_port()}}}\n"
            f"mqtt: {json.dumps([{'lock': LOCK}])}\n"
            "automation: !include automations.yaml\n"
        )


def blueprint(name, **inputs):
    return {"alias": name, "use_blueprint": {"path": f"doorsight/{name}.yaml", "input": inputs}}


@pytest.fixture(scope="module")
def running_house(tmp_path_factory):
    with ExitStack() as stack:
        house = House(tmp_path_factory.mktemp("house"), stack)
        house.start_bridge()
        house.device = house.ask("device", "front")
        yield house


@pytest.fixture
def house(running_house):
    """With the automation that the editor makes from the door's first trigger, and with both blueprints."""
    house = running_house
    (allowed,) = [trigger for trigger in house.ask("triggers", house.device) if trigger["type"] == "allowed"]
    house.automate(
        {"alias": "obvious", "triggers": [allowed], "actions": []},
        blueprint("unlock", door=house.device, lock="lock.front_door", seconds=1),
        blueprint("notify", door=house.device),
    )
    house.settle()
    return house


def test_a_door_is_a_device_and_nothing_else_is_loaded(house):
    states = house.ask("states")
    assert states["sensor.front_hint"] == "none"
    assert (states["binary_sensor.front_problem"], states["binary_sensor.front_clock"]) == ("off", "off")
    assert not [entity for entity in states if entity.startswith(("event.", "image."))]
    offered = {(t["type"], t["subtype"]) for t in house.ask("triggers", house.device) if t["domain"] == "mqtt"}
    assert offered == {("allowed", "face"), ("refused", "face"), ("opened", "by hand")}
    assert not {"analytics", "cloud", "zeroconf"} & set(house.ask("components"))


def test_a_member_unlocks_once_and_the_lock_shuts_again(house):
    with watching(house.port) as heard, house.expecting(1):
        house.door.see("Ada")
        wait_for(lambda: house.state("sensor.front_last_visitor").endswith(" Ada was recognized"))
        wait_for(lambda: on(heard, "lock/set") == [b"UNLOCK", b"LOCK"])


def test_opening_by_hand_unlocks_but_is_no_face(house):
    runs = house.ask("runs", "obvious")
    with watching(house.port) as heard, house.door.turn:
        house.door.publisher.announce("opened", "3f2a9c1e", time.monotonic())
        wait_for(lambda: on(heard, "lock/set") == [b"UNLOCK", b"LOCK"])
    assert house.ask("runs", "obvious") == runs


def test_nothing_else_at_the_door_unlocks(house):
    with house.expecting(0):
        house.door.see("Gray", liveness="unchecked")
        house.door.see("Late", seen_at=time.monotonic() - 60)
        house.door.see(None, "unknown")
        for kind in ("spoof", "unverified", "denied"):
            house.door.see("Ada", kind)
    notifications = house.ask("notifications")
    assert "At the door front: Gray was refused: the door could not check that the face is live." in notifications
    assert "At the door front: Someone was refused: the face is unknown." in notifications
    assert not [text for text in notifications if "Late" in text]


def test_a_recording_notifies_if_asked_to_and_never_unlocks(house):
    real_door = house.door
    with Door(recording=True) as house.door:
        house.start_bridge("--recordings")
        with house.expecting(0):
            house.door.see("Filmed")
    house.door = real_door
    house.start_bridge()
    assert [text for text in house.ask("notifications") if "Filmed was refused: the event is from a recording" in text]


@pytest.mark.parametrize("restart", ["start_bridge", "start_broker", "start_core"])
def test_no_restart_unlocks_and_the_next_member_does(house, restart):
    with house.expecting(1):
        house.door.see("Ada")
    house.door.see("Ada")  # The member is the last thing that anything has heard of.
    wait_for(lambda: "Ada" in house.state("sensor.front_last_visitor"))
    wait_for(lambda: house.state("lock.front_door") == "unlocked")
    wait_for(lambda: house.state("lock.front_door") == "locked")
    if restart == "start_core":  # Its counts start again from 0.
        house.start_core()
        house.settle()
        assert (house.ask("runs", "obvious"), house.ask("calls", "lock.unlock")) == (0, [])
    else:
        with house.expecting(0):
            getattr(house, restart)()
    with house.expecting(1):
        house.door.see("Bo")


def test_a_grant_that_was_retained_or_held_up_does_not_unlock(house):
    with Cable(f"tcp://127.0.0.1:{house.port}") as cable, watching(house.port) as heard:
        house.start_bridge(port=cable.endpoint.rpartition(":")[2])
        with house.expecting(0):
            cable.flowing.clear()
            house.door.see("Ada")
            time.sleep(MAX_DELAY_SECONDS + 1)
            cable.flowing.set()
            (grant,) = wait_for(lambda: on(heard, "doorsight/front/allowed"))
        house.stop_bridge()
    house.start_bridge()

    house.retain("doorsight/front/allowed", grant)
    house.start_core()
    house.settle()
    house.retain("doorsight/front/allowed", "")
    assert (house.ask("runs", "obvious"), house.ask("calls", "lock.unlock")) == (0, [])


def test_a_grant_does_not_unlock_after_home_assistant_was_frozen(house):
    with house.expecting(0):
        house.core.send_signal(signal.SIGSTOP)
        house.door.see("Ada")
        time.sleep(MAX_DELAY_SECONDS + 1)
        house.core.send_signal(signal.SIGCONT)


def test_clocks_that_differ_are_shown(house):
    house.stop_bridge()
    house.retain("doorsight/front/availability", "online")
    status = {"camera": "ok", "fps": 30, "hint": None, "problems": [], "sent_at": time.time() + 60}
    publish.single("doorsight/front/status", json.dumps(status), port=house.port, hostname="127.0.0.1")
    wait_for(lambda: house.state("binary_sensor.front_clock") == "on")
    house.retain("doorsight/front/availability", "offline")
    house.start_bridge()


@pytest.mark.parametrize("name", ["{{ 6 * 7 }}", "[1] #", "None", "007", 'Zoë "{% if %}', "x" * 100])
def test_a_name_stays_text(house, name):
    house.door.see(name)
    wait_for(lambda: f"At the door front: {name} was recognized." in house.ask("notifications"))
    wait_for(lambda: house.state("sensor.front_last_visitor").endswith(f" {name} was recognized"))


def test_the_blueprint_can_notify_of_refusals_alone(house):
    house.automate(blueprint("notify", door=house.device, refused_only=True))
    house.settle()
    house.door.see("Quiet")
    house.door.see("Loud", "spoof")
    wait_for(lambda: [text for text in house.ask("notifications") if "Loud" in text])
    assert not [text for text in house.ask("notifications") if "Quiet" in text]


def test_the_manuals_automation_runs(house):
    (example,) = blocks(read("reference/home-assistant.md"), "yaml")
    house.automate_in_yaml(example.replace("DEVICE_ID", house.device))
    house.settle()
    house.door.see("Ada")
    wait_for(lambda: "Welcome, Ada" in house.ask("notifications"))


def test_the_picture_is_there_only_while_it_is_asked_for(house):
    (house.folder / "pictures.toml").write_text("[mqtt]\npictures = true")
    house.start_bridge("--config", house.folder / "pictures.toml")
    wait_for(lambda: house.state("image.front_visitor"))
    house.settle()
    house.door.show_face()
    house.door.see("Ada")
    wait_for(lambda: house.ask("picture", "image.front_visitor").startswith("ffd8"))
    house.start_bridge()
    wait_for(lambda: house.state("image.front_visitor") is None)


def test_the_old_entity_unlocked_for_a_gray_picture_and_after_a_restart_and_an_upgrade_removes_it(house):
    house.retain(OLD_FACE_TOPIC, json.dumps(OLD_FACE))
    wait_for(lambda: house.state("event.front_face") == "unknown")
    house.automate(OLD_AUTOMATION)
    house.settle()

    house.door.see("Gray", liveness="unchecked")
    wait_for(lambda: house.ask("runs", "old") == 1)
    house.stop_bridge()
    house.retain("doorsight/front/availability", "online")  # as the old bridge did when it came back
    wait_for(lambda: house.ask("runs", "old") == 2)

    house.retain("doorsight/front/availability", "offline")
    house.start_bridge()
    wait_for(lambda: house.state("event.front_face") is None)
    assert house.ask("runs", "old") == 2
