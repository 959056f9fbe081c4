"""Checks of a door's set-up. Each returns what it found, or raises a sentence that says what to fix.

They import native libraries late: on some boards that import is what fails.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from doorsight.edge.access import Policy
from doorsight.edge.bus.keys import load_keys, shared_keys_warning
from doorsight.edge.bus.protocol import Endpoint
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Status
from doorsight.edge.relay.rules import checked_rules, leftover
from doorsight.edge.schedule import WallClock
from doorsight.edge.settings import Settings, door_settings
from doorsight.edge.system.files import optional_path
from doorsight.edge.tools import chain

if TYPE_CHECKING:
    from doorsight.edge.bundle.format import Manifest

CHECKS = ("runtime", "settings", "bundle", "camera", "keys", "clock", "disk", "door", "relay")
ONLY_ON_REQUEST = ("mqtt",)  # The settings do not say whether a bridge is meant to run.
INSTALLED_SETTINGS = Path("/etc/doorsight/doorsight.toml")
JETSON_MARK = Path("/etc/nv_tegra_release")
PI_CONFIG = Path("/boot/firmware/config.txt")
MIN_FREE_MB = 50
CAMERA_SECONDS = 10.0  # from the first picture on
FIRST_PICTURE_SECONDS = 35.0  # by when a camera has named its own problem
UNSYNCHRONIZED = "The clock is not synchronized"  # as a door's status begins to say it
CAMERA_FRAMES = 15
NEARLY_BLACK = 15  # a picture's mean, of 255

RUNTIME_PROBE = """
import doorsight.edge.vision, cv2, zmq, onnxruntime
print(f"onnxruntime {onnxruntime.__version__} with {', '.join(onnxruntime.get_available_providers())}")
"""
STREAM_PROBE = """
from doorsight.edge.tools.trial_stream import watch_trial_stream
print(watch_trial_stream())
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


def doctor(
    bundle: Path | str | None = None,
    *,
    config: Path | str | None = None,
    camera: str | None = None,
    state: Path | str | None = None,
    only: Sequence[str] = (),
) -> Iterator[Finding]:
    """Check that a member would get in. Without arguments it checks the installed service, if there is one."""
    known_checks = CHECKS + ONLY_ON_REQUEST
    for name in only:
        if name not in known_checks:
            raise DoorsightError(f"There is no check {name!r}: choose from {', '.join(known_checks)}.")
    names_a_door = bundle or config or camera or state
    needs_settings = set(only) != {"runtime"}
    if needs_settings and not names_a_door and INSTALLED_SETTINGS.parent.is_dir():
        config = INSTALLED_SETTINGS
        bundle = INSTALLED_SETTINGS.with_name("door.bundle")
    settings = door_settings(config, camera=camera, state=state)
    examiner = Doctor(settings, optional_path(bundle), ask_door=camera is None, expects_door=bool(config or not camera))
    return examiner.examine(only or CHECKS)


@dataclass
class Doctor:
    settings: Settings
    bundle_path: Path | None
    ask_door: bool  # whether a running daemon may speak for the camera
    expects_door: bool = True  # false while only a camera is being tried
    _told: list[str] = field(default_factory=list)  # problems that an earlier check has failed for

    def examine(self, names: Iterable[str]) -> Iterator[Finding]:
        for name in names:
            check: Callable[[], str] = getattr(self, f"check_{name}")
            try:
                yield Finding(name, "ok", check())
            except Advice as advice:
                yield Finding(name, "warn", str(advice))
            except (DoorsightError, OSError) as error:
                yield Finding(name, "FAIL", str(error))
                if name == "runtime":  # The other checks would crash on the same import.
                    return

    def check_runtime(self) -> str:
        found = f"{_probe(RUNTIME_PROBE)}; {_probe(STREAM_PROBE, libraries='PyAV')}"
        if JETSON_MARK.exists() and "CUDA" not in found:
            raise Advice(f"{found}: to use this Jetson's GPU, install onnxruntime-gpu (docs/reference/boards.md).")
        return found

    def check_settings(self) -> str:
        """A file that can't be read at all has stopped the command by now."""
        relay = self.settings.relay
        if not Endpoint.parse(self.settings.bind).is_local and not self.settings.bus.keys:
            raise DoorsightError(f"{self.settings.bind} is open to the network: set keys under [bus].")
        checked_rules(relay.allow)
        if relay.pin is not None and relay.active_high is None:
            raise DoorsightError("The relay's polarity is not set: set active_high under [relay].")
        if relay.pin is not None and PI_CONFIG.exists() and b"\ndtparam=strict_gpiod" not in PI_CONFIG.read_bytes():
            raise Advice(f"A crash could leave the lock open: add dtparam=strict_gpiod to {PI_CONFIG}, and reboot.")
        return "valid"

    def check_bundle(self) -> str:
        from doorsight.edge.bundle.format import load_bundle
        from doorsight.edge.bundle.store import Accepted, BundleStore
        from doorsight.edge.vision.models import missing_liveness

        path = self._bundle_in_force()
        if not path:
            raise Advice("No bundle was checked: name one, as in doorsight doctor door.bundle.")
        bundle = load_bundle(path, trusted_key=self.settings.trusted_key)
        store = BundleStore(self.settings.state_folder, self.settings.trusted_key)
        store.refuse_older(path, Accepted.of(bundle.id, bundle.manifest, path))
        provider = _probe(MODEL_PROBE, str(path.absolute()))
        found = f"{bundle.id}, {len(bundle.manifest.people)} enrolled, runs on {provider}"
        if not bundle.models.liveness:
            raise Advice(f"{found}, but can't check liveness, so the relay won't open: train it with liveness.")
        missing = missing_liveness(bundle.models.graphs)
        if missing:
            raise Advice(f"{found}. {missing}")
        return found

    def check_camera(self) -> str:
        status = self._status if self.ask_door else None
        if status:  # A running door holds the camera, so its word must do.
            if status.camera != "ok":
                others = [problem for problem in status.problems if UNSYNCHRONIZED not in problem]
                self._fail_for([f"The running door's camera is {status.camera}.", *others])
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
            if not chain.know_each_other(path, file):
                raise DoorsightError(
                    f"This door and {file} do not know each other: copy both from one `doorsight keys` folder."
                )
        shared = door.shared_clients()
        if shared:
            raise Advice(shared_keys_warning(shared))
        trusted = self.settings.trusted_key
        if not trusted:
            raise Advice("Any bundle is accepted: set trusted_key to signing.pub, and train with --sign.")
        secret = trusted.with_name("signing.key")
        if secret.exists():
            raise Advice(f"Whoever takes this board could sign bundles: move {secret} to the workstation.")
        return f"door {door.name}, for {', '.join(door.peers) or 'no client'}; only signed bundles"

    def check_clock(self) -> str:
        now = time.strftime("%Y-%m-%d %H:%M %Z")
        if WallClock(trusted=self.settings.is_clock_trusted).check():
            return now
        problem = f"The clock ({now}) is not synchronized"
        remedy = "run sudo timedatectl set-ntp true, or set trust_clock."
        if self._access and self._access.needs_clock:
            self._told.append(UNSYNCHRONIZED)
            raise DoorsightError(f"{problem}, so rules with hours or an end date admit nobody: {remedy}")
        raise Advice(f"{problem}, so the times of events may be wrong: {remedy}")

    def check_disk(self) -> str:
        state = self.settings.state_folder
        if not state:
            return "nothing is kept without a live camera or a state folder"
        existing = next(folder for folder in (state.absolute(), *state.absolute().parents) if folder.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
            raise DoorsightError(f"This user can't write to {existing}: use sudo, or choose another state folder.")
        free = shutil.disk_usage(existing).free // 10**6
        if free < MIN_FREE_MB:
            raise DoorsightError(f"Only {free} MB are free in {existing}, and a full disk admits nobody: make room.")
        return f"{free:,} MB free for {state}"

    def check_door(self) -> str:
        status = self._status
        if not status:
            problem = f"No door runs on {self.settings.bind}"
            if not self.expects_door or (self.settings.relay.keys and not self.settings.bus.keys):
                raise Advice(f"{problem}, which is right only if it is yet to start, or is on another machine.")
            raise DoorsightError(f"{problem}, so nobody gets in: start it, and read its log if it does not stay up.")
        self._fail_for(status.problems)
        if self._bundle and self._bundle[0] != status.bundle:
            raise DoorsightError(f"The door runs bundle {status.bundle}, not {self._bundle[0]}: deploy that one.")
        return f"{status.door} runs bundle {status.bundle}"

    def check_relay(self) -> str:
        relay = self.settings.relay
        if not relay.has_lock:
            if self._status and self._status.relays:
                return f"{', '.join(self._status.relays)} reports from elsewhere: check its rules with doctor there"
            raise Advice("No relay is set up, so no lock opens: set pin or command under [relay].")
        people = self._bundle[1].people if self._bundle else None
        for status in chain.check_relay(relay, people):
            self._fail_for(status.problems)
            if status.liveness_note:
                raise DoorsightError(f"The relay won't open, as liveness is unchecked: {status.liveness_note}")
            if status.recording and not relay.recordings:
                raise DoorsightError(
                    f"{status.door} plays a file or is being aimed, so the relay won't open: end that."
                )
        if people is None:
            raise Advice("The relay works, but the names in its rules were not checked: name a bundle.")
        left_out = [name for name in people if not any(rule.covers(name) for rule in relay.allow)]
        if left_out:
            raise Advice(
                f"The relay works, but no rule lets in {len(left_out)} of the enrolled, such as {left_out[0]}."
            )
        rules = "; ".join(leftover(relay.allow))
        policy = self._access or Policy()
        if rules and (policy.default or any(keyholder.rules for keyholder in policy.keyholders.values())):
            raise Advice(
                f"The relay works, but its own rules limit access.csv further ({rules}): "
                "move them there, and leave only everyone = true."
            )
        holds = f"follows its door, and holds {'the lock' if relay.pin is None else f'pin {relay.pin}'} shut"
        return f"{holds}; by its own rules it opens only for {rules}" if rules else holds

    def check_mqtt(self) -> str:
        from doorsight.edge.mqtt.bridge import check_bridge

        check_bridge(self.settings.mqtt)
        return f"statuses reach the broker at {self.settings.mqtt.host}"

    def _fail_for(self, problems: Iterable[str]) -> None:
        """Several checks see the door's problems, and each of those fails only the first."""
        new = [problem for problem in problems if not any(told in problem for told in self._told)]
        self._told += new
        if new:
            raise DoorsightError(" ".join(new))

    @cached_property
    def _status(self) -> Status | None:
        return chain.door_status(self.settings)

    @cached_property
    def _bundle(self) -> tuple[str, "Manifest"] | None:
        """The id and the manifest, if they can be read."""
        from doorsight.edge.bundle.format import read_manifest

        with suppress(DoorsightError):
            path = self._bundle_in_force()
            if path:
                return read_manifest(path)
        return None

    @property
    def _access(self) -> Policy | None:
        return self._bundle[1].policy if self._bundle else None

    def _bundle_in_force(self) -> Path | None:
        """The file that was named, unless the door has since been handed a later bundle in its place."""
        from doorsight.edge.bundle.format import read_manifest
        from doorsight.edge.bundle.store import Accepted, BundleStore

        path = self.bundle_path
        if not path:
            return None
        store = BundleStore(self.settings.state_folder, self.settings.trusted_key)
        try:
            store.refuse_older(path, Accepted.of(*read_manifest(path), path))
        except DoorsightError as error:
            if store.is_superseded(path, error):
                return store.fallback(path) or path
        return path

    def _try_camera(self) -> str:
        from doorsight.edge.cameras.sources import open_camera

        brightness: list[float] = []  # of each frame
        deadline = time.monotonic() + 2 * self.settings.camera.timeout + FIRST_PICTURE_SECONDS
        with closing(open_camera(self.settings.camera)) as camera:
            for frame in camera:
                if frame:
                    deadline = min(deadline, time.monotonic() + CAMERA_SECONDS)
                    height, width = frame.image.shape[:2]
                    brightness.append(float(frame.image.mean()))
                if camera.problem:
                    raise DoorsightError(camera.problem)
                if len(brightness) == CAMERA_FRAMES or time.monotonic() > deadline:
                    break
        if not brightness:
            raise DoorsightError("The camera gives no picture: check its cable or network.")
        misfit = self.settings.watch.misfit(height, width)
        if misfit:
            raise DoorsightError(misfit)
        if max(brightness) < NEARLY_BLACK:
            raise DoorsightError(f"The picture ({width}x{height}) is nearly black: uncover the lens, or add light.")
        return f"{width}x{height}"


def _probe(code: str, *arguments: str, libraries: str = "onnxruntime or OpenCV") -> str:
    """Run Python code in a process of its own, since some ARM builds abort in native code."""
    command = [sys.executable, "-c", code, *arguments]
    # Python looks for modules in its working folder first, and under sudo that must not be just any folder.
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=sys.prefix)
    if result.returncode:
        said = result.stderr.strip().rpartition("\n")[2]
        cause = signal.strsignal(-result.returncode) if result.returncode < 0 else said
        raise DoorsightError(f"{libraries} fails on this machine ({cause}): install another version of it.")
    return result.stdout.strip().rpartition("\n")[2]
