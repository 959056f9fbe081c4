from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("visitors", type=PATH)
@click.option("--strangers", type=PATH, metavar="DIR", help="Photos of people who should not be admitted.")
@options.as_json
@options.threads
def command(bundle: Path, visitors: Path, strangers: Path | None, as_json: bool, threads: int | None) -> None:
    """Measure rank-1, misses, wrong names and strangers admitted.

    VISITORS is laid out like PEOPLE, with photos that training has not seen.
    """
    import msgspec

    from doorsight.edge.system.parallel import batch_job
    from doorsight.tools.evaluate import evaluate

    with batch_job() as progress:
        evaluation = evaluate(bundle, visitors, strangers=strangers, threads=threads, progress=progress)
    click.echo(msgspec.json.encode(evaluation) if as_json else evaluation)
