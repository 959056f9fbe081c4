"""Naming the faces in photos. Liveness is not judged here, so nothing here should open a door."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import media_in
from doorsight.edge.system.parallel import Progress, counted, in_threads, thread_count
from doorsight.edge.vision.crops import FaceCrop, file_crops, photo_crops
from doorsight.edge.vision.models import Networks

BATCH = 16  # files whose faces are embedded in a row, and classified in one call


class Face(msgspec.Struct, frozen=True, omit_defaults=True):
    person: str | None  # None below the bundle's threshold
    closest: str
    score: float
    box: tuple[int, int, int, int]  # left, top, width, height
    frame: int | None = None  # in a video


class Identified(msgspec.Struct, frozen=True):
    file: Path
    faces: list[Face]
    error: str | None = None  # why the file could not be read


class _Read(NamedTuple):
    path: Path
    crops: list[FaceCrop]
    error: str | None


class Recognizer:
    """A bundle, ready for photos. `threads` is how many files `identify_all` works on at once."""

    def __init__(self, bundle: Path | str, threads: int | None = None) -> None:
        self.threads = thread_count(threads)
        self.bundle = load_bundle(bundle)
        self.networks = Networks(self.bundle.models, liveness=False)  # several photos at once beat threads within one

    def __repr__(self) -> str:
        return f"<Recognizer of {len(self.people)} people, bundle {self.bundle.id}>"

    @property
    def people(self) -> list[str]:
        return self.bundle.classifier.people

    def identify(self, photo: Path | str | Image) -> list[Face]:
        """The faces in a photo, a video or a BGR array, the largest first."""
        if isinstance(photo, np.ndarray):
            crops = photo_crops(self.networks, _checked(photo))
        else:
            crops = _clearest(file_crops(self.networks, Path(photo)))
        return _largest_first(self._name(crops))

    def identify_subject(self, path: Path | str) -> Face | None:
        """Only the face that a photo or video is of, without bystanders."""
        crops = _clearest(file_crops(self.networks, Path(path)))
        return self._name([max(crops, key=lambda crop: crop.prominence)])[0] if crops else None

    def identify_all(
        self, paths: Path | str | Iterable[Path | str], progress: Progress | None = None
    ) -> Iterator[Identified]:
        """A result for each file, and for each photo and video at any depth in a folder, in order."""
        files: list[Path] = []
        for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
            files += media_in(path) if path.is_dir() else [path]
        size = max(1, min(BATCH, len(files)) // self.threads)
        shares = (files[start : start + size] for start in range(0, len(files), size))
        embedded = chain.from_iterable(in_threads(self._embed, shares, self.threads))
        return self._name_in_batches(counted(embedded, len(files), "Identifying", progress))

    def _embed(self, files: list[Path]) -> list[_Read]:
        """One stage at a time: the embedder would push the code that finds faces out of the processor's cache."""
        found = [self._read(path) for path in files]
        for crop in chain.from_iterable(read.cutouts for read in found):
            _ = crop.feature
        return found

    def _read(self, path: Path) -> _Read:
        try:
            return _Read(path, _clearest(file_crops(self.networks, path)), None)
        except DoorsightError as error:
            return _Read(path, [], str(error))

    def _name_in_batches(self, files: Iterator[_Read]) -> Iterator[Identified]:
        while batch := list(islice(files, BATCH)):
            faces = iter(self._name([crop for read in batch for crop in read.cutouts]))
            for path, crops, error in batch:
                yield Identified(path, _largest_first(islice(faces, len(crops))), error)

    def _name(self, crops: list[FaceCrop]) -> list[Face]:
        if not crops:
            return []
        matches = self.bundle.classifier.classify(np.stack([crop.feature for crop in crops]))
        return [
            Face(match.person, match.closest, match.score, crop.pixel_box, crop.frame)
            for match, crop in zip(matches, crops, strict=True)
        ]


def _largest_first(faces: Iterable[Face]) -> list[Face]:
    return sorted(faces, key=lambda face: -face.box[2] * face.box[3])


def _clearest(crops: list[FaceCrop]) -> list[FaceCrop]:
    """One look per face. The best match of several would give a stranger several tries."""
    return list({crop.track: crop for crop in sorted(crops, key=lambda crop: crop.score)}.values())


def _checked(image: Image) -> Image:
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise DoorsightError(f"An image is (height, width, 3) uint8 in BGR order, not {image.shape} {image.dtype}.")
    return image
