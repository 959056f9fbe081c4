"""What each of the door's constants is worth: the same footage is played again with that constant made neutral."""

import math
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import changed_constants, print_table
from benchmarks.liveness.door import Door
from benchmarks.liveness.doorway import VARIANTS, walk
from benchmarks.liveness.fit import Trace, opening_frames
from benchmarks.liveness.takes import LIVE, SCREENS, SCREENS_LIVE, WALKERS, Take
from doorsight.edge.arrays import Floats
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.vision.runtime import Network
from tests.support.footage import walkers

# Each value switches a rule off, or merges its constant with another. The rest are tried in tests/replay, or are sizes.
NEUTRAL = {
    "edge.watch.tracker.NEARLY": 1,
    "edge.watch.tracker.WALKING": math.inf,
    "edge.watch.tracker.FOLLOW_SCORE": 0.5,
    "edge.watch.sampler.JUMP": 0,
    "edge.watch.sampler.MAX_TURN": math.inf,
    "edge.watch.approach.LINGERING": math.inf,
    "edge.vision.quality.LEAST_SHARPNESS": 0,
    "edge.vision.quality.DARK": 0,
    "edge.recognition.pooling.POOLED_LOOKS": 1,
    "edge.liveness.fusion.FAINT": 0,
    "edge.liveness.fusion.USUAL_RIGID": 0,
    "edge.liveness.fusion.FILLING": math.inf,
    "edge.liveness.fusion.CLEARING_RUN": math.inf,
    "edge.liveness.minifasnet.SURE": math.inf,
    "edge.liveness.face_motion.CLEAR_FIT": math.inf,
    "edge.liveness.face_motion.FAIR_FIT": math.inf,
    "edge.liveness.face_motion.SAME_TEXTURE": -1,
    "edge.liveness.face_motion.FRESH_TEXTURE": -1,
    "edge.liveness.face_motion.HOOD": 1,
    "edge.liveness.face_motion.SHOULDERS": math.inf,
    "edge.liveness.face_motion.HEAD_HEIGHT": 0.8,
}


def constants(data: Path, door: Door, takes: Sequence[Take], traces: Sequence[Trace]) -> None:
    with tempfile.TemporaryDirectory() as scratch, remembered_networks():
        takes = [decoded(take, Path(scratch, str(number))) for number, take in enumerate(takes)]
        usual = counts(data, door, takes, traces)
        print_table("At the usual values", ["What", "Count"], sorted(usual.items()))

        def rows() -> Iterator[list[object]]:
            for path, value in NEUTRAL.items():
                with changed_constants({path: value}):
                    yield [path, f"{value:g}", changes(usual, counts(data, door, takes, traces))]

        print_table("With one constant changed", ["Constant", "Value", "Changes"], rows())


def counts(data: Path, door: Door, takes: Sequence[Take], traces: Sequence[Trace]) -> Counter[str]:
    """Who gets in, what else is said, and how often the networks run."""
    counted = Counter[str]()
    for outcome in map(door.show, takes):
        group = outcome.take.group
        counted[f"{group}: in"] += outcome.wait < math.inf
        counted[f"{group}: spoof"] += outcome.is_called_fake
        counted.update(outcome.work)
        if outcome.take.is_live:
            counted[f"{group}: in within 1 s"] += outcome.wait <= 1
            counted[f"{group}: unknown"] += outcome.is_called_unknown
    for outcome in door.show_strangers(take for take in takes if take.group == LIVE):
        counted["strangers: in"] += bool(outcome.opened)
        counted["strangers: unknown"] += outcome.is_called_unknown
        counted.update(outcome.work)
    everyone = walkers(door.networks, data)
    for variant in VARIANTS:
        said, work = walk(data, door.networks, door.weights[WALKERS], everyone, variant)
        counted["walkers: in"] += len({decision.person for decision in said if decision.liveness == "live"})
        counted["walkers: alarms"] += sum(decision.type in ("unknown", "spoof") for decision in said)
        counted.update({f"walkers: {stage}": calls for stage, calls in work.items()})
    for trace in traces:
        if trace.group in (SCREENS, SCREENS_LIVE):
            counted[f"{trace.group}: starts that open"] += opening_frames(trace, door.weights[trace.person])
    return counted


def changes(usual: Mapping[str, int], changed: Mapping[str, int]) -> str:
    return "; ".join(f"{what} {changed[what] - count:+}" for what, count in usual.items() if changed[what] != count)


def decoded(take: Take, file: Path) -> Take:
    """The take, from a file of raw pictures. Decoding or simulating it anew would cost more than judging it."""
    times, images = zip(*((frame.time, frame.image) for frame in take.frames()), strict=True)
    np.save(file, images)
    return take._replace(frames=partial(_stored_frames, times, file.with_suffix(".npy")))


def _stored_frames(times: Sequence[float], file: Path) -> Iterator[Frame]:
    return map(Frame, times, np.asarray(np.load(file, mmap_mode="r")))


@contextmanager
def remembered_networks() -> Iterator[None]:
    """Most trials show a network the same inputs, so it runs only once on each."""
    answers: dict[tuple[object, ...], list[Floats]] = {}
    run = Network.__call__

    def run_once(network: Network, tensor: Floats) -> list[Floats]:
        key = network, tensor.shape, zlib.crc32(np.ascontiguousarray(tensor).data), float(tensor.sum())
        if key not in answers:
            answers[key] = run(network, tensor)
        return answers[key]

    with patch.object(Network, "__call__", run_once):
        yield
