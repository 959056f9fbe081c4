"""What the daemon costs: time to start, memory with 1,000 people, frames lost to a reload, and CPU while idle."""

import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.endurance.cameras import BoardCamera
from benchmarks.endurance.clients import scrape
from benchmarks.endurance.programs import Program, doorsight, ffmpeg, require
from benchmarks.endurance.rig import Rig, Site
from benchmarks.footage import first_frame
from edge.arrays import unit_rows
from edge.classifier import Classifier
from export.bundle import write_bundle
from trainer.learning import learn
from trainer.lessons import Enrolled, LearningSettings
from trainer.portrait import describe
from trainer.prior import prior_for

STARTS = 15
PEOPLE = 1000
RELOADS = 20
WATCH_SECONDS = 10


def start_up(rig: Rig) -> Iterator[str]:
    """A video of one frame ends, and says so, as soon as that frame has been processed."""
    video = rig.folder / "one-frame.mkv"
    subprocess.run(ffmpeg("-i", rig.clips["a"][1], "-frames:v", 1, video), check=True)
    plain = doorsight("run", rig.bundle, "--camera", video, "--bind", "tcp://127.0.0.1:*", "--json")
    commands = {
        "importing numpy, cv2 and onnxruntime": [
            sys.executable,
            "-uc",
            "import numpy, cv2, onnxruntime; print('ended')",
        ],
        "`run`": plain,
        "`run` with keys, signature, journal and metrics": [*plain, "--config", str(Site(rig).config)],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(STARTS):
        for name, command in commands.items():
            seconds[name].append(_seconds_until("ended", command))
    base = min(next(iter(seconds.values())))
    for name, times in seconds.items():
        yield f"Start, {name}: {min(times):.3f} s at best ({min(times) / base:.1f}x), median {median(times):.3f} s."


def footprint(rig: Rig) -> Iterator[str]:
    site = Site(rig)
    crowd, few, bundle = _crowd(rig), rig.classifier, site.folder / "crowd.bundle"
    camera = BoardCamera(site.folder, "picamera")
    command = doorsight("run", bundle, "--config", site.config, "--json", "--camera")

    def export(classifier: Classifier) -> str:
        return write_bundle(bundle, rig.models, classifier, sign_key=rig.keys / "signing.key")

    for size in ("640x480", "1920x1080"):
        export(crowd)
        video = site.folder / f"{size}.mkv"
        encoding = ("-s", size, "-pix_fmt", "yuv420p", "-preset", "veryfast", "-frames:v", 900)
        subprocess.run(ffmpeg("-stream_loop", -1, "-i", rig.clips["a"][1], *encoding, video), check=True)
        with Program([*command, str(video), "--realtime"]) as daemon:
            daemon.expect(type="recognized")
            time.sleep(3)
            peak = daemon.usage().peak_megabytes
            daemon.expect(bundle=export(crowd))
            after = daemon.usage().peak_megabytes
        yield f"Peak memory, {PEOPLE:,} people, {size} H.264: {peak:.0f} MB, or {after:.0f} MB with a reload."

    # An empty scene, where the loop itself drops no frame, and as long again without reloads for comparison.
    wall = site.folder / "wall.mkv"
    scene = ("-vf", "crop=192:144:0:0,scale=640:480", "-pix_fmt", "yuv420p", "-frames:v", 9000, "-preset", "ultrafast")
    subprocess.run(ffmpeg("-stream_loop", -1, "-i", rig.clips["a"][1], *scene, wall), check=True)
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


def _seconds_until(word: str, command: list[str]) -> float:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        require(process.stdout and any(word in line for line in process.stdout), f"{command} works")
        return time.perf_counter() - began


def _frame_counts(site: Site) -> np.ndarray:
    samples = scrape(site.metrics_port)
    return np.array([samples["doorsight_frames_total"], samples["doorsight_frames_dropped_total"]])


def _crowd(rig: Rig) -> Classifier:
    """One real person among synthetic ones, whose features are the real ones' turned at random."""
    assert rig.vision.detector
    photo = first_frame(rig.clips["a"][0])
    real = describe(rig.vision, photo, rig.vision.detector.detect(photo, min_score=0.7).landmarks[0])
    chance = np.random.default_rng(0)
    others = [unit_rows(real[:, chance.permutation(real.shape[1])]) for _ in range(PEOPLE - 1)]
    names = ["a", *(f"person {number}" for number in range(1, PEOPLE))]
    enrolled = Enrolled(names, np.arange(PEOPLE), np.stack([real, *others]))
    return learn(enrolled, None, prior_for(rig.vision.extractor), LearningSettings()).classifier
