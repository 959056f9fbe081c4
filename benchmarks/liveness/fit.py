"""Fitting the weights of the cues, by logistic regression on single frames, and what each cue is worth."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.common import print_table
from benchmarks.liveness.takes import CUT_OUTS, LIVE, PRINTS, SIMULATED, SPOILED, Take
from doorsight.edge.liveness.cues import CueReader
from doorsight.edge.liveness.face_motion import FaceMotion
from doorsight.edge.liveness.fusion import Cues, LivenessTest, Reading
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.sampler import is_clear
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import GLANCE, Track, Tracker

# Of the fit. Within a group, takes count alike
SHARES = {LIVE: 0.35, SPOILED: 0.15, PRINTS: 0.3, SIMULATED: 0.2, CUT_OUTS: 0.05}
HELD_BELOW = 0.28  # of the picture's height: a simulated fake's face is lower, and that of the person behind it higher


class Trace(NamedTuple):
    """The readings of one take, with their times, whether or not its face would match anyone."""

    group: str
    person: str
    readings: list[tuple[float, Reading]]


def trace(take: Take, networks: Networks) -> Trace:
    assert networks.detector
    timed, tracker, glanced = Stopwatch(), None, -math.inf
    reader, motions, readings = CueReader(networks, timed), dict[Track, FaceMotion](), []
    for frame in take.frames():
        if frame.time - glanced < GLANCE:
            continue
        image, glanced = frame.image, frame.time
        tracker = tracker or Tracker(networks.detector, WatchSettings(), image.shape, timed)
        tracker.update(image, glanced)
        highest = HELD_BELOW * image.shape[0] if take.group in (SIMULATED, CUT_OUTS) else 0
        found = [it for it in tracker.tracks if it.seen == glanced and it.box[1] + it.box[3] / 2 > highest]
        if found and is_clear((track := max(found, key=lambda it: it.box[3])).face):
            others = [other.box for other in tracker.tracks if other is not track]
            if reading := reader.read(image, track.box, others, motions.setdefault(track, FaceMotion())):
                readings.append((glanced, reading))
    return Trace(take.group, take.person, readings)


def fit(traces: Sequence[Trace], without: Collection[str] = ()) -> Cues:
    """The weights, with 0 for the cues named in `without`."""
    takes, cues, is_live, counts = Counter(trace.group for trace in traces), [], [], []
    for group, _, readings in traces:
        novelty = sum(reading.novelty for _, reading in readings)
        for _, reading in readings:
            cues.append([0 if name in without else cue for name, cue in reading.cues._asdict().items()][:-1])
            is_live.append(group in (LIVE, SPOILED))
            counts.append(1000 * SHARES[group] / takes[group] * reading.novelty / novelty)
    model = LogisticRegression().fit(np.array(cues), is_live, counts)
    return Cues(*(round(float(weight), 2) for weight in (*model.coef_[0], model.intercept_[0])))


def fit_leaving_out(traces: Sequence[Trace], without: Collection[str] = ()) -> dict[str, Cues]:
    """For each person, weights that were fitted on no take of their face."""
    people = {trace.person for trace in traces}
    return {person: fit([trace for trace in traces if trace.person != person], without) for person in people}


def ablate(traces: Sequence[Trace]) -> None:
    def row(label: str, weights: dict[str, Cues]) -> list[object]:
        waits = [(trace.group, _wait(trace, weights[trace.person])) for trace in traces]
        opened = Counter(group for group, wait in waits if wait < math.inf)
        soon = sum(group == LIVE and wait <= 1 for group, wait in waits)
        return [label, soon, *(opened[group] for group in SHARES)]

    def rows() -> Iterator[list[object]]:
        yield row("All cues", fit_leaving_out(traces))
        motion = ["rigid", "carried", "free"]
        for without in (["closeup"], *([cue] for cue in motion), motion, ["closeup", *motion]):
            yield row(f"Without {', '.join(without)}", fit_leaving_out(traces, without))

    takes = Counter(trace.group for trace in traces)
    header = ["Cues", "live within 1 s", *(f"{group}, of {takes[group]}" for group in SHARES)]
    print_table("Takes that are called live, each person left out of the fitting", header, rows())


def _wait(trace: Trace, weights: Cues) -> float:
    test = LivenessTest()
    for time, reading in trace.readings:
        if test.add(reading.weigh(weights), time) == "live":
            return time - trace.readings[0][0]
    return math.inf
