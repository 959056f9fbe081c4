"""One contestant's process: `python -m benchmarks.speed.contestant RECIPE MODELS JOB INPUT...`. It prints JSON lines.

The peers' environment has only numpy and OpenCV, so nothing else is imported for them.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import cv2
import numpy as np

from tests.support.peers import Array, DlibRecipe, OpenCVRecipe

if TYPE_CHECKING:
    from benchmarks.speed.ours import Ours

Peer: TypeAlias = OpenCVRecipe | DlibRecipe
Recipe: TypeAlias = "Peer | Ours"
Lines: TypeAlias = Iterator[dict[str, Any]]

GALLERY = np.random.default_rng(0).normal(0, 128**-0.5, (100, 128)).astype(np.float32)  # only its size matters
SAMPLED = 13  # A peer keeps nothing from frame to frame, so it is timed on one in this many.


def embed(recipe: Recipe, folder: str) -> Lines:
    faces = [(image, face) for image in _read_all(folder) for face in recipe.detect(image)[:1]]
    for _, seconds in _timed([partial(recipe.embed, *face) for face in faces]):
        yield {"seconds": seconds}


def find(recipe: Recipe, way: str, *folders: str) -> Lines:
    """`way` is the recipe's method for finding faces."""
    for folder in folders:
        for faces, seconds in _timed([partial(getattr(recipe, way), image) for image in _read_all(folder)]):
            yield {"seconds": seconds, "boxes": faces[:, :4].tolist(), "folder": folder}


def identify(peer: Peer, album: str) -> Lines:
    """As a user's script would."""
    for path in sorted(Path(album).iterdir()):
        yield {"file": str(path), "faces": peer.identify(np.asarray(cv2.imread(str(path))), GALLERY)}


def sample(peer: Peer, *videos: str, only_largest: bool = False) -> Lines:
    """The mean time for a frame, without decoding."""
    identify = partial(_identify_largest, peer) if only_largest else partial(peer.identify, gallery=GALLERY)
    for video in videos:
        capture = _opened(video)
        frames = [capture.retrieve()[1] for number, _ in enumerate(iter(capture.grab, False)) if not number % SAMPLED]
        times = [seconds for _, seconds in _timed([partial(identify, frame) for frame in frames])]
        yield {"seconds": float(np.mean(times))}


def decode(_: Recipe, convert_every: str, *videos: str) -> Lines:
    """The time for all frames after the first, converting every nth to color, or none if that is 0."""
    for video in videos:
        capture, every = _opened(video), int(convert_every)
        capture.grab()
        start, number = time.process_time(), 0
        while capture.grab():
            number += 1
            if every and not number % every:
                capture.retrieve()
        yield {"seconds": time.process_time() - start}


def watch(ours: "Ours", threads: str, *videos: str) -> Lines:
    return (ours.watch(video, int(threads)) for video in videos)


def step(ours: "Ours", *videos: str) -> Lines:
    return (ours.step_through(video) for video in videos)


def _identify_largest(peer: Peer, image: Array) -> Array | None:
    face = max(peer.detect(image), key=lambda face: face[2] * face[3], default=None)
    return None if face is None else GALLERY @ peer.embed(image, face)


def _opened(video: str) -> cv2.VideoCapture:
    return cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])


def _read_all(folder: str) -> list[Array]:
    return [np.asarray(cv2.imread(str(path))) for path in sorted(Path(folder).iterdir())]


def _timed(calls: Sequence[Callable[[], Any]]) -> list[tuple[Any, float]]:
    """Each call's result and CPU seconds, after a first call that warms up."""
    calls[0]()
    results = []
    for call in calls:
        start = time.process_time()
        results.append((call(), time.process_time() - start))
    return results


def _recipe(name: str, models: Path) -> Recipe:
    if name == "doorsight":
        from benchmarks.speed.ours import Ours

        return Ours(models)
    return DlibRecipe() if name == "dlib" else OpenCVRecipe(models)


JOBS: dict[str, Callable[..., Lines]] = {
    "embed": embed,
    "find": find,
    "identify": identify,
    "sample": sample,
    "sample-largest": partial(sample, only_largest=True),
    "decode": decode,
    "watch": watch,
    "step": step,
}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    name, models, job, *inputs = sys.argv[1:]
    for line in JOBS[job](_recipe(name, Path(models)), *inputs):
        print(json.dumps(line))
