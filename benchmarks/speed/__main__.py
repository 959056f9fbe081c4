"""`python -m benchmarks.speed [PART]...`. It needs Linux and ffmpeg, and a machine with nothing else to do."""

import compileall
import os
import tempfile
from pathlib import Path

import click

import doorsight
from benchmarks.common import KEPT, data_option, models_option
from benchmarks.speed.arena import Arena
from benchmarks.speed.commands import commands
from benchmarks.speed.footprint import footprint, start
from benchmarks.speed.idle import idle
from benchmarks.speed.own_frames import own_frames
from benchmarks.speed.photos import identify, stages
from benchmarks.speed.scale import scale
from benchmarks.speed.threads import threads
from benchmarks.speed.video import empty, video
from benchmarks.speed.visits import visits
from doorsight import edge, export, trainer

# `scale` comes first, since it reads this process's peak memory.
IN_ORDER = (scale, stages, identify, visits, own_frames, video, empty, idle, threads, start, footprint, commands)
PARTS = {part.__name__: part for part in IN_ORDER}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@data_option
@models_option
@click.option("--peers", type=KEPT, default="build/peers", help="A venv for OpenCV 4 and dlib, made if need be.")
@click.option("--rounds", type=click.IntRange(1), default=5, help="The best counts. face_recognition runs once.")
def main(parts: tuple[str, ...], data: Path, model_folder: Path, peers: Path, rounds: int) -> None:
    """Print the tables of docs/evidence/speed.md: those named, or all."""
    for package in (doorsight, edge, export, trainer):  # as installing does
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        arena = Arena(Path(scratch), data, model_folder, peers, rounds)
        for name, part in PARTS.items():
            if name in parts or not parts:
                part(arena)


if __name__ == "__main__":
    main()
