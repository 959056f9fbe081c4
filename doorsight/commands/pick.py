from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("file", type=PATH)
@click.argument("face", type=click.IntRange(1), required=False)
@click.option("--replace", is_flag=True, help="Delete the person's other photos.")
@options.site
def command(file: Path, face: int | None, replace: bool, bundle: Path) -> None:
    """Say that a photo shows the person under whose name it lies, where `train` would not guess.

    FACE says which of several: 1 is the leftmost, or in a video the first to appear.
    """
    from doorsight.site.site import Site

    options.say(Site(bundle).pick(file.absolute(), face, replace=replace))
    click.echo("It counts from the next `doorsight train`.")
