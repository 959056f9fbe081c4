"""The first `train` of a large site, by the clock: `python -m benchmarks.training`. It needs an idle machine."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import click

from benchmarks.common import children_seconds, data_option, models_option, print_table
from benchmarks.speed.pictures import Pictures
from doorsight.edge.system.parallel import thread_count
from tests.support.programs import doorsight


@click.command()
@data_option
@models_option
@click.option("--people", type=click.IntRange(1), default=1000)
def main(data: Path, model_folder: Path, people: int) -> None:
    """Train on one photo each, with an empty cache: on one thread, and then as `train` does by default."""
    rows = []
    for threads in (1, thread_count(None)):
        with tempfile.TemporaryDirectory() as scratch:
            photos = Pictures(data, Path(scratch)).copies("people", people)
            command = doorsight("train", photos, "--models", model_folder, "--threads", threads)
            environment = os.environ | {"XDG_CACHE_HOME": str(Path(scratch, "cache"))}
            cpu_before = children_seconds()
            start = time.perf_counter()
            subprocess.run(command, cwd=scratch, env=environment, capture_output=True, check=True)
            rows.append([threads, time.perf_counter() - start, children_seconds() - cpu_before])
    print_table(f"The first train of {people:,} people", ["Threads", "Seconds", "Seconds of CPU"], rows)


if __name__ == "__main__":
    main()
