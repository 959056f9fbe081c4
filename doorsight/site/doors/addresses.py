"""Where a site's doors are, and connecting to one."""

import threading
from collections.abc import Iterable

from doorsight.edge.bus.connection import parse_address
from doorsight.edge.bus.protocol import Endpoint
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT
from doorsight.edge.text import folded
from doorsight.site.door_list import door_names, workstation_key
from doorsight.site.doors.link import Link
from doorsight.site.doors.reports import listed
from doorsight.site.store import Store

NO_ADDRESS = (
    "Give it once, as in `doorsight sync {0}=tcp://HOST:5556`, or drop the door with `doorsight keys --revoke {0}`."
)


def required_doors(store: Store) -> list[str]:
    names = door_names(store)
    if not names:
        raise DoorsightError("This site has no door: add one with `doorsight keys --door NAME`.")
    return names


def find_door(store: Store, typed: str) -> str:
    names = required_doors(store)
    for name in names:
        if folded(name) == folded(typed):
            return name
    raise DoorsightError(f"This site has no door named {typed!r}: it has {listed(names)}.")


def completed_endpoint(typed: str) -> str:
    """From an endpoint, a bare host, or HOST:PORT."""
    if "://" in typed:
        return typed
    _, colon, port = typed.rpartition(":")
    if colon and port.isdecimal():
        return f"tcp://{typed}"
    return f"tcp://{typed}:{Endpoint.parse(DEFAULT_ENDPOINT).port}"


def remember_addresses(store: Store, addresses: Iterable[str]) -> None:
    """Each is written NAME=ENDPOINT. A mistake in any of them changes nothing."""
    endpoints = dict(_parsed(store, address) for address in addresses)
    for name, endpoint in endpoints.items():
        store.execute("UPDATE doors SET endpoint = ? WHERE name = ?", str(endpoint), name)


def endpoint_of(store: Store, name: str) -> Endpoint | None:
    address = store.value("SELECT endpoint FROM doors WHERE name = ? AND NOT revoked", name)
    return Endpoint.parse(address) if address else None


def link_to(store: Store, name: str, timeout: float, stop: threading.Event | None = None) -> Link | None:
    """None if the door has no address."""
    endpoint = endpoint_of(store, name)
    return Link(name, endpoint, workstation_key(store), timeout, stop) if endpoint else None


def _parsed(store: Store, address: str) -> tuple[str, Endpoint]:
    if "://" not in address:
        raise DoorsightError(f"{address!r} is not a door's address: write it like front=tcp://front.local:5556.")
    typed, endpoint = parse_address(address, None)
    if typed:
        return find_door(store, typed), endpoint
    names = required_doors(store)
    if len(names) > 1:
        raise DoorsightError(f"Say which door is at {endpoint} by writing NAME={endpoint}.")
    return names[0], endpoint
