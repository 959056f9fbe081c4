"""Putting a board's key files in order: its door's, the trusted signing key, and those of its own subscribers."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from doorsight.edge.bundle.signing import public_text
from doorsight.edge.bus.connection import parse_address
from doorsight.edge.bus.keyring import key_file_content, set_up_keys
from doorsight.edge.bus.keys import DEFAULT_CLIENTS, READER, WORKSTATION_FILE, Keys, board_client_name, load_keys
from doorsight.edge.bus.register import REGISTER_FILE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR
from doorsight.edge.settings import load_settings
from doorsight.edge.system.files import write_private

DOOR_LINK = "door"  # It points at the NAME.door that this board is.
CLIENT_FILES = tuple(f"{name}.client" for name in (*DEFAULT_CLIENTS, READER))
EVERY_KEY_FILE = ("*.door", "*.client", "signing.*", WORKSTATION_FILE, REGISTER_FILE)


def update_keys(folder: Path, given: Path | None, door: str | None, *, replace: bool = False) -> Keys:
    """Take this board's files from `given`, which need hold only the changed ones. Returns the door's keys.

    A board that is given no files, and has none for its door, makes its own.
    """
    link = folder / DOOR_LINK
    former_file = folder / link.readlink().name if link.exists() else None
    if given:
        door_file = folder / _chosen_file_name(folder, given, door, former_file, replace=replace)
        _take_files(folder, given, door_file, former_file, replace=replace)
    elif former_file and not door:
        door_file = former_file
    else:
        door_file = _make_keys(folder, door or DEFAULT_DOOR)
    link.unlink(missing_ok=True)
    link.symlink_to(door_file.name)

    keys = load_keys(door_file, "door")
    _write_own_clients(folder, keys)
    if board_client_name(READER, keys.name) not in keys.peers:
        (folder / f"{READER}.client").unlink(missing_ok=True)
    _check_clients(folder, door_file, keys)
    return keys


def _chosen_file_name(folder: Path, given: Path, door: str | None, former_file: Path | None, *, replace: bool) -> str:
    """The board stays the door that it was, unless another is named, or its keys are replaced by another door's."""
    if former_file and not door and (not replace or (given / former_file.name).exists()):
        return former_file.name
    places = [given] if replace else [given, folder]
    return _find_door_file(door, places).name


def _make_keys(folder: Path, door: str) -> Path:
    if not _door_files(folder, door):
        changes = set_up_keys(folder, doors=[door])
        if changes.is_new:  # A new set has clients that every later door would admit. The board has its own.
            set_up_keys(folder, revoke=DEFAULT_CLIENTS)
    return _find_door_file(door, [folder])


def _door_files(folder: Path, door: str | None) -> list[Path]:
    """Those of one door, or with None of any."""
    files = sorted(folder.glob("[!.]*.door"))
    return [file for file in files if door in (None, file.stem, unquote(file.stem))]


def _find_door_file(door: str | None, folders: list[Path]) -> Path:
    found = [file for folder in folders for file in _door_files(folder, door)]
    if door and not found:
        raise DoorsightError(f"{folders[0]} has no {door}.door: `doorsight keys --door NAME` makes one.")
    if not door and len(found) != 1:
        raise DoorsightError(
            f"{folders[0]} does not hold exactly one .door file: check the folder, or choose with --door NAME."
        )
    return found[0]


def _take_files(folder: Path, given: Path, door_file: Path, former_file: Path | None, *, replace: bool) -> None:
    """The signing key and other doors' files are never taken, as they don't belong on this board."""
    wanted = (door_file.name, "signing.pub", *CLIENT_FILES)
    contents = {folder / name: (given / name).read_bytes() for name in wanted if (given / name).is_file()}
    if not contents:
        raise DoorsightError(f"{given} holds none of this board's key files ({', '.join(wanted)}): check the folder.")

    known_keys: set[str] = set()
    revoked_keys: set[str] = set()
    if replace:
        for pattern in EVERY_KEY_FILE:
            for path in folder.glob(pattern):
                path.unlink()
    elif former_file:
        known_keys = _public_keys([former_file])
        revoked_keys = set(load_keys(former_file, "door").revoked)
    for path, content in contents.items():
        write_private(path, content)

    offered_keys = _public_keys(path for path in contents if path.suffix != ".pub")
    if known_keys and offered_keys and known_keys.isdisjoint(offered_keys):
        raise DoorsightError(
            f"The keys in {given} have nothing in common with this board's, so they may be another site's: "
            "check the folder, or give --replace-keys if you mean it."
        )
    _check_complete_and_current(door_file, given, revoked_keys)
    if former_file and former_file != door_file:
        former_file.unlink(missing_ok=True)


def _check_complete_and_current(door_file: Path, given: Path, revoked_keys: set[str]) -> None:
    signing_file = door_file.with_name("signing.pub")
    for path in (door_file, signing_file):
        if not path.exists():
            raise DoorsightError(f"{given / path.name} is missing: copy it from the workstation's keys.")
    door = load_keys(door_file, "door")
    if revoked_keys & {door.public, *door.callers()}:
        raise DoorsightError(f"{given / door_file.name} would bring back a key that was revoked: copy the latest one.")
    if public_text(signing_file) in {*revoked_keys, *door.revoked}:
        raise DoorsightError(f"That signing.pub was revoked: copy the latest one to {given}.")


def _public_keys(files: Iterable[Path]) -> set[str]:
    """Every public key that these files mention."""
    found: set[str] = set()
    for file in files:
        keys = load_keys(file, "door" if file.suffix == ".door" else "client")
        found.update([keys.public], keys.callers(), keys.revoked)
    return found


def _write_own_clients(folder: Path, door: Keys) -> None:
    """The board's own keys take the place of those that other doors admit too, once its door lists them."""
    for service in DEFAULT_CLIENTS:
        client = door.board_client(service)
        if client.public in door.callers():
            write_private(folder / f"{service}.client", key_file_content(client))


def _check_clients(folder: Path, door_file: Path, door: Keys) -> None:
    """Each client on this board and the door must know each other."""
    for name in CLIENT_FILES:
        path = folder / name
        if not path.exists():
            continue
        client = load_keys(path, "client")
        own_name = board_client_name(path.stem, door.name)
        door_knows_client = door.peers.get(client.name) == client.public
        client_knows_door = client.peers.get(door.name) == door.public
        is_shared_key_in_place_of_own = own_name in door.peers and client.name != own_name
        if not door_knows_client or not client_knows_door or is_shared_key_in_place_of_own:
            raise DoorsightError(
                f"{door_file.name} and {path.name} don't belong together: "
                "give --keys a folder that `doorsight keys --door NAME --copy-to DIR` has just filled."
            )


def check_other_doors(config: Path, door: str) -> None:
    """A relay or bridge that follows further doors can't do so with its board's own key."""
    settings = load_settings(config)
    for service, section in (("relay", settings.relay), ("mqtt", settings.mqtt)):
        if not section.keys or not section.keys.exists():
            continue
        known = load_keys(section.keys, "client").peers
        for address in section.endpoints:
            other, _ = parse_address(address, None)
            if other and other not in known:
                raise DoorsightError(
                    f"[{service}] also follows the door {other}, which its key does not reach: run `doorsight keys "
                    f"--client {board_client_name(service, door)}` on the workstation, and set up both doors again. "
                    f"Or take {other} out of its endpoints."
                )
