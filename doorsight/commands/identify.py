import sys
from pathlib import Path

import click

from doorsight import options
from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("paths", type=PATH, nargs=-1, required=True, metavar="PATH...")
@options.as_json
@click.option("--draw", type=PATH, metavar="DIR", help="Write annotated copies of the photos there.")
@options.threads
def command(bundle: Path, paths: tuple[Path, ...], as_json: bool, draw: Path | None, threads: int | None) -> None:
    """Name the faces in photos, videos or folders of them.

    It does not judge liveness, so it must not open a door. It fails if no file could be read.

    --json prints a line for each `file`, with either an `error` or its `faces`, the largest first. A face has `person`,
    `closest`, `score` and `box`.
    """
    from doorsight.edge.system.parallel import batch_job
    from doorsight.edge.tools.identify import AnnotatedCopies, Recognizer, as_json_line, as_text

    recognizer = Recognizer(bundle, threads)
    copies = AnnotatedCopies(draw) if draw else None
    readable = False
    with batch_job() as progress:
        # On a terminal the results show the progress.
        for result in recognizer.identify_all(paths, None if sys.stdout.isatty() else progress):
            click.echo(as_json_line(result) if as_json else as_text(result), err=not as_json and bool(result.error))
            readable |= result.error is None
            if copies:
                copies.add(result)
    sys.exit(0 if readable else 1)
