"""Whole approaches through the door's pipeline, at default settings, with each person left out of the fitting."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_table
from benchmarks.liveness.takes import FPS, SIMULATED, Take
from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.liveness.fusion import Cues
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.footage import described, enroll_described
from tests.support.peers import OpenCVRecipe

GONE = 3.0  # seconds between two showings, so that each is a new approach


class Outcome(NamedTuple):
    take: Take
    opened: set[str]  # for whom
    wait: float  # seconds from the first frame until it opened for the take's person
    is_matched: bool
    is_called_fake: bool
    is_called_unknown: bool
    has_hint: bool
    cost: float | None  # CPU seconds until the first verdict, without decoding
    work: dict[str, int]  # how often each stage ran


@dataclass
class Door:
    networks: Networks
    photos: Mapping[str, Sequence[Image]]
    weights: Mapping[str, Cues]  # for each person

    def __post_init__(self) -> None:
        self._people = {name: [described(self.networks, it) for it in each] for name, each in self.photos.items()}
        self._everyone = enroll_described(self.networks, self._people)

    def show(self, take: Take, classifier: Classifier | None = None) -> Outcome:
        """Play a take until the door opens for its person."""
        classifier = classifier or self._everyone
        pipeline = Pipeline(self.networks, classifier, WatchSettings(), weights=self.weights[take.person])
        said, first, spent, cost, wait = [], None, 0.0, None, math.inf
        has_hint = False
        for frame in take.frames():
            first, _, start = frame.time if first is None else first, frame.image, time.process_time()
            said += pipeline.step(frame)
            spent += time.process_time() - start
            has_hint |= pipeline.hint is not None
            verdicts = {decision.liveness for decision in said if decision.person == take.person}
            cost = cost or (spent if verdicts & {"live", "spoof"} else None)
            if "live" in verdicts:
                wait = frame.time - first
                break
        said += pipeline.finish()
        kinds = {decision.type for decision in said if decision.person == take.person}
        opened = {decision.person for decision in said if decision.person and decision.liveness == "live"}
        is_unknown = any(decision.type == "unknown" for decision in said)
        work = pipeline.stage_calls
        return Outcome(take, opened, wait, bool(kinds), "spoof" in kinds, is_unknown, has_hint, cost, work)

    def show_strangers(self, takes: Iterable[Take]) -> Iterator[Outcome]:
        """Each take, to a door that knows everyone but its person."""
        for person, theirs in _by(takes, "person").items():
            others = enroll_described(self.networks, {name: it for name, it in self._people.items() if name != person})
            yield from (self.show(take, others) for take in theirs)


def report(outcomes: Sequence[Outcome], recipe: OpenCVRecipe) -> None:
    def row(label: str, some: Sequence[Outcome]) -> list[object]:
        shut = [it for it in some if it.wait == math.inf]
        unmatched, soon = sum(not it.is_matched for it in shut), sum(it.wait <= 1 for it in some)
        costs = [it.cost / frame_cost[it.take.kind] for it in some if it.cost]
        called_fake, cost = sum(it.is_called_fake for it in some), median(costs) if costs else "-"
        said = [called_fake, sum(it.is_called_unknown for it in some), sum(not it.has_hint for it in shut)]
        return [label, len(some), len(some) - len(shut), soon, unmatched, len(shut) - unmatched, *said, cost]

    takes = [outcome.take for outcome in outcomes]
    frame_cost = {kind: _recipe_cost(recipe, some[0]) for kind, some in _by(takes, "kind").items()}
    header = ["Takes", "Count", "Opened", "Within 1 s", "Not matched", "Not live"]
    header += ["Said `spoof`", "Said `unknown`", "Shut with no hint", "CPU to a verdict"]
    for group, some in _by(takes, "group").items():
        within = [it for it in outcomes if it.take.group == group]
        rows = [row(kind, [it for it in within if it.take.kind == kind]) for kind in _by(some, "kind")]
        people = [[it for it in within if it.take.person == person] for person in _by(some, "person")]
        sign = 1 if some[0].is_live else -1
        worst = min(people, key=lambda theirs: sign * np.mean([it.wait < math.inf for it in theirs]))
        rows += [row("All", within), row(f"The worst person, {worst[0].take.person}", worst)]
        print_table(f"{group.capitalize()}. CPU is the median, in frames of OpenCV's recipe", header, rows)


def in_a_row(takes: Iterable[Take], *, ten_showings: bool) -> Iterator[Take]:
    """Each person's fakes of one kind, one after another: as ten approaches, or as one that lasts a minute."""
    for kind, some in _by(takes, "kind").items():
        for person, theirs in _by(some, "person").items():
            frames = partial(_joined, (theirs * 10)[:10], GONE) if ten_showings else partial(_joined, theirs * 60, 0)
            label = SIMULATED if theirs[0].group == SIMULATED else kind
            yield Take("ten showings" if ten_showings else "a minute's showing", label, person, kind, frames)


def _joined(takes: Sequence[Take], gap: float) -> Iterator[Frame]:
    """With no gap, the takes are cut off after a minute."""
    now = 0.0
    for take in takes:
        offset = None
        for frame in take.frames():
            offset = now + gap + 1 / FPS - frame.time if offset is None else offset
            now = frame.time + offset
            if now > 60 and not gap:
                return
            yield Frame(now, frame.image)


def _by(takes: Iterable[Take], field: str) -> dict[str, list[Take]]:
    grouped = defaultdict(list)
    for take in takes:
        grouped[getattr(take, field)].append(take)
    return grouped


def _recipe_cost(recipe: OpenCVRecipe, take: Take) -> float:
    gallery, costs = np.ones((100, 128), np.float32), []
    for frame in islice(take.frames(), 7):
        image, start = frame.image, time.process_time()
        recipe.identify(image, gallery)
        costs.append(time.process_time() - start)
    return median(costs)
