"""`Door.step` beside the daemon, on the same videos."""

from pathlib import Path

import cv2

from benchmarks.common import print_table
from benchmarks.speed.arena import Arena, best
from benchmarks.speed.pictures import named
from tests.support.footage import clips_by_person, read_clip
from tests.support.video_scenes import write_video


def own_frames(arena: Arena) -> None:
    clips = [paths[-1] for paths in clips_by_person(arena.data).values()]
    videos = {"The doorway, 800x600": arena.data / "doorway/walk.mkv"}
    for size in ((640, 480), (1440, 1080)):
        images = (cv2.resize(image, size) for clip in clips for image in read_clip(clip))
        videos[f"Webcam clips, {named(size)}"] = write_video(arena.folder / f"clips {named(size)}.mkv", images, size)
    header = ["Video", "The daemon", "A program with a `Door`", "If it converted as few frames"]
    rows = ([title, *_row(arena, video)] for title, video in videos.items())
    print_table("CPU seconds for a video, with decoding", header, rows)


def _row(arena: Arena, video: Path) -> list[object]:
    bundle = arena.door.bundle
    results = arena.race({"daemon": arena.ours("watch", bundle, 1, video), "door": arena.ours("step", bundle, video)})
    (daemon,) = best(results["daemon"])
    (door,) = best(results["door"])
    # The program converts every frame to color, and the daemon only the one in three that it looks at.
    like_for_like = door["seconds"] - door["converting"] * 2 / 3
    ratios = (f"{seconds / daemon['seconds']:.2f}x" for seconds in (door["seconds"], like_for_like))
    return [f"{daemon['seconds']:.2f}", *ratios]
