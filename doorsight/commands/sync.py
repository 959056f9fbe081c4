import sys
from pathlib import Path

import click

from doorsight import options
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.signals import stop_on_signal


@click.command()
@click.argument("addresses", metavar="[NAME=ENDPOINT]...", nargs=-1)
@options.site
@options.workstation_key
@click.option("--watch", is_flag=True, help="Keep the doors up to date until Ctrl-C. It never gives a yes.")
@click.option(
    "-y",
    "--yes",
    is_flag=True,
    help="Allow what access.csv proposes, and overrule a revision that this site has never seen.",
)
def command(addresses: tuple[str, ...], bundle: Path, keys: Path | None, watch: bool, yes: bool) -> None:
    """Send the bundle and erasures to every door, and fetch its events and sightings.

    It takes up people/access.csv first. Give each door's address once, as in front=tcp://front.local:5556.

    The command fails unless every door runs the site's bundle. It also fails if a lock has failed, or if a door admits
    a revoked key.
    """
    from doorsight.site.doors.doors import Doors

    doors = Doors(bundle, keys=keys)
    result = doors.sync(addresses, yes=yes, on_report=options.say)
    if result.changes:
        options.say(result.changes)
    if result.proposals and options.approved(result.proposals):
        result = doors.sync(yes=result.proposals, on_report=options.say)
    if result.unconfirmed:
        question = "Put this site's bundle in its place, with the changes above?"
        if yes or (sys.stdin.isatty() and click.confirm(question, err=True)):
            result = doors.sync(accept=result.unconfirmed, on_report=options.say)
        else:
            click.echo("Suspend whoever should stay out, then run `doorsight sync --yes` to go on.", err=True)
    if watch:
        doors.watch(stop_on_signal(), options.say, options.say, told=result.doors)
    elif not result.ok:
        raise DoorsightError(result.failure)
    elif result.faults:
        raise DoorsightError(result.faults)
