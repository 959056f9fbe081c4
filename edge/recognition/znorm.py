"""Putting every person's scores on one scale, whatever their photo and the face at the door are like."""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows

SIGMA = 0.1  # of a score, for each standard deviation above the mean of strangers
PLAIN, MASKED = 0, 1  # the first two conditions of a face


class ZNorm(NamedTuple):
    """Masked, dark or blurred faces resemble each other, so each condition of a face has its own strangers.

    So do faces that share a camera or looks. The enrolled show how much: `shifts` holds each person's part of that,
    and `cohort` gives the part of the face at the door.
    """

    center: Floats  # (d,) the mean stranger
    gate: Floats  # (d + 1, conditions) from a feature and 1 to the log-odds of its conditions
    gains: Floats  # (people, conditions) a score is gain * likeness + shift
    shifts: Floats
    whiteners: Floats | None = None  # (d, conditions, r) the log-odds fall by half the square of a feature times these
    cohort: Floats | None = None  # (people, d) a score falls by the product of this with the centered face
    # What the door has taught takes a higher bar, as strangers share its camera. A person's photos keep their own.
    photo_gains: Floats | None = None  # (people, conditions)
    photo_shifts: Floats | None = None

    def conditions(self, features: Floats) -> Floats:
        """(n, conditions) the chance of each."""
        logits = features @ self.gate[:-1] + self.gate[-1]
        if self.whiteners is not None:
            dimensions, *shape = self.whiteners.shape
            whitened = (features @ self.whiteners.reshape(dimensions, -1)).reshape(len(features), *shape)
            logits -= np.einsum("ncr,ncr->nc", whitened, whitened) / 2
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances: Floats = odds / odds.sum(axis=1, keepdims=True)
        return chances

    def scores(
        self,
        features: Floats,
        faces: Floats,
        likeness: Floats,
        people: Ints | None = None,
        masked_likeness: Floats | None = None,
        photo_likeness: Floats | None = None,
    ) -> Floats:
        """(n, k) from the `likeness` (n, k) of each of n faces to k `people`, or to everyone.

        `faces` are the `features`, centered. `masked_likeness` counts instead, as far as a face seems to be masked,
        and `photo_likeness` wherever it scores more.
        """

        def each(table: Floats, rows: Floats) -> Floats:
            return rows @ table.T if people is None else (table[people] @ rows[..., None])[..., 0]

        chances = self.conditions(features)
        scores: Floats = each(self.gains, chances) * likeness + each(self.shifts, chances)
        if masked_likeness is not None:
            gains = self.gains[slice(None) if people is None else people, MASKED]
            scores += chances[:, MASKED, None] * gains * (masked_likeness - likeness)
        if photo_likeness is not None and self.photo_gains is not None and self.photo_shifts is not None:
            scores = np.maximum(
                scores, each(self.photo_gains, chances) * photo_likeness + each(self.photo_shifts, chances)
            )
        if self.cohort is not None:
            scores -= each(self.cohort, faces)
        return scores


def centered(lifted: Floats, center: Floats) -> Floats:
    """Faces as the dictionary holds them: the directions in which they differ from the mean stranger."""
    return unit_rows(lifted - center)
