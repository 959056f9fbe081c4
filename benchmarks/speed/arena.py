"""Who is timed, and how: each contestant has a process of its own and one thread, and they take turns."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import children_seconds
from benchmarks.endurance.rig import Rig
from benchmarks.speed.pictures import Pictures
from tests.support.peers import float_models
from tests.support.programs import Json, doorsight

PROJECT = Path(__file__).resolve().parents[2]
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENCV_LOG_LEVEL": "ERROR"}
OURS, OPENCVS, DLIB = "doorsight", ("OpenCV 5", "OpenCV 4"), "face_recognition"
PEERS = (*OPENCVS, DLIB)
PEOPLE = 100
SECONDS = itemgetter("seconds")

Command = list[str]


class Finished(NamedTuple):
    lines: list[Json]
    cpu_seconds: float
    seconds: float


@dataclass
class Arena:
    """Each input is made in `folder` when a part first needs it."""

    folder: Path
    data: Path
    model_folder: Path
    peer_environment: Path
    rounds: int

    @cached_property
    def pictures(self) -> Pictures:
        return Pictures(self.data, self.folder / "pictures")

    @cached_property
    def people(self) -> Path:
        return self.pictures.copies("people", PEOPLE)

    @cached_property
    def bundle(self) -> Path:
        return self.train(self.people)

    @cached_property
    def door(self) -> Rig:
        """A door with keys, a signed bundle, a journal and metrics."""
        (self.folder / "door").mkdir()
        return Rig(self.folder / "door", self.data, self.model_folder)

    def train(self, people: Path) -> Path:
        bundle = people.with_suffix(".bundle")
        run(doorsight("train", people, "-o", bundle, "--models", self.model_folder))
        return bundle

    def more_people(self, name: str) -> Path:
        """A copy of `people`, to add to."""
        return Path(shutil.copytree(self.people, self.folder / name))

    def ours(self, job: str, bundle: Path, *inputs: object) -> Command:
        return _contestant(sys.executable, "doorsight", bundle, job, *inputs)

    def opencv(self, job: str, *inputs: object) -> Command:
        """The OpenCV that doorsight itself uses."""
        return _contestant(sys.executable, "opencv", self._floats, job, *inputs)

    def opencvs(self, job: str, *inputs: object) -> dict[str, Command]:
        older = _contestant(self._peer_python, "opencv", self._floats, job, *inputs)
        return dict(zip(OPENCVS, (self.opencv(job, *inputs), older), strict=True))

    def peers(self, job: str, *inputs: object) -> dict[str, Command]:
        return self.opencvs(job, *inputs) | {DLIB: _contestant(self._peer_python, "dlib", self._floats, job, *inputs)}

    def race(self, commands: dict[str, Command]) -> dict[str, list[Finished]]:
        """Each command's rounds."""
        results: dict[str, list[Finished]] = {name: [] for name in commands}
        for done in range(self.rounds):
            for name, command in commands.items():
                if not (done and name == DLIB):
                    results[name].append(run(command))
        return results

    @cached_property
    def _floats(self) -> Path:
        return float_models(self.model_folder, self.folder / "float")

    @cached_property
    def _peer_python(self) -> Path:
        """OpenCV 4 can't be installed beside 5, so it shares an environment with face_recognition."""
        python = self.peer_environment / "bin/python"
        if not python.with_name("face_recognition").exists():
            subprocess.run([sys.executable, "-m", "venv", self.peer_environment], check=True)
            install = [str(python), "-m", "pip", "install", "-q"]
            needs = ["opencv-python-headless<5", "dlib-bin", "face_recognition_models", "pillow", "setuptools<80"]
            subprocess.run([*install, *needs], check=True)
            subprocess.run([*install, "--no-deps", "face_recognition"], check=True)  # or it would compile dlib
        return python


def run(command: Command) -> Finished:
    before, began = children_seconds(), time.perf_counter()
    done = subprocess.run(command, cwd=PROJECT, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode:
        raise RuntimeError(done.stderr)
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return Finished(lines, children_seconds() - before, seconds)


def best(rounds: Iterable[Finished], seconds: Callable[[Json], float] = SECONDS) -> list[Json]:
    """For each input, of which a contestant prints a line, its line from the fastest round."""
    return [min(lines, key=seconds) for lines in zip(*(done.lines for done in rounds), strict=True)]


def _contestant(python: object, *arguments: object) -> Command:
    return [str(python), "-m", "benchmarks.speed.contestant", *map(str, arguments)]
