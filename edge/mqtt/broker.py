"""A connection to the broker that keeps itself up, and says in plain words why it can't."""

import hashlib
import logging
import secrets
import sys
import threading
from ssl import SSLCertVerificationError, SSLError

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from doorsight.edge.bus.protocol import is_loopback
from doorsight.edge.errors import DoorsightError
from doorsight.edge.mqtt.settings import MqttSettings

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5.0
KEEPALIVE_SECONDS = 15
NO_TLS = (
    "Home Assistant's Mosquitto has none until it is given a certificate: give it one, "
    "or set tls = false under [mqtt] if names and the password may cross your network unencrypted."
)


class BrokerConnection:
    """It sends its `retained` messages anew each time that it connects. It queues no other message.

    If the connection dies, the broker publishes `offline` on the topic `will`.
    """

    def __init__(self, settings: MqttSettings, will: str | None, retained: dict[str, str]) -> None:
        port = settings.port or (8883 if uses_tls(settings) else 1883)
        self._broker = f"{settings.host}:{port}"
        self._is_tls_assumed = uses_tls(settings) and settings.tls is None and not settings.ca_file
        self._retained = retained
        self._mutex = threading.Lock()
        self._first_try_ended = threading.Event()
        self._refusal: str | None = None  # a failure of the first try that no further try would cure
        self._complaint = ""

        client = _new_client(settings, will)
        client.on_connect = lambda _client, _data, _flags, code, _properties: self._connected(code)
        client.on_disconnect = lambda _client, _data, _flags, code, _properties: self._disconnected(code)
        # paho passes no error to this callback, but calls it while it handles one.
        client.on_connect_fail = lambda *_: self._not_connected(sys.exc_info()[1])
        self._client = client
        client.connect_async(settings.host, port, KEEPALIVE_SECONDS)
        client.loop_start()
        self._first_try_ended.wait(CONNECT_SECONDS)
        if self._refusal:
            self.close()
            raise DoorsightError(self._refusal)

    @property
    def is_up(self) -> bool:
        return self._client.is_connected()

    def send(self, topic: str, payload: str | bytes) -> bool:
        """Send at QoS 0, since paho would keep any other message while offline, and deliver it however late."""
        return self.is_up and self._client.publish(topic, payload).rc == MQTTErrorCode.MQTT_ERR_SUCCESS

    def retain(self, topic: str, payload: str) -> None:
        with self._mutex:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._client.publish(topic, payload, retain=True)

    def await_message(self, topics: str, seconds: float) -> bool:
        """Whether anyone publishes on these topics in that time."""
        arrived = threading.Event()
        self._client.on_message = lambda *_: arrived.set()
        self._client.subscribe(topics)
        return arrived.wait(seconds)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, code: ReasonCode) -> None:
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
        self._first_try_ended.set()

    def _not_connected(self, error: BaseException | None) -> None:
        if isinstance(error, SSLCertVerificationError):
            cause = f"Can't trust the broker at {self._broker} ({error.verify_message.rstrip('.')})"
            self._fail(f"{cause}: give its CA as ca_file, and the host as its certificate names it.", is_final=True)
        elif self._is_tls_assumed and isinstance(error, ConnectionError | SSLError):
            self._fail(f"The broker at {self._broker} does not answer with TLS ({error}). {NO_TLS}")
        else:
            self._fail(f"Can't reach the broker at {self._broker} ({error}): check host, port and tls.")

    def _disconnected(self, code: ReasonCode) -> None:
        if code.is_failure and not self._complaint:
            self._fail(f"The broker at {self._broker} hung up: if it goes on, check port and tls.")

    def _fail(self, complaint: str, *, is_final: bool = False) -> None:
        if is_final and not self._first_try_ended.is_set():
            self._refusal = complaint
        elif complaint != self._complaint:
            log.warning("%s", complaint)
        self._complaint = complaint
        self._first_try_ended.set()


def uses_tls(settings: MqttSettings) -> bool:
    if settings.tls is not None:
        return settings.tls
    return bool(settings.ca_file) or not is_loopback(settings.host)


def _new_client(settings: MqttSettings, will: str | None) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, _client_id(will or secrets.token_hex(8)))
    if uses_tls(settings):
        try:
            client.tls_set(ca_certs=str(settings.ca_file) if settings.ca_file else None)
        except OSError as error:
            raise DoorsightError(f"Can't use {settings.ca_file} ({error}): give the broker's CA as PEM.") from error
    client.username_pw_set(settings.username, _password(settings))
    if will:
        client.will_set(will, "offline", qos=1, retain=True)
    client.reconnect_delay_set(1, 10)
    return client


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
