"""Putting every person's scores on one scale, whatever their photo and the face at the door are like."""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats, Ints, rowwise_product, unit_rows

SIGMA = 0.1  # of a score, for each standard deviation above the mean of strangers
# The first two conditions of a face
PLAIN = 0
MASKED = 1


class ZNorm(NamedTuple):
    """Turns a cosine into a score, which counts standard deviations above the strangers at a site.

    Masked, dark or blurred faces resemble each other, so each condition of a face has its own gain and shift.
    Faces that share a camera or looks also resemble each other, and the enrolled show by how much. The person's part of
    that is in `shifts`, and the visitor's part comes from `cohort`.
    """

    center: Floats  # (d,) the mean stranger
    gate: Floats  # (d + 1, conditions) from a feature and 1 to the log-odds of its conditions
    gains: Floats  # (people, conditions) a score is gain * likeness + shift
    shifts: Floats
    whiteners: Floats | None = None  # (d, conditions, r) the log-odds fall by half the square of a feature times these
    cohort: Floats | None = None  # (people, d) a score falls by the product of this with the centered face
    # Faces that were learned at the door need a higher bar, because strangers share that camera.
    # A person's photos then keep their own, lower bar on this second scale.
    photo_gains: Floats | None = None  # (people, conditions)
    photo_shifts: Floats | None = None

    def conditions(self, features: Floats) -> Floats:
        """(n, conditions) the chance of each."""
        logits = features @ self.gate[:-1] + self.gate[-1]
        if self.whiteners is not None:
            dimensions, conditions, rank = self.whiteners.shape
            whitened = rowwise_product(features, self.whiteners.reshape(dimensions, -1))
            whitened = whitened.reshape(len(features), conditions, rank)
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

        score = sum over conditions c of chance(c) * (gain(c) * likeness + shift(c)) - cohort . face

        `faces` are the `features`, centered. As far as a face seems to be masked, `masked_likeness` takes the place of
        `likeness`. Where `photo_likeness` scores more on its own scale, that score counts.
        """

        def per_person(table: Floats, rows: Floats) -> Floats:
            """(n, k) the product of each face's row with the row of each of its people in `table`."""
            if people is None:
                return rows @ table.T
            return (table[people] @ rows[..., None])[..., 0]

        chances = self.conditions(features)
        scores: Floats = per_person(self.gains, chances) * likeness + per_person(self.shifts, chances)
        if masked_likeness is not None:
            masked_gains = self.gains[:, MASKED] if people is None else self.gains[people, MASKED]
            scores += chances[:, MASKED, None] * masked_gains * (masked_likeness - likeness)
        if photo_likeness is not None and self.photo_gains is not None and self.photo_shifts is not None:
            photo_gains = per_person(self.photo_gains, chances)
            photo_shifts = per_person(self.photo_shifts, chances)
            scores = np.maximum(scores, photo_gains * photo_likeness + photo_shifts)
        if self.cohort is not None:
            scores -= per_person(self.cohort, faces)
        return scores


def centered(lifted: Floats, center: Floats) -> Floats:
    """Faces as the dictionary holds them: the directions in which they differ from the mean stranger."""
    return unit_rows(lifted - center)
