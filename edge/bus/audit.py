"""Comparing the keys that a door admits with the site's register, as a change of keys does not travel by sync."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from doorsight.edge.bus.keys import shared_keys_warning
from doorsight.edge.bus.register import REGISTER_FILE, read_register
from doorsight.edge.errors import DoorsightError


class KeyAudit(NamedTuple):
    notes: list[str]  # sentences about the door, each with its remedy
    admits_revoked_key: bool = False


def audit_keys(folder: Path | None, admits: Collection[str]) -> KeyAudit:
    """`admits` holds the public keys that the door lists."""
    if not folder or not (folder / REGISTER_FILE).exists():
        return KeyAudit([])
    try:
        register = read_register(folder, ())
    except DoorsightError as error:  # a ban must still get through
        return KeyAudit([f"Its keys could not be checked. {error}"])
    revoked = register.revoked_among(admits)
    if revoked:
        note = f"It still admits the revoked {', '.join(revoked)}: run set_up_door.sh for this door."
        return KeyAudit([note], admits_revoked_key=True)
    if shared := register.shared_clients():
        return KeyAudit([shared_keys_warning([client.name for client in shared])])
    return KeyAudit([])
