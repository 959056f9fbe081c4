"""Twelve people walk through a real door in a crowd: who gets in, what else is said, and what it costs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path

import cv2

from benchmarks.common import print_table
from doorsight.edge.arrays import Floats, Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.events import Decision
from doorsight.edge.liveness.fusion import Cues
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.footage import enroll_described, walkers

# The first frame, the step between frames, and what is done to each
VARIANTS: dict[str, tuple[int, int, Callable[[Image], Image]]] = {
    "As filmed": (0, 1, lambda image: image),
    "Begun one frame later": (1, 1, lambda image: image),
    "Begun two frames later": (2, 1, lambda image: image),
    "Mirrored": (0, 1, lambda image: cv2.flip(image, 1)),
    "At 640x480": (0, 1, lambda image: cv2.resize(image, (640, 480))),
    "At 5 frames a second": (0, 6, lambda image: image),
}


def walk(
    data: Path, networks: Networks, weights: Cues, people: Mapping[str, Sequence[Floats]], variant: str
) -> tuple[list[Decision], dict[str, int]]:
    """What a door that knows `people` says, and how often each stage ran."""
    pipeline = Pipeline(networks, enroll_described(networks, people), WatchSettings(), weights=weights)
    start, step, change = VARIANTS[variant]
    said: list[Decision] = []
    for frame in islice(_frames(data), start, None, step):
        said += pipeline.step(Frame(frame.time, partial(change, frame.image)))
    return said + pipeline.finish(), pipeline.stage_calls


@cache
def _frames(data: Path) -> list[Frame]:
    return [Frame(frame.time, frame.image) for frame in video_frames(data / "doorway/walk.mkv")]


def doorway(data: Path, networks: Networks, weights: Cues) -> None:
    everyone = walkers(networks, data)

    def row(label: str, people: Mapping[str, Sequence[Floats]], variant: str) -> list[object]:
        said, work = walk(data, networks, weights, people, variant)
        kinds = Counter(decision.type for decision in said)
        admitted = {decision.person for decision in said if decision.liveness == "live"}
        events = [kinds[kind] for kind in ("recognized", "unknown", "spoof", "unverified")]
        costs = [work[stage] for stage in ("embed", "liveness")]
        return [label, f"{len(admitted)} of {len(people)}", *events, *costs]

    def rows() -> Iterator[list[object]]:
        yield from (row(variant, everyone, variant) for variant in VARIANTS)
        for first, label in enumerate(("Only the odd ones enrolled", "Only the even ones")):
            yield row(label, dict(islice(everyone.items(), first, None, 2)), "As filmed")

    header = ["Video", "Got in", "`recognized`", "`unknown`", "`spoof`", "`unverified`", "Looks", "Readings"]
    print_table("The doorway. A thirteenth man, who is not enrolled, reaches the door as it ends", header, rows())
