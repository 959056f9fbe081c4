"""The bridge from doors to an MQTT broker, with Home Assistant's discovery."""

import hashlib
import logging
import re
import sys
import threading
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from doorsight.edge.bus.protocol import SILENCE, is_loopback
from doorsight.edge.bus.settings import MqttSettings
from doorsight.edge.bus.subscriber import Subscriber, serving
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Event, EventType, Status, to_json
from doorsight.edge.text import printable

if TYPE_CHECKING:
    from paho.mqtt.reasoncodes import ReasonCode

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5.0
KEEPALIVE_SECONDS = 15
NO_TLS = (
    "Home Assistant's Mosquitto has none until it is given a certificate: give it one, "
    "or set tls = false under [mqtt] if names and the password may cross your network unencrypted."
)


class BrokerConnection:
    """A connection that keeps itself up, and sends its `retained` messages anew each time. It never queues."""

    def __init__(self, settings: MqttSettings, will: str | None, retained: dict[str, str]) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        port = settings.port or (8883 if uses_tls(settings) else 1883)
        self.refusal: str | None = None  # a failure that trying again won't cure
        self._broker = f"{settings.host}:{port}"
        self._is_tls_assumed = uses_tls(settings) and settings.tls is None and not settings.ca_file
        self._retained = retained
        self._mutex = threading.Lock()
        self._tried = threading.Event()
        self._complaint = ""
        self._client = client = Client(CallbackAPIVersion.VERSION2, _client_id(will or settings.prefix))
        try:
            if uses_tls(settings):
                client.tls_set(ca_certs=str(settings.ca_file) if settings.ca_file else None)
        except OSError as error:
            raise DoorsightError(f"Can't use {settings.ca_file} ({error}): give the broker's CA as PEM.") from error
        client.username_pw_set(settings.username, _password(settings))
        if will:
            client.will_set(will, "offline", qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, code, _properties: self._connected(code)
        client.on_connect_fail = lambda *_: self._not_connected(sys.exc_info()[1])  # paho calls it while handling that
        client.on_disconnect = lambda _client, _data, _flags, code, _properties: self._disconnected(code)
        client.reconnect_delay_set(1, 10)
        client.connect_async(settings.host, port, KEEPALIVE_SECONDS)
        client.loop_start()
        self._tried.wait(CONNECT_SECONDS)

    @property
    def is_up(self) -> bool:
        return self._client.is_connected()

    def send(self, topic: str, payload: str) -> bool:
        """At QoS 0, since paho would keep any other message while offline, and deliver it however late."""
        return self.is_up and not self._client.publish(topic, payload).rc

    def retain(self, topic: str, payload: str) -> None:
        with self._mutex:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._client.publish(topic, payload, retain=True)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, code: "ReasonCode") -> None:
        if code.is_failure:
            complaint = f"The broker at {self._broker} refused this bridge ({code}): check the username and password."
            self._fail(complaint, is_final=code != "Server unavailable")
            return
        with self._mutex:
            for topic, payload in self._retained.items():
                self._client.publish(topic, payload, retain=True)
        if self._complaint:
            log.info("The broker at %s is answering.", self._broker)
        self._complaint = ""
        self._tried.set()

    def _not_connected(self, error: BaseException | None) -> None:
        from ssl import SSLCertVerificationError, SSLError

        if isinstance(error, SSLCertVerificationError):
            cause = f"Can't trust the broker at {self._broker} ({error.verify_message.rstrip('.')})"
            self._fail(f"{cause}: give its CA as ca_file, and the host as its certificate names it.", is_final=True)
        elif self._is_tls_assumed and isinstance(error, ConnectionError | SSLError):
            self._fail(f"The broker at {self._broker} does not answer with TLS ({error}). {NO_TLS}", is_final=False)
        else:
            self._fail(f"Can't reach the broker at {self._broker} ({error}): check host, port and tls.", is_final=False)

    def _disconnected(self, code: "ReasonCode") -> None:
        if code.is_failure and not self._complaint:
            self._fail(f"The broker at {self._broker} hung up: if it goes on, check port and tls.", is_final=False)

    def _fail(self, complaint: str, *, is_final: bool) -> None:
        if is_final and not self._tried.is_set():
            self.refusal = complaint
        elif complaint != self._complaint:
            log.warning("%s", complaint)
        self._complaint = complaint
        self._tried.set()


class BridgedDoor:
    """One door on the broker. Each has a connection of its own, so that its availability can be the last will."""

    def __init__(self, name: str, settings: MqttSettings) -> None:
        self._topic = f"{settings.prefix}/{slug(name)}"
        self._availability = f"{self._topic}/availability"
        self._heard_at = time.monotonic()
        self.connection = BrokerConnection(settings, self._availability, discovery(name, settings))

    def send_status(self, status: Status) -> None:
        self._heard_at = time.monotonic()
        self.update_availability()
        self.connection.send(f"{self._topic}/status", to_json(status))

    def send_event(self, event: Event, *, is_fresh: bool) -> None:
        """An automation may unlock on `event`, so an old one goes to another topic."""
        mark = {"event_type": event.type} if is_fresh else {"late": True}
        payload = msgspec.json.encode(mark | msgspec.structs.asdict(event)).decode()
        if not self.connection.send(f"{self._topic}/{'event' if is_fresh else 'late'}", payload):
            log.warning("Event %d of %s was not passed on, as the broker is away.", event.seq, printable(event.door))

    def update_availability(self) -> None:
        self.connection.retain(
            self._availability, "online" if time.monotonic() < self._heard_at + SILENCE else "offline"
        )

    def close(self) -> None:
        self.connection.retain(self._availability, "offline")
        self.connection.close()


def run_bridge(settings: MqttSettings) -> None:
    """Pass events on until a signal asks to stop."""
    with ExitStack() as stack:
        subscriber = stack.enter_context(Subscriber(settings.endpoints or DEFAULT_ENDPOINT, keys=settings.keys))
        messages = stack.enter_context(serving(subscriber))
        with closing(BrokerConnection(settings, None, {})) as trial:  # so that a mistake shows before any door does
            if trial.refusal:
                raise DoorsightError(trial.refusal)
        doors: dict[str, BridgedDoor] = {}
        for message in messages:
            if message and message.door not in doors:
                doors[message.door] = stack.enter_context(closing(BridgedDoor(message.door, settings)))
                if refusal := doors[message.door].connection.refusal:
                    raise DoorsightError(refusal)
                log.info("Following the door %s.", printable(message.door))
            if isinstance(message, Status):
                doors[message.door].send_status(message)
            elif message and message.recording and not settings.recordings:
                log.warning(
                    "Event %d of %s was not passed on, as it is from a recording: to try one, give --recordings.",
                    message.seq,
                    printable(message.door),
                )
            elif message:
                door = doors[message.door]
                # The door takes the question as a sign that the event is passed on.
                age = subscriber.age(message, settings.max_age_seconds) if door.connection.is_up else None
                door.send_event(message, is_fresh=age is not None and age <= settings.max_age_seconds)
            for door in doors.values():
                door.update_availability()


def uses_tls(settings: MqttSettings) -> bool:
    return bool(settings.ca_file or not is_loopback(settings.host)) if settings.tls is None else settings.tls


def slug(name: str) -> str:
    """A name in the letters that topics and Home Assistant's ids allow. A hash keeps altered names apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def discovery(door: str, settings: MqttSettings) -> dict[str, str]:
    """The topics and payloads that make a door a device in Home Assistant."""
    topic = f"{settings.prefix}/{slug(door)}"
    node = f"{slug(settings.prefix)}_{slug(door)}"
    status = {"state_topic": f"{topic}/status", "entity_category": "diagnostic"}
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("event", "face"): {"name": "Face", "state_topic": f"{topic}/event", "event_types": get_args(EventType)},
        ("sensor", "camera"): status | {"name": "Camera", "value_template": "{{ value_json.camera }}"},
        ("sensor", "hint"): {
            "name": "Hint",
            "state_topic": f"{topic}/status",
            "value_template": "{{ value_json.hint or 'none' }}",
        },
        ("sensor", "fps"): {
            **status,
            "name": "Frame rate",
            "value_template": "{{ value_json.fps | round }}",
            "unit_of_measurement": "fps",
        },
        ("binary_sensor", "problem"): {
            **status,
            "name": "Problem",
            "device_class": "problem",
            "value_template": "{{ 'ON' if value_json.problems or value_json.camera != 'ok' else 'OFF' }}",
        },
    }
    shared = {
        "availability_topic": f"{topic}/availability",
        "device": {"identifiers": [node], "name": door, "model": "doorsight"},
    }
    return {
        f"{settings.discovery_prefix}/{component}/{node}/{key}/config": msgspec.json.encode(
            entity | shared | {"unique_id": f"{node}_{key}"}
        ).decode()
        for (component, key), entity in entities.items()
    }


def _client_id(topic: str) -> str:
    """The same for each connection that speaks for this topic, in the 23 letters and digits that any broker takes.

    The broker then ends a dead connection as the new one begins, and can't send its last will after the new `online`.
    """
    return f"doorsight{hashlib.sha256(topic.encode()).hexdigest()[:14]}"


def _password(settings: MqttSettings) -> str | None:
    if (settings.password or settings.password_file) and not settings.username:
        raise DoorsightError("MQTT sends a password only with a username: set that too.")
    if not settings.password_file:
        return settings.password
    try:
        return settings.password_file.read_text(encoding="utf-8-sig").rstrip("\n")
    except UnicodeError as error:
        raise DoorsightError(f"{settings.password_file} is not UTF-8 text: save it as that.") from error
