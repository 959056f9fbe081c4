"""The whole path on the ORL faces: train, start a daemon, send people past it, and hear its events."""

import math
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError, ModelError
from doorsight.edge.events import Box, Event, Status
from doorsight.edge.system.parallel import Progress
from doorsight.edge.wording import describe
from doorsight.site.findings import Training
from doorsight.site.report.summary import headlines
from doorsight.site.training import train
from doorsight.tools.orl import HEIGHT, WIDTH, orl_faces

ENROLLED = 15
STRANGERS = 9
SIGHTINGS_EACH = 5
FPIR = {"sface": 0.01, "pixels": 0.05}  # at a stricter rate, pixels turn most people away
# Each visitor has a cell of this grid in the camera's picture.
COLUMNS = 6
ROWS = 4
CELL = (128, 150)
BACKDROP = 50
FRAMES_PRESENT = 6
FRAMES_AWAY = 5
SETTINGS = "[camera]\nfps = 5\n[watch]\naway = 0.6\n"


@dataclass(frozen=True)
class Visit:
    """Each visitor has a box of their own. It tells whom an event is about, whatever the event says."""

    name: str
    enrolled: bool
    face: Image
    box: Box


@dataclass(frozen=True)
class Tally:
    features: str
    visits: int  # by enrolled people
    recognized: int
    wrong_names: int
    strangers: int
    admitted: int

    def __str__(self) -> str:
        missed = self.visits - self.recognized - self.wrong_names
        return (
            f"Enrolled people: {self.recognized} of {self.visits} recognized, {missed} missed, "
            f"{self.wrong_names} given a wrong name.\nStrangers: {self.admitted} of {self.strangers} admitted."
        )


def demo(
    *,
    models: Path | str | None = None,
    threads: int | None = None,
    say: Callable[[str], object] = print,
    progress: Progress | None = None,
) -> Tally:
    """Run the demo in a temporary folder, telling `say` what happens."""
    faces = orl_faces()
    with tempfile.TemporaryDirectory(prefix="doorsight-demo-") as temporary:
        folder = Path(temporary)
        say(f"Training on the ORL faces (AT&T Laboratories Cambridge): {ENROLLED} people, one labeled photo each.")
        training = _train(folder, faces, models, threads, say, progress)
        say("\n".join(headlines(training)))
        recipe = training.record.recipe
        visits = _plan_visits(faces, recipe.cropped)
        _film(visits, folder / "frames", recipe.cropped)

        say(f"\nThey and {STRANGERS} strangers now pass the daemon, in photos that training has not seen.")
        names: dict[str, set[str | None]] = {visit.name: set() for visit in visits}
        for event in _events(folder, training.bundle):
            visit = min(visits, key=lambda visit: math.dist(_center(visit.box), _center(event.box)))
            if event.type == "recognized":
                names[visit.name].add(event.person)
            say(f"{visit.name if visit.enrolled else 'stranger':<8} -> {describe(event)}")

    known = [visit.name for visit in visits if visit.enrolled]
    tally = Tally(
        recipe.features,
        len(known),
        recognized=sum(names[name] == {name} for name in known),
        wrong_names=sum(bool(names[name] - {name}) for name in known),
        strangers=len(visits) - len(known),
        admitted=sum(bool(names[visit.name]) for visit in visits if not visit.enrolled),
    )
    say(f"\n{tally}")
    say("Liveness is unchecked, as these are gray stills. So few faces show that the parts work, and measure no rate.")
    if recipe.cropped:
        say("Pixel features miss far more people than SFace does: don't guard a door with them.")
    return tally


def _train(
    folder: Path,
    faces: dict[str, list[Image]],
    models: Path | str | None,
    threads: int | None,
    say: Callable[[str], object],
    progress: Progress | None,
) -> Training:
    for name in list(faces)[:ENROLLED]:
        _save(folder / "people" / f"{name}.png", faces[name][0])
    seen = [face for name in list(faces)[:ENROLLED] for face in faces[name][1 : 1 + SIGHTINGS_EACH]]
    for number, face in enumerate(seen):
        _save(folder / "sightings" / f"{number}.png", face)

    def train_with(features: str) -> Training:
        return train(
            folder / "people",
            folder / "demo.bundle",
            sightings=folder / "sightings",
            fpir=FPIR[features],
            features=features,
            cropped=features == "pixels",
            liveness=False,
            models=models,
            threads=threads,
            progress=progress,
        )

    try:
        return train_with("sface")
    except ModelError as error:
        say(f"YuNet and SFace are out of reach, so this demo uses pixel features on the crops instead. {error}")
        return train_with("pixels")


def _plan_visits(faces: dict[str, list[Image]], cropped: bool) -> list[Visit]:
    names = list(faces)[: ENROLLED + STRANGERS]
    visits = []
    for place, number in enumerate(np.random.default_rng(0).permutation(len(names)).tolist()):
        row, column = divmod(place, COLUMNS)
        left = column * CELL[0] + (CELL[0] - WIDTH) // 2
        top = row * CELL[1] + (CELL[1] - HEIGHT) // 2
        box = (0, 0, WIDTH + 2 * place, HEIGHT + 2 * place) if cropped else (left, top, WIDTH, HEIGHT)
        visits.append(Visit(names[number], number < ENROLLED, faces[names[number]][-1], box))
    return visits


def _center(box: Box) -> tuple[float, float]:
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def _film(visits: list[Visit], folder: Path, cropped: bool) -> None:
    """A folder of frames: each visitor in turn, with an empty doorway between them."""
    noise = np.random.default_rng(0)
    for turn, visit in enumerate(visits):
        left, top, width, height = visit.box
        empty = np.full((height, width, 3) if cropped else (ROWS * CELL[1], COLUMNS * CELL[0], 3), BACKDROP, np.uint8)
        for number in range(FRAMES_PRESENT + FRAMES_AWAY):
            frame = empty.copy()
            if number < FRAMES_PRESENT:
                face = cv2.resize(visit.face, (width, height)) + noise.normal(0, 2, (height, width, 1))  # a sensor's
                frame[top : top + height, left : left + width] = np.clip(face, 0, 255)
            _save(folder / f"{turn}-{number}.jpg", frame)


def _events(folder: Path, bundle: Path) -> Iterator[Event]:
    """Start `doorsight run` on a loopback port of its own, and subscribe to it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        endpoint = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    settings = folder / "door.toml"
    log = folder / "daemon.log"
    settings.write_text(SETTINGS)
    command = [sys.executable, "-m", "doorsight", "run", str(bundle), "--camera", str(folder / "frames")]
    command += ["--config", str(settings), "--bind", endpoint, "--door", "demo"]
    with (
        Subscriber(endpoint, since=0) as subscriber,
        log.open("wb") as errors,
        subprocess.Popen(command, stderr=errors, cwd=folder) as daemon,
    ):
        try:
            while (message := subscriber.receive(timeout=1)) or daemon.poll() is None:
                if isinstance(message, Event):
                    yield message
                elif isinstance(message, Status) and message.camera == "ended":
                    return
        finally:
            daemon.terminate()
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise DoorsightError(f"The demo's daemon ended early, so run the demo again. {last_line}")


def _save(path: Path, image: Image) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
