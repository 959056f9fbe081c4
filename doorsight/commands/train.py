from pathlib import Path
from typing import Any

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("people", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, metavar="BUNDLE", default="door.bundle", help="The file to write.")
@click.option(
    "--sightings", type=PATH, metavar="DIR", multiple=True, help="Unlabeled photos or video to learn from. Repeatable."
)
@click.option(
    "--closed-set",
    is_flag=True,
    help="Every sighting shows someone enrolled: learn from all of them. A stranger among them gets a key.",
)
@click.option("--generic", type=PATH, metavar="DIR", help="Other people, laid out like PEOPLE, to replace the prior.")
@click.option("--strangers", type=PATH, metavar="DIR", help="Faces of people who are not enrolled, to calibrate on.")
@click.option(
    "--fpir", type=float, metavar="RATE", help="The share of strangers that may be admitted.  [default: 0.001]"
)
@click.option("--features", metavar="sface|pixels|FILE.onnx", help="The feature extractor.  [default: sface]")
@click.option("--cropped", is_flag=True, default=None, help="The images are face crops already.")
@click.option(
    "--liveness/--no-liveness",
    default=None,
    help="Include the models that tell a face from a print. Without them no relay opens.  [default: liveness]",
)
@click.option(
    "--kernel",
    type=click.Choice(["linear", "hellinger", "polynomial", "rbf"]),
    help="The dictionary's kernel; hellinger needs features with no negative value.  [default: linear]",
)
@options.models
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page about the photos and what was learned.")
@click.option("--sign", type=PATH, metavar="KEY", help="Sign the bundle with this key, from `doorsight keys`.")
@click.option(
    "--unset",
    metavar="FLAG",
    multiple=True,
    help="Drop a remembered flag, such as sign. `--unset access` proposes to drop the rules of a missing access.csv.",
)
@click.option("--revision", type=click.IntRange(1), metavar="N", help="The least revision, if a door asks for one.")
@options.yes
@options.threads
def command(sightings: tuple[Path, ...], **arguments: Any) -> None:
    """Learn the people in a folder, and write a bundle.

    PEOPLE holds Name.jpg, or Name/ with any number of photos and short videos. It is people/ unless you name another.
    It takes up access.csv there too.

    Flags that you leave out stay as they were the last time, except for --closed-set, --revision, --threads and --yes.
    """
    from doorsight.edge.system.parallel import batch_job
    from doorsight.site.access.site_access import SiteAccess
    from doorsight.site.doors.reports import waiting_for_a_yes
    from doorsight.site.report.summary import summarize
    from doorsight.site.training import train

    with batch_job() as progress:
        training = train(**arguments, sightings=sightings or None, progress=progress)
    click.echo(summarize(training))
    proposals = training.proposals
    if proposals and options.approved(proposals):
        outcome = SiteAccess(training.bundle).publish(yes=proposals, drop="access" in arguments["unset"])
        options.say(outcome)
        proposals = outcome.proposals
    if proposals:
        raise click.ClickException(waiting_for_a_yes(proposals))
