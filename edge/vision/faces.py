"""The two values for a face: `Faces` in a picture, and a `FileFace` in a photo or video.

A box is always left, top, width and height in pixels.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints
from doorsight.edge.events import Box


@dataclass(frozen=True)
class Faces:
    """Row-aligned arrays, in the pixels of the whole picture. No face is an empty `Faces`."""

    boxes: Floats  # (n, 4): x, y, width, height
    landmarks: Floats  # (n, 5, 2): eye, eye, nose, mouth corner, mouth corner; image left first
    scores: Floats  # (n,): the detector's confidence

    def __post_init__(self) -> None:
        count = len(self.scores)
        if self.boxes.shape != (count, 4) or self.landmarks.shape != (count, 5, 2):
            raise ValueError(f"boxes {self.boxes.shape} and landmarks {self.landmarks.shape} are not {count} faces")

    @classmethod
    def none(cls) -> "Faces":
        return cls(np.empty((0, 4), np.float32), np.empty((0, 5, 2), np.float32), np.empty(0, np.float32))

    @classmethod
    def join(cls, parts: list["Faces"]) -> "Faces":
        parts = parts or [cls.none()]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.landmarks for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Flags | Ints | list[int] | slice) -> "Faces":
        return Faces(self.boxes[which], self.landmarks[which], self.scores[which])

    @property
    def areas(self) -> Floats:
        return self.boxes[:, 2] * self.boxes[:, 3]

    @property
    def centers(self) -> Floats:
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2

    @property
    def top_score(self) -> float:
        return float(self.scores.max(initial=0))

    def largest_first(self) -> "Faces":
        return self[np.argsort(-self.areas, kind="stable")]

    def placed(self, scale: float = 1.0, x: float = 0.0, y: float = 0.0) -> "Faces":
        """These faces, found in a scaled or cut-out picture, in the coordinates `scale * point + (x, y)`."""
        shift = np.array([x, y, 0, 0], np.float32)
        return Faces(self.boxes * scale + shift, self.landmarks * scale + shift[:2], self.scores)

    def overlaps(self, other: "Faces") -> Floats:
        """Intersection over union of each box here with each box of `other`: (len(self), len(other))."""
        mine = self.boxes[:, None]
        theirs = other.boxes[None]
        low = np.maximum(mine[..., :2], theirs[..., :2])
        high = np.minimum(mine[..., :2] + mine[..., 2:], theirs[..., :2] + theirs[..., 2:])
        shared = np.maximum(high - low, 0).prod(axis=-1)
        ratio: Floats = shared / np.maximum(self.areas[:, None] + other.areas - shared, 1e-9)
        return ratio


class FileFace(msgspec.Struct, frozen=True, array_like=True):
    """Where one face is in a photo, or in one frame of a video."""

    box: tuple[float, float, float, float]  # in the upright picture
    size: tuple[int, int]  # that picture's width and height
    prominence: float = 1.0  # comparable within one file
    score: float = 1.0  # the detector's
    track: int = 0  # one face of the file; a video has several views of each
    turns: int = 0  # the k of `np.rot90` that sets the picture upright
    frame: int | None = None
    seconds: float = 0.0  # of a video, for which this view stands

    @property
    def shown_box(self) -> Box:
        """The box in the picture as a viewer shows it, before any turn."""
        x, y, width, height = self.box
        across, down = self.size
        for _ in range(self.turns):
            x, y = down - y - height, x
            width, height = height, width
            across, down = down, across
        return whole_pixels((x, y, width, height))

    @property
    def is_central(self) -> bool:
        return bool(covers_center(np.array([self.box]), self.size)[0])


def covers_center(boxes: Floats, size: tuple[int, ...]) -> Flags:
    """Whether each box covers the center of a picture of this width and height."""
    center = np.array(size) / 2
    central: Flags = ((boxes[:, :2] < center) & (boxes[:, :2] + boxes[:, 2:] > center)).all(axis=1)
    return central


def whole_pixels(box: Iterable[float]) -> Box:
    left, top, width, height = (round(float(value)) for value in box)
    return left, top, width, height
