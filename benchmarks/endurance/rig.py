"""A door as the installer leaves it, with keys and a signed bundle, and video of people who come and go."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from tests.support.bundles import write_next_bundle
from tests.support.footage import FPS, clips_by_person, enroll, first_frame, read_clip
from tests.support.programs import Program, doorsight, ffmpeg, free_port

WIDTH, HEIGHT, LEFT = 384, 288, 128  # the part of the clips around the faces
VISIT_FRAMES = 30
ALLOWED, LEFT_OUT, STRANGER = ("a", "d"), "b", "c"

SETTINGS = """
bind = "{endpoint}"
state = "state"
trusted_key = "../keys/signing.pub"
metrics = "127.0.0.1:{metrics_port}"
camera = {{ width = {width}, height = {height} }}
collect = {{ max_megabytes = 5 }}
bus = {{ keys = "../keys/front.door", catchup_port = {catchup_port} }}

[relay]
endpoints = ["{endpoint}"]
keys = "../keys/relay.client"
command = ["sh", "-c", 'cat >> "$0"', '{openings}']
pulse_seconds = 0.2
allow = [{{ people = {allowed} }}]
"""


class Rig:
    """Two people may come in, the relay's rules leave out a third, and a fourth is not enrolled."""

    def __init__(self, folder: Path, data: Path, model_folder: Path) -> None:
        self.folder = folder
        self.keys = folder / "keys"
        self.bundle = folder / "door.bundle"
        self.clips = clips_by_person(data)
        self.models = prepare_models("sface", cropped=False, liveness=True, folder=model_folder)
        self.networks = Networks(self.models)
        self.classifier = enroll(
            self.networks, {name: first_frame(self.clips[name][0]) for name in (*ALLOWED, LEFT_OUT)}
        )
        set_up_keys(self.keys)
        self.export()

    def export(self) -> str:
        return write_next_bundle(self.bundle, self.models, self.classifier, sign_key=self.keys / "signing.key")

    def visits(self, *, gap: int, frames: int) -> Path:
        """A video in which the four take turns, each for a second, with `gap` frames of an empty wall between them."""
        once, path = self.folder / f"once-{gap}.mkv", self.folder / f"visits-{gap}-{frames}.mkv"
        if not once.exists():
            noise, images = np.random.default_rng(0), []
            for name in sorted((*ALLOWED, LEFT_OUT, STRANGER)):
                clip = read_clip(self.clips[name][1])[:VISIT_FRAMES]
                wall = cv2.resize(clip[0][: HEIGHT // 2, : WIDTH // 2], (WIDTH, HEIGHT))
                images += [image[:HEIGHT, LEFT : LEFT + WIDTH] for image in clip]
                images += [cv2.add(wall, noise.integers(0, 4, wall.shape, np.uint8)) for _ in range(gap)]
            raw = ("-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{WIDTH}x{HEIGHT}", "-r", FPS, "-i", "-")
            encoding = ("-pix_fmt", "yuv420p", "-preset", "veryfast", "-bf", 0, "-g", FPS, "-threads", 1)
            subprocess.run(ffmpeg(*raw, *encoding, once), input=np.stack(images).tobytes(), check=True)
        if not path.exists():
            subprocess.run(ffmpeg("-stream_loop", -1, "-i", once, "-c", "copy", "-frames:v", frames, path), check=True)
        return path


class Site:
    """One door's settings, ports and state folder, and its programs."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.folder = Path(tempfile.mkdtemp(dir=rig.folder))
        self.state, self.openings = self.folder / "state", self.folder / "openings"
        self.config = self.folder / "doorsight.toml"
        self.port, self.catchup_port, self.metrics_port = free_port(), free_port(), free_port()
        self.endpoint = f"tcp://127.0.0.1:{self.port}"
        self.state.mkdir()
        self.openings.touch()
        rules = {"allowed": list(ALLOWED)}
        self.config.write_text(SETTINGS.format(**vars(self), **rules, width=WIDTH, height=HEIGHT))

    def daemon(
        self, camera: object, *flags: str, under: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> Program:
        command = doorsight("run", self.rig.bundle, "--camera", camera, "--config", self.config, "--json", *flags)
        return Program([*under, *command], environment)

    def listener(self) -> Program:
        keys = self.rig.keys / "listen.client"
        return Program(doorsight("listen", self.endpoint, "--keys", keys, "--json", "--since", 0))

    def relay(self, environment: Mapping[str, str] | None = None) -> Program:
        return Program(doorsight("relay", "--config", self.config), environment)
