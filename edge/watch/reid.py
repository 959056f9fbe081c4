"""Whose look is this? Tracks break, cross and change hands, so looks go to approaches by the face."""

import itertools
from collections.abc import Collection

import msgspec

from doorsight.edge.events import Decision
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.watch.approach import SOLID_LOOKS, Approach
from doorsight.edge.watch.collector import BestShots, Collector
from doorsight.edge.watch.sampler import MIN_COSINE_SAME_TRACK, MIN_COSINE_SAME_VISITOR, Observation

MEMORY = 60.0  # seconds for which failed tries and fakes count against a face
MAX_APPROACHES = 64


class Reidentifier:
    """The approaches that are under way, and for a minute those that are over."""

    def __init__(self, classifier: Classifier, away: float, collector: Collector | None) -> None:
        self.classifier = classifier
        self._away = away
        self._collector = collector
        self._numbers = itertools.count(1)
        self._present: list[Approach] = []
        self._past: list[Approach] = []
        self.decisions: list[Decision] = []  # for the caller to take

    def add(self, look: Observation, current: Approach | None, taken: Collection[Approach]) -> Approach:
        """Give a look to its approach. `current` had this track so far; `taken` are on other faces in view."""
        approach = self._owner(look, current, taken)
        distrusted = {person for other in self._present + self._past for person in other.named("spoof")}
        self._announce(approach, approach.add(look, distrusted))
        return approach

    def lose(self, approach: Approach, enough_looks: int) -> None:
        self._announce(approach, approach.lose(enough_looks))

    def expire(self, now: float) -> None:
        self._present.sort(key=lambda approach: -approach.seen)
        while self._present and (now - self._present[-1].seen > self._away or len(self._present) > MAX_APPROACHES):
            self._close(self._present.pop())
        self._past = [approach for approach in self._past[-MAX_APPROACHES:] if now - approach.seen < MEMORY]

    def use(self, classifier: Classifier, *, same_features: bool) -> None:
        self.classifier = classifier
        for approach in self._present + self._past:
            approach.use(classifier, same_features=same_features)

    def _owner(self, look: Observation, current: Approach | None, taken: Collection[Approach]) -> Approach:
        likeness = {approach: approach.likeness(look.appearance) for approach in self._present + self._past}
        free = [
            approach
            for approach in self._present
            if approach not in taken and likeness[approach] >= MIN_COSINE_SAME_TRACK
        ]
        # Between a hand and the face behind it, or two halves of one approach, the one with a verdict goes on.
        owner = max(free, key=lambda approach: (bool(approach.said), likeness[approach]), default=None)
        if owner is None and current and not current.said and not current.is_solid:
            owner = current
        if current and owner is not current and (owner is None or owner is not current.follows):
            self.lose(current, SOLID_LOOKS)
        if owner is None:
            owner = Approach(next(self._numbers), self.classifier, look)
            owner.follows = current
            owner.shots = BestShots() if self._collector else None
            self._present.append(owner)
        if owner is not current:
            # Stepping out of view, or pulling a face, earns no fresh tries.
            earlier = [other for other, like in likeness.items() if like >= MIN_COSINE_SAME_VISITOR or other is current]
            failed = [other.evidence.tries for other in earlier if not other.named("recognized")]
            owner.evidence.tries = max([owner.evidence.tries, *failed])
        return owner

    def _announce(self, approach: Approach, decision: Decision | None) -> None:
        if decision is None:
            return
        before, approach.follows = approach.follows, None
        if decision.person is not None:
            if any((decision.type, decision.person) in other.said for other in self._present if other is not approach):
                return  # the same person, from an angle that did not look like them
            if approach.named("recognized") - {decision.person}:
                approach.number, approach.shots = next(self._numbers), None  # two people who look alike
            elif before and list(before.said) == [("unknown", None)]:
                approach.number = before.number  # a mask came off
        self.decisions.append(msgspec.structs.replace(decision, track=approach.number))

    def _close(self, approach: Approach) -> None:
        if self._collector and approach.shots and not approach.named("spoof"):
            self._collector.keep(approach.shots, min(approach.named("recognized"), default=None))
        approach.shots = approach.follows = None
        self._past.append(approach)
