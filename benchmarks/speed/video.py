"""The daemon on video: with people in view, and on an empty scene."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2

from benchmarks.common import print_table
from benchmarks.speed.arena import OPENCVS, OURS, SECONDS, Arena, best
from benchmarks.speed.pictures import SIZES, Size, named
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.media.images import read_image
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.footage import FPS, clips_by_person, first_frame, read_clip
from tests.support.video_scenes import lineup, write_video

APPROACH, EMPTY = 2 * FPS, 10 * FPS  # frames
CROWDS = (1, 5)
PORTRAIT_VIDEOS = 3  # of each kind
PEER_COLUMNS = ("OpenCV, every frame", "Every third frame")


class Kind(NamedTuple):
    labels: tuple[str, str, int]
    videos: list[Path]
    bundle: Path  # that knows their people


def video(arena: Arena) -> None:
    costs: list[list[object]] = []
    for labels, videos, enrolled in [*_portraits(arena), *_clips(arena)]:
        watching = {"enrolled": enrolled, "strangers": arena.bundle}
        commands = {who: arena.ours("watch", bundle, 1, *videos) for who, bundle in watching.items()}
        commands |= {f"decode {every}": arena.opencv("decode", every, *videos) for every in (1, 3)}
        results = arena.race(commands | arena.opencvs("sample", *videos))
        seconds = {name: fmean(map(SECONDS, best(rounds))) for name, rounds in results.items()}
        ours = [seconds[who] for who in watching]
        costs.append([*labels, *(_per_second(cost, APPROACH) for cost in ours), *_peers(seconds, APPROACH, max(ours))])

    kinds = ["Video", "Size", "Faces"]
    print_table("CPU ms per second of video, and ratios to our dearer case", [*kinds, *watching, *PEER_COLUMNS], costs)


def empty(arena: Arena) -> None:
    def row(size: Size) -> list[object]:
        room = write_video(arena.folder / "empty.mkv", arena.pictures.empty(EMPTY, size), size)
        commands = {OURS: arena.ours("watch", arena.bundle, 1, room)}
        commands |= {f"decode {every}": arena.opencv("decode", every, room) for every in (1, 0, 3)}
        results = arena.race(commands | arena.opencvs("sample", room))
        seconds = {name: best(rounds)[0]["seconds"] for name, rounds in results.items()}
        ours, *decoding = (seconds[name] for name in (OURS, "decode 1", "decode 0"))
        beside = (f"{_per_second(cost, EMPTY)} ({ours / cost - 1:+.0%})" for cost in decoding)
        noticed = [_frames_to_notice(arena, size, arrival) for arrival in (10, 11, 12)]
        peers = _peers(seconds, EMPTY, ours)
        return [named(size), _per_second(ours, EMPTY), *beside, *peers, f"{min(noticed)} to {max(noticed)}"]

    header = ["Size", OURS, "Decoding alone", "Without color conversion", *PEER_COLUMNS, "Frames to notice a face"]
    print_table("CPU ms per second of an empty scene", header, map(row, SIZES))


def clip_bundle(arena: Arena, name: str) -> Path:
    """The usual gallery, and each person of the clips from one frame."""
    people = arena.more_people(name)
    for person, paths in clips_by_person(arena.data).items():
        cv2.imwrite(str(people / f"{person}.png"), first_frame(paths[0]))
    return arena.train(people)


def _portraits(arena: Arena) -> Iterator[Kind]:
    people, visitors = arena.more_people("portraits"), arena.pictures.copies("visitors", 5 * PORTRAIT_VIDEOS, 1000)
    photos = [photo.rename(people / f"visitor {photo.name}") for photo in sorted(visitors.iterdir())]
    bundle = arena.train(people)
    for size, crowd in product(SIZES, CROWDS):
        scenes = (arena.pictures.visit(photos[5 * n :][:crowd], APPROACH, size) for n in range(PORTRAIT_VIDEOS))
        videos = [write_video(visitors / f"{size} {crowd} {n}.mkv", scene, size) for n, scene in enumerate(scenes)]
        yield Kind(("Portraits", named(size), crowd), videos, bundle)


def _clips(arena: Arena) -> Iterator[Kind]:
    bundle = clip_bundle(arena, "clips")
    detector = Networks(load_bundle(bundle).models, liveness=False).detector
    assert detector
    clips = (read_clip(paths[-1]) for paths in clips_by_person(arena.data).values())
    visits = [(images + images[::-1])[:APPROACH] for images in clips]
    boxes = (detector.detect(images[0], min_score=0.7).boxes[0] for images in visits)
    centers = [float(box[0] + box[2] / 2) for box in boxes]
    for size, crowd in product(SIZES, CROWDS):
        scenes = (lineup(visits[n : n + crowd], centers[n : n + crowd], size) for n in range(0, len(visits), crowd))
        videos = [write_video(arena.folder / f"{size} {crowd} {n}.mkv", scene, size) for n, scene in enumerate(scenes)]
        yield Kind(("Webcam", named(size), crowd), videos, bundle)


def _per_second(seconds: float, frames: int) -> str:
    return f"{1000 * seconds * FPS / frames:,.0f}"


def _peers(seconds: dict[str, float], frames: int, ours: float) -> list[str]:
    """What a video costs each of `PEER_COLUMNS`, from its decoding and their time for a frame."""
    recipe = min(seconds[name] for name in OPENCVS)
    costs = (seconds[f"decode {every}"] + recipe * frames / every for every in (1, 3))
    return [f"{_per_second(cost, frames)} ({cost / ours:.1f}x)" for cost in costs]


def _frames_to_notice(arena: Arena, size: Size, arrival: int) -> int:
    """How many frames show a head, in an otherwise unchanged room, before it is followed."""
    head = cv2.resize(read_image(min(arena.people.iterdir()))[45:205, 65:185], None, fx=0.6, fy=0.6)
    images = list(arena.pictures.empty(arrival + 10, size))
    for image in images[arrival:]:
        image[size[1] // 4 :, size[0] // 2 :][: head.shape[0], : head.shape[1]] = head
    bundle = load_bundle(arena.bundle)
    pipeline = Pipeline(Networks(bundle.models), bundle.classifier, WatchSettings())
    for index, frame in enumerate(video_frames(write_video(arena.folder / "arrival.mkv", images, size))):
        pipeline.step(frame)
        if pipeline.in_view:
            return index - arrival + 1
    raise RuntimeError(f"The face that entered at {named(size)} was never noticed")
