"""`doorsight review`."""

from pathlib import Path

import click

from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH, default="door.bundle")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1; 0 takes a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
def command(bundle: Path, port: int, browser: bool) -> None:
    """Run the site from a local web page: doors, history, people and the trainer's questions.

    BUNDLE is a file that `train` wrote on this computer; door.bundle if you name none. While this runs, the doors that
    have an address are kept up to date with door.bundle, as by `sync --watch`.
    """
    from doorsight.web.server import serve

    serve(bundle, port, browser=browser, announce=lambda url: click.echo(f"Review at {url} (Ctrl+C stops it)"))
