"""How much higher strangers score at a site than among generic people.

Faces that share a camera, a room or looks resemble each other. The enrolled are strangers to one another, so their
scores with each other show it. Where they are too few, a cautious belief stands in.
"""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints
from doorsight.edge.recognition.likeness import OTHER_FACE, SURELY_SAME_FACE
from doorsight.edge.recognition.pooling import TAIL_SLOPE
from doorsight.edge.recognition.znorm import SIGMA, ZNorm

SAME_CAMERA = 1.5 * SIGMA  # what one camera in one room is believed to add, in a site's photos and at its door
BELIEF_PAIRS = 10  # how many pairs of two people's faces a belief about the site is worth
CROWDED = 0.4 * SIGMA  # what strangers add with a member whose looks are common here and rare among the generic people


class Belief(NamedTuple):
    """Before any of a site's faces are seen, two of them are taken to share `shift`."""

    shift: float
    stretch: float
    pairs: float  # how many pairs of people it is worth


class DomainShift(NamedTuple):
    """A stranger x who scores s among generic people scores `shift + cohort @ x + stretch * s` with a person here."""

    shifts: Floats  # (people,)
    cohort: Floats  # (people, d)
    stretches: Floats  # (people,)

    def applied(self, scale: ZNorm) -> ZNorm:
        """The scale on which this site's strangers score as generic people do on `scale`."""
        stretches = self.stretches[:, None]
        gains, shifts, cohort = (
            (part / stretches).astype(np.float32)
            for part in (scale.gains, scale.shifts - self.shifts[:, None], self.cohort)
        )
        return scale._replace(gains=gains, shifts=shifts, cohort=cohort)

    def on_camera(self, people: Ints, table: Floats, faces: Floats, is_other: Flags) -> "DomainShift":
        """With more for these `people`, if the door's `faces` (n, d) show more. No one else's part changes.

        table: (n, k) the faces' generic scores with the k people. is_other: (n, k) which faces may be strangers'.
        """
        from_cohort = faces @ self.cohort[people].T
        belief = np.maximum(SAME_CAMERA - from_cohort.mean(axis=0), self.shifts[people])
        excess = table - from_cohort
        # A face that scores more may be the person's own, not yet learned.
        counted = is_other & (excess < belief + self.stretches[people] * OTHER_FACE * SIGMA)
        count = counted.sum(axis=0)
        mean = ((excess * counted).sum(axis=0) + BELIEF_PAIRS * belief) / (count + BELIEF_PAIRS)
        spread = np.sqrt(((excess - mean) ** 2 * counted).sum(axis=0) / np.maximum(count, 1)) / SIGMA
        shifts = self.shifts.copy()
        stretches = self.stretches.copy()
        shifts[people] = np.maximum(shifts[people], mean + _error_margin(count + BELIEF_PAIRS))
        stretches[people] += np.maximum(spread - stretches[people], 0) * count / (count + 6 * BELIEF_PAIRS)
        return DomainShift(shifts, self.cohort, stretches)


def measure_shift(belief: Belief, table: Floats, faces: Floats, prototypes: Floats, per_cosine: float) -> DomainShift:
    """The belief, updated by the generic scores (m, people) of the first m people's `faces` with everyone.

    This is cohort normalization from both sides, with the other enrolled people as the cohort. Each side has at most
    half of the weight, so that two faces that are both unlike the enrolled still pay what generic people do.
    `per_cosine` turns a cosine into a score.
    """
    people = len(faces)
    crossed = len(table)
    are_two_faces = table < belief.shift + belief.stretch * SURELY_SAME_FACE * SIGMA
    counted = ~np.eye(crossed, people, dtype=bool) & are_two_faces
    pairs = counted.sum() / 2
    if not pairs:
        return DomainShift(np.full(people, belief.shift), np.zeros_like(prototypes), np.full(people, belief.stretch))

    # No site's strangers are taken to differ more from each other than the generic people do.
    mean = max(float(table[counted].mean()), 0)
    site = (pairs * mean + belief.pairs * belief.shift) / (pairs + belief.pairs)
    spread = float(table[counted].std()) / SIGMA
    stretch = max(1.0, (pairs * spread + BELIEF_PAIRS * belief.stretch) / (pairs + BELIEF_PAIRS))

    weight = (crossed - 1) / (crossed - 1 + BELIEF_PAIRS) / 2
    own = ((table - table[counted].mean()) * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    others = per_cosine * (prototypes.sum(axis=0) - prototypes) / (people - 1)
    usual = float((faces[:crossed] @ prototypes.T)[counted].mean()) * per_cosine
    return DomainShift(site + weight * (own - usual), weight * others, np.full(people, stretch))


def crowding(table: Floats) -> Floats:
    """(people,) by how much more than the site's mean the strangers who are most like each person will score.

    `table` is (m, people), the first m people's generic scores with everyone. Nothing in one face tells whether its
    part of the feature space is crowded, so it is taken to be until enough of the others are seen to lie far from it.
    A stranger's chance grows exponentially with the score, so the few who lie near count for most.
    """
    counted = ~np.eye(len(table), table.shape[1], dtype=bool)
    slope = TAIL_SLOPE / 2 / SIGMA  # half, as one photo's score with another is partly chance
    nearness = np.exp(slope * np.minimum(table, SURELY_SAME_FACE * SIGMA)) * counted
    usual = nearness.sum() / max(counted.sum(), 1)
    seen = nearness.sum(axis=0) / max(usual, 1e-9)
    mean = (seen + BELIEF_PAIRS * np.exp(slope * CROWDED)) / (counted.sum(axis=0) + BELIEF_PAIRS)
    excess: Floats = np.maximum(np.log(mean) / slope, 0).astype(np.float32)
    return excess


def _error_margin(faces: Floats) -> Floats:
    """What keeps the stranger rate, on average, when the shift is estimated from this many faces."""
    return TAIL_SLOPE / 2 * SIGMA / faces
