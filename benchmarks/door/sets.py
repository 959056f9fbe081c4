"""Real color sets, as one-photo galleries and those who come to them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.door.rig import Rig
from doorsight.edge.arrays import Flags, Floats, Ints
from doorsight.edge.recognition.classifier import Classifier
from doorsight.trainer.fit import Fit, fit
from doorsight.trainer.types import Enrolled, LearningSettings, Sighted
from tests.support.photographs import portrait


class Outcome(NamedTuple):
    """For each face of a set, at one gallery."""

    is_stranger: Flags
    is_visit: Flags
    named: Flags
    missed: Flags  # a visit that did not get its own name


@dataclass(frozen=True)
class FaceSet:
    descriptions: Floats  # (photos, rows, d) of the photos that may be enrolled
    owners: NDArray[np.str_]
    features: Floats  # (faces, d) of all that may come; zero where no face was found
    callers: NDArray[np.str_]
    visits: Flags  # (faces, photos) whether a face counts as a visit of the person enrolled from that photo
    files: list[Path]  # of each face

    def galleries(self, size: int, count: int, seed: int) -> Iterator[Ints]:
        """One photo each of `size` people. Everyone is drawn about equally often."""
        rng, people, waiting = np.random.default_rng(seed), np.unique(self.owners), np.empty(0, str)
        for _ in range(count):
            if len(waiting) < size:
                waiting = rng.permutation(people)
            yield np.array([rng.choice(np.flatnonzero(self.owners == name)) for name in waiting[:size]])
            waiting = waiting[size:]

    def fitted(self, rig: Rig, gallery: Ints, sighted: Sighted | None = None) -> Fit:
        """People's names are their places in the gallery."""
        places = np.arange(len(gallery))
        enrolled = Enrolled(list(map(str, places)), places, self.descriptions[gallery])
        return fit(enrolled, sighted, rig.prior, LearningSettings())

    def outcome(self, gallery: Ints, classifier: Classifier) -> Outcome:
        names = np.array(
            [self.owners[gallery[int(m.person)]] if m.person else "" for m in classifier.classify(self.features)]
        )
        is_stranger = ~np.isin(self.callers, self.owners[gallery]) & self.features.any(axis=1)
        is_visit = self.visits[:, gallery].sum(axis=1) > 0
        return Outcome(is_stranger, is_visit, is_stranger & (names != ""), is_visit & (names != self.callers))


@cache
def real_sets(rig: Rig) -> dict[str, FaceSet]:
    def photos(name: str, enrolled: str, coming: str = "*", is_visit: Callable[[Path], bool] = bool) -> FaceSet:
        portraits, files = (sorted((rig.data / "color" / name).glob(f"*/{kind}.jpg")) for kind in (enrolled, coming))
        return _set(rig, portraits, files, rig.features(files), lambda file, photo: file != photo and is_visit(file))

    def frames(folder: Path) -> tuple[list[Path], Floats]:
        videos = sorted(folder.glob("*/*.mkv"))
        samples = rig.samples(videos)
        return [video for video, own in zip(videos, samples, strict=True) for _ in own], np.concatenate(samples)

    orl = [rig.work / "orl" / str(person) / f"{shot}.png" for person in range(40) for shot in range(8)]
    for file in (file for file in orl if not file.exists()):
        file.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(file), portrait(int(file.parent.name), int(file.stem)))  # type: ignore[no-untyped-call]
    sittings = sorted((rig.data / "nuaa/people").glob("*/live-*.jpg"))
    clips = frames(rig.data / "clips")
    return {
        "London": photos("london", "*"),
        "Georgia Tech": photos("gatech", "*"),
        "CFP frontal": photos("cfp", "frontal-[12]", "frontal-*"),
        "RMFD": photos("rmfd", "photo-[12]"),
        "MFR2, masked visits": photos("mfr2", "bare-*", is_visit=lambda file: file.name.startswith("mask")),
        "NUAA, across sittings": _set(
            rig, sittings, *frames(rig.data / "nuaa/live"), lambda v, p: v.stem[6:8] != p.stem[-2:]
        ),
        "ORL, gray": _set(rig, orl[::4], orl, rig.features(orl), lambda file, photo: file != photo),
        "Webcam clips": _set(rig, sorted(set(clips[0])), *clips, lambda video, enrolled: video != enrolled),
    }


def _set(
    rig: Rig, portraits: list[Path], files: list[Path], features: Floats, is_visit: Callable[[Path, Path], bool]
) -> FaceSet:
    portraits = rig.with_faces(portraits)
    owners, callers = (np.array([file.parent.name for file in some]) for some in (portraits, files))
    visits = callers[:, None] == owners
    for face, photo in zip(*np.nonzero(visits), strict=True):
        visits[face, photo] = is_visit(files[face], portraits[photo])
    return FaceSet(rig.descriptions(portraits), owners, features, callers, visits, files)
