from pathlib import Path

import click

from doorsight import options


@click.command()
@options.models
@options.threads
def command(models: Path | None, threads: int | None) -> None:
    """Show the whole path on public faces, with no camera."""
    from doorsight.edge.system.parallel import batch_job
    from doorsight.tools.demo import demo

    with batch_job() as progress:
        demo(models=models, threads=threads, say=click.echo, progress=progress)
