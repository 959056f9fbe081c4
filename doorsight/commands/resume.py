from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("name")
@options.site
@options.workstation_key
def command(name: str, bundle: Path, keys: Path | None) -> None:
    """End a suspension, at every door.

    The person's doors, hours and dates hold again. The command fails unless every door has the change.
    """
    from doorsight.site.access.site_access import SiteAccess
    from doorsight.site.doors.doors import Doors

    doors = Doors(bundle, keys=keys)
    options.deliver(doors, SiteAccess(doors.store).resume(name).text)
