"""Against a real mosquitto."""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner
from jinja2 import Template
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from doorsight.cli import main
from doorsight.edge import mqtt
from doorsight.edge.bus.settings import MqttSettings
from doorsight.edge.events import Decision
from doorsight.edge.mqtt import slug, uses_tls
from tests.support.bus import Cable, Door, doorsight, event, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
needs_broker = pytest.mark.skipif(not (MOSQUITTO and shutil.which("openssl")), reason="needs mosquitto and openssl")


@pytest.fixture
def port(endpoint):
    return int(endpoint.rpartition(":")[2])


@contextmanager
def broker(folder, port, lines=("allow_anonymous true",)):
    (folder / "broker.conf").write_text(
        "\n".join([f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", *lines, ""])
    )
    with subprocess.Popen([MOSQUITTO, "-c", folder / "broker.conf"], stderr=subprocess.DEVNULL) as process:

        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_for(is_up)
            yield
        finally:
            process.kill()


@contextmanager
def watching(port):
    """What Home Assistant would see, as a list of (topic, text, retained)."""
    seen, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _c, _d, message: seen.append((message.topic, message.payload.decode(), message.retain))
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        wait_for(lambda: subscribed)
        yield seen
    finally:
        client.disconnect()
        client.loop_stop()


def on(seen, topic):
    return [text for name, text, _ in seen if name == topic]


@needs_broker
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_home_assistant_finds_a_door_its_events_and_its_end(tmp_path, port, ending):
    name = "Tür #1/+"
    (tmp_path / "door.toml").write_text(f"[mqtt]\nport = {port}\nmax_age_seconds = 10")
    with (
        broker(tmp_path, port),
        watching(port) as seen,
        Door(door=name) as door,
        doorsight("mqtt", door.endpoint, "--config", tmp_path / "door.toml") as bridge,
    ):
        bridge.expect("Following")
        door.see("Late", seen_at=time.monotonic() - 60)
        door.see('Zoë "{{ 1 }}"')
        base = f"doorsight/{slug(name)}"
        (fresh,) = map(json.loads, wait_for(lambda: on(seen, f"{base}/event")))
        (late,) = map(json.loads, on(seen, f"{base}/late"))
        assert (fresh["event_type"], fresh["person"], fresh["door"]) == ("recognized", 'Zoë "{{ 1 }}"', name)
        assert (late["person"], "event_type" in late) == ("Late", False)

        with door.turn:
            door.publisher.announce("opened", "3f2a9c1e", time.monotonic())
        by_hand = json.loads(wait_for(lambda: on(seen, f"{base}/event")[1:])[0])
        assert (by_hand["event_type"], by_hand["person"]) == ("opened", None)

        configs = {topic: json.loads(text) for topic, text, _ in seen if topic.endswith("/config")}
        assert all(re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII) for topic in configs)
        assert len({config["unique_id"] for config in configs.values()}) == 5
        states = {}
        for config in configs.values():
            payload = json.loads(wait_for(lambda config=config: on(seen, config["state_topic"]))[-1])
            assert on(seen, config["availability_topic"]) == ["online"]
            if "event_types" in config:
                assert payload["event_type"] in config["event_types"]
            else:
                states[config["name"]] = Template(config["value_template"]).render(value_json=payload)
        assert states == {"Camera": "ok", "Hint": "none", "Frame rate": "30.0", "Problem": "OFF"}

        bridge.stop(ending)
        wait_for(lambda: on(seen, f"{base}/availability")[-1] == "offline")
        with watching(port) as later:
            wait_for(lambda: len(later) >= 6)
        assert {topic for topic, _, _ in later} == {*configs, f"{base}/availability"}  # no grant is retained


@contextmanager
def bridged_door(folder, port, settings=""):
    """A door that a bridge follows, and what the broker has passed on."""
    (folder / "door.toml").write_text(f"[mqtt]\nport = {port}\n{settings}")
    with (
        broker(folder, port),
        watching(port) as seen,
        Door() as door,
        doorsight("mqtt", door.endpoint, "--config", folder / "door.toml") as bridge,
    ):
        bridge.expect("Following")
        yield door, seen


@needs_broker
def test_a_hint_reaches_the_sensor_that_can_drive_a_lamp(tmp_path, port):
    with bridged_door(tmp_path, port) as (door, seen):
        sensor = json.loads(wait_for(lambda: [text for topic, text, _ in seen if topic.endswith("/hint/config")])[0])

        def shown():
            door.publisher.status(camera="ok", fps=30, bundle="3f2a9c1e", hint="more_light")
            states = map(json.loads, on(seen, sensor["state_topic"]))
            return [Template(sensor["value_template"]).render(value_json=state) for state in states]

        with door.turn:
            wait_for(lambda: "more_light" in shown())


@needs_broker
def test_a_denial_reaches_home_assistant_and_a_listener_with_its_reason(tmp_path, port):
    with (
        bridged_door(tmp_path, port, "max_age_seconds = 10") as (door, seen),
        doorsight("listen", door.endpoint) as listener,
    ):
        listener.expect("camera ok")
        with door.turn:
            door.publisher.publish(Decision("denied", "Bo", 0.7, "live", 1, (0, 0, 9, 9), "suspended"), "b")
        (denial,) = map(json.loads, wait_for(lambda: on(seen, "doorsight/front/event")))
        assert (denial["event_type"], denial["person"], denial["reason"]) == ("denied", "Bo", "suspended")
        assert "denied" in json.loads(on(seen, "homeassistant/event/doorsight_front/face/config")[0])["event_types"]
        listener.expect("suspended")


@needs_broker
def test_nothing_is_queued_while_the_broker_is_away_and_a_silent_door_goes_offline(tmp_path, port, monkeypatch, caplog):
    monkeypatch.setattr(mqtt, "SILENCE", 600)
    with closing(mqtt.BridgedDoor("front", MqttSettings(port=port))) as door:
        door.update_availability()
        door.send_event(event(person="Early"), is_fresh=True)
        with broker(tmp_path, port), watching(port) as seen:
            wait_for(lambda: on(seen, "doorsight/front/availability") == ["online"])
            wait_for(lambda: door.connection.send("probe", ""))
            door.send_event(event(person="Prompt"), is_fresh=True)
            monkeypatch.setattr(mqtt, "SILENCE", 0)
            door.update_availability()
            wait_for(lambda: on(seen, "doorsight/front/availability")[-1] == "offline")
    assert [json.loads(text)["person"] for text in on(seen, "doorsight/front/event")] == ["Prompt"]
    assert sum(topic.endswith("/config") for topic, _, _ in seen) == 5
    assert "Can't reach the broker" in caplog.text
    assert "was not passed on" in caplog.text


@needs_broker
@pytest.mark.parametrize("flags", [[], ["--recordings"]])
def test_events_from_a_recording_are_passed_on_only_when_asked_for(tmp_path, port, flags):
    (tmp_path / "door.toml").write_text(f"[mqtt]\nport = {port}\nmax_age_seconds = 10")
    with (
        broker(tmp_path, port),
        watching(port) as seen,
        Door(door="trial", recording=True) as trial,
        Door() as real,
        doorsight("mqtt", trial.endpoint, real.endpoint, "--config", tmp_path / "door.toml", *flags) as bridge,
    ):
        bridge.expect("Following"), bridge.expect("Following")
        trial.see("Ada")
        if not flags:
            bridge.expect("from a recording")
        real.see("Bo")
        wait_for(lambda: on(seen, "doorsight/front/event") and (not flags or on(seen, "doorsight/trial/event")))
    assert sum('"Ada"' in text for _, text, _ in seen) == len(flags)


@needs_broker
def test_the_will_of_a_dead_connection_never_follows_the_new_one(tmp_path, port):
    topic = "doorsight/front/availability"
    with broker(tmp_path, port), watching(port) as seen, Door() as door, Cable(f"tcp://127.0.0.1:{port}") as cable:
        with doorsight("mqtt", door.endpoint, "--port", cable.endpoint.rpartition(":")[2]):
            wait_for(lambda: on(seen, topic) == ["online"])
            cable.flowing.clear()  # as after a power cut, the broker does not notice that it is gone
        with closing(mqtt.BridgedDoor("front", MqttSettings(port=port))) as again:
            again.send_status(door.status)
            assert wait_for(lambda: on(seen, topic).count("online") == 2 and on(seen, topic))[1:] == [
                "offline",
                "online",
            ]


@needs_broker
def test_tls_and_password(tmp_path, port):
    certificate, key, passwords, secret = (tmp_path / name for name in ("ca.pem", "key.pem", "passwords", "secret"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    make = [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(make, check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "door", "pä ss"], check=True, capture_output=True)
    lines = [f"certfile {certificate}", f"keyfile {key}", f"password_file {passwords}"]
    with broker(tmp_path, port, lines), Door() as door:
        options = ["mqtt", door.endpoint, "--port", str(port), "--username", "door", "--password-file", str(secret)]
        secret.write_text("wrong-guess")
        for more, sentence in [(["--tls"], "Can't trust"), (["--ca-file", str(certificate)], "username and password")]:
            result = CliRunner().invoke(main, options + more)
            assert result.exit_code == 1
            assert sentence in result.stderr
            assert "wrong-guess" not in result.output

        secret.write_bytes("pä ss\r\n".encode("utf-8-sig"))
        settings = MqttSettings(port=port, ca_file=certificate, username="door", password_file=secret)
        with closing(mqtt.BrokerConnection(settings, None, {})) as connection:
            assert wait_for(lambda: connection.send("probe", ""))


def test_a_broker_on_another_machine_gets_tls_unless_told_otherwise():
    assert uses_tls(MqttSettings(host="broker.example"))
    assert not uses_tls(MqttSettings(host="broker.example", tls=False))
    assert not uses_tls(MqttSettings())


def test_different_names_get_different_topics():
    assert slug("front") == "front"
    assert len({slug(name) for name in ("正门", "后门", "a b", "a/b", "a_b")}) == 5


def test_a_broker_without_tls_is_named_where_tls_was_only_assumed(port, monkeypatch, caplog):
    monkeypatch.setattr(mqtt, "is_loopback", lambda host: False)
    mqtt.BrokerConnection(MqttSettings(port=port), None, {}).close()
    assert "does not answer with TLS" in caplog.text and "tls = false" in caplog.text
