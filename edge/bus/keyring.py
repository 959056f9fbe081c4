"""Adding, revoking and rotating the keys in a site's folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import zmq

from doorsight.edge.bundle import signing
from doorsight.edge.bus.keys import DEFAULT_CLIENTS, READER, Keys, Role, board_client_name, door_of_reader, load_keys
from doorsight.edge.bus.register import REGISTER_FILE, RegisteredKey, Revocation, file_stem, key_files, read_register
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR, timestamp
from doorsight.edge.system.files import holding, private_folder, write_private
from doorsight.edge.text import checked_name

SIGNING_KEY = "signing.key"
SIGNING_PUB = "signing.pub"


@dataclass
class KeyringChanges:
    is_new: bool = False  # whether the folder had no keys before
    changed: list[Path] = field(default_factory=list)  # files to copy to their machines
    revoked: list[str] = field(default_factory=list)  # the names of the files whose former keys no longer count
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # what could not be done; the rest was


def set_up_keys(
    folder: str | os.PathLike[str] = "keys",
    *,
    doors: Iterable[str] = (),
    clients: Iterable[str] = (),
    revoke: Iterable[str] = (),
    rotate: Iterable[str] = (),
    rotate_all: bool = False,
) -> KeyringChanges:
    """Add, revoke and rotate keys, and write each door's and client's list of the others.

    `revoke` and `rotate` take a name or a file's name; `rotate` also takes "workstation" and "signing".
    """
    folder = Path(folder)
    doors = [checked_name(name) for name in doors]
    clients = [checked_name(name) for name in clients]
    revoke = [checked_name(name) for name in revoke]
    rotate = [checked_name(name) for name in rotate]
    is_new = not (folder / REGISTER_FILE).exists() and not key_files(folder)
    if is_new and (revoke or rotate or rotate_all):
        raise DoorsightError(f"{folder} holds no keys: name the folder that `doorsight keys` made.")
    with holding(private_folder(folder) / ".lock", f"Another doorsight is changing {folder}: try again."):
        ring = _Keyring(folder, KeyringChanges(is_new))
        if rotate_all:
            rotate = [SIGNING_KEY, *(entry.file for entry in ring.register.keys if not _is_named(entry, revoke))]
        for entry in map(ring.find, dict.fromkeys(revoke)):
            ring.revoke(entry)
        for name in rotate:
            ring.rotate(name)
        ring.end_what_boards_held()
        for name in doors or ([DEFAULT_DOOR] if is_new else []):
            ring.add("door", name)
        for name in clients or (DEFAULT_CLIENTS if is_new else []):
            ring.add("client", name)
        if not ring.register.publics("workstation"):
            ring.add("workstation", "workstation")
        ring.check_signing_key(is_needed=not (doors or clients or revoke or rotate))
        return ring.save()


def copy_board_files(folder: Path, door: str, target: Path) -> None:
    """What one door's board needs, and none of the secrets that must stay on the workstation."""
    door_file = folder / f"{file_stem(checked_name(door))}.door"
    keys = load_keys(door_file, "door")
    private_folder(target)
    if target.samefile(folder):
        raise DoorsightError(f"{target} holds the site's own keys: give --copy-to another folder.")
    for file in (door_file, folder / SIGNING_PUB):
        write_private(target / file.name, file.read_bytes())
    for service in DEFAULT_CLIENTS:
        client = keys.board_client(service)
        if keys.peers[client.name] != client.public:  # it was made with --client, to follow other doors too
            client = load_keys(folder / f"{file_stem(client.name)}.client", "client")
        write_private(target / f"{service}.client", key_file_content(client))
    reader = board_client_name(READER, keys.name)
    if reader in keys.peers:
        client = load_keys(folder / f"{file_stem(reader)}.client", "client")
        write_private(target / f"{READER}.client", key_file_content(client))


def _is_named(entry: RegisteredKey, names: Iterable[str]) -> bool:
    return entry.name in names or entry.file in names


class _Keyring:
    """Nothing is written before `save`, so a mistake in any argument changes nothing."""

    def __init__(self, folder: Path, changes: KeyringChanges) -> None:
        self._folder = folder
        self._changes = changes
        self._files = key_files(folder)
        self.register = read_register(folder, self._files.values())
        if not self.register.signing and (folder / SIGNING_PUB).exists():
            self.register.signing = signing.public_text(folder / SIGNING_PUB)
        self._former_keys = list(self.register.keys)
        self._dropped: list[Path] = []
        self._new_signing_key: bytes | None = None

    def find(self, name: str) -> RegisteredKey:
        found = [entry for entry in self.register.keys if _is_named(entry, [name])]
        if not found:
            known = ", ".join(entry.name for entry in self.register.keys)
            raise DoorsightError(f"{self._folder} has no door or client named {name!r}: it has {known}.")
        if len(found) > 1:
            raise DoorsightError(f"{name!r} could mean {found[0].file} or {found[1].file}: give the file's name.")
        return found[0]

    def revoke(self, entry: RegisteredKey) -> None:
        self.register.keys.remove(entry)
        self._note_revoked(entry.file, entry.public)
        self._dropped += [path for path, keys in self._files.items() if keys.public == entry.public]

    def rotate(self, name: str) -> None:
        if name in ("signing", SIGNING_KEY, SIGNING_PUB):
            if self.register.signing:
                self._note_revoked(SIGNING_KEY, self.register.signing)
            self._new_signing_key, self.register.signing = signing.new_key()
        else:
            entry = self.find(name)
            self.revoke(entry)
            self._create(entry.role, entry.name)

    def end_what_boards_held(self) -> None:
        """A door's key that was revoked or replaced takes with it every other key that its card may hold."""
        ended = [entry for entry in self._former_keys if entry.role == "door" and entry not in self.register.keys]
        for door in ended:
            names = [board_client_name(service, door.name) for service in (*DEFAULT_CLIENTS, READER)]
            for client in self._former_keys:
                if client.role == "client" and client.name in names and client in self.register.keys:
                    self.revoke(client)
                    if door.name in self.register.publics("door"):
                        self._create("client", client.name)
        shared = self.register.shared_clients()
        if ended and shared:
            for client in shared:
                self.rotate(client.file)
            self._changes.warnings.append(
                f"The card of {ended[0].name} may hold keys that every door admits, so those were replaced too. "
                "Run set_up_door.sh for every door now."
            )

    def add(self, role: Role, name: str) -> None:
        public = self.register.publics(role).get(name)
        if public:
            if not self._paths_of(public):
                raise DoorsightError(
                    f"The {role} {name!r} has a key, whose file is not in {self._folder}: "
                    f"copy it back, or replace the key with --rotate {name}."
                )
            return
        door = door_of_reader(name) if role == "client" else None
        if door and door not in self.register.publics("door"):
            raise DoorsightError(f"{self._folder} has no door named {door!r}: write the reader's name as osdp@DOOR.")
        self._create(role, name)

    def check_signing_key(self, *, is_needed: bool) -> None:
        path = self._folder / SIGNING_KEY
        if self._new_signing_key:
            return
        public = signing.public_half(path) if path.exists() else None
        if not public and not self.register.signing:
            self._new_signing_key, self.register.signing = signing.new_key()
        elif public and not self.register.is_revoked(public):
            self.register.signing = public
        else:
            complaints = self._changes.failures if is_needed or public else self._changes.warnings
            complaints.append(
                f"{path} {'was revoked' if public else 'is missing'}, and no bundle can be signed without the "
                "current one: copy it back, or if it is lost, make another with --rotate signing."
            )

    def save(self) -> KeyringChanges:
        wanted = {self._folder / SIGNING_KEY: self._new_signing_key} if self._new_signing_key else {}
        wanted[self._folder / SIGNING_PUB] = (self.register.signing or "").encode()
        written: list[tuple[RegisteredKey, list[str]]] = []
        for entry in self.register.keys:
            paths = self._paths_of(entry.public)
            if not paths:
                self._report_missing(entry)
                continue
            keys = self._with_lists(self._files[paths[0]], entry)
            wanted |= dict.fromkeys(paths, key_file_content(keys))
            written.append((entry, sorted(keys.callers())))
        listed = {public for _, trusts in written for public in trusts}  # with those that are derived from a door's
        for path in sorted(self._files.keys() - wanted.keys() - set(self._dropped)):
            public = self._files[path].public
            if public not in listed:
                standing = "was revoked" if self.register.is_revoked(public) else "is not in the register"
                self._changes.warnings.append(f"The key in {path} {standing}, so nothing trusts it: delete the file.")

        # The register comes first, so that no crash undoes a revocation.
        _write(self._folder / REGISTER_FILE, key_file_content(self.register))
        self._changes.changed = [path for path, content in wanted.items() if _write(path, content)]
        for path in set(self._dropped) - wanted.keys():
            path.unlink(missing_ok=True)
        for entry, trusts in written:
            entry.trusts = trusts
        _write(self._folder / REGISTER_FILE, key_file_content(self.register))
        return self._changes

    def _with_lists(self, keys: Keys, entry: RegisteredKey) -> Keys:
        """The keys, with the lists of others that the register now calls for."""
        if entry.role != "door":
            return msgspec.structs.replace(keys, peers=self.register.publics("door"))
        on_board = {client.name: client.public for client in map(keys.board_client, DEFAULT_CLIENTS)}
        clients = self.register.publics("client")
        admitted = {name: public for name, public in clients.items() if door_of_reader(name) in (None, entry.name)}
        revoked = [
            old.public for old in self.register.revoked if old.file == entry.file or not old.file.endswith(".door")
        ]
        return msgspec.structs.replace(
            keys,
            peers=on_board | admitted,
            workstation=self.register.publics("workstation")["workstation"],
            revoked=tuple(revoked),
            shared=tuple(client.name for client in self.register.shared_clients()),
        )

    def _create(self, role: Role, name: str) -> None:
        public, secret = (half.decode() for half in zmq.curve_keypair())
        entry = RegisteredKey(role, name, public, predates_board_keys=False)
        taken = [other.file for other in self.register.keys]
        taken += [path.name for path, keys in self._files.items() if not self.register.is_revoked(keys.public)]
        if entry.file.casefold() in map(str.casefold, taken):  # one file on macOS and Windows
            raise DoorsightError(
                f"The {role} {name!r} would share a key file with another: "
                f"choose a different name, or move {self._folder / entry.file} away if nothing uses it."
            )
        self.register.keys.append(entry)
        self._files[self._folder / entry.file] = Keys(role=role, name=name, public=public, secret=secret)

    def _paths_of(self, public: str) -> list[Path]:
        return [path for path, keys in self._files.items() if keys.public == public]

    def _note_revoked(self, file: str, public: str) -> None:
        self.register.revoked.append(Revocation(file, public, timestamp()))
        self._changes.revoked.append(file)

    def _report_missing(self, entry: RegisteredKey) -> None:
        problem = f"The current {entry.file} is missing from {self._folder}"
        remedy = f"copy it back and run this again, or replace it with --rotate {entry.file}"
        trusted = self.register.revoked_among(entry.trusts)
        if trusted:
            self._changes.failures.append(
                f"{problem}, so {entry.name} still trusts the revoked {trusted[0]}: {remedy}."
            )
        else:
            self._changes.warnings.append(f"{problem}. Its key still counts, but it learns of no new ones: {remedy}.")


def key_file_content(document: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document, order="deterministic")) + b"\n"


def _write(path: Path, content: bytes) -> bool:
    """Returns whether the file has changed."""
    if path.exists() and path.read_bytes() == content:
        return False
    write_private(path, content)
    return True
