from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("name")
@click.option("--bundle", "bundles", type=PATH, multiple=True, help="Erase from this bundle's site. Repeatable.")
@click.option(
    "--state",
    "states",
    type=PATH,
    metavar="DIR",
    multiple=True,
    help="Erase from this door's state folder. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("-y", "--yes", is_flag=True, help="Don't ask before erasing.")
def command(name: str, bundles: tuple[Path, ...], states: tuple[Path, ...], dry_run: bool, yes: bool) -> None:
    """Erase a person for good, here and at the doors.

    It shows what will go and asks first. It ends with a list of what is left, and fails unless every door has the
    erasure.

    With neither --bundle nor --state, it erases from the site in this folder, and from doors that ran on this computer
    without --state.
    """
    from doorsight.edge.system.parallel import batch_job
    from doorsight.edge.text import printable
    from doorsight.site.forget import plan_forgetting

    with batch_job() as progress:
        erasures = plan_forgetting(name, bundles=bundles, states=states, progress=progress)
    for erasure in erasures:
        click.echo(erasure.preview())
    if dry_run:
        return
    if not yes:
        click.confirm(f"Erase {printable(name)}? This can't be undone.", abort=True, err=True)
    with batch_job() as progress:
        for erasure in erasures:
            options.say(erasure.carry_out(progress))
    if any(erasure.unreached for erasure in erasures):
        raise click.ClickException("Not every door has the erasure: run `doorsight sync` once they can be reached.")
