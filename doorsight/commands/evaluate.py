from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("visitors", type=PATH)
@click.option("--strangers", type=PATH, metavar="DIR", help="Photos of people to keep out, a folder for each.")
@options.as_json
@options.threads
def command(bundle: Path, visitors: Path, strangers: Path | None, as_json: bool, threads: int | None) -> None:
    """Measure how often a bundle misses members and admits strangers.

    VISITORS is laid out like the folder of people, with photos that training has not seen. Each photo is one trial.

    `rank1` is the share of visitors whose closest person is right. `misses` did not get their own name, and
    `wrong_names` got another's. `strangers_admitted` got any name. Each has a `count`, `total` and `rate`, and a 95%
    interval from `low` to `high`. `worst` lists who fares worst, and `trained_on` lists the photos that training has
    seen.
    """
    import msgspec

    from doorsight.edge.system.parallel import batch_job
    from doorsight.tools.evaluate import evaluate

    with batch_job() as progress:
        evaluation = evaluate(bundle, visitors, strangers=strangers, threads=threads, progress=progress)
    click.echo(msgspec.json.encode(evaluation) if as_json else evaluation)
