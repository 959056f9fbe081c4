"""Putting every person's scores on one scale, whatever their photo and the face at the door are like."""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows

SIGMA = 0.1  # of a score, for each standard deviation above the mean of strangers


class ZNorm(NamedTuple):
    """Masked, dark or blurred faces resemble each other, so each condition of a face has its own strangers."""

    center: Floats  # (d,) the mean stranger
    gate: Floats  # (d + 1, conditions) from a feature and 1 to the log-odds of its conditions
    gains: Floats  # (people, conditions) a score is gain * likeness + shift
    shifts: Floats

    def conditions(self, features: Floats) -> Floats:
        """(n, conditions) the chance of each."""
        logits = features @ self.gate[:-1] + self.gate[-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances: Floats = odds / odds.sum(axis=1, keepdims=True)
        return chances

    def scores(self, features: Floats, likeness: Floats, people: Ints | None = None) -> Floats:
        """(n, k) from the `likeness` (n, k) of each of n faces to k `people`, or to everyone."""
        chances = self.conditions(features)
        gain, shift = (
            chances @ table.T if people is None else (table[people] @ chances[..., None])[..., 0]
            for table in (self.gains, self.shifts)
        )
        scores: Floats = gain * likeness + shift
        return scores


def centered(lifted: Floats, center: Floats) -> Floats:
    """Faces as the dictionary holds them: the directions in which they differ from the mean stranger."""
    return unit_rows(lifted - center)
