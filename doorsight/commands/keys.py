from pathlib import Path

import click

from doorsight.edge.text import printable

USES = {
    ".door": "copy to that door's board, for `run --keys`",
    ".client": "copy to that subscriber's machine, for its --keys",
    ".key": "keep on the workstation, for `train --sign`",
    ".pub": "copy to every board, as its trusted key",
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="keys")
@click.option("--door", "doors", metavar="NAME", multiple=True, help="Add a door.")
@click.option("--client", "clients", metavar="NAME", multiple=True, help="Add a subscriber.")
@click.option("--revoke", metavar="NAME", multiple=True, help="Take a subscriber off every door's list.")
def command(folder: Path, doors: tuple[str, ...], clients: tuple[str, ...], revoke: tuple[str, ...]) -> None:
    """Make the keys for doors, subscribers and signing.

    A new FOLDER (./keys unless given) gets the door `front` and the clients `relay`, `mqtt` and `listen`, unless you
    name others. Run it again to add more: it never replaces a key.
    """
    from doorsight.edge.bus.keys import set_up_keys

    changed = set_up_keys(folder, doors=doors, clients=clients, revoke=revoke)
    for path in changed:
        click.echo(printable(f"{path}: {USES[path.suffix]}"))
    click.echo("Programs read their keys when they start." if changed else "Nothing changed.", err=True)
