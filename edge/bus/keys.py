"""CURVE keys. Each door and each client has one file: its own key pair, and the public keys of those it talks to."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import zmq
from msgspec import UNSET, Meta, Struct, UnsetType
from zmq.utils import z85

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import guard_secret
from doorsight.edge.system.versioned import read_versioned

VERSION = 1
WORKSTATION_FILE = "workstation.key"  # not a .client file, as those are copied to boards
DEFAULT_CLIENTS = ("relay", "mqtt", "listen")
READER = "osdp"  # Its key is not derived from its door's, so only a board that was given it can read card numbers.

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
    shared: tuple[str, ...] | UnsetType = UNSET  # in a door's file: see `shared_clients`

    def __post_init__(self) -> None:
        with suppress(zmq.ZMQError):
            if zmq.curve_public(self.secret.encode()).decode() == self.public:
                return
        raise ValueError("the halves of its key do not match")

    def callers(self) -> dict[str, Caller]:
        """Whom a door admits, by public key."""
        workstation = {self.workstation: Caller("workstation", "workstation")} if self.workstation else {}
        return workstation | {public: Caller("client", name) for name, public in self.peers.items()}

    def board_client(self, service: str) -> "Keys":
        """The key with which a program on this door's board follows the door.

        It is derived from the door's secret, so it is replaced and revoked with that, and no other door lists it.
        """
        secret = z85.encode(hmac.digest(self.secret.encode(), f"doorsight board client {service}".encode(), "sha256"))
        return Keys(
            role="client",
            name=board_client_name(service, self.name),
            public=zmq.curve_public(secret).decode(),
            secret=secret.decode(),
            peers={self.name: self.public},
        )

    def shared_clients(self) -> list[str]:
        """Those of a door's clients whose keys may be on every board, where releases up to 0.2.0 put them."""
        names = DEFAULT_CLIENTS if self.shared is UNSET else self.shared
        return [name for name in names if name in self.peers]


def board_client_name(service: str, door: str) -> str:
    return f"{service}@{door}"


def door_of_reader(client: str) -> str | None:
    """The door whose card reader this client is, if it is one."""
    service, _, door = client.partition("@")
    return door if service == READER and door else None


def shared_keys_warning(clients: Sequence[str]) -> str:
    options = " ".join(f"--rotate {name}" for name in clients)
    return (
        "The doors admit keys that every board was given, so any board's card could read every journal: "
        f"on the workstation, run `doorsight keys {options}`, and then set_up_door.sh for every door."
    )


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
