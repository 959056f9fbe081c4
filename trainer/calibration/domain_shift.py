"""How much higher strangers score at a site than among generic people.

Faces that share a camera, a room or a framing resemble each other. The enrolled are strangers to one another,
so their scores with each other show it.
"""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.znorm import SIGMA

SAME_CAMERA = 1.5 * SIGMA  # what one webcam in one room adds. A door assumes it until the enrolled show less
SHIFT_PAIRS, STRETCH_PAIRS = 2, 15  # how many pairs of people the belief is worth
USUAL_EXCESS = 0.06  # of the spread of real faces' scores over 1, which the prior's tail holds already
DUPLICATE_SCORE = 5 * SIGMA  # this far above the belief, a pair is one face under two names


class DomainShift(NamedTuple):
    """A stranger who scores x among generic people scores `shift + stretch * x` here."""

    shift: float = 0.0
    stretch: float = 1.0
    headroom: float = SAME_CAMERA  # how much more the shift could be, for all that so few people show

    def measured(self, table: Floats) -> "DomainShift":
        """This belief, updated by the scores of a face of each person (rows) with each person (columns)."""
        crossed = table[~np.eye(len(table), dtype=bool)]
        crossed = crossed[crossed < self.shift + self.stretch * DUPLICATE_SCORE]
        if not (pairs := len(crossed) / 2):
            return self
        mean, spread = float(crossed.mean()), float(crossed.std()) / SIGMA - USUAL_EXCESS
        shift = max(0, (pairs * mean + SHIFT_PAIRS * self.shift) / (pairs + SHIFT_PAIRS))
        stretch = max(1, (pairs * spread + STRETCH_PAIRS * self.stretch) / (pairs + STRETCH_PAIRS))
        error = stretch * SIGMA / pairs**0.5
        most = min(mean + 2 * error, max(SAME_CAMERA, mean + error))
        return DomainShift(shift, stretch, max(0, most - shift))

    def or_worse(self, other: "DomainShift") -> "DomainShift":
        shift = max(self.shift, other.shift)
        most = max(self.shift + self.headroom, other.shift + other.headroom)
        return DomainShift(shift, max(self.stretch, other.stretch), most - shift)
