"""CURVE keys. Each door and each client has one file: its own key pair, and the public keys of those it talks to."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import zmq
from msgspec import Meta, Struct

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.versioned import read_versioned
from doorsight.edge.text import checked_name

VERSION = 1
DEFAULT_CLIENTS = ("relay", "mqtt", "listen")

Role = Literal["door", "client"]
Z85Key = Annotated[str, Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class Keys(Struct, kw_only=True):
    v: int = VERSION
    role: Role
    name: str
    public: Z85Key
    secret: Z85Key
    peers: dict[str, Z85Key] = {}  # a door's allow-list of clients, or the doors that a client knows

    def __post_init__(self) -> None:
        with suppress(zmq.ZMQError):
            if zmq.curve_public(self.secret.encode()).decode() == self.public:
                return
        raise ValueError("the halves of its key do not match")


def load_keys(path: Path, role: Role) -> Keys:
    remedy = f"use a .{role} file that `doorsight keys` made"
    keys = read_versioned(path, Keys, VERSION, remedy)
    if keys.role != role:
        raise DoorsightError(f"{path} holds the keys of a {keys.role}: {remedy}.")
    return keys


def set_up_keys(
    folder: Path, *, doors: Iterable[str] = (), clients: Iterable[str] = (), revoke: Iterable[str] = ()
) -> list[Path]:
    """Make the keys that `folder` lacks, and introduce every door and client in it to each other.

    No key is ever replaced. Returns the files that are new or changed, which have to be copied to their machines.
    """
    from doorsight.edge.bundle import signing

    is_new = not any(folder.glob("*.door"))
    all_doors = _gather(folder, "door", list(doors) or ([DEFAULT_DOOR] if is_new else []))
    all_clients = _gather(folder, "client", list(clients) or (DEFAULT_CLIENTS if is_new else []))
    revoked = {checked_name(name) for name in revoke}
    if strangers := revoked - {keys.name for keys in all_clients.values()}:
        raise DoorsightError(f"{folder} has no client named {min(strangers)!r}: its .client files show the names.")

    private_folder(folder)
    for path in [path for path, keys in all_clients.items() if keys.name in revoked]:
        path.unlink(missing_ok=True)
        del all_clients[path]
    changed = []
    signing_key = folder / "signing.key"
    if not signing_key.exists() and not (folder / "signing.pub").exists():
        signing.create_key(signing_key)
        changed.append(signing_key)
    wanted = {folder / "signing.pub": signing.public_half(signing_key)} if signing_key.exists() else {}
    for own, others in ((all_doors, all_clients), (all_clients, all_doors)):
        for path, keys in own.items():
            keys.peers = {peer.name: peer.public for peer in others.values()}
            wanted[path] = msgspec.json.format(msgspec.json.encode(keys, order="deterministic")) + b"\n"
    for path, content in wanted.items():
        if not path.exists() or path.read_bytes() != content:
            write_private(path, content)
            changed.append(path)
    return changed


def _gather(folder: Path, role: Role, names: Iterable[str]) -> dict[Path, Keys]:
    """The folder's keys of one role, and fresh ones for the names that have none."""
    found = {path: load_keys(path, role) for path in sorted(folder.glob(f"[!.]*.{role}"))}
    for name in map(checked_name, names):
        if any(keys.name == name for keys in found.values()):
            continue
        stem = "".join(c if c.isalnum() or c in "-_" else f"%{ord(c):02X}" for c in name)
        path = folder / f"{stem}.{role}"
        if any(str(path).casefold() == str(taken).casefold() for taken in found):  # one file on macOS and Windows
            raise DoorsightError(f"The {role} {name!r} would share a key file with another: choose a different name.")
        public, secret = zmq.curve_keypair()
        found[path] = Keys(role=role, name=name, public=public.decode(), secret=secret.decode())
    return found
