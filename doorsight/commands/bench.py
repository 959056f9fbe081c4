from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--camera", metavar="SOURCE", help="What to watch, as for `run`.  [default: a drawn visitor]")
@click.option("--config", type=PATH, metavar="FILE.toml", help="The door's settings file.")
@click.option("--seconds", type=click.FloatRange(0.1, 3600), default=10.0, help="How much of it to watch, at most.")
@click.option("--threads", type=click.IntRange(1, 64), metavar="N", help="Threads for each network, as for `run`.")
@options.as_json
def command(
    bundle: Path, camera: str | None, config: Path | None, seconds: float, threads: int | None, as_json: bool
) -> None:
    """Time a bundle on this machine: each stage, the frame rate and the time to a decision.

    It also times the networks' variants afresh, and remembers the fastest. It publishes nothing and opens no lock.
    """
    import msgspec

    from doorsight.edge.bundle.format import load_bundle
    from doorsight.edge.settings import load_settings, overridden
    from doorsight.edge.tools.bench import describe, measure

    settings = load_settings(config)
    settings = overridden(settings, threads=threads, camera=overridden(settings.camera, source=camera))
    result = measure(load_bundle(bundle), settings, seconds)
    click.echo(msgspec.json.encode(result) if as_json else "\n".join(describe(result)))
