"""The part of install.sh that has to understand keys and settings.

It works on a copy of the board's files, so a refusal changes nothing. install.sh puts the copy in place afterwards.
"""

from pathlib import Path

import click

from doorsight.edge.bus.keys import load_keys
from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import printable
from doorsight.edge.tools.board_keys import DOOR_LINK, check_other_doors, update_keys
from doorsight.edge.tools.board_settings import connect_camera, connect_lock, name_the_door, open_to_workstation

PATH = click.Path(path_type=Path)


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
    config = copy / "doorsight.toml"
    door_link = copy / "keys" / DOOR_LINK
    if (pin is None) != (active is None):
        raise click.ClickException("Give --pin with --active high or --active low: the wrong level holds a door open.")
    try:
        had_no_workstation = door_link.exists() and not load_keys(door_link, "door").workstation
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
        # The copy is deleted next, so the message names the files that the operator can correct.
        message = str(error).replace(str(copy / "keys"), str(given or original / "keys"))
        message = message.replace(str(copy), str(original))
        raise click.ClickException(printable(message)) from error
    click.echo(printable(f"This is the door {keys.name}, and these may connect: {', '.join(keys.peers) or 'none'}."))


if __name__ == "__main__":
    main()
