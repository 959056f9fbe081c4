"""An empty scene from a network camera: the CPU that it costs, and how soon a face is noticed."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median

import av
import numpy as np

from benchmarks.common import print_table
from benchmarks.speed.arena import ONE_THREAD, Arena
from benchmarks.speed.pictures import SIZES, Size, named
from doorsight.edge.arrays import Image
from doorsight.edge.cameras.idle import Demand
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.cameras.stillness import StillnessGate
from doorsight.edge.cameras.stream import decode_stream
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from tests.support.cameras import MjpegCamera, Pluggable, RtspCamera
from tests.support.footage import FPS, clips_by_person, first_frame, read_clip
from tests.support.programs import Program, doorsight
from tests.support.spoof_scenes import photograph
from tests.support.video_scenes import write_video

SETTLE_SECONDS, WATCH_SECONDS = 6, 12
SCENES = (("quiet", "variable"), ("quiet", "fixed"), ("noisy", "variable"))  # the picture, and the bit rate
# Frames. A visit is no multiple of the key frames' two seconds, so each arrival falls elsewhere between two of them.
ABSENT, ENTERING, PRESENT = 6 * FPS + 9, FPS // 2, 5 * FPS // 2 - 3
DECODE = """
import sys, av
video = av.open(sys.argv[1], options={"rtsp_transport": "tcp"} if sys.argv[1].startswith("rtsp") else {})
video.streams.video[0].thread_count = 1
for frame in video.decode(video=0):
    pass
"""


def idle(arena: Arena) -> None:
    header = ["Camera", "Decoding every frame", "doorsight", "With `idle_key_frames`"]
    print_table("CPU ms per second of an empty scene", header, (row for size in SIZES for row in _costs(arena, size)))
    header = ["Picture", "Bit rate", "Looking at every frame", "doorsight", "With `idle_key_frames`"]
    title = "Seconds from a face being wholly in the picture to its first look: the median, and the longest"
    print_table(title, header, (_delays(arena, *scene) for scene in SCENES))


def _costs(arena: Arena, size: Size) -> Iterator[list[str]]:
    there = list(arena.pictures.empty(2 * FPS, size))  # and back, so that the light does not jump when it repeats
    room = write_video(arena.folder / "room.mkv", there + there[::-1], size)
    key_frames = arena.folder / "idle.toml"
    key_frames.write_text("camera.idle_key_frames = true")
    cameras: dict[str, Pluggable] = {"H.264": RtspCamera(arena.folder), "MJPEG": MjpegCamera()}
    for kind, camera in cameras.items():
        door = doorsight("run", arena.door.bundle, "--camera", camera.source, "--bind", "tcp://127.0.0.1:*")
        commands = [[sys.executable, "-c", DECODE, camera.source], [*door, "--state", str(arena.folder / "state")]]
        if kind == "H.264":
            commands.append([*door, "--state", str(arena.folder / "other state"), "--config", str(key_frames)])
        camera.plug(room)
        try:
            decoding, *ours = _side_by_side(commands)
        finally:
            camera.unplug()
        row = [f"{kind}, {named(size)}", f"{decoding:.0f}", *(f"{cost:.0f} ({cost / decoding:.2f}x)" for cost in ours)]
        yield row if kind == "H.264" else [*row, ""]


def _side_by_side(commands: list[list[str]]) -> list[float]:
    with ExitStack() as stack:
        programs = [stack.enter_context(Program(command, ONE_THREAD)) for command in commands]
        time.sleep(SETTLE_SECONDS)
        before = np.array([program.usage().cpu_seconds for program in programs])
        time.sleep(WATCH_SECONDS)
        after = np.array([program.usage().cpu_seconds for program in programs])
    return list(1000 * (after - before) / WATCH_SECONDS)


def _delays(arena: Arena, picture: str, rate: str) -> list[str]:
    video = write_video(
        arena.folder / "arrivals.mkv", _arrivals(arena, picture), SIZES[0], by_quality=rate == "variable"
    )
    delays = [
        _notice(arena, video, skips_stillness=False, idle_key_frames=False),
        _notice(arena, video, skips_stillness=True, idle_key_frames=False),
        _notice(arena, video, skips_stillness=True, idle_key_frames=True),
    ]
    return [picture, rate, *(f"{median(each):.2f}, {max(each):.2f}" for each in delays)]


def _arrivals(arena: Arena, picture: str) -> Iterator[Image]:
    """Each person of the clips, cut out from the chest up, slides into an empty room from below and stays a while."""
    clips = [paths[-1] for paths in clips_by_person(arena.data).values()]
    rooms = arena.pictures.empty(len(clips) * (ABSENT + ENTERING + PRESENT), SIZES[0])
    if picture == "quiet":  # steady light, and a camera that takes out most noise
        still, chance = next(rooms), np.random.default_rng(0)
        rooms = (photograph(still.copy(), chance, noise=1) for _ in count())
    detector = arena.door.networks.detector
    assert detector
    for path in clips:
        yield from islice(rooms, ABSENT)
        left, top, width, height = map(int, detector.detect(first_frame(path), min_score=0.7).boxes[0])
        heads = [
            image[max(0, top - height // 2) :, left - width :][: 2 * height, : 3 * width] for image in read_clip(path)
        ]
        for index, head, room in zip(range(1, ENTERING + PRESENT + 1), cycle(heads + heads[::-1]), rooms, strict=False):
            rows = len(head) * min(index, ENTERING) // ENTERING
            room[len(room) - rows :, left - width : left + 2 * width] = head[:rows]
            yield room


def _notice(arena: Arena, video: Path, *, skips_stillness: bool, idle_key_frames: bool) -> list[float]:
    """Played on the video's own clock, to which the work on each frame is added, as it would hold up a live one."""
    pipeline, demand = Pipeline(arena.door.networks, arena.door.classifier, WatchSettings()), Demand()
    settings, ticks = CameraSettings(idle_key_frames=idle_key_frames), count(-1)
    visit = ABSENT + ENTERING + PRESENT
    noticed: dict[int, float] = {}
    busy_until, worked = 0.0, time.process_time()
    with av.open(video) as stream:
        frames = decode_stream(stream, settings, 1, demand, lambda: next(ticks) / FPS)
        for frame in StillnessGate(demand).wanted(frames) if skips_stillness else frames:
            pipeline.step(frame)
            busy_until = max(busy_until, frame.time) + time.process_time() - worked
            worked = time.process_time()
            number, index = divmod(round(frame.time * FPS), visit)
            if pipeline.in_view:
                demand.renew(frame.time)
                if index >= ABSENT:
                    noticed.setdefault(number, busy_until - (number * visit + ABSENT + ENTERING) / FPS)
    if len(noticed) != len(clips_by_person(arena.data)):
        raise RuntimeError(f"Only the visitors {list(noticed)} were noticed")
    return list(noticed.values())
