"""Locking for a relay that could not: one that was killed, or whose settings have a mistake.

It takes only what says how to lock, from a file however broken, and from a note that the running relay left.
"""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.relay.switches import CommandSwitch, open_switch
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.host import cache_folder

log = logging.getLogger(__name__)

MAX_BYTES = 4 << 20
MAX_VALUE_LINES = 50


class Wiring(msgspec.Struct, frozen=True):
    """The settings that locking needs."""

    pin: int | None = None
    active_high: bool | None = None
    board: Literal["pi", "jetson"] = "pi"
    lock_command: tuple[str, ...] = ()

    def lock(self) -> None:
        if self.lock_command:
            CommandSwitch((), self.lock_command).off()
        else:
            pin = RelaySettings(pin=self.pin, active_high=self.active_high, board=self.board)
            with closing(open_switch(pin)) as switch:
                switch.off()


def lock_now(config: Path | None, *, pin: int | None = None, active_high: bool | None = None) -> bool:
    """Lock, and return whether there was any way to. One way that fails does not keep another from being tried."""
    flags = {name: value for name, value in (("pin", pin), ("active_high", active_high)) if value is not None}
    written = msgspec.convert((_salvage(config) if config else {}) | flags, Wiring)
    noted = _read_note(config) if config else Wiring()
    ways = _ways_to_lock(noted, written)
    failures = []
    for way in ways:
        try:
            way.lock()
        except DoorsightError as error:
            failures.append(str(error))
    if failures:
        raise DoorsightError(f"The lock may be open. {' '.join(failures)}")
    _delete_note(config)
    return bool(ways)


def _ways_to_lock(noted: Wiring, written: Wiring) -> list[Wiring]:
    """Each is either a command or a pin. The relay may have run with other settings than the file has now."""
    commands = [Wiring(lock_command=wiring.lock_command) for wiring in (noted, written) if wiring.lock_command]
    if noted.pin is None or noted.pin != written.pin:
        pins = [wiring for wiring in (noted, written) if wiring.pin is not None]
    elif written.active_high is None:
        pins = [noted]
    else:  # One pin must never be driven to both levels in turn.
        pins = [replace(written, board=noted.board)]
    ways = commands + [replace(wiring, lock_command=()) for wiring in pins]
    return list(dict.fromkeys(ways))


@contextmanager
def noting(config: Path | None, settings: RelaySettings) -> Iterator[None]:
    """Leave a note of how to lock, as the file may be edited while the relay runs. It goes after a clean end."""
    if config:
        wiring = msgspec.convert(settings, Wiring, from_attributes=True)
        try:
            private_folder(_note(config).parent)
            write_private(_note(config), msgspec.json.encode(wiring))
        except OSError as error:
            log.warning("Can't write %s (%s), so `relay --off` has only the settings.", _note(config), error.strerror)
    yield
    _delete_note(config)


def _delete_note(config: Path | None) -> None:
    if config:
        with suppress(OSError):
            _note(config).unlink()


def _note(config: Path) -> Path:
    """systemd keeps a service's RuntimeDirectory= until its ExecStopPost= has run."""
    folder = Path(os.environ.get("RUNTIME_DIRECTORY") or cache_folder())
    return folder / f"relay-{hashlib.sha256(os.fsencode(config.resolve())).hexdigest()[:16]}.json"


def _read_note(config: Path) -> Wiring:
    try:
        return msgspec.json.decode(_note(config).read_bytes(), type=Wiring)
    except (OSError, msgspec.DecodeError):
        return Wiring()


def _salvage(config: Path) -> dict[str, Any]:
    """Those settings of a `Wiring` that can be read, each on its own."""
    try:
        with config.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES)
    except OSError:
        return {}
    found = {}
    for document in _readable_parts(text):
        for field in msgspec.structs.fields(Wiring):
            with suppress(msgspec.ValidationError, KeyError, TypeError):
                found[field.name] = msgspec.convert(document["relay"][field.name], field.type)
    return found


def _readable_parts(text: str) -> Iterator[Any]:
    """The whole document if it is TOML, or else each statement about the wiring that is."""
    with suppress(msgspec.DecodeError, RecursionError):
        yield msgspec.toml.decode(text)
        return
    lines = text.splitlines(keepends=True)
    table = ""
    for number, line in enumerate(lines):
        header = re.match(r"\s*\[+\s*([\w.-]+)", line)
        if header:
            table = f"[{header[1]}]\n"
        elif re.match(rf"\s*(relay\b|({'|'.join(Wiring.__struct_fields__)})\s*=)", line):
            # A value may take several lines, so lines are added until they parse.
            for statement in accumulate(lines[number : number + MAX_VALUE_LINES]):
                with suppress(msgspec.DecodeError, RecursionError):
                    yield msgspec.toml.decode(table + statement)
                    break
