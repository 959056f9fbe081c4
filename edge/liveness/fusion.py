"""The verdict on liveness, from several looks at one face."""

from statistics import fmean

import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.events import Box, Liveness
from doorsight.edge.liveness.context_motion import ContextMotion, Motion
from doorsight.edge.liveness.deformation import Deformation
from doorsight.edge.liveness.minifasnet import Finding, SpoofScore
from doorsight.edge.system.timing import Stopwatch

MIN_LOOKS, MAX_LOOKS = 3, 12
FREE_MOVES = 2  # against the surroundings, which no sheet or screen makes
# A hood or a jolt of the camera can look flat for a moment, so doubt wears off.
FLAT_POINTS = {Motion.FLAT: 6, Motion.FREE: -2, Motion.UNCLEAR: -1, Motion.SHAKEN: -1}

# Bars for the networks' chance that the face is live, averaged over the looks.
BAR_BY_LOOKS = {MIN_LOOKS: 0.92, 4: 0.8, 8: 0.75, MAX_LOOKS: 0.6}
BAR_IF_FREE = 0.6  # over the better half of the looks, as a hand near the face spoils some
BAR_IF_SUSPECT = 0.92
LIKELY_FAKE, SURELY_FAKE = 0.45, 0.1

# By how much a face that moves through a still scene must change its shape.
LEAST_CHANGE, CHANGE_IF_DOUBTED = 0.05, 0.08


class LivenessTest:
    """Weighs looks until there is a verdict, which is final. It is `wary` if a fake of this person came lately."""

    def __init__(self, *, wary: bool = False) -> None:
        self._wary = wary
        self._readings: list[SpoofScore] = []
        self._flatness, self._rigidity = ContextMotion(), Deformation()
        self._flat_points = self._carried = self._free = 0
        self._has_stirred = self._has_traveled = False
        self.verdict: Liveness | None = None
        self.is_moving = True  # whether the latest look brought a verdict nearer

    def add(self, finding: Finding, image: Image, box: Box, others: list[Box], timed: Stopwatch) -> Liveness | None:
        self.is_moving = False
        if not isinstance(finding, SpoofScore):
            return self._settle(None if self._wary or self._leans_fake else "unchecked")
        with timed("flatness"):
            motion = self._flatness.add(image, box, others)
            if motion is not Motion.REPEAT and self._rigidity.change < CHANGE_IF_DOUBTED:
                self._rigidity.add(image, box)
        if motion is Motion.REPEAT:  # a frozen stream proves nothing
            return None
        self._has_stirred |= motion is not Motion.STILL
        self._has_traveled |= motion not in (Motion.STILL, Motion.SHAKEN)
        if not self._has_stirred and len(self._readings) >= MIN_LOOKS and not self._leans_fake:
            return None  # nor does a picture on a stand
        self._flat_points = max(0, self._flat_points + FLAT_POINTS.get(motion, 0))
        self._carried += motion in (Motion.FLAT, Motion.HOODED)
        self._free += motion is Motion.FREE
        self._readings.append(finding)
        self.is_moving = True
        return self._settle(self._weigh() if len(self._readings) >= MIN_LOOKS else None)

    def close(self) -> Liveness | None:
        """The face has gone. What has not shown itself live by now is never taken for live."""
        looks = len(self._readings)
        return self._settle("spoof" if looks >= (MIN_LOOKS if self._leans_fake else MAX_LOOKS) else None)

    @property
    def is_dragging(self) -> bool:
        """Whether the quick looks left it open. What settles it then is motion, which takes time."""
        return len(self._readings) >= 2 * MIN_LOOKS

    @property
    def _chances(self) -> list[float]:
        # The networks flatter a fake whose edges are out of the picture, so looks with room come first.
        roomy = [reading for reading in self._readings if not reading.cramped]
        return sorted(reading.live for reading in roomy or self._readings)

    @property
    def _is_flat(self) -> bool:
        return self._flat_points > 0

    @property
    def _is_rigid(self) -> bool:
        needed = LEAST_CHANGE if fmean(self._chances) >= BAR_IF_SUSPECT else CHANGE_IF_DOUBTED
        return self._has_traveled and self._rigidity.change < needed

    @property
    def _leans_fake(self) -> bool:
        return bool(self._readings) and (self._is_flat or fmean(self._chances) < LIKELY_FAKE)

    @property
    def _convinces(self) -> bool:
        chances = self._chances
        if self._free >= FREE_MOVES and not self._carried:
            return fmean(chances if self._wary else chances[len(chances) // 2 :]) >= BAR_IF_FREE
        if self._wary or 3 * self._carried > self._free:
            return fmean(chances) >= BAR_IF_SUSPECT
        return fmean(chances) >= float(np.interp(len(chances), list(BAR_BY_LOOKS), list(BAR_BY_LOOKS.values())))

    def _weigh(self) -> Liveness | None:
        chance = fmean(self._chances)
        roomy = sum(not reading.cramped for reading in self._readings)
        if self._has_stirred and not self._is_flat:
            if roomy >= MIN_LOOKS:
                if self._convinces and not self._is_rigid:
                    return "live"
                if self._convinces:  # someone may just be holding very still, so give them time to blink
                    return "spoof" if len(self._readings) >= 2 * MAX_LOOKS else None
            elif self._readings[-1].cramped and chance >= (LIKELY_FAKE if roomy or self._wary else SURELY_FAKE):
                return "unchecked"
        is_plain = chance < (LIKELY_FAKE if self._is_flat else SURELY_FAKE) and not self._free
        return "spoof" if is_plain or len(self._readings) >= MAX_LOOKS else None

    def _settle(self, verdict: Liveness | None) -> Liveness | None:
        if verdict:
            self.verdict, self.is_moving = verdict, False
            self._flatness, self._rigidity = ContextMotion(), Deformation()
        return verdict
