"""The installer's changes to a board's settings file. The operator's comments and layout stay as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import tomlkit
from tomlkit.items import Table

from doorsight.edge.bus.connection import parse_address
from doorsight.edge.bus.protocol import Endpoint
from doorsight.edge.settings import load_settings
from doorsight.edge.system.files import write_private
from doorsight.edge.text import printable


def name_the_door(config: Path, door: str) -> None:
    """Make the settings call this board's door by the name in its keys."""
    settings = load_settings(config)
    bind = Endpoint.parse(settings.bind)
    former_names = {settings.door}
    with _editing(config) as document:
        if settings.door not in (None, door):
            document["door"] = door
        for section in ("relay", "mqtt"):
            addresses = document.get(section, {}).get("endpoints", [])
            for index, address in enumerate(addresses):
                name, endpoint = parse_address(address, None)
                if name not in (None, door) and _is_own_door(endpoint, bind):
                    addresses[index] = door + address.removeprefix(name)
                    former_names.add(name)

    names_in_rules = {name for rule in settings.relay.allow for name in rule.doors or ()}
    for name in sorted(names_in_rules & (former_names - {door})):
        click.echo(printable(f"A rule under [relay] names the door {name}: add {door} if it should hold here."))


def open_to_workstation(config: Path) -> None:
    """A door that 0.1.0 installed listens only on loopback. The keys decide who may connect, wherever it listens."""
    bind = Endpoint.parse(load_settings(config).bind)
    if not bind.is_local or bind.path:
        return
    with _editing(config) as document:
        document["bind"] = str(Endpoint("*", bind.port))
    click.echo(f"The door now listens on port {bind.port} of the network too, for sync.")


def connect_camera(config: Path, source: str) -> None:
    with _editing(config) as document:
        document.setdefault("camera", {})
        document["camera"]["source"] = source


def connect_lock(config: Path, pin: int, *, active_high: bool) -> None:
    """A relay that has no rules yet opens for all whom the door lets in."""
    with _editing(config) as document:
        document.setdefault("relay", {})
        document["relay"]["pin"] = pin
        document["relay"]["active_high"] = active_high
        if not document["relay"].get("allow"):
            _allow_everyone(document["relay"])


def _allow_everyone(relay: Any) -> None:
    """The rule is a [[relay.allow]] table, as in the manual, so that the operator can add more of those."""
    has_own_header = isinstance(relay, Table) and not relay.is_super_table()
    if has_own_header:
        relay.pop("allow", None)
        relay["allow"] = [{"everyone": True}]
    else:  # Among dotted keys tomlkit would misplace that table.
        relay["allow"] = tomlkit.value("[{everyone = true}]")


@contextmanager
def _editing(config: Path) -> Iterator[Any]:
    """Gives the TOML document. If the block changes it, it is saved, and must still be valid settings."""
    original = config.read_text("utf-8-sig")
    document = tomlkit.parse(original)
    yield document
    edited = tomlkit.dumps(document)
    if edited != original:
        write_private(config, edited.encode())
        load_settings(config)


def _is_own_door(endpoint: Endpoint, bind: Endpoint) -> bool:
    if endpoint.port != bind.port or endpoint.path != bind.path:
        return False
    return endpoint.is_local or endpoint == bind
