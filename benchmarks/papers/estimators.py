"""The estimators beside scikit-learn's own, on made-up embeddings, in CPU time on one thread."""

import time
import tracemalloc
from collections.abc import Iterator
from itertools import product

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from benchmarks.common import print_table
from benchmarks.papers.scoring import percent
from doorsight import IDGL, KCSDLLDA
from doorsight.edge.arrays import Floats, Ints
from doorsight.export.sface import EXTRACTOR
from doorsight.trainer.calibration.prior import prior_for
from tests.support.made_up import made_up_faces

ROWS = (1000, 10_000)
ROWS_PER_CLASS = (10, 100)
QUERIES = 1000
OWN_SHARE = 0.35  # of a face that is its person's; low enough that one label often misleads


def speed_table() -> None:
    header = ["Rows", "Classes", "Estimator", "Fit, s", f"Predict {QUERIES:,}, s", "Peak of the fit, MB", "Accuracy"]
    rows = (row for count, each in product(ROWS, ROWS_PER_CLASS) for row in _contest(count // each, each))
    print_table("128 features; IDGL and LabelSpreading get one label for each class", header, rows)


def _contest(classes: int, each: int) -> Iterator[list[object]]:
    faces = made_up_faces(prior_for(EXTRACTOR), classes, each + QUERIES // classes, own=OWN_SHARE, seed=0)
    features = np.concatenate(faces[:, :each])
    labels = np.arange(classes).repeat(each)
    first_labels = np.where(np.arange(len(labels)) % each == 0, labels, -1)
    queries = np.concatenate(faces[:, each:])
    truth = np.arange(classes).repeat(QUERIES // classes)
    for model, targets in (
        (IDGL(), first_labels),
        (LabelSpreading(), first_labels),
        (KCSDLLDA(), labels),
        (SVC(), labels),
    ):
        start = time.process_time()
        model.fit(features, targets)
        fitted = time.process_time()
        predicted = model.predict(queries)
        seconds = [f"{fitted - start:.2f}", f"{time.process_time() - fitted:.2f}"]
        memory = "" if isinstance(model, SVC) else _peak_megabytes(model, features, targets)  # libsvm's is hidden.
        yield [len(features), classes, type(model).__name__, *seconds, memory, percent(predicted == truth)]


def _peak_megabytes(model: BaseEstimator, features: Floats, targets: Ints) -> int:
    """Tracing slows a fit, so this is not the one that is timed."""
    tracemalloc.start()
    model.fit(features, targets)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak >> 20
