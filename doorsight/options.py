"""Arguments that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it explains a failure better

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
threads = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Photos to work on at once.  [default: the cores, up to 8]"
)
models = click.option(
    "--models", type=PATH, metavar="DIR", help="Take the model files from here, or from $DOORSIGHT_MODELS."
)
