"""What is known of one track, and when its face is worth an embedding."""

import math
from dataclasses import dataclass, field

from doorsight.edge.events import Hint
from doorsight.edge.liveness.face_motion import FaceMotion
from doorsight.edge.liveness.fusion import STALE, Evidence, LivenessTest
from doorsight.edge.watch.approach import Approach, State
from doorsight.edge.watch.reid import Visitor
from doorsight.edge.watch.sampler import Sampler
from doorsight.edge.watch.tracker import RETRY, WAITING, Track
from doorsight.edge.watch.view import Ignored, Seen


@dataclass(eq=False)
class Subject:
    track: Track
    sampler: Sampler
    since: float
    visitor: Visitor | None = None  # whom the latest sample showed
    has_other_track: bool = False  # the face has turned up on another track
    is_poster: bool = False
    too_far: Ignored | None = None  # why the face is not at the door
    hint: Hint | None = None
    motion: FaceMotion = field(default_factory=FaceMotion)
    read_at: float = -math.inf  # when liveness was last read
    unnamed_evidence: list[Evidence] = field(default_factory=list)  # read since the latest sample

    @property
    def approach(self) -> Approach | None:
        """The visitor's approach, unless the face may be someone else's by now."""
        if self.visitor is None or self.sampler.has_changed:
            return None
        return self.visitor.approach

    @property
    def is_admitted(self) -> bool:
        """Whether this is the face that was let in. A poor look at it that matches no one does not undo that."""
        return self.approach is not None and self.approach.state is State.ADMITTED

    @property
    def keeps_others_out(self) -> bool:
        return not (self.has_other_track or self.is_poster or self.is_admitted)

    @property
    def is_calm(self) -> bool:
        """Whether the face waits for no decision."""
        if self.too_far:
            return True
        return self.approach is not None and not self.approach.is_pending

    def is_surely_there(self, now: float) -> bool:
        """Whether the visitor can't be on another track. An admitted face is followed too loosely to be sure."""
        if self.track.is_missing or self.sampler.has_changed:
            return False
        return not self.is_admitted or now - self.sampler.sampled < WAITING

    def keep(self, evidence: Evidence) -> None:
        """Hold a reading until the face is identified."""
        recent = [earlier for earlier in self.unnamed_evidence if evidence.time - earlier.time <= STALE]
        self.unnamed_evidence = [*recent, evidence]

    def needs_name(self, evidence: Evidence) -> bool:
        """Whether this frame could admit the face, or the wait for such a frame has been long enough."""
        if self.unnamed_evidence:
            waited = evidence.time - self.unnamed_evidence[0].time
            if self.track.is_walking or waited >= RETRY:
                return True
        test = LivenessTest()
        for earlier in self.unnamed_evidence:
            test.add(earlier, is_named=False)
        return test.would_admit(evidence)

    def embedding_pace(self, *, is_collecting: bool) -> float:
        """Seconds from one embedding of this face to the next."""
        visitor = self.visitor
        approach = self.approach
        if visitor is None:
            return 0.0
        if approach is None or approach.latest is None:
            return RETRY
        if approach.state is State.ADMITTED:
            wants_shots = is_collecting and visitor.shots is not None and not visitor.shots.is_full
            return approach.retry_pace if wants_shots else approach.pace
        if self.too_far:
            return approach.pace
        has_just_arrived = not approach.latest.is_at_door
        # If the face stands still, it should soon be clear that it is no passing hand.
        is_unsettled = visitor.is_tentative and not self.track.is_walking
        return 0.0 if has_just_arrived or is_unsettled else approach.pace

    def as_seen(self) -> Seen:
        ignored = self.too_far or ("turned_away" if self.sampler.is_turned_away else None)
        seen = Seen(self.track.box, ignored=ignored, hint=self.hint, is_poster=self.is_poster)
        if self.visitor:
            seen = seen._replace(track=self.visitor.approach.number)
        approach = self.approach
        if approach and approach.standing:
            seen = seen._replace(type=approach.standing, person=approach.person, liveness=approach.liveness)
        return seen
