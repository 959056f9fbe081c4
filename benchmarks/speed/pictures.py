"""Inputs for timing. The faces are LFW's strangers, on whom no speed was tuned."""

import random
import shutil
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from tests.support.footage import clips_by_person, first_frame
from tests.support.spoof_scenes import tremor
from tests.support.video_scenes import empty_scene

Size = tuple[int, int]

SIZES = ((640, 480), (1920, 1080))
SWAY = 0.01  # of the picture's height
SKIN = (0.75, 0.83, 1.0)  # LFW is gray here, and a gray face would be refused before the liveness networks ran


class Pictures:
    def __init__(self, data: Path, folder: Path) -> None:
        self._folder = folder
        self._photos = [min(person.iterdir()) for person in sorted((data / "lfw/strangers").iterdir())]
        random.Random(0).shuffle(self._photos)
        self._rng = np.random.default_rng(0)
        self._room = first_frame(next(iter(clips_by_person(data).values()))[0])

    def copies(self, name: str, count: int, skip: int = 0) -> Path:
        """A folder of photos as they are, 250 x 250, each of another person."""
        folder = self._new_folder(name)
        for number, photo in enumerate(self._photos[skip : skip + count]):
            shutil.copyfile(photo, folder / f"{number:03d}{photo.suffix}")
        return folder

    def stills(self, name: str, count: int, size: Size, crowd: int) -> Path:
        """A folder of pictures of a room, with other people in each."""
        folder, photos = self._new_folder(name), reversed(self._photos)
        for number in range(count):
            (image,) = self.visit(list(islice(photos, crowd)), 1, size)
            cv2.imwrite(str(folder / f"{number:03d}.jpg"), image)
        return folder

    def visit(self, photos: Sequence[Path], frames: int, size: Size) -> Iterator[Image]:
        """Portraits that sway side by side in a room. Their faces are about a tenth to a fifth of its height."""
        (width, height), rng, places = size, self._rng, []
        for place, photo in enumerate(photos):
            scale = rng.uniform(0.4, 0.85) * height / 480
            portrait = cv2.resize(np.asarray(cv2.imread(str(photo)))[35:215, 50:200], None, fx=scale, fy=scale)
            portrait = (portrait * SKIN).astype(np.uint8)
            down, across = portrait.shape[:2]
            left = place * width // len(photos) + rng.integers(width // len(photos) - across + 1)
            places.append((portrait, (left, rng.integers(height - down)) + SWAY * height * tremor(frames, 2, rng)))
        for index, room in enumerate(empty_scene(self._room, frames, rng)):
            scene = cv2.resize(room, size)
            for portrait, path in places:
                move = np.column_stack([np.eye(2), path[index]])
                cv2.warpAffine(portrait, move, size, scene, borderMode=cv2.BORDER_TRANSPARENT)
            yield scene

    def empty(self, frames: int, size: Size) -> Iterator[Image]:
        """The room alone, with noise in each of this size's pixels."""
        return empty_scene(cv2.resize(self._room, size), frames, self._rng)

    def _new_folder(self, name: str) -> Path:
        (self._folder / name).mkdir(parents=True)
        return self._folder / name


def named(size: Size) -> str:
    return "{}x{}".format(*size)
