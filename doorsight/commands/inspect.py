from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--trusted-key", type=PATH, metavar="FILE.pub", help="Fail unless this key signed the bundle.")
@options.as_json
def command(bundle: Path, trusted_key: Path | None, as_json: bool) -> None:
    """Show a bundle's people, threshold, models, sizes and signature."""
    import msgspec

    from doorsight.edge.tools.inspect import inspect

    inspection = inspect(bundle, trusted_key=trusted_key)
    click.echo(msgspec.json.encode(inspection) if as_json else inspection)
