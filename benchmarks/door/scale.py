"""Learning and classifying in large galleries. The faces are synthetic: drawn from the prior."""

import resource
import time
from collections.abc import Callable

import numpy as np

from benchmarks.door.rig import Rig, show
from edge.arrays import Floats, unit_rows
from edge.models import Vision
from export.models import prepare_models


def _faces(rig: Rig, people: int, each: int) -> Floats:
    """(people, each, 128), with about the cosine of real photos of one person."""
    rng, population = np.random.default_rng(people), rig.prior.population
    shape = np.linalg.cholesky(population.covariances[0]).T @ population.basis
    draws = 0.65**0.5 * rng.standard_normal((people, 1, 128)) + 0.35**0.5 * rng.standard_normal((people, each, 128))
    return unit_rows(population.mean + draws @ shape).astype(np.float32)


def _seconds(job: Callable[[], object], calls: int) -> float:
    start = time.process_time()
    for _ in range(calls):
        job()
    return (time.process_time() - start) / calls


def scale(rig: Rig) -> None:
    embedder = Vision(prepare_models("sface", cropped=True, liveness=False, folder=rig.model_folder)).embedder
    crop, rows = np.random.default_rng(0).integers(0, 255, (112, 112, 3), np.uint8), []
    for people in (100, 1000, 10_000):
        faces = _faces(rig, people, 7)
        start = time.process_time()
        learned = rig.learn(list(faces[:, [[0, 0]]]), sightings=np.concatenate(faces[:, 1:6]))
        learning, classifier = time.process_time() - start, learned.classifier
        query = faces[:1, 6]
        pairs = [
            (_seconds(lambda: embedder.embed([crop]), 5), _seconds(lambda: classifier.classify(query), 50))  # noqa: B023
            for _ in range(15)
        ]
        embedding, classifying = np.median(pairs, axis=0)
        size = sum(array.nbytes for array in classifier.to_arrays().values()) / people / 1000
        right = np.mean([match.person == str(k) for k, match in enumerate(classifier.classify(faces[:, 6]))])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        times = [f"{learning:.1f} s", f"{embedding * 6 * people:.0f} s", f"{peak:.1f} GB"]
        share = f"{1000 * classifying:.2f} ms, {classifying / embedding:.1%}"
        rows.append([f"{people:,}", *times, share, f"{size:.1f} KB", f"{right:.1%}"])
    header = ["People", "Learning", "Embedding", "Peak memory", "Classifying, of an embedding", "A person", "Admitted"]
    show("With five sightings a person, CPU time on one thread", header, rows)
