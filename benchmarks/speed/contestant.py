"""One contestant's process: `python -m benchmarks.speed.contestant RECIPE FOLDER [ALBUM]`.

With an album it names the faces there, as a user's script would. Without, it prints its stage times as JSON.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.peers import Array, DlibRecipe, OpenCVRecipe


class Ours:
    def __init__(self, bundle: Path) -> None:
        from edge.bundle import load_bundle
        from edge.models import Vision

        vision = Vision(load_bundle(bundle).models, liveness=False)
        assert vision.detector
        self._detector, self._embedder = vision.detector, vision.embedder

    def detect(self, image: Array) -> Array:
        """At the full size, as OpenCV does it."""
        faces = self._detector.detect(image)
        return np.hstack([faces.boxes, faces.landmarks.reshape(-1, 10)])

    def scan(self, image: Array) -> Array:
        """As the daemon searches a frame: in a copy that is just large enough for door-sized faces."""
        from edge.watch.settings import WatchSettings
        from edge.watch.tracking import SCAN_FACE, SCAN_SCORE

        scale = SCAN_FACE / WatchSettings().smallest_face(*image.shape[:2])
        return self._detector.detect(image, scale=scale, min_score=SCAN_SCORE).boxes

    def scan_and_look(self, image: Array) -> Array:
        """All that the daemon does to start tracks when every face is new: motion, a scan, a closer look at each."""
        from edge.watch.settings import WatchSettings
        from edge.watch.stopwatch import Stopwatch
        from edge.watch.tracking import Tracker

        tracker = Tracker(self._detector, WatchSettings(), image.shape, Stopwatch())
        tracker.update(image, 0.0)
        return np.array([track.box for track in tracker.tracks]).reshape(-1, 4)

    def embed(self, image: Array, face: Array) -> Array:
        return self._embedder.embed([self._embedder.crop(image, face[4:14].reshape(5, 2))])


def read_all(folder: Path) -> list[Array]:
    return [np.asarray(cv2.imread(str(path))) for path in sorted(folder.iterdir())]


def timed(calls: Sequence[Callable[[], Any]]) -> tuple[list[Any], list[float]]:
    """Each call's result and CPU seconds, after a first call that warms up."""
    calls[0]()
    results, seconds = [], []
    for call in calls:
        start = time.process_time()
        results.append(call())
        seconds.append(time.process_time() - start)
    return results, seconds


def stage_times(recipe: Ours | OpenCVRecipe | DlibRecipe, folder: Path) -> dict[str, Any]:
    faces = [(image, face) for image in read_all(folder / "faces") for face in recipe.detect(image)[:1]]
    figures: dict[str, Any] = {"embed": {"seconds": timed([partial(recipe.embed, *face) for face in faces])[1]}}
    ways = [recipe.detect, recipe.scan, recipe.scan_and_look] if isinstance(recipe, Ours) else [recipe.detect]
    for kind in sorted((folder / "frames").iterdir()):
        frames = read_all(kind)
        for detect in ways:
            found, seconds = timed([partial(detect, frame) for frame in frames])
            boxes = [rows[:, :4].tolist() for rows in found]
            figures[f"{detect.__name__}/{kind.name}"] = {"seconds": seconds, "boxes": boxes}
    return figures


def identify(recipe: OpenCVRecipe | DlibRecipe, album: Path) -> None:
    gallery = np.random.default_rng(0).normal(0, 128**-0.5, (100, 128)).astype(np.float32)  # only its size matters
    for path in sorted(album.iterdir()):
        print(json.dumps({"file": str(path), "faces": recipe.identify(np.asarray(cv2.imread(str(path))), gallery)}))


def main(name: str, place: str, album: str | None = None) -> None:
    cv2.setNumThreads(1)
    folder = Path(place)
    if name == "doorsight":
        print(json.dumps(stage_times(Ours(folder / "door.bundle"), folder)))
        return
    recipe = DlibRecipe() if name == "dlib" else OpenCVRecipe(folder / "float")
    if album:
        identify(recipe, Path(album))
    else:
        print(json.dumps(stage_times(recipe, folder)))


if __name__ == "__main__":
    main(*sys.argv[1:])
