"""What the daemon costs: time to start, memory with 1,000 people, frames lost to a reload, and CPU while idle."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.endurance.rig import Rig, Site
from benchmarks.speed.arena import Arena
from doorsight.edge.arrays import unit_rows
from doorsight.edge.recognition.classifier import Classifier
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.fit import fit
from doorsight.trainer.types import Enrolled, LearningSettings
from tests.support.bundles import write_next_bundle
from tests.support.cameras import BoardCamera, RtspCamera
from tests.support.clients import scrape
from tests.support.footage import described, first_frame
from tests.support.programs import Program, doorsight, ffmpeg, require

STARTS = 15
PEOPLE = 1000
RELOADS = 20
WATCH_SECONDS = 10
WALL = ("-vf", "crop=192:144:0:0,scale=640:480")
BARE_IMPORTS = "import numpy, cv2, onnxruntime, sys; print('ended', flush=True); sys.stdin.read()"


def start(arena: Arena) -> None:
    """A video of one frame ends, and says so, as soon as that frame has been processed."""
    rig = arena.door
    empty, face = rig.folder / "one-empty.mkv", rig.folder / "one-face.mkv"
    for video, options in ((empty, WALL), (face, ())):
        subprocess.run(ffmpeg("-i", rig.clips["a"][1], *options, "-frames:v", 1, video), check=True)
    run = doorsight("run", rig.bundle, "--bind", "tcp://127.0.0.1:*", "--json", "--camera")
    commands = {
        "importing numpy, cv2 and onnxruntime": [sys.executable, "-c", BARE_IMPORTS],
        "`run`, to an empty first frame": [*run, str(empty)],
        "`run`, to a first frame with a face": [*run, str(face)],
        "the same with keys, signature, journal and metrics": [*run, str(face), "--config", str(Site(rig).config)],
    }
    times = np.array([[_seconds_until("ended", command) for command in commands.values()] for _ in range(STARTS)])
    typical = 1000 * np.median(times, axis=0)
    rows = (
        [name, *(f"{ms:.0f} ({ms / bare:.1f}x)" for ms, bare in zip(row, typical[0], strict=True))]
        for name, row in zip(commands, typical, strict=True)
    )
    print_table("Milliseconds from the start", ["", "On the clock", "CPU time"], rows)


def footprint(arena: Arena) -> None:
    print("\n### Memory, reloads and idling\n")
    for result in _footprint(arena.door):
        print(f"- {result}", flush=True)


def _footprint(rig: Rig) -> Iterator[str]:
    site = Site(rig)
    crowd, few, bundle = _crowd(rig), rig.classifier, site.folder / "crowd.bundle"
    camera = BoardCamera(site.folder, "picamera")
    command = doorsight("run", bundle, "--config", site.config, "--json", "--camera")

    def export(classifier: Classifier) -> str:
        return write_next_bundle(bundle, rig.models, classifier, sign_key=rig.keys / "signing.key")

    def peak_memory(name: str, *source: str) -> str:
        export(crowd)
        with Program([*command, *source]) as daemon:
            daemon.expect(type="recognized")
            time.sleep(3)
            peak = daemon.usage().peak_megabytes
            daemon.expect(bundle=export(crowd))
            after = daemon.usage().peak_megabytes
        return f"Peak memory, {PEOPLE:,} people, {name}: {peak:.0f} MB, or {after:.0f} MB with a reload."

    for size in ("640x480", "1920x1080"):
        video = looped(rig, site.folder / f"{size}.mkv", "-s", size)
        yield peak_memory(f"{size} H.264", str(video), "--realtime")
        with RtspCamera(site.folder).showing(video) as url:
            yield peak_memory(f"{size} over RTSP", url)

    # An empty scene, where the loop itself drops no frame, and as long again without reloads for comparison.
    wall = looped(rig, site.folder / "wall.mkv", *WALL)
    with Program([*command, str(wall), "--realtime"]) as daemon:
        daemon.expect(camera="ok")
        time.sleep(3)
        totals = np.zeros((2, 2))
        for round_ in range(RELOADS):
            for reloads in (0, 1):
                before = _frame_counts(site)
                if reloads:
                    daemon.expect(bundle=export(few if round_ % 2 else crowd))
                time.sleep(0.5 if reloads else 1)
                totals[reloads] += _frame_counts(site) - before
    yield (
        f"{RELOADS} reloads between 3 and {PEOPLE:,} people, at 30 fps: {totals[1, 1]:.0f} of {totals[1].sum():.0f} "
        f"frames dropped, and {totals[0, 1]:.0f} of {totals[0].sum():.0f} between the reloads."
    )

    for scene_name, source in (("an empty 640x480 scene", [str(wall), "--realtime"]), ("no camera", ["picamera"])):
        shares = []
        for threads in ("1", "4"):
            with Program([*command, *source, "--threads", threads], {"PATH": camera.path}) as daemon:
                daemon.expect(type="status")
                time.sleep(3)
                used = daemon.usage().cpu_seconds
                time.sleep(WATCH_SECONDS)
                shares.append((daemon.usage().cpu_seconds - used) / WATCH_SECONDS)
        yield f"Idle, {scene_name}: {shares[0]:.1%} of a core with one thread, {shares[1]:.1%} with four."


def looped(rig: Rig, path: Path, *options: str) -> Path:
    once = path.with_stem(f"{path.stem}-once")
    encoding = ("-pix_fmt", "yuv420p", "-preset", "veryfast", "-bf", 0)  # no reordered frames, as from a camera
    subprocess.run(ffmpeg("-i", rig.clips["a"][1], *options, *encoding, once), check=True)
    subprocess.run(ffmpeg("-stream_loop", 150, "-i", once, "-c", "copy", path), check=True)
    return path


def _seconds_until(word: str, command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU, until a program prints the word."""
    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as process:
        require(process.stdout and any(word in line for line in process.stdout), f"{command} works")
        nanoseconds = Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]
        return time.perf_counter() - began, int(nanoseconds) / 1e9


def _frame_counts(site: Site) -> np.ndarray:
    samples = scrape(site.metrics_port)
    return np.array([samples["doorsight_frames_total"], samples["doorsight_frames_dropped_total"]])


def _crowd(rig: Rig) -> Classifier:
    """One real person among synthetic ones, whose features are the real ones' turned at random."""
    real = described(rig.networks, first_frame(rig.clips["a"][0]))
    chance = np.random.default_rng(0)
    others = [unit_rows(real[:, chance.permutation(real.shape[1])]) for _ in range(PEOPLE - 1)]
    names = ["a", *(f"person {number}" for number in range(1, PEOPLE))]
    enrolled = Enrolled(names, np.arange(PEOPLE), np.stack([real, *others]))
    return fit(enrolled, None, prior_for(rig.networks.extractor), LearningSettings()).classifier
