"""Naming the faces in photos. Liveness is not judged here, so nothing here should open a door."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, Image, check_image
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.cameras.recorded import numbered_pictures
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Box
from doorsight.edge.media.overlay import AMBER, GREEN, Mark, annotate
from doorsight.edge.media.pixels import jpeg
from doorsight.edge.media.scan import is_video, media_in
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.parallel import Progress, counted, in_threads, thread_count
from doorsight.edge.text import printable
from doorsight.edge.vision.crops import FaceCrop, photo_crops
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.second_look import features_to_judge
from doorsight.edge.watch.video import file_crops, split_at_cuts

BATCH = 16  # files whose faces are embedded in a row, and classified in one call


class Face(msgspec.Struct, frozen=True, omit_defaults=True):
    person: str | None  # None below the bundle's threshold
    closest: str
    score: float
    box: Box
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
        return self.bundle.manifest.people

    def identify(self, photo: Path | str | Image) -> list[Face]:
        """The faces in a photo, a video or a BGR array, the largest first."""
        if isinstance(photo, str | PathLike):
            crops = self._clearest(Path(photo))
        else:
            check_image(photo)
            crops = photo_crops(self.networks, photo)
        return _largest_first(self._name(crops))

    def identify_subject(self, path: Path | str) -> Face | None:
        """Only the face that a photo or video is of, without bystanders."""
        crops = self._clearest(Path(path))
        return self._name([max(crops, key=lambda crop: crop.face.prominence)])[0] if crops else None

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

    def _embed(self, files: list[Path]) -> list[tuple[_Read, list[Floats]]]:
        """One stage at a time: the embedder would push the code that finds faces out of the processor's cache."""
        found = [self._read(path) for path in files]
        features = iter(features_to_judge(self.bundle.classifier, [crop for read in found for crop in read.crops]))
        return [(read, list(islice(features, len(read.crops)))) for read in found]

    def _read(self, path: Path) -> _Read:
        try:
            return _Read(path, self._clearest(path), None)
        except DoorsightError as error:
            return _Read(path, [], str(error))

    def _clearest(self, path: Path) -> list[FaceCrop]:
        """One view of each face. The best match of several would give a stranger several tries."""
        crops = file_crops(self.networks, path)
        comparable = self.bundle.classifier.comparable
        faces = split_at_cuts([crop.face for crop in crops], lambda row: comparable(crops[row].feature))
        ranked = sorted(zip(faces, crops, strict=True), key=lambda pair: pair[0].score)
        return list({face.track: crop for face, crop in ranked}.values())

    def _name_in_batches(self, files: Iterator[tuple[_Read, list[Floats]]]) -> Iterator[Identified]:
        """The batches are the same for any number of threads, and so is the rounding of scores."""
        while batch := list(islice(files, BATCH)):
            crops = [crop for read, _ in batch for crop in read.crops]
            features = [feature for _, file_features in batch for feature in file_features]
            faces = iter(self._name(crops, features))
            for (path, crops, error), _ in batch:
                yield Identified(path, _largest_first(islice(faces, len(crops))), error)

    def _name(self, crops: list[FaceCrop], features: list[Floats] | None = None) -> list[Face]:
        classifier = self.bundle.classifier
        matches = classifier.classify(np.array(features or features_to_judge(classifier, crops)))
        return [
            Face(match.person, match.closest, match.score, crop.face.shown_box, crop.face.frame)
            for match, crop in zip(matches, crops, strict=True)
        ]


def _largest_first(faces: Iterable[Face]) -> list[Face]:
    return sorted(faces, key=lambda face: -face.box[2] * face.box[3])


def as_json_line(result: Identified) -> str:
    outcome = {"error": result.error} if result.error else {"faces": msgspec.to_builtins(result.faces)}
    return json.dumps({"file": str(result.file), **outcome})  # ASCII, which also spells names that are not UTF-8


def as_text(result: Identified) -> str:
    faces = ", ".join(map(_described, result.faces)) or "no face"
    return printable(result.error or f"{result.file}: {faces}")


def _described(face: Face) -> str:
    if face.person:
        return f"{face.person} ({face.score:.2f})"
    return f"unknown ({face.score:.2f}, closest {face.closest or 'someone who has no key'})"


class AnnotatedCopies:
    """Annotated copies in one folder. It never overwrites a file, since that might be the original."""

    def __init__(self, folder: Path) -> None:
        self._folder = private_folder(folder)
        self._numbers: dict[str, Iterator[int]] = {}

    def add(self, result: Identified) -> None:
        if result.error:
            return
        frames = {face.frame for face in result.faces} if is_video(result.file) else {None}
        for frame, image in numbered_pictures(result.file, frames):
            marks = [
                Mark(face.box, f"{face.person or 'unknown'} {face.score:.2f}", GREEN if face.person else AMBER)
                for face in result.faces
                if face.frame == frame
            ]
            stem = result.file.stem if frame is None else f"{result.file.stem}-frame{frame}"
            write_private(self._free_path(stem), jpeg(annotate(image, marks)))

    def _free_path(self, stem: str) -> Path:
        numbers = self._numbers.setdefault(stem, count(1))
        paths = (self._folder / (f"{stem}.jpg" if number == 1 else f"{stem}-{number}.jpg") for number in numbers)
        return next(path for path in paths if not path.exists())
