"""The part of install.sh that has to understand keys and settings.

It works on a copy of the board's files, so a refusal changes nothing. install.sh puts the copy in place afterwards.
"""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import click

from doorsight.edge.bundle.signing import public_text
from doorsight.edge.bus.connection import parse_address
from doorsight.edge.bus.keyring import key_file_content, set_up_keys
from doorsight.edge.bus.keys import DEFAULT_CLIENTS, READER, WORKSTATION_FILE, Keys, board_client_name, load_keys
from doorsight.edge.bus.register import REGISTER_FILE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR
from doorsight.edge.settings import load_settings
from doorsight.edge.system.files import write_private
from doorsight.edge.text import printable
from doorsight.edge.tools.board_settings import connect_camera, connect_lock, name_the_door, open_to_workstation

DOOR_LINK = "door"  # points at the NAME.door that this board is
CLIENT_FILES = tuple(f"{name}.client" for name in (*DEFAULT_CLIENTS, READER))
PATH = click.Path(path_type=Path)


def update_keys(folder: Path, given: Path | None, door: str | None, *, replace: bool = False) -> Keys:
    """Take this board's files from `given`, which need hold only the changed ones. Returns the door's keys."""
    link = folder / DOOR_LINK
    former = folder / link.readlink().name if link.exists() else None
    if given:
        if door or not former or (replace and not (given / former.name).exists()):
            file = folder / _door_file(door, given, *([] if replace else [folder])).name
        else:
            file = former
        _take_files(folder, given, file, former, replace=replace)
    elif former and not door:
        file = former
    else:
        if not any(_is_named(path, door or DEFAULT_DOOR) for path in _door_files(folder)):
            is_new = set_up_keys(folder, doors=[door or DEFAULT_DOOR]).is_new
            if is_new:  # every later door would admit these
                set_up_keys(folder, revoke=DEFAULT_CLIENTS)
        file = _door_file(door or DEFAULT_DOOR, folder)
    link.unlink(missing_ok=True)
    link.symlink_to(file.name)
    keys = load_keys(file, "door")
    _write_own_clients(folder, keys)
    if board_client_name(READER, keys.name) not in keys.peers:
        (folder / f"{READER}.client").unlink(missing_ok=True)
    _check_clients(folder, file, keys)
    return keys


def _door_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.door"))


def _is_named(file: Path, door: str) -> bool:
    return door in (file.stem, unquote(file.stem))


def _door_file(door: str | None, *folders: Path) -> Path:
    found = [path for folder in folders for path in _door_files(folder) if door is None or _is_named(path, door)]
    if door and not found:
        raise DoorsightError(f"{folders[0]} has no {door}.door: `doorsight keys --door NAME` makes one.")
    if not door and len(found) != 1:
        raise DoorsightError(
            f"{folders[0]} does not hold exactly one .door file: check the folder, or choose with --door NAME."
        )
    return found[0]


def _take_files(folder: Path, given: Path, door_file: Path, former: Path | None, *, replace: bool) -> None:
    """Never the signing key or any other door's: they don't belong on this board."""
    wanted = (door_file.name, "signing.pub", *CLIENT_FILES)
    files = {folder / name: (given / name).read_bytes() for name in wanted if (given / name).is_file()}
    if not files:
        raise DoorsightError(f"{given} holds none of this board's key files ({', '.join(wanted)}): check the folder.")
    if replace:
        for pattern in ("*.door", "*.client", "signing.*", WORKSTATION_FILE, REGISTER_FILE):
            for path in folder.glob(pattern):
                path.unlink()
    known = _public_keys([former]) if former and not replace else set()
    revoked = load_keys(former, "door").revoked if former and not replace else ()
    for path, content in files.items():
        write_private(path, content)
    offered = _public_keys(path for path in files if path.suffix != ".pub")
    if known and offered and not known & offered:
        raise DoorsightError(
            f"The keys in {given} have nothing in common with this board's, so they may be another site's: "
            "check the folder, or give --replace-keys if you mean it."
        )
    for path in (door_file, folder / "signing.pub"):
        if not path.exists():
            raise DoorsightError(f"{given / path.name} is missing: copy it from the workstation's keys.")
    door = load_keys(door_file, "door")
    if {door.public, *door.callers()} & set(revoked):
        raise DoorsightError(f"{given / door_file.name} would bring back a key that was revoked: copy the latest one.")
    if public_text(folder / "signing.pub") in (*revoked, *door.revoked):
        raise DoorsightError(f"That signing.pub was revoked: copy the latest one to {given}.")
    if former and former != door_file:
        former.unlink(missing_ok=True)


def _public_keys(files: Iterable[Path]) -> set[str]:
    loaded = [load_keys(path, "door" if path.suffix == ".door" else "client") for path in files]
    return {public for keys in loaded for public in (keys.public, *keys.callers(), *keys.revoked)}


def _write_own_clients(folder: Path, door: Keys) -> None:
    """They take the place of any that other doors admit too. A door's file from 0.2.0 or before lists none."""
    for service in DEFAULT_CLIENTS:
        client = door.board_client(service)
        if client.public in door.callers():
            write_private(folder / f"{service}.client", key_file_content(client))


def _check_clients(folder: Path, door_file: Path, door: Keys) -> None:
    """Each client on this board and the door must know each other."""
    for path in filter(Path.exists, (folder / name for name in CLIENT_FILES)):
        client = load_keys(path, "client")
        is_own = client.name == board_client_name(path.stem, door.name)
        has_own = board_client_name(path.stem, door.name) in door.peers
        is_known = door.peers.get(client.name) == client.public and client.peers.get(door.name) == door.public
        if not is_known or is_own != has_own:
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


@click.command()
@click.argument("copy", type=PATH)
@click.option("--keys", "given", type=PATH)
@click.option("--door")
@click.option("--replace-keys", is_flag=True)
@click.option("--camera")
@click.option("--pin", type=click.IntRange(0))
@click.option("--active", type=click.Choice(["high", "low"]))
@click.option("--original", type=PATH, required=True, help="The folder that COPY is a copy of, for messages.")
def main(
    copy: Path,
    given: Path | None,
    door: str | None,
    replace_keys: bool,
    camera: str | None,
    pin: int | None,
    active: str | None,
    original: Path,
) -> None:
    config, former = copy / "doorsight.toml", copy / "keys" / DOOR_LINK
    if (pin is None) != (active is None):
        raise click.ClickException("Give --pin with --active high or --active low: the wrong level holds a door open.")
    try:
        had_no_workstation = former.exists() and not load_keys(former, "door").workstation
        keys = update_keys(copy / "keys", given, door, replace=replace_keys)
        name_the_door(config, keys.name)
        check_other_doors(config, keys.name)
        if had_no_workstation and keys.workstation:
            open_to_workstation(config)
        if camera:
            connect_camera(config, camera)
        if pin is not None:
            connect_lock(config, pin, active_high=active == "high")
    except (DoorsightError, OSError) as error:
        message = str(error).replace(str(copy / "keys"), str(given or original / "keys"))
        raise click.ClickException(printable(message.replace(str(copy), str(original)))) from error
    click.echo(printable(f"This is the door {keys.name}, and these may connect: {', '.join(keys.peers) or 'none'}."))


if __name__ == "__main__":
    main()
