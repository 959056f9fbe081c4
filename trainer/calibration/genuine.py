"""How alike a person's photo and their later visits are, by the photo's measured quality."""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats

QUANTILES = (np.arange(400) + 0.5) / 400
RIDGE = 1.0


class GenuineLikeness(NamedTuple):
    """A photo's quality is its condition, and the length of the network's output, which a poor picture shortens."""

    usual_likeness: Floats  # (conditions,) the cosine of such a photo with another, plain photo of the person
    usual_lengths: Floats  # (conditions,)
    length_slopes: Floats  # (conditions,) of that cosine over the length
    deviations: Floats  # (QUANTILES,) of one visit's cosine from what is expected

    def expected(self, conditions: Floats, lengths: Floats | None = None) -> Floats:
        """(n,) for photos with these chances of each condition, and of the usual length unless it is given."""
        longer = 0 if lengths is None else lengths[:, None] - self.usual_lengths
        expected: Floats = (conditions * (self.usual_likeness + self.length_slopes * longer)).sum(axis=1)
        return expected


def fit_genuine(conditions: Floats, lengths: Floats, likeness: Floats) -> GenuineLikeness:
    """From pairs of one person's photos: the first one's conditions and length, and their cosine."""
    count = conditions.shape[1]
    if len(likeness) < 2:  # no one has two photos, so nothing can be expected
        return GenuineLikeness(np.full(count, np.nan), np.zeros(count), np.zeros(count), np.zeros(len(QUANTILES)))
    usual_lengths = (lengths @ conditions + lengths.mean()) / (conditions.sum(axis=0) + 1)
    inputs = np.hstack([conditions, conditions * (lengths[:, None] - usual_lengths)])
    offsets = likeness - likeness.mean()
    weights = np.linalg.solve(inputs.T @ inputs + RIDGE * np.eye(2 * count), inputs.T @ offsets)
    deviations = np.quantile(offsets - inputs @ weights, QUANTILES)
    return GenuineLikeness(likeness.mean() + weights[:count], usual_lengths, weights[count:], deviations)
