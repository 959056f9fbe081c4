"""What a site remembers of each door. It holds no one's name, so an erasure need not touch it."""

from datetime import datetime
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec.structs import replace

from doorsight.edge.access import Policy
from doorsight.edge.bundle.format import sha256
from doorsight.edge.events import LockState
from doorsight.site.history.names import Names
from doorsight.site.store import Store

State = Literal["current", "behind", "unreachable", "needs update", "unconfirmed", "no address"]


class LastSeen(msgspec.Struct, frozen=True):
    """What the door said when it last answered, and how the latest attempt went."""

    state: State = "behind"
    problem: str | None = None
    time: datetime | None = None
    bundle: str | None = None
    revision: int | None = None
    is_kept: bool = False  # whether a restart would leave it at that revision
    camera: str | None = None
    clock_trusted: bool | None = None
    clock_offset: float | None = None
    relays: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    lock: LockState = "none"
    admits_revoked_key: bool = False
    lockdown: bool = False
    held_until: datetime | None = None
    offered: str | None = None  # a bundle that it may have taken since, without our hearing of it
    erasures: int = 0  # how many the site had, when the door was last found to hold nothing of them


def read_last_seen(store: Store, door: str) -> LastSeen:
    text = store.value("SELECT last_seen FROM doors WHERE name = ?", door)
    return msgspec.json.decode(text, type=LastSeen) if text else LastSeen()


def write_last_seen(store: Store, door: str, seen: LastSeen) -> None:
    store.execute("UPDATE doors SET last_seen = ? WHERE name = ?", msgspec.json.encode(seen).decode(), door)


def read_policy(store: Store, bundle: str | None) -> Policy | None:
    text = store.value("SELECT policy FROM policies WHERE bundle = ?", bundle)
    return _decoded(text) if text else None


def keep_policy(store: Store, bundle: str, policy: Policy) -> None:
    """Keep what a door runs, to tell later who can still enter there."""
    if store.value("SELECT 1 FROM policies WHERE bundle = ?", bundle):
        return
    names = Names(store)
    keyholders = {}
    for label, keyholder in policy.keyholders.items():
        if label == keyholder.name:  # A bundle of release 0.1.0 has no ids.
            label = names.id_of(label) or sha256(label.encode())[:16]
        keyholders[label] = replace(keyholder, name="")
    text = msgspec.json.encode(replace(policy, keyholders=keyholders, cards={})).decode()
    store.execute("INSERT OR IGNORE INTO policies VALUES (?, ?)", bundle, text)


def drop_unused_policies(store: Store, wanted: str) -> None:
    statement = """DELETE FROM policies WHERE bundle != ? AND NOT EXISTS (SELECT 1 FROM doors
        WHERE policies.bundle IN (json_extract(last_seen, '$.bundle'), json_extract(last_seen, '$.offered')))"""
    store.execute(statement, wanted)


@lru_cache(maxsize=8)  # Most doors run the same bundle.
def _decoded(text: str) -> Policy:
    return msgspec.json.decode(text, type=Policy)
