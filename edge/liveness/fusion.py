"""The verdict on liveness: one sequential test, on the sum of what the cues say of each frame."""

import math
from copy import copy
from typing import NamedTuple

from doorsight.edge.events import Liveness

# Log-likelihood ratios, of a live face to a fake
BOUND = 7.0  # At this sum a face is live. No frame counts for more, either way.
HEAD_START = BOUND / 2  # Frames that don't show both who the face is and that it moves can raise the sum only so far.
DOUBT_KEPT = 2 * BOUND  # When the scene changes, any greater doubt is cut down to this.
FAINT = 1.5  # Only the doubt beyond this in a frame is a sign of a fake.

# Seconds
QUICK = 0.1  # This much video is one piece of evidence.
SLOW = 2.4  # A face that may be on a screen that fills the view must look live for at least so long.
STALE = 2.5  # After so long, what was seen of a face no longer holds.

FILLING = 0.5  # A face that takes this share of the picture's shorter side leaves no room for a screen's edges.
USUAL_RIGID = -0.3  # This is the mean of that cue for faces that move, whether live or on video.
# After so many pieces of evidence in a row that are unlike a screen, a filling face is like any other.
CLEARING_RUN = 5
# Two faces are about as near, or as well lit, if the lesser has this share of the other's size or brightness.
SIMILAR = 2 / 3


class Cues(NamedTuple):
    """What one frame shows of one face. The same shape holds the weight of each cue."""

    wide: float = 0.0  # log-odds of the two networks that see the face's surroundings
    closeup: float = 0.0  # how far below that is the network that sees its skin
    rigid: float = 0.0  # this and the next two are as in `face_motion.Motion`
    carried: float = 0.0
    free: float = 0.0
    constant: float = 1.0


# From `python -m benchmarks.liveness fit`
WEIGHTS = Cues(wide=0.69, closeup=-0.53, rigid=-1.49, carried=-1.45, free=0.56, constant=0.29)
WITHOUT_CLOSEUP = Cues(wide=0.61, closeup=0.0, rigid=-1.24, carried=-1.58, free=0.6, constant=-0.41)


class Scene(NamedTuple):
    """How a face is shown. The networks' errors depend on it."""

    size: float = 0.2  # the face's share of the picture's shorter side
    brightness: float = 128.0

    def is_like(self, other: "Scene") -> bool:
        return all(min(pair) >= SIMILAR * max(pair) for pair in zip(self, other, strict=True))


class Evidence(NamedTuple):
    time: float
    log_ratio: float
    has_moved: bool | None = True  # None if the frame could not be compared with an earlier one of this face
    is_unlike_screen: bool = False  # the scene right beside the head stayed put, or the networks are certain
    scene: Scene = Scene()
    is_clear: bool = True  # the picture is good enough to show a fake


class Reading(NamedTuple):
    """`Evidence`, before its cues are weighed."""

    time: float
    cues: Cues
    has_moved: bool | None = True
    scene: Scene = Scene()
    is_clear: bool = True

    @property
    def has_backdrop(self) -> bool:
        return self.cues.free >= 1

    @property
    def telling_cues(self) -> Cues:
        """A video that fills the view changes its shape as a face does, so there `rigid` favors no one."""
        if self.scene.size >= FILLING and not self.has_backdrop:
            return self.cues._replace(rigid=USUAL_RIGID)
        return self.cues

    def weigh(self, weights: Cues = WEIGHTS) -> Evidence:
        total = sum(cue * weight for cue, weight in zip(self.telling_cues, weights, strict=True))
        total = max(-BOUND, total)  # in this order, NaN is a fake
        is_clear = self.is_clear or self.cues.wide < -BOUND  # a poor picture leaves the networks unsure, not certain
        is_unlike_screen = self.has_backdrop or self.cues.wide >= BOUND
        return Evidence(self.time, total, self.has_moved, is_unlike_screen, self.scene, is_clear)


class LivenessTest:
    """Doubt never fades with time or with more of the same, so a replay is judged on all of its showing.

    No verdict is final. A change of scene cuts doubt down to what a real person makes up for in a few frames.
    `doubt` is what earlier showings of this person left. It must be made up for, but is no sign of a fake.
    """

    def __init__(self, doubt: float = 0.0) -> None:
        self.log_odds = -min(max(doubt, 0.0), DOUBT_KEPT)
        self.latest: Evidence | None = None
        self._counted_at = -math.inf
        self._moved_at = -math.inf
        self._signs_of_fake = 0.0
        self._clearing = 0.0  # the pieces of evidence in a row that were unlike a screen
        self._scenes: tuple[Scene, ...] = ()

    def add(self, evidence: Evidence | None, *, is_named: bool = True) -> Liveness | None:
        """The verdict as of this frame, if any. No `evidence` means that the frame can't be judged.

        A frame from before the face had its name is not `is_named`.
        """
        if evidence is None:
            return "unchecked" if self.log_odds >= 0 else None
        self.latest = evidence
        self._note_scene(evidence)
        self._note_motion(evidence)
        # A filling face takes seconds, and no one moves in every frame for so long.
        shows_motion = evidence.has_moved or (self.is_moving and evidence.scene.size >= FILLING)
        can_admit = is_named and bool(shows_motion)
        if can_admit or self.log_odds < HEAD_START or evidence.log_ratio < 0:
            ceiling = math.inf if can_admit else self._ceiling_without_proof()
            self.log_odds = min(self.log_odds + self._step(evidence), ceiling)
            self._counted_at = evidence.time
        if evidence.is_clear:
            signs = self._signs_of_fake - evidence.log_ratio - FAINT
            self._signs_of_fake = min(max(signs, 0.0), BOUND)

        if can_admit and self.log_odds >= BOUND:
            return "live"
        if self._signs_of_fake >= BOUND and self.log_odds < 0:
            return "spoof"
        return None

    def would_admit(self, evidence: Evidence) -> bool:
        return copy(self).add(evidence) == "live"

    def interrupt(self) -> None:
        """The face may have been swapped. What spoke for it is dropped, and what spoke against it stays."""
        self.log_odds = min(self.log_odds, 0.0)
        self._counted_at = -math.inf
        self._clearing = 0.0

    def reconsider(self) -> None:
        """Something else may be shown now, or in another light."""
        self.log_odds = max(self.log_odds, -DOUBT_KEPT)

    @property
    def is_moving(self) -> bool:
        return self.latest is not None and self.latest.time - self._moved_at <= STALE

    @property
    def may_be_filling_screen(self) -> bool:
        """A screen that fills the view shows no edge, and the face on it moves as a real one does.

        Only the networks can tell, and they may be wrong for a second or two on end.
        """
        is_filling = self.latest is not None and self.latest.scene.size >= FILLING
        return is_filling and round(self._clearing) < CLEARING_RUN

    def _note_scene(self, evidence: Evidence) -> None:
        """Only a scene that was not seen before cuts down the doubt, so going back and forth gains nothing."""
        if not any(evidence.scene.is_like(scene) for scene in self._scenes):
            self._scenes += (evidence.scene,)
            self.reconsider()

    def _note_motion(self, evidence: Evidence) -> None:
        if evidence.has_moved is None:  # this may be another face
            self._moved_at = -math.inf
            self.interrupt()
        elif evidence.time - self._counted_at > STALE:
            self.interrupt()
        if evidence.has_moved:
            self._moved_at = evidence.time
        if evidence.is_unlike_screen:
            self._clearing += self._pieces(evidence)
        elif evidence.has_moved:
            self._clearing = 0.0

    def _ceiling_without_proof(self) -> float:
        """How far a frame can raise the sum if it has no name, or shows no motion."""
        if self.log_odds < 0 and not self.is_moving:  # a replay that is paused at its best frame gains nothing
            return self.log_odds
        return max(self.log_odds, HEAD_START)

    def _step(self, evidence: Evidence) -> float:
        """What a frame adds to the sum."""
        if self.may_be_filling_screen:
            # The networks can be well fooled for a second, so how long a face looks live matters more than how much.
            strength = min(evidence.log_ratio, HEAD_START) / HEAD_START
            seconds = min(self._seconds(evidence), STALE / 4)  # hiding a screen between its best frames gains little
            return BOUND * strength * seconds / SLOW
        step = self._pieces(evidence) * evidence.log_ratio
        return min(max(step, -BOUND), BOUND)

    def _pieces(self, evidence: Evidence) -> float:
        """How many pieces of evidence a frame is: two at most, however slow the camera."""
        return min(self._seconds(evidence) / QUICK, 2.0)

    def _seconds(self, evidence: Evidence) -> float:
        """A frame stands for the time since the last one that counted."""
        seconds = evidence.time - self._counted_at
        return seconds if 0 <= seconds <= STALE else QUICK
