"""python -m benchmarks.endurance: prints a line for each result, and exits with 1 if a promise was not kept.

It needs Linux, ffmpeg, mediamtx, libfaketime and unshare.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks.common import check_promises, data_option, models_option
from benchmarks.endurance.comebacks import comebacks
from benchmarks.endurance.faults import faults
from benchmarks.endurance.kills import kills
from benchmarks.endurance.rig import Rig
from benchmarks.endurance.soak import soak

PARTS = ("kills", "faults", "cameras", "soak")


@click.command()
@data_option
@models_option
@click.option("--kills", "kill_count", default=200)
@click.option("--frames", default=500_000, help="The length of the soak.")
@click.option("--rounds", default=5, help="Unplugs, and as many stalls, for each kind of camera.")
@click.option("--only", type=click.Choice(PARTS), multiple=True)
def main(data: Path, model_folder: Path, kill_count: int, frames: int, rounds: int, only: tuple[str, ...]) -> None:
    """Put a real daemon through kills, faults, lost cameras and a long run."""
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), data, model_folder)
        parts: dict[str, Callable[[], Iterator[str]]] = {
            "kills": lambda: kills(rig, kill_count),
            "faults": lambda: faults(rig),
            "cameras": lambda: comebacks(rig, rounds),
            "soak": lambda: soak(rig, frames),
        }
        check_promises({part: parts[part] for part in only or PARTS})


if __name__ == "__main__":
    main()
