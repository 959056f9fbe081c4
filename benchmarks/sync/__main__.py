"""python -m benchmarks.sync: prints a line for each result, and exits with 1 if a promise was not kept.

The targets are in seconds that a user waits, so run it on an idle machine. It needs Linux and ffmpeg.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import click

from benchmarks.common import KEPT, check_promises, data_option, models_option
from benchmarks.sync import promises
from benchmarks.sync.changes import changes
from benchmarks.sync.club import Club

PARTS = ("changes", "suspension", "many", "kills", "decisions", "history")


@click.command()
@data_option
@models_option
@click.option("--people", default=1000)
@click.option("--kills", default=100)
@click.option("--rounds", default=5, help="Of each timing.")
@click.option("--keep", type=KEPT, help="Keep the trained site here, for another run.")
@click.option("--only", type=click.Choice(PARTS), multiple=True)
def main(
    data: Path, model_folder: Path, people: int, kills: int, rounds: int, keep: Path | None, only: tuple[str, ...]
) -> None:
    """Time changes of access, a sync of 50 doors and history; kill syncs; and count decisions during them."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        club = cache(lambda: Club(keep or scratch / "club", scratch, data, model_folder, people))
        parts: dict[str, Callable[[], Iterator[str]]] = {
            "changes": lambda: changes(club(), rounds),
            "suspension": lambda: promises.suspension(club(), rounds),
            "many": lambda: promises.many_doors(club(), rounds),
            "kills": lambda: promises.kills(scratch, kills),
            "decisions": lambda: promises.decisions(club(), rounds),
            "history": lambda: promises.history(scratch),
        }
        check_promises({part: parts[part] for part in only or PARTS})


if __name__ == "__main__":
    main()
