"""Run as `python -m benchmarks.speed`. Each contestant has a process of its own and one thread; they take turns."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.clips import DOORSIGHT
from benchmarks.peers import float_models
from benchmarks.speed import inputs
from edge.faces import Faces

PROJECT = Path(__file__).resolve().parents[2]
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENCV_LOG_LEVEL": "ERROR"}
OURS, OPENCVS, DLIB = "doorsight", ("OpenCV 5", "OpenCV 4"), "face_recognition"
DETECTING = {"scan": "Scan", "scan_and_look": "Scan and look closer", "detect": "Detect at full size"}


@dataclass(frozen=True)
class Contestant:
    python: Path
    recipe: str
    rounds: int

    def command(self, folder: Path, *album: Path) -> list[Any]:
        if album and self.recipe == OURS:
            return [*DOORSIGHT, "identify", folder / "door.bundle", *album, "--json", "--threads", "1"]
        return [self.python, "-m", "benchmarks.speed.contestant", self.recipe, folder, *album]


def peer_python(environment: Path) -> Path:
    """OpenCV 4 can't be installed beside 5, so it shares an environment with face_recognition."""
    python = environment / "bin/python"
    if not (environment / "bin/face_recognition").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        install = [str(python), "-m", "pip", "install", "-q"]
        needs = ["opencv-python-headless<5", "dlib-bin", "face_recognition_models", "pillow", "setuptools<80"]
        subprocess.run([*install, *needs], check=True)
        subprocess.run([*install, "--no-deps", "face_recognition"], check=True)  # or it would compile dlib
    return python


def run(command: list[Any]) -> tuple[list[Any], float]:
    """A process's JSON lines and CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=PROJECT, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return [json.loads(line) for line in done.stdout.splitlines()], seconds


def turns(contestants: dict[str, Contestant]) -> Iterator[tuple[str, Contestant]]:
    for done in range(max(contestant.rounds for contestant in contestants.values())):
        yield from ((name, contestant) for name, contestant in contestants.items() if done < contestant.rounds)


def row(job: str, ms: dict[str, float], note: str = "") -> str:
    cells = [f"{ms[name]:.1f}" for name in (OURS, *OPENCVS, DLIB)]
    return f"| {job} | {' | '.join(cells)} | {min(ms[name] for name in OPENCVS) / ms[OURS]:.1f}x | {note} |"


def faces_found(ours: list[list[Any]], theirs: list[list[Any]]) -> str:
    def faces(boxes: list[Any]) -> Faces:
        return Faces(np.reshape(boxes, (-1, 4)), np.zeros((len(boxes), 5, 2)), np.ones(len(boxes)))

    overlaps = [faces(a).overlaps(faces(b)) > 0.5 for a, b in zip(ours, theirs, strict=True)]
    shared, more = sum(int(o.any(axis=0).sum()) for o in overlaps), sum(int((~o.any(axis=1)).sum()) for o in overlaps)
    return f"{shared} of {sum(map(len, theirs))}, and {more} more"


def stage_rows(contestants: dict[str, Contestant], folder: Path) -> Iterator[str]:
    rounds: dict[str, list[dict[str, Any]]] = {name: [] for name in contestants}
    for name, contestant in turns(contestants):
        rounds[name] += run(contestant.command(folder))[0]

    def ms(job: str, ours: str) -> dict[str, float]:
        """The mean over the inputs of each one's best round."""
        seconds = {name: [done[ours if name == OURS else job]["seconds"] for done in rounds[name]] for name in rounds}
        return {name: 1000 * float(np.min(times, axis=0).mean()) for name, times in seconds.items()}

    yield row("Align and embed a face", ms("embed", "embed"))
    for way, title in DETECTING.items():
        for kind in inputs.FRAME_KINDS:
            theirs, ours = f"detect/{kind}", f"{way}/{kind}"
            found = faces_found(rounds[OURS][0][ours]["boxes"], rounds[OPENCVS[0]][0][theirs]["boxes"])
            yield row(f"{title}, {kind}", ms(theirs, ours), found)


def identify_rows(contestants: dict[str, Contestant], folder: Path) -> Iterator[str]:
    for album, count in inputs.ALBUMS.items():
        ms, faces = dict.fromkeys(contestants, np.inf), {}
        for name, contestant in turns(contestants):
            lines, seconds = run(contestant.command(folder, folder / "albums" / album))
            ms[name], faces[name] = min(ms[name], 1000 * seconds / count), sum(len(line["faces"]) for line in lines)
        yield row(f"`identify`, {count} {album}", ms, f"{faces[OURS]} in all, to {faces[OPENCVS[0]]}")


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--models", type=click.Path(exists=True, path_type=Path), default="../shared/models")
@click.option("--peers", type=click.Path(resolve_path=True, path_type=Path), default="build/peers", help="Their venv.")
@click.option("--rounds", type=click.IntRange(1), default=3, help="The best counts. face_recognition runs once.")
def main(data: Path, models: Path, peers: Path, rounds: int) -> None:
    here, there = Path(sys.executable), peer_python(peers)
    contestants = {
        OURS: Contestant(here, OURS, rounds),
        OPENCVS[0]: Contestant(here, "opencv", rounds),
        OPENCVS[1]: Contestant(there, "opencv", rounds),
        DLIB: Contestant(there, "dlib", 1),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        inputs.lay_out(data, folder)
        float_models(models, folder / "float")
        train = ["train", str(folder / "people"), "-o", str(folder / "door.bundle"), "--models", str(models)]
        subprocess.run([*DOORSIGHT, *train], check=True, stdout=subprocess.DEVNULL)
        print(f"| CPU ms each | {' | '.join(contestants)} | Ratio to the faster OpenCV | OpenCV's faces found |")
        print("|---" * 7 + "|")
        for rows in (stage_rows, identify_rows):
            for line in rows(contestants, folder):
                print(line, flush=True)


if __name__ == "__main__":
    main()
