"""CURVE keys. Each door and each client has one file: its own key pair, and the public keys of those it talks to."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import zmq
from msgspec import Meta, Struct

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import guard_secret
from doorsight.edge.system.versioned import read_versioned

VERSION = 1
WORKSTATION_FILE = "workstation.key"  # not a .client file, as those are copied to boards

Role = Literal["door", "client", "workstation"]
Z85Key = Annotated[str, Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class Caller(NamedTuple):
    """Whose key a request came with. At a door that has no keys, everyone is a client with no name."""

    role: Role = "client"
    name: str = ""


class Keys(Struct, kw_only=True):
    v: int = VERSION
    role: Role
    name: str
    public: Z85Key
    secret: Z85Key
    peers: dict[str, Z85Key] = {}  # a door's allow-list of clients, or the doors that a client knows
    workstation: Z85Key | None = None  # in a door's file: the one key that may do more than listen
    revoked: tuple[str, ...] = ()  # in a door's file: keys that may never be installed there again

    def __post_init__(self) -> None:
        with suppress(zmq.ZMQError):
            if zmq.curve_public(self.secret.encode()).decode() == self.public:
                return
        raise ValueError("the halves of its key do not match")

    def callers(self) -> dict[str, Caller]:
        """Whom a door admits, by public key."""
        workstation = {self.workstation: Caller("workstation", "workstation")} if self.workstation else {}
        return workstation | {public: Caller("client", name) for name, public in self.peers.items()}


def load_keys(path: Path, role: Role) -> Keys:
    """The workstation's file serves as a client's too."""
    remedy = (
        f"use {f'the {WORKSTATION_FILE}' if role == 'workstation' else f'a .{role}'} file that `doorsight keys` made"
    )
    keys = read_versioned(path, Keys, VERSION, remedy)
    if keys.role != role and (keys.role, role) != ("workstation", "client"):
        raise DoorsightError(f"{path} holds the keys of a {keys.role}: {remedy}.")
    guard_secret(path)
    return keys
