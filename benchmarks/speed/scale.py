"""Learning and classifying in large galleries. The faces are synthetic: drawn from the prior."""

import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from benchmarks.speed.arena import Arena
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.fit import fit
from doorsight.trainer.types import Enrolled, LearningSettings, Sighted
from tests.support.made_up import made_up_faces


def _seconds(job: Callable[[], object], calls: int) -> float:
    start = time.process_time()
    for _ in range(calls):
        job()
    return (time.process_time() - start) / calls


def scale(arena: Arena) -> None:
    header = ["People", "Learning", "Embedding", "Peak memory", "Classifying, of an embedding", "A person", "Admitted"]
    networks = Networks(prepare_models("sface", cropped=True, liveness=False, folder=arena.model_folder))
    with threadpool_limits(1):
        rows = (_row(networks, people) for people in (100, 1000, 10_000))
        print_table("With five sightings a person, CPU time on one thread", header, rows)


def _row(networks: Networks, people: int) -> list[str]:
    prior = prior_for(networks.extractor)
    faces = made_up_faces(prior, people, 7, own=0.65, seed=people)  # as alike as real photos of one person
    enrolled = Enrolled([str(number) for number in range(people)], np.arange(people), faces[:, [0, 0]])
    sighted = Sighted(np.concatenate(faces[:, 1:6]), np.arange(5 * people))
    start = time.process_time()
    classifier = fit(enrolled, sighted, prior, LearningSettings()).classifier
    learning = time.process_time() - start

    crop = np.random.default_rng(0).integers(0, 255, (112, 112, 3), np.uint8)
    embed, classify = partial(networks.embedder.embed, [crop]), partial(classifier.classify, faces[:1, 6])
    embedding, classifying = np.median([(_seconds(embed, 5), _seconds(classify, 50)) for _ in range(15)], axis=0)
    size = sum(array.nbytes for array in classifier.to_arrays().values()) / people / 1000
    right = np.mean([match.person == str(k) for k, match in enumerate(classifier.classify(faces[:, 6]))])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    times = [f"{learning:.1f} s", f"{embedding * 6 * people:.0f} s", f"{peak:.1f} GB"]
    share = f"{1000 * classifying:.2f} ms, {classifying / embedding:.1%}"
    return [f"{people:,}", *times, share, f"{size:.1f} KB", f"{right:.1%}"]
