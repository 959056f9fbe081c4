"""Pictures for timing. The faces are LFW's strangers, on whom nothing was tuned."""

import random
import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import clips_by_person, first_frame
from benchmarks.video_scenes import empty_scene
from edge.arrays import Image

SIZES = ((640, 480), (1920, 1080))
FRAME_KINDS = {f"{size[0]}x{size[1]} with {crowd}": (size, crowd) for size in SIZES for crowd in (0, 1, 5)}
FRAMES = 10  # of each kind
PEOPLE = 100
ALBUMS = {"250x250 photos": 400, "640x480 photos": 300, "1920x1080 photos": 100}


def lay_out(data: Path, folder: Path) -> None:
    """Fill `folder` with people/, faces/, frames/KIND/ and albums/KIND/."""
    photos = sorted((data / "lfw/strangers").glob("*/*"))
    random.Random(0).shuffle(photos)
    unused, rng = iter(photos), np.random.default_rng(0)
    room = first_frame(next(iter(clips_by_person(data).values()))[0])

    def copy(name: str, count: int) -> None:
        (folder / name).mkdir(parents=True)
        for number in range(count):
            shutil.copyfile(photo := next(unused), folder / name / f"{number:03d}{photo.suffix}")

    def compose(name: str, count: int, size: tuple[int, int], crowd: int) -> None:
        (folder / name).mkdir(parents=True)
        for number, scene in enumerate(empty_scene(room, count, rng)):
            cv2.imwrite(str(folder / name / f"{number:03d}.jpg"), _peopled(cv2.resize(scene, size), crowd, unused, rng))

    copy("people", PEOPLE)
    copy("faces", 4 * FRAMES)
    for kind, (size, crowd) in FRAME_KINDS.items():
        compose(f"frames/{kind}", FRAMES, size, crowd)
    (small, count), *large = ALBUMS.items()
    copy(f"albums/{small}", count)
    for (name, count), size in zip(large, SIZES, strict=True):
        compose(f"albums/{name}", count, size, 1)


def _peopled(scene: Image, crowd: int, photos: Iterator[Path], rng: np.random.Generator) -> Image:
    """The scene with portraits side by side. Their faces are about a tenth to a fifth of its height."""
    height, width = scene.shape[:2]
    for place in range(crowd):
        scale = rng.uniform(0.4, 0.85) * height / 480
        portrait = cv2.resize(np.asarray(cv2.imread(str(next(photos))))[35:215, 50:200], None, fx=scale, fy=scale)
        down, across = portrait.shape[:2]
        top, left = rng.integers(height - down), place * width // crowd + rng.integers(width // crowd - across + 1)
        scene[top : top + down, left : left + across] = portrait
    return scene
