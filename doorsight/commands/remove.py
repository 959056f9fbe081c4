"""`doorsight remove`."""

from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Give someone who was removed their key back.")
@options.site
def command(name: str, undo: bool, bundle: Path) -> None:
    """Take a person's key, and keep their photos in people/former/."""
    from doorsight.edge.system.parallel import batch_job
    from doorsight.site.site import Site

    site = Site(bundle)
    with batch_job() as progress:
        outcome = site.reinstate(name, progress) if undo else site.remove(name, progress)
    options.say(outcome)
