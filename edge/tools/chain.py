"""The checks of `doctor` that follow a member's way from a running door through the relay's rules to the lock."""

import difflib
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import STATUS_INTERVAL, Endpoint
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Status
from doorsight.edge.relay.rules import AllowRule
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
    address = str(replace(endpoint, host="127.0.0.1") if endpoint.host in ("*", "0.0.0.0") else endpoint)
    client = None
    if keys := settings.bus.keys:
        files = filter(None, [keys.with_name("listen.client"), settings.relay.keys, settings.mqtt.keys])
        if not (client := next((file for file in files if file.exists() and know_each_other(keys, file)), None)):
            raise DoorsightError(f"The door can't be asked how it is: put its current listen.client beside {keys}.")
        address = f"{load_keys(keys, 'door').name}={address}"
    with Subscriber(address, keys=client) as subscriber:
        return _status(subscriber, DOOR_SECONDS, lambda _: True)


def know_each_other(door_file: Path, client_file: Path) -> bool:
    door, client = load_keys(door_file, "door"), load_keys(client_file, "client")
    return client.public in door.callers() and client.peers.get(door.name) == door.public


def check_names(rules: Sequence[AllowRule], people: Collection[str] | None, doors: Collection[str]) -> None:
    """A misspelled name refuses a member, or lets them slip out of their limits to the rule for everyone."""
    for rule in rules:
        for kind, names, known in (("enrolled person", rule.people, people), ("door", rule.doors or (), doors)):
            for name in names if known is not None else ():
                if composed(name) not in (spellings := list(map(composed, known or ()))):
                    close = difflib.get_close_matches(name, spellings, 1)
                    remedy = f"write {close[0]!r} if that is meant" if close else "correct or remove it"
                    raise DoorsightError(f"A rule under [relay] names {name!r}, which is no {kind}: {remedy}.")


def check_relay(settings: RelaySettings, people: Collection[str] | None) -> list[Status]:
    """Go the relay's own way to each of its doors, and wait for its next report there. The lock stays shut."""
    check_startable(settings, settings.allow, dry_run=False)
    assert settings.keys
    keys = load_keys(settings.keys, "client")
    check_names(settings.allow, people, keys.peers)
    if settings.pin is None or settings.command or settings.lock_command:  # a running relay holds its pin
        open_switch(settings).close()
    statuses = []
    for address in settings.endpoints or [DEFAULT_ENDPOINT]:
        start = time.monotonic()

        def shows_new_report(status: Status, start: float = start) -> bool:
            return status.relays.get(keys.name, float("inf")) < time.monotonic() - start

        with Subscriber(address, keys=settings.keys) as subscriber:
            if not _status(subscriber, DOOR_SECONDS, lambda _: True):
                problem = (
                    f"No door answers at {address} to the relay's key: start it, or check endpoints under [relay]."
                )
            elif not (status := _status(subscriber, RELAY_SECONDS, shows_new_report)):
                problem = (
                    f"The door at {address} hears nothing from the relay: start it, or restart it if its settings or "
                    "keys have changed, and let it reach the door's catch-up port."
                )
            else:
                statuses.append(status)
                continue
        raise DoorsightError(problem + _pin_problem(settings))
    return statuses


def _pin_problem(settings: RelaySettings) -> str:
    """A pin is claimed at the level that locks."""
    try:
        with closing(open_switch(settings)):
            return ""
    except DoorsightError as error:
        return f" Unless a relay holds the pin, there is more: {error}"


def _status(subscriber: Subscriber, seconds: float, is_wanted: Callable[[Status], bool]) -> Status | None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if isinstance(message := subscriber.receive(deadline - time.monotonic()), Status) and is_wanted(message):
            return message
    return None
