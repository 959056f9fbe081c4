"""`doorsight osdp`."""

from pathlib import Path
from typing import Any

import click

from doorsight.options import PATH


@click.command()
@click.option("--config", type=PATH, help="Settings, under [osdp]. Options override them.")
@click.option("--keys", type=PATH, help="This client's file from `doorsight keys`.")
@click.option("--port", metavar="DEVICE", help="The RS-485 adapter.")
@click.option("--panel-key", type=PATH, help="The file of the secure channel's key.")
@click.option("--pair", "is_pairing", is_flag=True, help="Take a key from the panel, and exit.")
def command(config: Path | None, is_pairing: bool, **options: Any) -> None:
    """Be a card reader to an access panel."""
    from doorsight.edge.panel.service import pair, run_reader
    from doorsight.edge.settings import load_settings, overridden

    settings = overridden(load_settings(config).osdp, **options)
    if is_pairing:
        pair(settings)
        click.echo(f"Paired. The key is in {settings.panel_key}.")
    else:
        run_reader(settings, lambda line: click.echo(line.encode()))
