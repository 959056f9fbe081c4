from pathlib import Path
from typing import Any

import click

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import printable
from doorsight.options import PATH

USES = {
    ".door": "copy to that door's board, for `run --keys`",
    ".client": "copy to that subscriber's machine, for its --keys; a board has its own",
    "signing.key": "keep on the workstation, and `train --sign` with it",
    "signing.pub": "copy to every board, as its trusted key",
    "workstation.key": "keep on the workstation; only it may manage the doors",
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="keys")
@click.option("--door", "doors", metavar="NAME", multiple=True, help="Add a door.")
@click.option("--client", "clients", metavar="NAME", multiple=True, help="Add a subscriber.")
@click.option(
    "--revoke",
    metavar="NAME",
    multiple=True,
    help="Stop trusting a subscriber, or a door and all that its board holds.",
)
@click.option("--rotate", metavar="NAME", multiple=True, help="Replace the key of NAME, `workstation` or `signing`.")
@click.option("--rotate-all", is_flag=True, help="Replace every key, as after losing the workstation.")
@click.option("--copy-to", type=PATH, metavar="DIR", help="Also put the files for the board of that one --door here.")
def command(folder: Path, copy_to: Path | None, **changes: Any) -> None:
    """Make, revoke and replace the keys for doors, subscribers and signing.

    FOLDER is ./keys unless you name another. A new one gets the door `front` and the clients `relay`, `mqtt` and
    `listen`, unless you name others. Run it again to add more: only --rotate replaces a key. Each flag that takes a
    NAME can be repeated.
    """
    from doorsight.edge.bus.keyring import copy_board_files, set_up_keys

    if copy_to and len(changes["doors"]) != 1:
        raise DoorsightError("--copy-to needs exactly one --door NAME.")
    done = set_up_keys(folder, **changes)
    for path in done.changed:
        click.echo(printable(f"{path}: {USES.get(path.name) or USES[path.suffix]}"))
    notes = list(done.warnings)
    if done.is_new:
        notes.append(f"This is a new set of keys, in {folder.absolute()}. set_up_door.sh does the copying.")
    elif done.revoked:
        old = ", ".join(done.revoked)
        notes.append(f"Revoked the old {old}. That counts once the files above are copied and in use.")
    elif done.changed:
        notes.append("Programs read their keys when they start.")
    elif not done.warnings and not done.failures and not copy_to:
        notes.append("Nothing changed.")
    for note in notes:
        click.echo(printable(note), err=True)
    if done.failures:
        raise DoorsightError(printable(" ".join(done.failures)))
    if copy_to:
        copy_board_files(folder, changes["doors"][0], copy_to)
        click.echo(printable(f"The files for that door's board are in {copy_to}."))
