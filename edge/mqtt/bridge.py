"""Passing the doors' messages on to the broker."""

import logging
import time
from contextlib import ExitStack, closing

import msgspec

from doorsight.edge.bus.judge import REPEAT, EventJudge
from doorsight.edge.bus.protocol import SILENCE
from doorsight.edge.bus.subscriber import Subscriber, serving
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Event, Message, Status
from doorsight.edge.mqtt.broker import BrokerConnection
from doorsight.edge.mqtt.discovery import discovery, door_topic
from doorsight.edge.mqtt.pictures import fetch_picture
from doorsight.edge.mqtt.settings import MqttSettings
from doorsight.edge.text import printable

log = logging.getLogger(__name__)


class BridgedDoor:
    """One door on the broker. Each has a connection of its own, so that its availability can be the last will."""

    def __init__(self, name: str, settings: MqttSettings, subscriber: Subscriber) -> None:
        self._settings = settings
        self._subscriber = subscriber
        self._judge = EventJudge(subscriber, settings.max_age_seconds)
        self._topic = door_topic(name, settings)
        self._availability = f"{self._topic}/availability"
        self._heard_at = time.monotonic()
        self._connection = BrokerConnection(settings, self._availability, discovery(name, settings))

    def pass_on_status(self, status: Status) -> None:
        self._heard_at = time.monotonic()
        self.update_availability()
        self._send("status", status)

    def pass_on_event(self, event: Event) -> None:
        if event.recording and not self._settings.recordings:
            _log_dropped(event, "it is from a recording: to try one, give --recordings")
            return
        # This comes before the judge asks the door, since the door takes that question as a promise to act.
        if not self._connection.is_up:
            _log_dropped(event, "the broker is away")
            return
        refusal = self._judge.open_now(event).refusal
        if refusal == REPEAT:
            return
        if refusal and self._judge.freshness(event).refusal:
            self._send("late", event, late=True)
            return
        if not self._send("event", event, event_type=event.type):
            _log_dropped(event, "the broker is away")
        elif event.type == "opened" and not refusal:
            self._send("opened", event)
        elif event.type not in ("opened", "watched"):
            self._announce_visitor(event, refusal)

    def update_availability(self) -> None:
        is_heard = time.monotonic() < self._heard_at + SILENCE
        self._connection.retain(self._availability, "online" if is_heard else "offline")

    def close(self) -> None:
        self._connection.retain(self._availability, "offline")
        self._connection.close()

    def _announce_visitor(self, event: Event, refusal: str | None) -> None:
        who = event.person or "Someone"
        text = f"{who} was refused: {refusal}" if refusal else f"{who} was recognized"
        self._send("refused" if refusal else "allowed", event, text=text)
        self._send("visitor", event, text=text)
        if self._settings.pictures:
            # An empty picture is sent too, or the one before would pass for this visitor's.
            self._connection.send(f"{self._topic}/picture", self._picture(event))

    def _picture(self, event: Event) -> bytes:
        try:
            return fetch_picture(self._subscriber, event)
        except DoorsightError as error:
            log.warning("%s", printable(str(error)))
            return b""

    def _send(self, subtopic: str, message: Message, **more_fields: object) -> bool:
        fields = msgspec.structs.asdict(message) | more_fields | {"sent_at": round(time.time(), 3)}
        return self._connection.send(f"{self._topic}/{subtopic}", msgspec.json.encode(fields))


def run_bridge(settings: MqttSettings) -> None:
    """Pass messages on until a signal asks to stop."""
    with ExitStack() as stack:
        subscriber = stack.enter_context(Subscriber(settings.endpoints or DEFAULT_ENDPOINT, keys=settings.keys))
        messages = stack.enter_context(serving(subscriber))
        BrokerConnection(settings, None, {}).close()  # A wrong password shows now, even if no door is running.
        doors: dict[str, BridgedDoor] = {}
        for message in messages:
            if message and message.door not in doors:
                doors[message.door] = stack.enter_context(closing(BridgedDoor(message.door, settings, subscriber)))
                log.info("Following the door %s.", printable(message.door))
            if isinstance(message, Status):
                doors[message.door].pass_on_status(message)
            elif isinstance(message, Event):
                doors[message.door].pass_on_event(message)
            for door in doors.values():
                door.update_availability()


def check_bridge(settings: MqttSettings) -> None:
    """Fail unless a bridge that is running gets a door's status all the way to the broker."""
    with closing(BrokerConnection(settings, None, {})) as connection:
        if not connection.is_up:
            raise DoorsightError(f"The broker at {settings.host} does not answer: start it, or check [mqtt].")
        if not connection.await_message(f"{settings.prefix}/+/status", SILENCE):
            raise DoorsightError("No door's status reaches the broker: start the door and the bridge.")


def _log_dropped(event: Event, reason: str) -> None:
    log.warning("Event %d of %s was not passed on, as %s.", event.seq, printable(event.door), reason)
