from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("names", metavar="[DOOR]...", nargs=-1)
@click.option("--end", is_flag=True, help="Let faces open again.")
@options.site
@options.workstation_key
def command(names: tuple[str, ...], end: bool, bundle: Path, keys: Path | None) -> None:
    """Let no face open these doors, or any door, until you end it.

    A lockdown outlasts a restart, and shuts a door that is held open. Opening by hand still works. The command fails
    unless every door has the change.
    """
    from doorsight.site.doors.doors import Doors

    doors = Doors(bundle, keys=keys)
    options.deliver(doors, doors.lockdown(names, end=end))
