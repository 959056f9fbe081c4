"""How fast a bundle runs on this machine: its networks' variants, each stage, the frame rate and the time to decide."""

import platform
import time
from collections.abc import Iterator
from contextlib import closing

import cv2
import msgspec
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.bundle.format import Bundle
from doorsight.edge.cameras.frame import BrokenFrame, CameraError, Frame, Frames
from doorsight.edge.cameras.sources import Camera, RecordedCamera, open_camera
from doorsight.edge.liveness.minifasnet import network_odds
from doorsight.edge.settings import Settings
from doorsight.edge.text import printable
from doorsight.edge.vision.autotune import choose, variants_of
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.runtime import ONNXRUNTIME_VERSION
from doorsight.edge.watch.pipeline import Pipeline

FPS = 30
FEWEST_SAMPLES = 2  # that can show a face to be live
# Ellipses: the center's offset, the half axes and the color. The detector takes them for a face.
DRAWN_FACE = (
    ((0, 150), (110, 90), (90, 50, 40)),
    ((0, -12), (50, 58), (30, 35, 45)),
    ((0, 0), (42, 54), (130, 155, 205)),
    *(((x, -20), (11, 2), (40, 50, 70)) for x in (-18, 18)),
    *(((x, -10), (9, 4), (215, 220, 225)) for x in (-18, 18)),
    *(((x, -10), (4, 4), (30, 30, 40)) for x in (-18, 18)),
    ((0, 12), (8, 3), (90, 110, 160)),
    ((0, 28), (15, 4), (80, 80, 160)),
)


class Timed(msgspec.Struct):
    """A decision, counted from the first frame in which its face was in view."""

    type: str
    person: str | None
    frames: int
    compute_ms: float


class Measurement(msgspec.Struct):
    machine: str
    provider: str
    threads: int
    forms_ms: dict[str, dict[str, float]]  # by network, the fastest first, on one thread
    stages_ms: dict[str, float]  # a call
    size: tuple[int, int]
    frames: int
    frames_per_second: float  # that it could keep up with
    slowest_frame_ms: float
    decisions: list[Timed]
    estimated_recognition_ms: float | None  # from the stage times, where no one was recognized


def measure(bundle: Bundle, settings: Settings, seconds: float) -> Measurement:
    """Watch up to `seconds` of the settings' camera, or of a drawn visitor if they name none. Nothing is published."""
    cv2.setNumThreads(1)  # as in the daemon
    if settings.camera.source is None:
        camera: Camera = RecordedCamera(_drawn_visit())
    else:
        camera = open_camera(settings.camera, threads=settings.threads)
    graphs = bundle.models.graphs
    variants = {role: choose(graphs, role) for role in graphs if variants_of(graphs, role)}
    networks = Networks(bundle.models, settings.threads)
    pipeline = Pipeline(networks, bundle.classifier, settings.watch)
    with closing(camera):
        size, costs, decisions = _watch(camera, pipeline, seconds)

    stages = {stage: pipeline.stage_seconds[stage] / calls for stage, calls in pipeline.stage_calls.items() if calls}
    if networks.liveness and "liveness" not in stages:  # The pipeline examines only a face that matches someone.
        stages["liveness"] = _liveness_seconds(networks)
    is_recognized = any(decision.type == "recognized" for decision in decisions)
    look = sum(stages.get(stage, 0) for stage in ("motion", "follow", "embed", "classify", "liveness"))
    estimate = stages.get("detect", 0) + look * (FEWEST_SAMPLES if networks.liveness else 1)
    return Measurement(
        f"{platform.machine()}, onnxruntime {ONNXRUNTIME_VERSION}, OpenCV {cv2.__version__}",
        networks.provider,
        settings.threads,
        {role: {variant: _ms(taken) for variant, taken in times.items()} for role, times in variants.items()},
        {stage: _ms(taken) for stage, taken in stages.items()},
        size,
        len(costs),
        round(len(costs) / sum(costs), 1),
        _ms(max(costs)),
        decisions,
        _ms(estimate) if "embed" in stages and not is_recognized else None,
    )


def describe(result: Measurement) -> Iterator[str]:
    yield f"Machine     {result.machine}; {result.provider}; threads: {result.threads}"
    for role, times in result.forms_ms.items():
        yield f"Forms       {role}: " + ", ".join(f"{variant} {taken:.1f} ms" for variant, taken in times.items())
    for stage, taken in result.stages_ms.items():
        yield f"Stage       {stage:<9}{taken:8.2f} ms a call"
    yield (
        f"Frame rate  up to {result.frames_per_second:.0f} a second, over {result.frames} frames of "
        f"{result.size[0]}x{result.size[1]}; the slowest took {result.slowest_frame_ms:.0f} ms"
    )
    for decision in result.decisions:
        what = f"{decision.type} {printable(decision.person or '')}".strip()
        yield f"Decision    {what}, after {decision.frames} frames and {decision.compute_ms:.0f} ms of computing"
    if result.estimated_recognition_ms is not None:
        yield (
            f"Estimate    recognizing someone takes at least {result.estimated_recognition_ms:.0f} ms of computing, "
            "by the stage times; to measure it, give --camera and let an enrolled person walk up"
        )
    elif "embed" not in result.stages_ms:
        yield "No face was seen, so these are the times of an empty scene."


def drawn_visitor(shift: int = 0) -> Image:
    picture = np.full((480, 640, 3), (150, 130, 110), np.uint8)
    picture[:, ::80] = 90  # a fence
    picture[300:] = (70, 110, 90)  # the ground
    for (x, y), axes, color in DRAWN_FACE:
        cv2.ellipse(picture, (320 + x + shift, 220 + y), axes, 0, 0, 360, color, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(picture, (0, 0), 1.2)


def _drawn_visit() -> Frames:
    sway = [drawn_visitor(shift) for shift in (0, 2, 5, 7, 9, 7, 5, 2)]  # Drawing is not to be timed.
    return (Frame(index / FPS, sway[index % len(sway)]) for index in range(4 * FPS))


def _watch(camera: Camera, pipeline: Pipeline, seconds: float) -> tuple[tuple[int, int], list[float], list[Timed]]:
    """The frames' size, the seconds that each took, and the decisions."""
    costs: list[float] = []
    first_seen: dict[int, int] = {}  # the index of a frame, by track
    waiting_since: int | None = None  # the frame since which a face at the door has had no number
    decisions = []
    size = (0, 0)
    first_frame_time = None
    opened = time.perf_counter()
    start = opened
    for frame in camera:
        if frame is None:
            if time.perf_counter() - opened > seconds:
                break
            continue
        # Decoding a recording is work. Opening it is not, and nor is waiting for a live camera.
        if first_frame_time is None or not isinstance(camera, RecordedCamera):
            start = time.perf_counter()
        try:
            new_decisions = pipeline.step(frame)
            if first_frame_time is None:
                height, width = frame.image.shape[:2]
                size = (width, height)
                first_frame_time = frame.time
        except BrokenFrame:
            continue
        costs.append(time.perf_counter() - start)
        index = len(costs) - 1
        tracks = [seen.track for seen in pipeline.in_view if seen.track]
        tracks += [decision.track for decision in new_decisions]
        for track in tracks:
            first_seen.setdefault(track, index if waiting_since is None else waiting_since)
        if all(seen.track or seen.ignored for seen in pipeline.in_view):
            waiting_since = None
        elif waiting_since is None:
            waiting_since = index
        for decision in new_decisions:
            spent = costs[first_seen[decision.track] :]
            decisions.append(Timed(decision.type, decision.person, len(spent), _ms(sum(spent))))
        if frame.time - first_frame_time >= seconds:
            break
        start = time.perf_counter()
    if not costs:
        raise CameraError(camera.problem or "The camera gave no frame: check it with `doorsight doctor`.")
    return size, costs, decisions


def _liveness_seconds(networks: Networks) -> float:
    picture = drawn_visitor()
    runs = 10
    start = time.perf_counter()
    for _ in range(runs):
        network_odds(networks, picture, (280, 165, 84, 110))
    return (time.perf_counter() - start) / runs


def _ms(seconds: float) -> float:
    return round(1000 * seconds, 3)
