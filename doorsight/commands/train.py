"""`doorsight train`."""

from typing import Any

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("people", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="BUNDLE", default="door.bundle", help="The file to write.")
@click.option("--sightings", type=PATH, metavar="DIR", multiple=True, help="Unlabeled photos or video to learn from.")
@click.option(
    "--closed-set",
    is_flag=True,
    help="Every sighting shows someone enrolled: learn from all of them. A stranger among them gets a key.",
)
@click.option("--generic", type=PATH, metavar="DIR", help="Other people, laid out like PEOPLE, to replace the prior.")
@click.option("--strangers", type=PATH, metavar="DIR", help="Faces of people who are not enrolled, to calibrate on.")
@click.option("--fpir", type=float, metavar="RATE", default=0.001, help="The share of strangers that may be admitted.")
@click.option("--features", metavar="sface|pixels|FILE.onnx", default="sface", help="The feature extractor.")
@click.option("--cropped", is_flag=True, help="The images are face crops already.")
@click.option("--liveness/--no-liveness", default=True, help="Include the models that tell a face from a print.")
@click.option(
    "--kernel",
    type=click.Choice(["linear", "hellinger", "polynomial", "rbf"]),
    default="linear",
    help="The dictionary's kernel.",
)
@options.models
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page about the photos and what was learned.")
@click.option("--sign", type=PATH, metavar="KEY", help="Sign the bundle with this key, from `doorsight keys`.")
@options.threads
def command(**arguments: Any) -> None:
    """Learn the people in a folder, and write a bundle.

    PEOPLE holds Name.jpg, or Name/ with any number of photos and short videos.
    """
    from doorsight.edge.system.parallel import batch_job
    from doorsight.trainer.report.summary import summarize
    from doorsight.trainer.train import train

    with batch_job() as progress:
        training = train(**arguments, progress=progress)
    click.echo(summarize(training))
