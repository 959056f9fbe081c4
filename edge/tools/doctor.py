"""Checks of a door's set-up. Each returns what it found, or raises a sentence that says what to fix.

They import native libraries late: on some boards that import is what fails.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import Endpoint
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Status
from doorsight.edge.schedule import WallClock
from doorsight.edge.settings import Settings

JETSON_MARK = Path("/etc/nv_tegra_release")
PI_CONFIG = Path("/boot/firmware/config.txt")
MIN_FREE_MB = 50
CAMERA_SECONDS = 10.0
CAMERA_FRAMES = 15

RUNTIME_PROBE = """
import doorsight, cv2, zmq, onnxruntime
print(f"onnxruntime {onnxruntime.__version__} with {', '.join(onnxruntime.get_available_providers())}")
"""
MODEL_PROBE = """
import sys, numpy
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.vision.models import Networks
networks = Networks(load_bundle(sys.argv[1]).models)
picture = numpy.zeros((480, 640, 3), numpy.uint8)
if networks.detector:
    networks.detector.detect(picture)
networks.embedder.embed([numpy.zeros((networks.extractor.height, networks.extractor.width, 3), numpy.uint8)])
print(networks.provider)
"""


class Advice(Exception):
    """The door works, but not as well or as safely as it could."""


class Finding(NamedTuple):
    check: str
    verdict: Literal["ok", "warn", "FAIL"]
    text: str


@dataclass
class Doctor:
    settings: Settings
    bundle_path: Path | None
    ask_door: bool  # whether a running daemon may speak for the camera

    def examine(self, names: Iterable[str]) -> Iterator[Finding]:
        for name in names:
            check: Callable[[], str] = getattr(self, f"check_{name}")
            try:
                yield Finding(name, "ok", check())
            except Advice as advice:
                yield Finding(name, "warn", str(advice))
            except (DoorsightError, OSError) as error:
                yield Finding(name, "FAIL", str(error))
                if name == "runtime":  # the others would crash on the same import
                    return

    def check_runtime(self) -> str:
        found = _probe(RUNTIME_PROBE)
        if JETSON_MARK.exists() and "CUDA" not in found:
            raise Advice(f"{found}: to use this Jetson's GPU, install its onnxruntime-gpu wheel (docs/jetson.md).")
        return found

    def check_settings(self) -> str:
        """A file that can't be read at all has stopped the command by now."""
        relay = self.settings.relay
        if not Endpoint.parse(self.settings.bind).is_local and not self.settings.bus.keys:
            raise DoorsightError(f"{self.settings.bind} is open to the network: set keys under [bus].")
        if relay.pin is not None and relay.active_high is None:
            raise DoorsightError("The relay's polarity is not set: set active_high under [relay].")
        if relay.pin is not None and PI_CONFIG.exists() and b"\ndtparam=strict_gpiod" not in PI_CONFIG.read_bytes():
            raise Advice(f"A crash could leave the lock open: add dtparam=strict_gpiod to {PI_CONFIG}, and reboot.")
        return "valid"

    def check_bundle(self) -> str:
        from doorsight.edge.bundle.format import load_bundle
        from doorsight.edge.bundle.store import Accepted, BundleStore

        if not self.bundle_path:
            raise Advice("No bundle was checked: name one, as in doorsight doctor door.bundle.")
        bundle = load_bundle(self.bundle_path, trusted_key=self.settings.trusted_key)
        store = BundleStore(self.settings.state_folder, self.settings.trusted_key)
        store.refuse_older(self.bundle_path, Accepted.of(bundle.id, bundle.manifest, self.bundle_path))
        provider = _probe(MODEL_PROBE, str(self.bundle_path.absolute()))
        found = f"{bundle.id}, {len(bundle.classifier.people)} enrolled, runs on {provider}"
        if not bundle.models.liveness:
            raise Advice(f"{found}, but can't check liveness, so the relay won't open: train it with liveness.")
        return found

    def check_camera(self) -> str:
        if self.ask_door and (status := self._running_door()):  # it holds the camera, so take its word
            if status.camera != "ok" or status.problems:
                raise DoorsightError(" ".join([f"The running door's camera is {status.camera}.", *status.problems]))
            if status.liveness_note:
                raise Advice(f"The relay won't open, as liveness is unchecked: {status.liveness_note}")
            return f"in use by the running door, at {status.fps:.0f} fps on {status.provider}"
        if self.settings.camera.source is None:
            raise Advice("No camera was checked: give --camera, or set source under [camera].")
        return self._try_camera()

    def check_keys(self) -> str:
        path = self.settings.bus.keys
        if not path:
            raise Advice("Events are not encrypted, so no relay will act on them: run `doorsight keys`.")
        door = load_keys(path, "door")
        clients = [file for file in (self.settings.relay.keys, self.settings.mqtt.keys) if file]
        for file in clients:
            if load_keys(file, "client").public not in door.peers.values():
                raise DoorsightError(f"This door does not know {file}: copy both from one `doorsight keys` folder.")
        if not (trusted := self.settings.trusted_key):
            raise Advice("Any bundle is accepted: set trusted_key to signing.pub, and train with --sign.")
        if (secret := trusted.with_name("signing.key")).exists():
            raise Advice(f"Whoever takes this board could sign bundles: move {secret} to the workstation.")
        return f"door {door.name}, for {', '.join(door.peers) or 'no client'}; only signed bundles"

    def check_clock(self) -> str:
        now = time.strftime("%Y-%m-%d %H:%M %Z")
        if WallClock(trusted=self.settings.relay.trust_clock).check():
            return now
        problem = f"The clock ({now}) is not synchronized"
        remedy = "run sudo timedatectl set-ntp true, or set trust_clock under [relay]."
        if any(rule.hours or rule.until for rule in self.settings.relay.allow):
            raise DoorsightError(f"{problem}, so rules with hours or an end date admit nobody: {remedy}")
        raise Advice(f"{problem}, so the times of events may be wrong: {remedy}")

    def check_disk(self) -> str:
        if not (state := self.settings.state_folder):
            return "nothing is kept without a live camera or a state folder"
        existing = next(folder for folder in (state.absolute(), *state.absolute().parents) if folder.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
            raise DoorsightError(f"This user can't write to {existing}: use sudo, or choose another state folder.")
        free = shutil.disk_usage(existing).free // 10**6
        if free < MIN_FREE_MB:
            raise DoorsightError(f"Only {free} MB are free in {existing}, and a full disk admits nobody: make room.")
        return f"{free:,} MB free for {state}"

    def _running_door(self) -> Status | None:
        """The status of a daemon that runs with these settings, asked with the listen.client beside its keys."""
        endpoint, keys = Endpoint.parse(self.settings.bind), self.settings.bus.keys
        client = keys.with_name("listen.client") if keys else None
        if not (endpoint.port or endpoint.path) or (client and not client.exists()):
            return None
        address = str(replace(endpoint, host="127.0.0.1") if endpoint.host in ("*", "0.0.0.0") else endpoint)
        with Subscriber(f"{load_keys(keys, 'door').name}={address}" if keys else address, keys=client) as subscriber:
            while message := subscriber.receive(1.0):
                if isinstance(message, Status):
                    return message
        return None

    def _try_camera(self) -> str:
        from doorsight.edge.cameras.sources import open_camera

        shapes: list[tuple[int, ...]] = []
        deadline = time.monotonic() + self.settings.camera.timeout + CAMERA_SECONDS
        with closing(open_camera(self.settings.camera)) as camera:
            for frame in camera:
                if frame:
                    shapes.append((picture := frame.image).shape)
                if camera.problem:
                    raise DoorsightError(camera.problem)
                if len(shapes) == CAMERA_FRAMES or time.monotonic() > deadline:
                    break
        if not shapes:
            raise DoorsightError("The camera gives no picture: check its cable or network.")
        found = f"{shapes[-1][1]}x{shapes[-1][0]}"
        if picture.mean() < 15:
            raise Advice(f"The picture ({found}) is nearly black: uncover the lens, or add light.")
        return found


def _probe(code: str, *arguments: str) -> str:
    """Run Python code in a process of its own, since some ARM builds abort in native code."""
    command = [sys.executable, "-c", code, *arguments]
    # Python looks for modules in its working folder first, and under sudo that must not be just any folder.
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=sys.prefix)
    if result.returncode:
        said = result.stderr.strip().rpartition("\n")[2]
        cause = signal.strsignal(-result.returncode) if result.returncode < 0 else said
        raise DoorsightError(f"onnxruntime or OpenCV fails on this machine ({cause}): install another version of it.")
    return result.stdout.strip().rpartition("\n")[2]
