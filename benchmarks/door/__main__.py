"""`python -m benchmarks.door [TABLE]...`"""

import os
from pathlib import Path

import click
import cv2
from threadpoolctl import threadpool_limits

from benchmarks.common import EXISTING, KEPT
from benchmarks.door.approaches import approaches, lingering
from benchmarks.door.color import groups, rates
from benchmarks.door.constants import constants
from benchmarks.door.forecasts import forecasts
from benchmarks.door.learning import learning
from benchmarks.door.members import members
from benchmarks.door.misses import misses
from benchmarks.door.parts import parts
from benchmarks.door.promise import promise
from benchmarks.door.rig import Rig
from benchmarks.door.safety import safety
from doorsight.edge.system.files import private_folder
from doorsight.trainer.data.cache import Cache

TABLES = {
    table.__name__: table
    for table in (rates, members, groups, misses, parts, promise, lingering, approaches, learning, safety, forecasts)
} | {"constants": constants}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--shared", type=EXISTING, default="../shared")
@click.option("--work", type=KEPT, default="build/door", help="Keeps photos and features.")
@click.option("--threads", default=2, help="Photos to read at once.")
def main(tables: tuple[str, ...], shared: Path, work: Path, threads: int) -> None:
    """Print the tables of docs/evidence/accuracy.md and constants.md: those named, or all."""
    os.environ["XDG_CACHE_HOME"] = str(private_folder(work) / "cache")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    with Cache() as cache, threadpool_limits(1):
        rig = Rig(shared, work, cache, threads)
        for name in tables or TABLES:
            TABLES[name](rig)


if __name__ == "__main__":
    main()
