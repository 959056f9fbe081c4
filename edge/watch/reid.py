"""Whose sample is this? Tracks break, cross and change hands, so samples go to approaches by the face."""

import itertools
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.liveness.fusion import LivenessTest
from doorsight.edge.recognition.classifier import Classifier, Match
from doorsight.edge.recognition.likeness import MAYBE_SAME_FACE, SAME_FACE, SAME_VIEW
from doorsight.edge.recognition.pooling import POOLED_LOOKS, PooledTemplate
from doorsight.edge.watch.approach import SOLID, AccessCheck, Approach, State
from doorsight.edge.watch.collector import BestShots
from doorsight.edge.watch.sampler import Sample
from doorsight.edge.watch.second_look import is_near
from doorsight.edge.watch.tracker import NEARLY

MEMORY = 60.0  # seconds for which failed tries and fakes count against a face
MAX_APPROACHES = 64


class Visitor:
    """A face that has been seen: what it looks like, and the approach that it is making."""

    def __init__(self, approach: Approach, classifier: Classifier, seen: float) -> None:
        self.approach = approach
        self.seen = seen
        self.shots: BestShots | None = BestShots()  # none once nothing of this approach may be kept
        self.follows: Visitor | None = None  # who had the track before, while this may be only their hand or a blur
        self.faces: deque[Floats] = deque(maxlen=POOLED_LOOKS)
        self.template = PooledTemplate(classifier)
        self.pooled: list[Floats] = []  # the first and the latest of the samples since the face may have changed
        self._first_height = 0  # of the face in the first look of `template`

    def likeness(self, appearance: Floats) -> float:
        """The best cosine between a sample and the earlier ones."""
        faces = [*self.faces, *self.pooled]
        return float((np.array(faces) @ appearance).max()) if faces else -1.0

    @property
    def is_tentative(self) -> bool:
        """Whether it may yet be no more than a hand or a blur."""
        return self.approach.state is State.LOOKING and len(self.pooled) < SOLID

    def pool(self, sample: Sample, appearance: Floats) -> Match:
        if any(appearance @ earlier < SAME_FACE for earlier in self.pooled):
            self.restart()
        if not self.pooled or NEARLY * sample.box[3] > self._first_height:  # looks from farther off would only blur it
            self.template.restart()
            self._first_height = sample.box[3]
        self.pooled = [*self.pooled[:1], *self.pooled[1:][-2:], appearance]
        if all(appearance @ earlier < SAME_VIEW for earlier in self.faces):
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
        return Association(visitor, match, appearance, is_followed and is_same and visitor.approach is approach)

    def expire(self, now: float) -> list[Visitor]:
        """Those whose approaches are to end."""
        self._present.sort(key=lambda visitor: -visitor.seen)
        gone = []
        while self._present and (now - self._present[-1].seen > self._away or len(self._present) > MAX_APPROACHES):
            gone.append(self._present.pop())
            gone[-1].follows = None
            gone[-1].restart()
        self._past = [visitor for visitor in (self._past + gone)[-MAX_APPROACHES:] if now - visitor.seen < MEMORY]
        return gone

    def use(self, classifier: Classifier, *, same_features: bool) -> None:
        self.classifier = classifier
        for visitor in self._present + self._past:
            tries, visitor.template = visitor.template.tries, PooledTemplate(classifier)
            visitor.template.tries = tries
            visitor.restart()
            if not same_features:
                visitor.faces.clear()
            if not same_features or visitor.approach.person not in (None, *classifier.people):
                visitor.shots = None

    def _owner(
        self, sample: Sample, appearance: Floats, current: Visitor | None, taken: Collection[Visitor]
    ) -> Visitor:
        likeness = {visitor: visitor.likeness(appearance) for visitor in self._present + self._past}
        alike = [it for it in self._present if it not in taken and likeness[it] >= SAME_FACE]
        # Between a hand and the face behind it, or two halves of one approach, the one that has come further goes on.
        owner = max(alike, key=lambda it: (it.approach.state is not State.LOOKING, likeness[it]), default=None)
        if owner is None and current and (current.is_tentative or self._resembles(sample, current.approach.person)):
            owner = current
        if owner is None:
            owner = self._arrive(sample.time)
            owner.follows = current
        if owner is not current:
            # Stepping out of view, or pulling a face, earns no fresh tries.
            earlier = [other for other, like in likeness.items() if like >= MAYBE_SAME_FACE or other is current]
            failed = [other.template.tries for other in earlier if other.approach.person is None]
            owner.template.tries = max([owner.template.tries, *failed])
        return owner

    def _resembles(self, sample: Sample, person: str | None) -> bool:
        [match] = self.classifier.classify(sample.feature[None])
        return match.closest == person and is_near(self.classifier, match)

    def _hand_over(self, visitor: Visitor, person: str | None, taken: Collection[Visitor]) -> None:
        """Give a face that has begun to match `person` an approach that is theirs."""
        other = next((it for it in self._present if it.approach.person == person and it not in taken), None)
        if other:  # the same person, from an angle that did not look like them
            visitor.faces.extendleft(list(other.faces)[: POOLED_LOOKS - len(visitor.faces)])
            other.faces.clear()
            other.restart()
        elif visitor.approach.person is not None:  # two people who look alike
            other = self._arrive(visitor.seen)
        elif visitor.follows and visitor.follows.approach.state in (State.LOOKING, State.UNKNOWN):  # a mask came off
            visitor.approach.number = visitor.follows.approach.number
        if other:  # which has no face now, and only waits for the approach that it is left with to end
            visitor.approach, other.approach = other.approach, visitor.approach
            visitor.shots, other.shots = other.shots, None

    def _arrive(self, now: float) -> Visitor:
        self._present.append(Visitor(Approach(next(self._numbers), self._access, self._new_test), self.classifier, now))
        return self._present[-1]

    def _new_test(self, person: str | None) -> LivenessTest:
        """It starts from the doubt that this person's latest showing left, so that trying again gains nothing."""
        shown = [it for it in self._present + self._past if it.approach.person == person and it.approach.test.latest]
        latest = max(shown, key=lambda visitor: visitor.seen, default=None)
        return LivenessTest(-latest.approach.test.log_odds if person and latest else 0.0)
