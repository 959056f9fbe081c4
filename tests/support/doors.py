"""A site's doors as the installer leaves them, on loopback: real daemons, in a thread or as programs, and relays."""

import json
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

import cv2
import numpy as np

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.bus.register import file_stem
from doorsight.edge.events import Decision, Event
from doorsight.tools.orl import orl_faces
from tests.support.cameras import MjpegCamera
from tests.support.programs import Program, doorsight, ffmpeg, free_port, wait_for

NO_CAMERA = "/dev/v4l/by-id/absent"
MONDAY_NOON = datetime(2099, 3, 2, 12)
JPEG = b"\xff\xd8\xff a face"
MEMBERS = {"Ada": "s01", "Bo": "s02", "Cy": "s05"}

SETTINGS = """
bind = "{endpoint}"
state = "state"
trusted_key = "keys/signing.pub"
watch = {{ away = {away} }}
bus = {{ keys = "keys/{stem}.door" }}

[relay]
endpoints = ["{name}={endpoint}"]
keys = "keys/relay.client"
pulse_seconds = 0.05
max_age_seconds = {max_age}
allow = [{{ everyone = true }}]
"""


def pixel_site(folder: Path, doors: Sequence[str] = ("front", "back")) -> Path:
    """Three people, known by their pixels: quick, and with nothing to download."""
    (folder / "people").mkdir(parents=True)
    for name, subject in MEMBERS.items():
        cv2.imwrite(str(folder / "people" / f"{name}.png"), orl_faces()[subject][0])
    api.set_up_keys(folder / "keys", doors=doors)
    api.train(output=folder / "door.bundle", features="pixels", cropped=True, liveness=False, threads=1)
    return folder


@contextmanager
def visitors_camera(folder: Path) -> Iterator[str]:
    """A network camera past which Ada and Bo come in turn, for ever."""
    noise, faces = np.random.default_rng(0), [orl_faces()[MEMBERS[name]][0] for name in ("Ada", "Bo")]
    (frames := folder / "visits").mkdir()
    for number, image in enumerate(image for face in faces for image in [face] * 10 + [np.zeros_like(face)] * 12):
        cv2.imwrite(str(frames / f"{number}.png"), cv2.add(image, noise.integers(0, 4, image.shape, np.uint8)))
    subprocess.run(ffmpeg("-i", frames / "%d.png", "-c:v", "ffv1", video := folder / "visits.mkv"), check=True)
    (camera := MjpegCamera()).plug(video)
    try:
        yield camera.source
    finally:
        camera.unplug()


class Board:
    """One door's files, in a folder beside the site's. The site is told its address."""

    def __init__(self, site: Path, name: str, *, max_age: float = 10, away: float = 0.5) -> None:
        self.name, self.stem, self.max_age, self.away = name, file_stem(name), max_age, away
        self.folder = site.with_name(f"{site.name}-{self.stem}")
        self.state, self.bundle = self.folder / "state", self.folder / "door.bundle"
        self.config, self.openings = self.folder / "doorsight.toml", self.folder / "openings"
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.events: list[Event] = []  # of a door that runs in a thread
        self.install(site)
        self.openings.touch()
        self.config.write_text(SETTINGS.format(**vars(self)))
        api.Doors(site).set_address(name, self.endpoint)

    def install(self, site: Path) -> None:
        (self.folder / "keys").mkdir(parents=True, exist_ok=True)
        for file in (f"{self.stem}.door", "relay.client", "signing.pub"):
            shutil.copy(site / "keys" / file, self.folder / "keys")
        shutil.copy(site / "door.bundle", self.bundle)

    @property
    def times_opened(self) -> int:
        return len(self.openings.read_text())

    def admitted(self, when: datetime = MONDAY_NOON) -> set[str]:
        """Whom the bundle that the door has kept lets in."""
        policy = read_manifest(self.state / COPY_FILE)[1].policy
        return {name for name, person_id in policy.ids.items() if not policy.objection(person_id, self.name, when)}

    def journal(self, *people: str | None, ids: Mapping[str, str] = {}) -> None:
        """Visits, while the door is not running. Without `ids`, they are as release 0.1.0 noted them."""
        with Publisher("tcp://127.0.0.1:*", door=self.name, state=self.state) as publisher:
            for track, person in enumerate(people):
                decision = Decision("recognized" if person else "unknown", person, 1, "live", track, (0, 0, 9, 9))
                publisher.publish(decision, "b", person_id=ids.get(person or ""))

    def collect(self, number: int, person: str | None = None) -> Path:
        """A sighting, which appears whole, as the collector's do."""
        name = f"{date.today():%Y%m%d}T000000Z-{number:08x}"
        (draft := self.folder / name).mkdir()
        (draft / "1.jpg").write_bytes(JPEG + name.encode())
        (draft / "approach.json").write_text(json.dumps({"v": 1, "person": person, "liveness": "live"}))
        (self.state / "sightings").mkdir(parents=True, exist_ok=True)
        return draft.rename(self.state / "sightings" / name)

    @contextmanager
    def running(self, camera: object = NO_CAMERA) -> Iterator["Board"]:
        stop, started = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1) as thread:
            ended = thread.submit(
                api.run,
                self.bundle,
                str(camera),
                config=self.config,
                stop=stop,
                on_event=self.events.append,
                on_status=lambda _: started.set(),
            )
            try:
                wait_for(lambda: started.is_set() or ended.done(), "the door started")
                if not ended.done():
                    yield self
            finally:
                stop.set()
                ended.result()

    def daemon(self, camera: object = NO_CAMERA, *flags: str) -> Program:
        return Program(doorsight("run", self.bundle, "--camera", camera, "--config", self.config, "--json", *flags))

    def relay(self, *flags: str) -> Program:
        """Its command is not in the settings, so that the door expects no relay until one has run."""
        command = shlex.join(["sh", "-c", 'echo >> "$0"', str(self.openings)])
        return Program(doorsight("relay", "--config", self.config, "--command", command, *flags))


@contextmanager
def running_door(site: Path, name: str, camera: object = NO_CAMERA) -> Iterator[Board]:
    with Board(site, name).running(camera) as board:
        yield board


class WiredLock:
    """A relay with a command for each way, which note what they did."""

    def __init__(self, board):
        self.board, self.log = board, board.folder / "lock"
        self.log.touch()
        commands = {"command": "open", "lock_command": "shut"}
        lines = [
            f"{key} = {json.dumps(['sh', '-c', f'echo {word} >> $0', str(self.log)])}" for key, word in commands.items()
        ]
        board.config.write_text(board.config.read_text() + "\n".join(lines))

    @property
    def moves(self):
        return self.log.read_text().split()

    @property
    def is_open(self):
        return self.moves[-1] == "open"

    @contextmanager
    def running(self, doors):
        with Program(doorsight("relay", "--config", self.board.config)):
            wait_for(lambda: doors.sync().doors[0].relays, "the relay reported")
            yield self
