"""Whose sample is this? Tracks break, cross and change hands, so samples go to approaches by the face."""

import itertools
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.liveness.fusion import LivenessTest
from doorsight.edge.recognition.classifier import Classifier, Match
from doorsight.edge.recognition.likeness import SAME_FACE, SURELY_SAME_FACE, likeness_of
from doorsight.edge.recognition.pooling import POOLED_LOOKS, PooledTemplate
from doorsight.edge.watch.approach import SOLID, AccessCheck, Approach, State
from doorsight.edge.watch.collector import BestShots
from doorsight.edge.watch.sampler import Sample
from doorsight.edge.watch.tracker import NEARLY

MEMORY = 60.0  # seconds for which failed tries and fakes count against a face
MAX_APPROACHES = 64


class Visitor:
    """A face that has been seen: what it looks like, and the approach that it is making."""

    def __init__(self, approach: Approach, classifier: Classifier, seen: float) -> None:
        self.approach = approach
        self.seen = seen
        self.shots: BestShots | None = BestShots()  # none once nothing of this approach may be kept
        # The visitor who had the track before, for as long as this one may be only their hand or a blur.
        self.follows: Visitor | None = None
        self.faces: deque[Floats] = deque(maxlen=POOLED_LOOKS)
        self.template = PooledTemplate(classifier)
        self.pooled: list[Floats] = []  # the first and the latest three samples since the face may have changed
        self._first_height = 0  # of the face in the first look of `template`

    def note_seen(self, now: float) -> None:
        self.seen = now
        if self.follows and self.approach.state is State.LOOKING:  # With a verdict, this is a face of its own.
            self.follows.seen = now

    def likeness(self, appearance: Floats) -> float:
        """The best likeness between a sample and the earlier ones."""
        faces = [*self.faces, *self.pooled]
        return likeness_of(np.array(faces), appearance) if faces else 0.0

    @property
    def is_tentative(self) -> bool:
        """Whether this visitor may still turn out to be a hand or a blur."""
        return self.approach.state is State.LOOKING and len(self.pooled) < SOLID

    def pool(self, sample: Sample, appearance: Floats) -> Match:
        """Add a sample, and match the mean of those since the face last changed or came nearer."""
        if any(likeness_of(appearance, earlier) < SURELY_SAME_FACE for earlier in self.pooled):
            self.restart()
        has_come_nearer = NEARLY * sample.box[3] > self._first_height
        if not self.pooled or has_come_nearer:  # looks from farther off would only blur the mean
            self.template.restart()
            self._first_height = sample.box[3]
        self.pooled.append(appearance)
        del self.pooled[1:-3]
        self.faces.append(appearance)
        return self.template.add(sample.feature)

    def restart(self) -> None:
        """The face may have changed, so the earlier samples no longer speak for it."""
        self.template.restart()
        self.pooled = []


@dataclass(frozen=True)
class Association:
    visitor: Visitor
    match: Match
    appearance: Floats  # the feature, in a form whose cosine tells one face from another with any extractor
    continues: bool  # the face of the approach's last sample, followed without a break


class Reidentifier:
    """The visitors whose approaches are under way, and for a minute those who have gone."""

    def __init__(self, classifier: Classifier, away: float, access: AccessCheck) -> None:
        self.classifier = classifier
        self._away = away
        self._access = access
        self._numbers = itertools.count(1)
        self._present: list[Visitor] = []
        self._past: list[Visitor] = []

    def associate(self, sample: Sample, current: Visitor | None, taken: Collection[Visitor]) -> Association:
        """`current` had the sample's track so far, and `taken` are on other faces in view."""
        appearance = self.classifier.comparable(sample.feature)
        visitor = self._owner(sample, appearance, current, taken)
        is_followed = bool(visitor is current and visitor.pooled)
        visitor.seen = sample.time
        if visitor is not current:
            visitor.restart()
        match = visitor.pool(sample, appearance)
        approach = visitor.approach
        if match.person not in (None, approach.person):
            self._hand_over(visitor, match.person, taken)
        if visitor.approach.state is not State.LOOKING:
            visitor.follows = None
        # Where the face has changed, only a name shows that it is still the same one.
        is_same = len(visitor.pooled) > 1 or approach.person is not None
        continues = is_followed and is_same and visitor.approach is approach
        return Association(visitor, match, appearance, continues)

    def expire(self, now: float) -> list[Visitor]:
        """The visitors whose approaches are to end: they have been away too long, or are the oldest of too many."""
        self._present.sort(key=lambda visitor: -visitor.seen)
        gone = []
        while self._present and (now - self._present[-1].seen > self._away or len(self._present) > MAX_APPROACHES):
            visitor = self._present.pop()
            visitor.follows = None
            visitor.restart()
            gone.append(visitor)
        self._past = [visitor for visitor in (self._past + gone)[-MAX_APPROACHES:] if now - visitor.seen < MEMORY]
        return gone

    def use(self, classifier: Classifier, *, same_features: bool) -> None:
        self.classifier = classifier
        for visitor in self._present + self._past:
            visitor.template = PooledTemplate(classifier, visitor.template.tries)
            visitor.restart()
            if not same_features:
                visitor.faces.clear()
            if not same_features or visitor.approach.person not in (None, *classifier.people):
                visitor.shots = None

    def _owner(
        self, sample: Sample, appearance: Floats, current: Visitor | None, taken: Collection[Visitor]
    ) -> Visitor:
        """The visitor whom a sample shows. That may be a new one."""
        likeness = {visitor: visitor.likeness(appearance) for visitor in self._present + self._past}
        free = [visitor for visitor in self._present if visitor not in taken]
        alike = [visitor for visitor in free if likeness[visitor] >= SURELY_SAME_FACE]

        def claim(visitor: Visitor) -> tuple[bool, float]:
            """An approach that has got somewhere comes first, so that a hand does not take over the face behind it."""
            return visitor.approach.state is not State.LOOKING, likeness[visitor]

        owner = max(alike, key=claim, default=None)
        if owner is None and current and (current.is_tentative or likeness[current] >= SAME_FACE):
            owner = current
        if owner is None:
            owner = self._arrive(sample.time)
            owner.follows = current
        if owner is not current:
            # Stepping out of view, or pulling a face, earns no fresh tries.
            earlier = [other for other in likeness if likeness[other] >= SAME_FACE or other is current]
            failed = [other.template.tries for other in earlier if other.approach.person is None]
            owner.template.tries = max([owner.template.tries, *failed])
        return owner

    def _hand_over(self, visitor: Visitor, person: str | None, taken: Collection[Visitor]) -> None:
        """Give a face that has begun to match `person` an approach that is that person's."""
        namesakes = [other for other in self._present if other.approach.person == person and other not in taken]
        if namesakes:
            # This is the same person, seen from an angle that did not look like them.
            namesake = namesakes[0]
            room = POOLED_LOOKS - len(visitor.faces)
            visitor.faces.extendleft(list(namesake.faces)[:room])
            namesake.faces.clear()
            namesake.restart()
            _swap_approaches(visitor, namesake)
        elif visitor.approach.person is not None:
            # Two people look alike, and the second one needs a new approach.
            _swap_approaches(visitor, self._arrive(visitor.seen))
        elif visitor.follows and visitor.follows.approach.state in (State.LOOKING, State.UNKNOWN):
            # A mask has come off, so the events keep their track number.
            visitor.approach.number = visitor.follows.approach.number

    def _arrive(self, now: float) -> Visitor:
        approach = Approach(next(self._numbers), self._access, self._new_test)
        visitor = Visitor(approach, self.classifier, now)
        self._present.append(visitor)
        return visitor

    def _new_test(self, person: str | None) -> LivenessTest:
        """A test starts from the doubt that the person's latest showing left, so that trying again gains nothing."""
        everyone = self._present + self._past
        tested = [visitor for visitor in everyone if visitor.approach.person == person and visitor.approach.test.latest]
        if person is None or not tested:
            return LivenessTest()
        latest = max(tested, key=lambda visitor: visitor.seen)
        return LivenessTest(doubt=-latest.approach.test.log_odds)


def _swap_approaches(visitor: Visitor, faceless: Visitor) -> None:
    """`faceless` has no samples. It only keeps the visitor's former approach until that ends."""
    visitor.approach, faceless.approach = faceless.approach, visitor.approach
    visitor.shots = faceless.shots
    faceless.shots = None
