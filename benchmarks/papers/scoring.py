"""Scoring through an exported bundle."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.recognition.classifier import Classifier, Gallery
from doorsight.edge.recognition.dictionary import Dictionary
from doorsight.edge.recognition.znorm import ZNorm
from doorsight.edge.vision.models import Models
from doorsight.export.bundle import write_bundle


def on_the_board(models: Models, dictionary: Dictionary, queries: Floats) -> Ints:
    """The people with the smallest residual, from a bundle file that holds `dictionary`."""
    names = [str(person) for person in range(len(dictionary))]
    settings, unscaled = dictionary.settings, ZNorm(*np.zeros((4, 0), np.float32))  # a closed set needs no scores
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "papers.bundle"
        write_bundle(path, models, Classifier(Gallery(names, settings.kernel, settings), dictionary, unscaled))
        return load_bundle(path).classifier.dictionary.code(queries).closest


def percent(right: Flags) -> float:
    return 100 * float(np.mean(right))


def spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values):.1f}"
