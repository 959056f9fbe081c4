"""The docs' picture: spoiled ORL photos turning into prototypes."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.papers.faces import Crops
from benchmarks.papers.idgl import Study
from doorsight.edge.arrays import Image
from doorsight.edge.vision.models import Networks
from doorsight.trainer.data.degrade import DEGRADATIONS
from doorsight.trainer.idgl.algorithm import idgl
from tests.support.footage import ORL_LANDMARKS

SHOWN = 10


def draw_prototypes(orl: Crops, path: Path) -> None:
    """Top: ten spoiled enrollment photos. Bottom: photos summed by their weights in each prototype."""
    study, random = Study.of(orl, normalize=True), np.random.default_rng(0)
    gallery = np.flatnonzero((orl.subsets == 0) & ~study.faces.generic)
    queries, flaws = study.queries(gallery), list(DEGRADATIONS.values())
    spoiled = [flaws[person % len(flaws)](orl.images[row], ORL_LANDMARKS, random) for person, row in enumerate(gallery)]
    photos = Networks(study.faces.models).embedder.embed(spoiled)
    found = idgl(photos, orl.labels[gallery], study.faces.features[queries], study.learned, study.coding).recovery

    images = np.array([*spoiled, *(orl.images[row] for row in queries)])
    prototypes = [np.average(images, axis=0, weights=found.weights * (found.labels == k)) for k in range(SHOWN)]
    sheet: Image = np.vstack([np.hstack(spoiled[:SHOWN]), np.hstack(prototypes)])
    path.write_bytes(cv2.imencode(".png", sheet[..., 0].astype(np.uint8))[1].tobytes())
    print(f"\nWrote {path}.")
