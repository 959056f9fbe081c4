from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Give someone who was removed their key back.")
@options.site
@options.workstation_key
def command(name: str, undo: bool, bundle: Path, keys: Path | None) -> None:
    """Take a person's key at every door, and keep their photos in people/former/.

    Their suspension, rules and visits are kept too. The command fails unless every door has the change.
    """
    from doorsight.site.doors.doors import Doors
    from doorsight.site.names import remove

    doors = Doors(bundle, keys=keys)
    if undo:
        from doorsight.edge.system.parallel import batch_job
        from doorsight.site.site import Site

        with batch_job() as progress:
            outcome = Site(doors.store).reinstate(name, progress)
    else:
        outcome = remove(doors.store, name)
    options.deliver(doors, outcome.text)
