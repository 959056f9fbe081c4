"""The register of a site's keys: which are in force, and which were revoked. It holds no secret.

It alone says who is trusted. The files beside it hold the secret halves, and their lists are written from it, so a file
that is missing or was copied back changes no one's standing.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from doorsight.edge.bus.keys import DEFAULT_CLIENTS, WORKSTATION_FILE, Keys, Role, Z85Key, load_keys
from doorsight.edge.system.versioned import read_versioned

VERSION = 1
REGISTER_FILE = "register.json"


class RegisteredKey(Struct):
    role: Role
    name: str
    public: Z85Key
    trusts: list[Z85Key] = []  # the keys in its file when that was last written
    predates_board_keys: bool = True  # it was made by a release that put the default clients' keys on every board

    @property
    def file(self) -> str:
        return WORKSTATION_FILE if self.role == "workstation" else f"{file_stem(self.name)}.{self.role}"


def file_stem(name: str) -> str:
    return "".join(c if c.isalnum() or c in "-_" else f"%{ord(c):02X}" for c in name)


class Revocation(Struct):
    file: str
    public: str
    time: str


class Register(Struct):
    v: int = VERSION
    keys: list[RegisteredKey] = []
    signing: str | None = None  # the text of signing.pub
    revoked: list[Revocation] = []

    def publics(self, role: Role) -> dict[str, str]:
        return {entry.name: entry.public for entry in self.keys if entry.role == role}

    def is_revoked(self, public: str) -> bool:
        return any(revocation.public == public for revocation in self.revoked)

    def shared_clients(self) -> list[RegisteredKey]:
        """Those whose keys may be on every board."""
        defaults = (entry for entry in self.keys if entry.role == "client" and entry.name in DEFAULT_CLIENTS)
        return [entry for entry in defaults if entry.predates_board_keys]

    def revoked_among(self, publics: Collection[str]) -> list[str]:
        """The files that held those of these keys which were revoked."""
        return [revocation.file for revocation in self.revoked if revocation.public in publics]


def key_files(folder: Path) -> dict[Path, Keys]:
    patterns: dict[Role, str] = {"door": "[!.]*.door", "client": "[!.]*.client", "workstation": WORKSTATION_FILE}
    return {path: load_keys(path, role) for role, pattern in patterns.items() for path in sorted(folder.glob(pattern))}


def read_register(folder: Path, files: Iterable[Keys]) -> Register:
    """The folder's register. Release 0.1.0 kept none, so that of its folders is read from their files."""
    path = folder / REGISTER_FILE
    if path.exists():
        return read_versioned(path, Register, VERSION, "restore it from a backup, or delete it to have it made anew")
    files = list(files)
    doors = [keys for keys in files if keys.role == "door"]
    derived = {door.board_client(service).public for door in doors for service in DEFAULT_CLIENTS}
    clients = [keys for keys in files if keys.role == "client" and keys.public not in derived]
    entries = _listed("door", doors, clients)
    entries += [entry for entry in _listed("client", clients, doors) if entry.public not in derived]
    for keys in files:
        if keys.role == "workstation" and all(door.workstation == keys.public for door in doors):
            entries.append(RegisteredKey(keys.role, keys.name, keys.public, sorted(keys.peers.values())))
    return Register(keys=entries)


def _listed(role: Role, own: list[Keys], others: list[Keys]) -> list[RegisteredKey]:
    """A key is in force if all of the other side list it, or if its file is here and any of them does."""
    lists = [set(keys.peers.items()) for keys in others]
    found = dict(set.intersection(*lists)) if lists else {}
    for keys in own:
        if not lists or any((keys.name, keys.public) in listed for listed in lists):
            found[keys.name] = keys.public
    return [RegisteredKey(role, name, found[name], sorted(keys.public for keys in others)) for name in sorted(found)]
