from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("name")
@options.site
@options.workstation_key
def command(name: str, bundle: Path, keys: Path | None) -> None:
    """Shut a person out at every door.

    Nothing is relearned or erased, and no other change goes out with it. It fails unless every door has it.
    """
    from doorsight.site.access.site_access import SiteAccess
    from doorsight.site.doors.doors import Doors

    doors = Doors(bundle, keys=keys)
    options.deliver(doors, SiteAccess(doors.store).suspend(name).text)
