"""KCSDL-LDA's protocol: 5 photos of each person to train and 10 to test, over 10 random splits."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.common import print_table
from benchmarks.papers import baselines
from benchmarks.papers.faces import Crops, Faces
from benchmarks.papers.scoring import percent, spread
from doorsight import KCSDLLDA
from doorsight.edge.arrays import Ints
from doorsight.edge.recognition.kernels import Kernel

TRAIN = 5
TEST = 10
SPLITS = 10
LINEAR = Kernel("linear")
HELLINGER = Kernel("hellinger")
POLYNOMIAL = Kernel("polynomial")
RBF = Kernel("rbf")
# The paper's log2 of alpha and beta. It has no RBF, which takes the linear kernel's.
Parameters = dict[Kernel, tuple[int, int]]
YALE: Parameters = {LINEAR: (-9, -5), HELLINGER: (-7, -5), POLYNOMIAL: (-7, -8), RBF: (-9, -5)}
AR: Parameters = {LINEAR: (-10, -4), HELLINGER: (-7, -4), POLYNOMIAL: (-7, -4), RBF: (-10, -4)}


def kcsdl_table(crops: Crops, parameters: Parameters) -> None:
    raw = crops.pixels(normalize=False, side=32)
    normalized = crops.pixels(normalize=True)
    results: dict[str, dict[Kernel, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(SPLITS):
        random = np.random.default_rng(seed)
        people = [random.permutation(np.flatnonzero(crops.labels == person)) for person in np.unique(crops.labels)]
        train = np.concatenate([rows[:TRAIN] for rows in people])
        test = np.concatenate([rows[TRAIN : TRAIN + TEST] for rows in people])
        for kernel, (alpha, beta) in parameters.items():
            for method, found in _methods(raw, normalized, train, test, kernel, 2.0**alpha, 2.0**beta):
                results[method][kernel].append(percent(found == crops.labels[test]))
    print_table(
        f"{crops.name}, five photos a person",
        ["Method", *(kernel.name for kernel in parameters)],
        ([method, *(spread(row[k]) if k in row else "" for k in parameters)] for method, row in results.items()),
    )


def _methods(
    raw: Faces, normalized: Faces, train: Ints, test: Ints, kernel: Kernel, alpha: float, beta: float
) -> Iterator[tuple[str, Ints]]:
    features = raw.features[train]
    labels = raw.labels[train]
    queries = raw.features[test]
    lam = _lam(raw, kernel, alpha)
    if kernel == LINEAR:
        yield "NN", baselines.nearest_neighbor(features, labels, queries)
    yield "SVM", baselines.svm(features, labels, queries, kernel)
    yield "CRC", baselines.crc(features, labels, queries, kernel, lam)
    yield "SRC", baselines.src(features.reshape(-1, TRAIN, features.shape[1]), queries, kernel, lam)
    for method, faces, weight in (
        ("CSDL", raw, 0),
        ("KCSDL-LDA", raw, beta),
        ("KCSDL-LDA, normalized", normalized, beta),
    ):
        model = KCSDLLDA(kernel=kernel, lam=_lam(faces, kernel, alpha), beta=weight, n_atoms=2 * TRAIN)
        yield method, model.fit(faces.features[train], labels).predict(faces.features[test])


def _lam(faces: Faces, kernel: Kernel, alpha: float) -> float:
    """Our kernels give faces length 1, so the paper's alpha is divided by their length under its kernels."""
    squared = {HELLINGER: float(faces.features.sum(axis=1).mean()), POLYNOMIAL: (kernel.offset + 1) ** kernel.degree}
    return float(2 * alpha / squared.get(kernel, 1) ** 0.5)
