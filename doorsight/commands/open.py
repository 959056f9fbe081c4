"""`doorsight open`."""

from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("door")
@options.site
@options.workstation_key
def command(door: str, bundle: Path, keys: Path | None) -> None:
    """Let someone in by hand, also with a dead camera.

    The door journals it as `opened`, and its relay says whether the lock opened. It fails unless one did, or the door
    has never had a relay and a bridge took the request.
    """
    from doorsight.site.doors.doors import Doors

    options.say(Doors(bundle, keys=keys).open(door))
