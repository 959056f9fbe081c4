"""CPU time on video, beside OpenCV's recipe: per second with people in view, on an empty scene, and to an event.

Run as `python -m benchmarks.video`. It needs ffmpeg. Everything runs on one thread, and takes turns on each video.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean

import click
import cv2
import numpy as np

from benchmarks.footage import FPS, clips_by_person, enroll, first_frame, read_clip
from benchmarks.video_scenes import empty_scene, lineup, write_video
from edge.arrays import Image
from edge.cameras.files import video_frames
from edge.classifier import Classifier
from edge.models import Vision
from edge.watch.settings import WatchSettings
from edge.watch.watcher import Watcher
from export.models import prepare_models
from trainer.orl import orl_faces

SIZES = [(640, 480), (1920, 1080)]
APPROACH, EMPTY = 2 * FPS, 10 * FPS  # frames
REPEATS = 3  # of which the fastest counts


@dataclass(frozen=True)
class Run:
    per_second: float  # CPU seconds per second of video
    to_events: float  # CPU seconds from the first frame until everyone is recognized
    recognized: int


def watch(vision: Vision, classifier: Classifier, video: Path) -> Run:
    watcher, recognized, shown = Watcher(vision, classifier, WatchSettings()), 0, 0
    start = last_event = time.process_time()
    for frame in video_frames(video):
        shown += 1
        if news := sum(decision.liveness == "live" for decision in watcher.step(frame)):
            recognized, last_event = recognized + news, time.process_time()
    return Run((time.process_time() - start) * FPS / shown, last_event - start, recognized)


def decode(video: Path, convert_every: int | None) -> float:
    """CPU seconds per second of video, converting every nth frame to color."""
    start, shown = time.process_time(), 0
    for frame in video_frames(video):
        if convert_every and shown % convert_every == 0:
            _ = frame.image
        shown += 1
    return (time.process_time() - start) * FPS / shown


class Peers:
    """The installed OpenCV, and those in other folders."""

    def __init__(self, stack: ExitStack, models: Path, scratch: Path, others: tuple[Path, ...]) -> None:
        command = [sys.executable, "-m", "benchmarks.video_peer", str(models), str(scratch)]
        pipe = subprocess.PIPE
        self._processes = [
            stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | more))
            for more in [{}, *({"PYTHONPATH": str(folder)} for folder in others)]
        ]

    def per_frame(self, video: Path) -> dict[str, float]:
        """CPU seconds, by version."""
        answers = []
        for process in self._processes:
            assert process.stdin and process.stdout
            print(video, file=process.stdin, flush=True)
            answers.append(json.loads(process.stdout.readline()))
        return dict(answers)


def people_rows(vision: Vision, galleries: dict[str, Classifier], videos: list[Path], peers: Peers) -> Iterator[str]:
    recipes, full, third = [], [], []
    runs: dict[str, list[Run]] = {name: [] for name in galleries}
    for video in videos:
        turns = [
            (peers.per_frame(video), {name: watch(vision, gallery, video) for name, gallery in galleries.items()})
            for _ in range(REPEATS)
        ]
        recipes.append({version: min(theirs[version] for theirs, _ in turns) for version in turns[0][0]})
        for name in galleries:
            runs[name].append(min((ours[name] for _, ours in turns), key=lambda run: run.per_second))
        full.append(min(decode(video, 1) for _ in range(REPEATS)))
        third.append(min(decode(video, 3) for _ in range(REPEATS)))
    recipe, version = min((fmean(times[version] for times in recipes), version) for version in recipes[0])
    every, thrifty = fmean(full) + recipe * FPS, fmean(third) + recipe * FPS / 3
    for name, results in runs.items():
        ours, to_events = fmean(run.per_second for run in results), fmean(run.to_events for run in results)
        events = sum(run.recognized for run in results)
        latency = f"{to_events * 1e3:.0f} ms, {to_events / recipe:.1f} frames ({events} events)" if events else ""
        yield (
            f"{name} | {ours * 1e3:.0f} | {every * 1e3:.0f} ({every / ours:.1f}x) | "
            f"{thrifty * 1e3:.0f} ({thrifty / ours:.1f}x) | {version} | {latency}"
        )


def empty_row(vision: Vision, classifier: Classifier, video: Path, peers: Peers) -> str:
    turns = [(watch(vision, classifier, video).per_second, decode(video, None), decode(video, 1)) for _ in range(5)]
    ours, bare, converted = np.min(turns, axis=0)
    every = converted + min(peers.per_frame(video).values()) * FPS
    return (
        f"{ours * 1e3:.0f} | {converted * 1e3:.0f} ({ours / converted - 1:+.0%}) | "
        f"{bare * 1e3:.0f} ({ours / bare - 1:+.0%}) | {every * 1e3:.0f} ({every / ours:.0f}x)"
    )


def frames_to_notice(vision: Vision, classifier: Classifier, video: Path, arrival: int) -> int:
    """How many frames show the face before it is followed."""
    watcher = Watcher(vision, classifier, WatchSettings())
    for index, frame in enumerate(video_frames(video)):
        watcher.step(frame)
        if watcher.in_view:
            return index - arrival + 1
    raise RuntimeError(f"The face in {video} was never noticed")


def entering(room: list[Image], face: Image) -> Iterator[Image]:
    """A head in an otherwise unchanged room: the least that motion has to notice."""
    for image in room:
        image = image.copy()
        top, left = image.shape[0] // 4, image.shape[1] // 2
        image[top : top + face.shape[0], left : left + face.shape[1]] = face
        yield image


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--models", type=click.Path(exists=True, path_type=Path), default="../shared/models")
@click.option("--opencv", type=click.Path(exists=True, path_type=Path), multiple=True, help="Holds another cv2.")
def main(data: Path, models: Path, opencv: tuple[Path, ...]) -> None:
    cv2.setNumThreads(1)
    vision = Vision(prepare_models("sface", cropped=False, liveness=True, folder=models))
    assert vision.detector
    clips = clips_by_person(data)
    others = {name: np.pad(faces[0], ((30, 30), (30, 30), (0, 0))) for name, faces in list(orl_faces().items())[:5]}
    known = enroll(vision, {person: first_frame(paths[0]) for person, paths in clips.items()})
    galleries = {"enrolled": known, "strangers": enroll(vision, others)}
    visits = [(images + images[::-1])[:APPROACH] for images in (read_clip(paths[-1]) for paths in clips.values())]
    boxes = [vision.detector.detect(images[0], min_score=0.7).boxes[0] for images in visits]
    centers = [float(box[0] + box[2] / 2) for box in boxes]
    left, top, width, height = boxes[0].astype(int)
    head = visits[0][0][top - 15 : top + height + 10, left - 10 : left + width + 10]

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        peers = Peers(stack, models, scratch, opencv)
        print("CPU milliseconds per second of video\n")
        print("| Size | Faces | Who | doorsight | OpenCV, every frame | Every third | OpenCV | To the last event |")
        for size in SIZES:
            for count in (1, 5):
                groups = [slice(first, first + count) for first in range(0, len(visits), count)]
                scenes = (lineup(visits[group], centers[group], size) for group in groups)
                videos = [write_video(scratch / f"{size}{count}{n}.mkv", s, size) for n, s in enumerate(scenes)]
                for row in people_rows(vision, galleries, videos, peers):
                    print(f"| {size[0]}x{size[1]} | {count} | {row} |", flush=True)

        print("\n| Empty scene | doorsight | Decoding | Without conversion | OpenCV, every frame | Frames to notice |")
        for size in SIZES:
            frame, rng = cv2.resize(visits[0][0], size), np.random.default_rng(0)
            empty = write_video(scratch / f"{size}.mkv", empty_scene(frame, EMPTY, rng), size)
            room, noticed = list(empty_scene(frame, 20, rng)), []
            for arrival in (10, 11, 12):
                images = chain(room[:arrival], entering(room[arrival:], head))
                video = write_video(scratch / f"{size} arrival {arrival}.mkv", images, size)
                noticed.append(frames_to_notice(vision, known, video, arrival))
            print(f"| {size[0]}x{size[1]} | {empty_row(vision, known, empty, peers)} | {noticed} |", flush=True)


if __name__ == "__main__":
    main()
