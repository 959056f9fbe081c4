"""The verdict on liveness: one sequential test, on the sum of what the cues say of each frame."""

import math
from typing import NamedTuple

from doorsight.edge.events import Liveness

# Log-likelihood ratios, of a live face to a fake
LIVE_BOUND, FAKE_BOUND = 7.0, -8.0
MOST_PER_FRAME = 7.0
MOST_LIFT = 3.0  # above the networks: a video on a steady phone moves just as a real face does
UNCOMPARED = 0.4  # the share that counts for a face, of a frame whose motion is unknown. So no one frame admits it

MEMORY = 12.0  # new frames over which evidence fades
STALE = 2.0  # seconds without a reading, after which what spoke for a face no longer does


class Cues(NamedTuple):
    """What one frame shows of one face. The same shape holds the weight of each cue."""

    wide: float = 0.0  # log-odds of the two networks that see the face's surroundings
    closeup: float = 0.0  # how far below that is the network that sees its skin
    rigid: float = 0.0  # this and the next two are as in `face_motion.Motion`
    carried: float = 0.0
    free: float = 0.0
    constant: float = 1.0


# From `python -m benchmarks.liveness fit`
WEIGHTS = Cues(wide=0.79, closeup=-0.57, rigid=-2.24, carried=-1.85, free=1.21, constant=-0.1)
WITHOUT_CLOSEUP = Cues(wide=0.76, closeup=0.0, rigid=-2.48, carried=-1.84, free=1.33, constant=-1.02)


class Evidence(NamedTuple):
    log_ratio: float
    novelty: float = 1.0  # the share of it that counts, as frames repeat each other

    @property
    def favors_live(self) -> bool:
        return self.log_ratio * self.novelty > 0


class Reading(NamedTuple):
    cues: Cues
    novelty: float
    is_compared: bool  # with an earlier frame, which the cues of motion need

    def weigh(self, weights: Cues = WEIGHTS) -> Evidence:
        total = sum(cue * weight for cue, weight in zip(self.cues, weights, strict=True))
        total = min(
            max(-MOST_PER_FRAME, min(total, self.cues.wide + MOST_LIFT)), MOST_PER_FRAME
        )  # in this order, NaN is a fake
        return Evidence(total if self.is_compared else min(total, UNCOMPARED * total), self.novelty)


class LivenessTest:
    """No verdict is final. Evidence fades as new evidence comes, never by waiting, so a fake gains nothing by that.

    `suspicion`, if below 0, is what earlier showings of this person left. It must be made up for, but convicts no one.
    """

    def __init__(self, suspicion: float = 0.0) -> None:
        self.readings = 0
        self._suspicion = min(suspicion, 0.0)
        self._own = 0.0
        self._read_at = -math.inf

    @property
    def log_odds(self) -> float:
        return self._own + self._suspicion

    def add(self, evidence: Evidence | None, now: float) -> Liveness | None:
        """The verdict as of this frame, if any. No `evidence` means that the frame can't be judged."""
        if evidence is None:
            return "unchecked" if self.log_odds >= 0 else None
        if now - self._read_at > STALE:
            self.interrupt()
        self.readings, self._read_at = self.readings + 1, now
        kept = 1 - evidence.novelty / MEMORY
        self._own = kept * self._own + evidence.novelty * evidence.log_ratio
        self._suspicion *= kept
        if self.log_odds >= LIVE_BOUND:
            return "live"
        return "spoof" if self._own <= FAKE_BOUND and not evidence.favors_live else None

    def interrupt(self) -> None:
        """The face may have been swapped. What spoke for it is dropped, and what spoke against it stays."""
        self._own = min(self._own, 0.0)
