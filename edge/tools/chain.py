"""The checks of `doctor` that follow a member's way from a running door through the relay's rules to the lock."""

import difflib
import math
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import STATUS_INTERVAL, Endpoint
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Status
from doorsight.edge.relay.service import check_startable
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.relay.switches import open_switch
from doorsight.edge.settings import Settings
from doorsight.edge.text import composed

DOOR_SECONDS = STATUS_INTERVAL + 1
RELAY_SECONDS = 2 * STATUS_INTERVAL + 1  # for a report, and then for the status that shows it


def door_status(settings: Settings) -> Status | None:
    """The status of a daemon that runs with these settings, asked with any client's key that it lists."""
    endpoint = Endpoint.parse(settings.bind)
    if not (endpoint.port or endpoint.path):
        return None
    if endpoint.host in ("*", "0.0.0.0"):
        endpoint = replace(endpoint, host="127.0.0.1")
    address = str(endpoint)
    client_file = None
    if settings.bus.keys:
        client_file = _admitted_client(settings.bus.keys, settings)
        address = f"{load_keys(settings.bus.keys, 'door').name}={address}"
    with Subscriber(address, keys=client_file) as subscriber:
        return next(_statuses(subscriber, DOOR_SECONDS), None)


def know_each_other(door_file: Path, client_file: Path) -> bool:
    door = load_keys(door_file, "door")
    client = load_keys(client_file, "client")
    return client.public in door.callers() and client.peers.get(door.name) == door.public


def check_relay(settings: RelaySettings, people: Collection[str] | None) -> list[Status]:
    """Go the relay's own way to each of its doors, and wait for its next report there. The lock stays shut."""
    check_startable(settings, settings.allow, dry_run=False)
    assert settings.keys
    keys = load_keys(settings.keys, "client")
    for rule in settings.allow:
        if people is not None:
            _check_spelling(rule.people, people, "enrolled person")
        _check_spelling(rule.doors or (), keys.peers, "door")
    if settings.pin is None or settings.command or settings.lock_command:  # A running relay holds its pin.
        open_switch(settings).close()
    return [_await_report(settings, keys.name, address) for address in settings.endpoints or [DEFAULT_ENDPOINT]]


def _admitted_client(door_file: Path, settings: Settings) -> Path:
    for file in (door_file.with_name("listen.client"), settings.relay.keys, settings.mqtt.keys):
        if file and file.exists() and know_each_other(door_file, file):
            return file
    raise DoorsightError(f"The door can't be asked how it is: put its current listen.client beside {door_file}.")


def _check_spelling(names: Iterable[str], known_names: Iterable[str], kind: str) -> None:
    """A misspelled name in a rule refuses a member."""
    spellings = [composed(name) for name in known_names]
    for name in names:
        if composed(name) not in spellings:
            close = difflib.get_close_matches(name, spellings, 1)
            remedy = f"write {close[0]!r} if that is meant" if close else "correct or remove it"
            raise DoorsightError(f"A rule under [relay] names {name!r}, which is no {kind}: {remedy}.")


def _await_report(settings: RelaySettings, relay_name: str, address: str) -> Status:
    """The first status of this door that shows a report which the relay has made since now."""
    start = time.monotonic()
    with Subscriber(address, keys=settings.keys) as subscriber:
        if not next(_statuses(subscriber, DOOR_SECONDS), None):
            raise DoorsightError(
                f"No door answers at {address} to the relay's key: start it, or check endpoints under [relay]."
                + _pin_problem(settings)
            )
        for status in _statuses(subscriber, RELAY_SECONDS):
            report_age = status.relays.get(relay_name, math.inf)
            if report_age < time.monotonic() - start:
                return status
    raise DoorsightError(
        f"The door at {address} hears nothing from the relay: start it, or restart it if its settings or "
        "keys have changed, and let it reach the door's catch-up port." + _pin_problem(settings)
    )


def _pin_problem(settings: RelaySettings) -> str:
    """A further sentence, if the pin can't be used. Trying it is safe, as it is claimed at the level that locks."""
    try:
        with closing(open_switch(settings)):
            return ""
    except DoorsightError as error:
        return f" Unless a relay holds the pin, there is more: {error}"


def _statuses(subscriber: Subscriber, seconds: float) -> Iterator[Status]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        message = subscriber.receive(deadline - time.monotonic())
        if isinstance(message, Status):
            yield message
