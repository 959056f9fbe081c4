"""Features of made-up people, drawn from a prior."""

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.trainer.calibration.prior import Prior


def made_up_faces(prior: Prior, people: int, each: int, *, own: float, seed: int, camera: float = 0.0) -> Floats:
    """(people, each, d). `own` is the share of a face that is its person's, and `camera` the share that all have."""
    rng, background = np.random.default_rng(seed), prior.background
    size = len(background.basis)
    person, photo = (rng.standard_normal((people, count, size)) for count in (1, each))
    draws = own**0.5 * person + (1 - own) ** 0.5 * photo
    draws = (1 - camera) ** 0.5 * draws + camera**0.5 * np.random.default_rng(99).standard_normal(size)
    shape = np.linalg.cholesky(background.covariances[0]).T @ background.basis
    return unit_rows(background.mean + draws @ shape).astype(np.float32)
