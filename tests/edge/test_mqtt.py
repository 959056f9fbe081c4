"""Against a real mosquitto. tests/home_assistant has what Home Assistant makes of it."""

import json
import re
import shutil
import signal
import subprocess
import time
from contextlib import closing, contextmanager

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import doorsight as api
from doorsight.cli import main
from doorsight.edge.bus.keys import Caller
from doorsight.edge.mqtt import bridge, pictures
from doorsight.edge.mqtt.broker import BrokerConnection, uses_tls
from doorsight.edge.mqtt.discovery import slug
from doorsight.edge.mqtt.settings import MqttSettings
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.tools.orl import orl_faces
from tests.support.broker import MOSQUITTO, broker, on, watching
from tests.support.bundles import write_next_bundle
from tests.support.bus import Cable, Door, doorsight, joined, take, wait_for
from tests.support.footage import enroll

needs_broker = pytest.mark.skipif(not (MOSQUITTO and shutil.which("openssl")), reason="needs mosquitto and openssl")
AVAILABILITY = "doorsight/front/availability"


@pytest.fixture
def port(endpoint):
    return int(endpoint.rpartition(":")[2])


def people(heard, topic):
    return [json.loads(payload)["person"] for payload in on(heard, topic)]


@contextmanager
def bridged(door, port, **settings):
    """A bridge in this process. Gives it, and a function that hands it the door's next event."""
    with joined(api.Subscriber(door.endpoint)) as subscriber:
        bridged_door = bridge.BridgedDoor("front", MqttSettings(port=port, max_age_seconds=10, **settings), subscriber)
        with closing(bridged_door):
            yield bridged_door, lambda: bridged_door.pass_on_event(*take(subscriber, 1))


@needs_broker
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_door_is_announced_and_only_that_and_its_end_are_retained(tmp_path, port, ending):
    name = "Tür #1/+"
    topic = f"doorsight/{slug(name)}"
    (tmp_path / "door.toml").write_text(f"[mqtt]\nport = {port}\nmax_age_seconds = 10\npictures = true")
    with (
        broker(tmp_path, port),
        watching(port) as heard,
        Door(door=name) as door,
        doorsight("mqtt", door.endpoint, "--config", tmp_path / "door.toml") as program,
    ):
        program.expect("Following")
        door.show_face()
        door.see('Zoë "{{ 1 }}"')
        assert wait_for(lambda: on(heard, f"{topic}/picture"))[0].startswith(b"\xff\xd8")
        (grant,) = map(json.loads, on(heard, f"{topic}/allowed"))
        assert (grant["person"], grant["door"]) == ('Zoë "{{ 1 }}"', name)
        assert on(heard, f"{topic}/availability") == [b"online"]
        configs = {message.topic for message in heard if message.topic.endswith("/config") and message.payload}
        assert all(re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", config, re.ASCII) for config in configs)
        assert on(heard, f"homeassistant/event/doorsight_{slug(name)}/face/config") == [b""]

        program.stop(ending)
        wait_for(lambda: on(heard, f"{topic}/availability")[-1] == b"offline")
        with watching(port) as retained:
            with closing(BrokerConnection(MqttSettings(port=port), None, {})) as connection:
                connection.send("end", "")
            wait_for(lambda: on(retained, "end"))
        assert {message.topic for message in retained} == {*configs, f"{topic}/availability", "end"}


@needs_broker
def test_only_a_fresh_live_member_is_allowed(tmp_path, port):
    with broker(tmp_path, port), watching(port) as heard, Door() as door, bridged(door, port) as (_, pass_on):
        door.see("Late", seen_at=time.monotonic() - 60)
        door.see("Gray", liveness="unchecked")
        for kind in ("spoof", "denied", "unverified"):
            door.see(kind, kind)
        for kind in ("opened", "watched"):
            with door.turn:
                door.publisher.announce(kind, "3f2a9c1e", time.monotonic())
        door.see("Ada")
        for _ in range(8):
            pass_on()
        wait_for(lambda: "Ada" in people(heard, "doorsight/front/visitor"))
    assert people(heard, "doorsight/front/allowed") == ["Ada"]
    assert people(heard, "doorsight/front/refused") == ["Gray", "spoof", "denied", "unverified"]
    assert people(heard, "doorsight/front/opened") == [None]
    (late,) = map(json.loads, on(heard, "doorsight/front/late"))
    assert (late["person"], late["late"], "event_type" in late) == ("Late", True, False)
    kinds = [json.loads(payload)["event_type"] for payload in on(heard, "doorsight/front/event")]
    assert kinds == ["recognized", "spoof", "denied", "unverified", "opened", "watched", "recognized"]
    assert not on(heard, "doorsight/front/picture")


@needs_broker
@pytest.mark.parametrize("recordings", [False, True])
def test_a_recording_is_passed_on_only_when_asked_for_and_is_never_allowed(tmp_path, port, recordings, caplog):
    with broker(tmp_path, port), watching(port) as heard, Door(recording=True) as door:
        with bridged(door, port, recordings=recordings) as (_, pass_on):
            door.see("Ada")
            pass_on()
        wait_for(lambda: on(heard, AVAILABILITY))
    topics = [message.topic.rpartition("/")[2] for message in heard if b"Ada" in message.payload]
    assert topics == (["event", "refused", "visitor"] if recordings else [])
    assert ("from a recording" in caplog.text) != recordings


@needs_broker
def test_nothing_is_queued_while_the_broker_is_away_and_a_silent_door_goes_offline(tmp_path, port, monkeypatch, caplog):
    with Door() as door, bridged(door, port) as (bridged_door, pass_on):
        bridged_door.pass_on_status(door.status)
        door.see("Early")
        pass_on()
        with broker(tmp_path, port), watching(port) as heard:
            wait_for(lambda: on(heard, AVAILABILITY) == [b"online"])
            door.see("Prompt")
            pass_on()
            monkeypatch.setattr(bridge, "SILENCE", 0)
            bridged_door.update_availability()
            wait_for(lambda: on(heard, AVAILABILITY)[-1] == b"offline")
    assert people(heard, "doorsight/front/event") == people(heard, "doorsight/front/allowed") == ["Prompt"]
    assert "Can't reach the broker" in caplog.text
    assert "was not passed on" in caplog.text


@needs_broker
@pytest.mark.parametrize("door_gives_pictures", [True, False])
def test_a_real_door_gives_the_picture_only_if_it_is_set_to(tmp_path, port, door_gives_pictures, caplog):
    face = orl_faces()["s01"][0]
    models = prepare_models("pixels", cropped=True, liveness=False, folder=None)
    write_next_bundle(tmp_path / "door.bundle", models, enroll(Networks(models), {"Ada": face}))
    (tmp_path / "door.toml").write_text(f"[mqtt]\npictures = {json.dumps(door_gives_pictures)}")
    picture = cv2.cvtColor(face, cv2.COLOR_GRAY2BGR) if face.ndim == 2 else face
    with (
        broker(tmp_path, port),
        watching(port) as heard,
        api.Door(tmp_path / "door.bundle", config=tmp_path / "door.toml", bind="tcp://127.0.0.1:*") as door,
        bridged(door, port, pictures=True) as (_, pass_on),
    ):
        wait_for(lambda: door.step(picture, time.monotonic()))
        pass_on()
        (jpeg,) = wait_for(lambda: on(heard, "doorsight/front/picture"))
    if door_gives_pictures:
        sent = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        assert cv2.absdiff(sent, picture).mean() < 5
    else:
        assert jpeg == b""
        assert "set pictures = true" in caplog.text


def test_a_picture_is_for_the_bridge_alone_and_is_soon_forgotten(monkeypatch):
    store = pictures.PictureStore()
    scene = np.zeros((480, 640, 3), np.uint8)
    store.keep(7, scene, (600, -10, 80, 80))
    request = pictures.AskPicture(7)
    assert store.answer(request, Caller(name="mqtt@front")).jpeg
    with pytest.raises(api.DoorsightError, match="Only the MQTT bridge"):
        store.answer(request, Caller(name="listen"))
    monkeypatch.setattr(pictures, "KEPT_SECONDS", 0)
    store.keep(7, scene, (600, -10, 80, 80))
    assert not store.answer(request, Caller(name="mqtt")).jpeg  # also while no frame comes
    store.expire()
    assert not store._crops


@needs_broker
def test_doctor_passes_only_while_statuses_reach_the_broker(tmp_path, port, monkeypatch):
    (tmp_path / "door.toml").write_text(f"[mqtt]\nport = {port}")

    def doctor():
        return CliRunner().invoke(main, ["doctor", "--config", str(tmp_path / "door.toml"), "--only", "mqtt"])

    with broker(tmp_path, port), Door() as door:
        with doorsight("mqtt", door.endpoint, "--port", port) as program:
            program.expect("Following")
            assert doctor().exit_code == 0
        monkeypatch.setattr(bridge, "SILENCE", 0.2)
        result = doctor()
        assert (result.exit_code, "No door's status" in result.output) == (1, True)


@needs_broker
def test_the_will_of_a_dead_connection_never_follows_the_new_one(tmp_path, port):
    with broker(tmp_path, port), watching(port) as heard, Door() as door, Cable(f"tcp://127.0.0.1:{port}") as cable:
        with doorsight("mqtt", door.endpoint, "--port", cable.endpoint.rpartition(":")[2]):
            wait_for(lambda: on(heard, AVAILABILITY) == [b"online"])
            cable.flowing.clear()  # As after a power cut, the broker does not notice that the bridge is gone.
        with bridged(door, port) as (bridged_door, _):
            bridged_door.pass_on_status(door.status)
            wait_for(lambda: on(heard, AVAILABILITY).count(b"online") == 2)
            assert on(heard, AVAILABILITY) == [b"online", b"offline", b"online"]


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
        with closing(BrokerConnection(settings, None, {})) as connection:
            assert wait_for(lambda: connection.send("probe", ""))


def test_a_broker_on_another_machine_gets_tls_unless_told_otherwise():
    assert uses_tls(MqttSettings(host="broker.example"))
    assert not uses_tls(MqttSettings(host="broker.example", tls=False))
    assert not uses_tls(MqttSettings())


def test_different_names_get_different_topics():
    assert slug("front") == "front"
    assert len({slug(name) for name in ("正门", "后门", "a b", "a/b", "a_b")}) == 5


def test_a_broker_without_tls_is_named_where_tls_was_only_assumed(port, monkeypatch, caplog):
    monkeypatch.setattr("doorsight.edge.mqtt.broker.is_loopback", lambda host: False)
    BrokerConnection(MqttSettings(port=port), None, {}).close()
    assert "does not answer with TLS" in caplog.text and "tls = false" in caplog.text
