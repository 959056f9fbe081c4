from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("file", type=PATH)
@click.argument("face", type=click.IntRange(1), required=False)
@click.option("--replace", is_flag=True, help="Delete their other photos, and drop what was learned of another face.")
@options.site
def command(file: Path, face: int | None, replace: bool, bundle: Path) -> None:
    """Confirm whose face a photo shows, where `train` would not guess.

    FILE lies in the folder of people, under that person's name. FACE says which of several faces is theirs: 1 is the
    leftmost, or in a video the first to appear.
    """
    from doorsight.site.site import Site

    options.say(Site(bundle).pick(file.absolute(), face, replace=replace))
    click.echo("It counts from the next `doorsight train`.")
