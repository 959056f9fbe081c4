"""How high real strangers score: the tail that a Gaussian misses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.data.degrade import CONDITIONS

RATES = np.array([0.5, 0.16, *10 ** -np.arange(1.25, 6.1, 0.25)])  # at which the tail is measured
FEWEST_PAIRS = 25  # above a score, for its rate to count as measured
POOLED = len(CONDITIONS)  # a further kind of enrolled face: the mean of several photos
KINDS = POOLED + 1
GRID = np.linspace(-2, 60, 3101) * SIGMA


@dataclass(frozen=True, eq=False)
class ImpostorTails:
    """By the kind of the enrolled face, then of the face at the door."""

    scores: Floats  # (KINDS, conditions, RATES) that this share of pairs of two people exceed; NaN if not measured

    @property
    def least_measured(self) -> float:
        """The smallest share of pairs that was measured, for plain faces."""
        return float(RATES[np.isfinite(self.scores[0, 0])].min(initial=1))

    def threshold(self, people: Floats, rate: float) -> float:
        """The score that at most `rate` of strangers in any condition reach.

        people: (KINDS,) how many of each kind are enrolled.
        """
        return float(_reached(np.tensordot(people, self._curves, 1).max(axis=0), rate))

    def bars(self, rate: float) -> Floats:
        """(KINDS, conditions) the score that `rate` of strangers in each condition reach with a person of each kind."""
        return _reached(self._curves, rate)

    @cached_property
    def _curves(self) -> Floats:
        return np.array([[_curve(scores, self.scores[0, 0]) for scores in row] for row in self.scores])


def _reached(curves: Floats, rate: float) -> Floats:
    scores: Floats = GRID[np.minimum((curves > rate).sum(axis=-1), len(GRID) - 1)]
    return scores


def measured_tail(scores: Floats, independent: int) -> Floats:
    """(RATES,) from the scores of pairs of different people, which are worth `independent` separate pairs."""
    tail = np.full(len(RATES), np.nan)
    known = RATES * independent >= FEWEST_PAIRS
    if known.any():
        tail[known] = np.quantile(scores, 1 - RATES[known])
    return tail


def _curve(scores: Floats, plain: Floats) -> Floats:
    """The share of pairs above each score of `GRID`.

    A kind with few pairs follows the tail of `plain` faces, stretched to meet its own. Past what was measured
    it goes on as an exponential, which falls more slowly than the measured tail does.
    """
    both = np.flatnonzero(np.isfinite(scores * plain))[2:]
    stretch = max(1, scores[both[-1]] / plain[both[-1]]) if len(both) else 1
    scores = np.fmax.accumulate(np.where(np.isfinite(scores), scores, stretch * plain))
    known = np.isfinite(plain)
    if known.sum() < 2:  # next to nothing was measured: assume a Gaussian
        known = RATES > 0.01
        scores = -SIGMA * ndtri(RATES)
    scores = scores[known]
    logs = np.log(RATES[known])
    start = max(0, len(scores) - 5)
    slope = (logs[-1] - logs[start]) / max(scores[-1] - scores[start], 1e-3)
    shares: Floats = np.exp(np.interp(GRID, scores, logs, left=0) + slope * np.maximum(GRID - scores[-1], 0))
    return shares
