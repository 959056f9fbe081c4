"""Comparing the keys that a door admits with the site's register, as a change of keys does not travel by sync."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from doorsight.edge.bus.keys import shared_keys_warning
from doorsight.edge.bus.register import REGISTER_FILE, Register, read_register
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import stamp_of


class KeyAudit(NamedTuple):
    notes: list[str]  # sentences about the door, each with its remedy
    admits_revoked_key: bool = False


def audit_keys(folder: Path, admits: Collection[str]) -> KeyAudit:
    """`admits` holds the public keys that the door lists."""
    stamp = stamp_of(folder / REGISTER_FILE)
    if not stamp:
        return KeyAudit([])
    try:
        register = _register_as_of(folder, stamp)
    except DoorsightError as error:  # a ban must still get through
        return KeyAudit([f"Its keys could not be checked. {error}"])
    revoked = register.revoked_among(admits)
    if revoked:
        note = f"It still admits the revoked {', '.join(revoked)}: run set_up_door.sh for this door."
        return KeyAudit([note], admits_revoked_key=True)
    shared = register.shared_clients()
    if shared:
        return KeyAudit([shared_keys_warning([client.name for client in shared])])
    return KeyAudit([])


@lru_cache(maxsize=1)  # A site that is watched audits each door every second.
def _register_as_of(folder: Path, stamp: tuple[int, ...]) -> Register:
    return read_register(folder, ())
