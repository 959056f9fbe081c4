"""One person's time at the door: what the looks at them add up to."""

from collections import deque
from collections.abc import Container

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.events import Decision, EventType, Liveness
from doorsight.edge.liveness.fusion import LivenessTest
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.pooling import PooledTemplate
from doorsight.edge.watch.collector import BestShots
from doorsight.edge.watch.sampler import MIN_COSINE_SAME_TRACK, Observation

KEPT_FACES = 12
NEW_ANGLE = 0.85  # cosine under which a look adds to the kept ones
SOLID_LOOKS = 3  # in a row and alike: more than a hand or a blur would give

# Seconds
PATIENCE = 1.5  # before a face that matches no one is called unknown
STILL_WAIT = 5.0  # for which a face that matches but holds still is watched closely
QUICK_PACE, SLOW_PACE, SETTLED_PACE = 0.09, 0.7, 1.2  # between looks


class Approach:
    def __init__(self, number: int, classifier: Classifier, look: Observation) -> None:
        self.number = number
        self.evidence = PooledTemplate(classifier)
        self.shots: BestShots | None = None
        self.said: dict[tuple[EventType, str | None], Decision] = {}
        self.follows: Approach | None = None  # who had the track before, until this is sure to be someone else
        self.began = self.seen = self.looked = look.time
        self._box, self._score = look.box, 0.0
        self._misses = 0  # looks in a row that matched no one
        self._faces: deque[Floats] = deque(maxlen=KEPT_FACES)
        self._pooled: list[Floats] = []  # the first and the latest of the looks in `evidence`
        self._claim: str | None = None  # whom the pooled looks matched last
        self._test = LivenessTest()

    def likeness(self, appearance: Floats) -> float:
        """The best cosine between a look and the earlier ones."""
        faces = [*self._faces, *self._pooled]
        return float((np.array(faces) @ appearance).max()) if faces else -1.0

    @property
    def is_solid(self) -> bool:
        return len(self._pooled) >= SOLID_LOOKS

    @property
    def standing(self) -> Decision | None:
        """What has been said that still holds for the latest look."""
        claim = None if self._misses else self._claim
        keys: list[tuple[EventType, str | None]] = [("recognized", claim), ("spoof", claim), ("unknown", None)]
        return next((self.said[key] for key in keys if key in self.said), None)

    def named(self, kind: EventType) -> set[str]:
        return {person for said, person in self.said if said == kind and person is not None}

    @property
    def pace(self) -> float:
        """Seconds until the next look is worth its cost."""
        age = self.looked - self.began
        if self._claim and not self._misses and ("recognized", self._claim) not in self.said:
            if self._test.is_moving and not self._test.is_dragging:
                return QUICK_PACE
            if self._test.is_moving or (age < STILL_WAIT and not self._test.verdict):
                return 2 * QUICK_PACE
        if self.named("recognized") or self.named("spoof"):
            return SETTLED_PACE
        return min(max(0.7 * age, QUICK_PACE), SLOW_PACE)

    def add(self, look: Observation, distrusted: Container[str]) -> Decision | None:
        """Take a look. `distrusted` are the people of whom a fake was shown lately."""
        if any(look.appearance @ earlier < MIN_COSINE_SAME_TRACK for earlier in self._pooled):
            self._drop_pool()
        self._pooled = [*self._pooled[:1], *self._pooled[1:][-2:], look.appearance]
        if all(look.appearance @ earlier < NEW_ANGLE for earlier in self._faces):
            self._faces.append(look.appearance)
        if self.shots:
            self.shots.offer(look)
        with look.scorer.timed("classify"):
            match = self.evidence.add(look.feature)
        self.looked, self._box, self._score = look.time, look.box, match.score

        if match.person is None:
            self._misses += 1
            return self._give_up(SOLID_LOOKS) if look.time - self.began >= PATIENCE else None
        self._misses = 0
        # Liveness is read only from looks that matched this person, so no other face can vouch for them.
        if match.person != self._claim:
            self._claim, self._test = match.person, LivenessTest(wary=match.person in distrusted)
        if self._test.verdict or ("recognized", match.person) in self.said:
            return None
        verdict = self._test.add(look.finding, look.image, look.box, look.others, look.scorer.timed)
        if verdict is None:
            return None
        return self._say("spoof" if verdict == "spoof" else "recognized", match.person, verdict)

    def lose(self, enough_looks: int) -> Decision | None:
        """The face is out of view, for now or for good: say what can be said, and start afresh if it returns."""
        claim = self._claim
        is_fake = claim and not self._test.verdict and self._test.close()
        decision = self._say("spoof", claim, "spoof") if is_fake else self._give_up(enough_looks)
        self._restart()
        return decision

    def _give_up(self, enough_looks: int) -> Decision | None:
        """`unknown`, if nothing has been said and the face was seen well enough."""
        if self.said or self._misses < enough_looks or (self.follows and not self.is_solid):
            return None
        return self._say("unknown", None, "unchecked")

    def _drop_pool(self) -> None:
        """The face may have changed, so the earlier looks no longer speak for it."""
        self.evidence.restart()
        self._pooled = []

    def _restart(self) -> None:
        self._drop_pool()
        self._claim, self._test = None, LivenessTest()

    def use(self, classifier: Classifier, *, same_features: bool) -> None:
        tries, self.evidence = self.evidence.tries, PooledTemplate(classifier)
        self.evidence.tries = tries
        self._restart()
        if not same_features:
            self._faces.clear()
        if not same_features or not self.named("recognized") <= set(classifier.people):
            self.shots = None

    def _say(self, kind: EventType, person: str | None, liveness: Liveness) -> Decision | None:
        if (kind, person) in self.said:
            return None
        self.said[kind, person] = Decision(kind, person, self._score, liveness, self.number, self._box)
        return self.said[kind, person]
