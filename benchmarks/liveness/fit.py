"""Fitting the weights of the cues, by logistic regression on single frames, and what each cue is worth."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.common import print_table
from benchmarks.liveness.takes import (
    CUT_OUTS,
    LIVE,
    LIVE_GROUPS,
    PRINTS,
    SCREENS,
    SCREENS_LIVE,
    SIMULATED,
    SPOILED,
    WALKERS,
    WEATHERED,
    Take,
)
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.liveness.cues import CueReader
from doorsight.edge.liveness.face_motion import FaceMotion
from doorsight.edge.liveness.fusion import Cues, Reading
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.motion import GLANCE
from doorsight.edge.watch.sampler import is_clear
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import Track, Tracker
from tests.support.screens import screen_readings, verdicts

# Of the fit, half for the live and half for the fakes. Within a group, takes count alike.
SHARES = {LIVE: 0.2, SPOILED: 0.05, WEATHERED: 0.1, WALKERS: 0.075, SCREENS_LIVE: 0.075}
SHARES |= {PRINTS: 0.08, SCREENS: 0.25, SIMULATED: 0.1, CUT_OUTS: 0.07}
HELD_BELOW = 0.28  # of the picture's height: a simulated fake's face is lower, and that of the person behind it higher
REFLECTIONS_END = 200  # the column of the doorway's picture up to which there is glass
FEWEST_READINGS = 8  # of a walker's track


class Trace(NamedTuple):
    """The readings of one take, whether or not its face would match anyone."""

    group: str
    person: str
    readings: list[Reading]


def trace(take: Take, networks: Networks) -> Trace:
    """Of the largest face in each frame."""
    highest = HELD_BELOW * 480 if take.group in (SIMULATED, CUT_OUTS) else 0
    largest: dict[float, Reading] = {}
    for track, reading in _readings(take.frames(), networks):
        rival = largest.get(reading.time)
        if track.face.centers[0, 1] > highest and (rival is None or rival.scene.size < reading.scene.size):
            largest[reading.time] = reading
    return Trace(take.group, take.person, list(largest.values()))


def walker_traces(data: Path, networks: Networks) -> list[Trace]:
    """One for each track at the doorway."""
    tracks: dict[Track, list[Reading]] = {}
    for track, reading in _readings(video_frames(data / "doorway/walk.mkv"), networks):
        if track.box[0] > REFLECTIONS_END:
            tracks.setdefault(track, []).append(reading)
    return [Trace(WALKERS, WALKERS, readings) for readings in tracks.values() if len(readings) >= FEWEST_READINGS]


def screen_traces(data: Path) -> Iterator[Trace]:
    for kind, group in (("fake", SCREENS), ("live", SCREENS_LIVE)):
        yield from (Trace(group, name, readings) for name, readings in screen_readings(data, kind).items())


def fit(traces: Sequence[Trace], without: Collection[str] = ()) -> Cues:
    """The weights, with 0 for the cues named in `without`. Only frames in which the face moved have all the cues."""
    takes = Counter(trace.group for trace in traces)
    cues, is_live, counts = [], [], []
    for group, _, readings in traces:
        moved = [reading for reading in readings if reading.has_moved]
        for reading in moved:
            cues.append([0 if name in without else cue for name, cue in reading.telling_cues._asdict().items()][:-1])
            is_live.append(group in LIVE_GROUPS)
            counts.append(1000 * SHARES[group] / takes[group] / len(moved))
    model = LogisticRegression().fit(np.array(cues), is_live, counts)
    return Cues(*(round(float(weight), 2) for weight in (*model.coef_[0], model.intercept_[0])))


def fit_leaving_out(traces: Sequence[Trace], without: Collection[str] = ()) -> dict[str, Cues]:
    """For each person, weights that were fitted on no take of their face."""
    people = {trace.person for trace in traces}
    return {person: fit([trace for trace in traces if trace.person != person], without) for person in people}


def ablate(traces: Sequence[Trace]) -> None:
    def row(label: str, weights: dict[str, Cues]) -> list[object]:
        waits = [(trace.group, _wait(trace.readings, weights[trace.person])) for trace in traces]
        opened = Counter(group for group, wait in waits if wait < math.inf)
        soon = sum(group == LIVE and wait <= 1 for group, wait in waits)
        return [label, soon, *(opened[group] for group in SHARES)]

    def rows() -> Iterator[list[object]]:
        yield row("All cues", fit_leaving_out(traces))
        motion = ["rigid", "carried", "free"]
        for without in (["closeup"], *([cue] for cue in motion), motion):
            yield row(f"Without {', '.join(without)}", fit_leaving_out(traces, without))

    takes = Counter(trace.group for trace in traces)
    header = ["Cues", "live within 1 s", *(f"{group}, of {takes[group]}" for group in SHARES)]
    print_table("Takes that are called live, each person left out of the fitting", header, rows())


def screens(traces: Sequence[Trace], weights: dict[str, Cues]) -> None:
    """Each recorded showing, begun at each of its frames in turn."""
    rows = []
    for recorded in traces:
        group, name, readings = recorded
        if group in (SCREENS, SCREENS_LIVE):
            opened = opening_frames(recorded, weights[name])
            whole = verdicts(reading.weigh(weights[name]) for reading in readings)
            rows.append([name, len(readings), opened, whole.get("live", "-"), whole.get("spoof", "-")])
    header = ["Take", "Starting frames", "From which it opens", "Seconds to `live`", "Seconds to `spoof`"]
    print_table("Recorded readings, each take left out of the fitting", header, rows)


def opening_frames(recorded: Trace, weights: Cues) -> int:
    """From how many of its frames a showing that begins there is called live."""
    showing = [reading.weigh(weights) for reading in recorded.readings]
    return sum("live" in verdicts(showing[start:]) for start in range(len(showing)))


def _readings(frames: Iterable[Frame], networks: Networks) -> Iterator[tuple[Track, Reading]]:
    assert networks.detector
    timed, tracker, glanced = Stopwatch(), None, -math.inf
    reader, motions = CueReader(networks, timed), dict[Track, FaceMotion]()
    for frame in frames:
        if frame.time - glanced < GLANCE:
            continue
        image, glanced = frame.image, frame.time
        tracker = tracker or Tracker(networks.detector, WatchSettings(), image.shape, timed)
        tracker.update(image, glanced)
        for track in tracker.tracks:
            if track.seen == glanced and is_clear(track.face):
                others = [other.box for other in tracker.tracks if other is not track]
                if reading := reader.read(image, glanced, track.box, others, motions.setdefault(track, FaceMotion())):
                    yield track, reading


def _wait(readings: Sequence[Reading], weights: Cues) -> float:
    return verdicts(reading.weigh(weights) for reading in readings).get("live", math.inf)
