"""A whole `doorsight run`, start-up included, on a minute of real people who come and go."""

import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2

from benchmarks.common import print_table
from benchmarks.liveness.takes import photos
from benchmarks.speed.arena import OPENCVS, OURS, Arena, best
from benchmarks.speed.pictures import SIZES
from doorsight.edge.arrays import Image
from tests.support.footage import clips_by_person, read_clip
from tests.support.programs import decisions, doorsight, ffmpeg
from tests.support.video_scenes import write_video

BY_HAND = "Started by hand"  # The service limits BLAS to one thread, and a user's shell does not.
HEADER = ["Video", "Frames a second", "Visits", "Opened", OURS, BY_HAND]
HEADER += ["Decoding alone", "OpenCV", "On every third frame"]


class Visits(NamedTuple):
    title: str
    takes: int
    video: Path


def visits(arena: Arena) -> None:
    people = arena.more_people("visits")
    for name, pictures in photos(arena.data).items():
        (people / f"visitor {name}").mkdir()
        for number, picture in enumerate(pictures):
            cv2.imwrite(str(people / f"visitor {name}" / f"{number}.png"), picture)
    for photo in (arena.data / "doorway/people").iterdir():
        shutil.copyfile(photo, people / f"walker {photo.name}")
    bundle = arena.train(people)
    rows = (_row(arena, bundle, each) for each in _videos(arena))
    print_table("CPU ms per second of video, as a whole process", HEADER, rows)


def _videos(arena: Arena) -> Iterator[Visits]:
    """The takes keep their own encoding and frame rate, except where an empty room is cut in."""

    def joined(title: str, people: Iterable[Sequence[Path]], count: int) -> Visits:
        listing, video = arena.folder / "takes.txt", arena.folder / f"{title}.mkv"
        quoted = (str(take).replace("'", r"'\''") for take in _in_turn(people, count))
        listing.write_text("".join(f"file '{take}'\n" for take in quoted))
        source = ("-fflags", "+genpts", "-f", "concat", "-safe", 0, "-i", listing)
        subprocess.run(ffmpeg(*source, "-an", "-c", "copy", video), check=True)
        return Visits(title, count, video)

    def with_pauses(takes: Iterable[Path]) -> Iterator[Image]:
        for images in map(read_clip, takes):
            yield from images
            yield from arena.pictures.empty(len(images), SIZES[0])

    def nuaa(kind: str) -> list[list[Path]]:
        return [sorted(folder.glob("*-[34].mkv")) for folder in sorted(arena.data.glob(f"nuaa/{kind}/*"))]

    clips = [paths[1:] for paths in clips_by_person(arena.data).values()]  # each person's first gave their photo
    yield joined("Webcam clips", clips, 28)
    video = write_video(arena.folder / "pauses.mkv", with_pauses(_in_turn(clips, 14)), SIZES[0])
    yield Visits("The same, empty half the time", 14, video)
    yield joined("The doorway, five times over", [[arena.data / "doorway/walk.mkv"]], 5)._replace(takes=5 * 12)
    yield joined("GRID", [[path] for path in sorted(arena.data.glob("grid/*.mpg"))], 20)
    yield joined("NUAA, live", nuaa("live"), 12)
    yield joined("NUAA, prints", nuaa("prints"), 12)


def _in_turn(people: Iterable[Sequence[Path]], count: int) -> list[Path]:
    """One take of each person after another, so that each is a new approach."""
    rounds = zip(*(cycle(takes) for takes in people if takes), strict=False)
    return list(islice(chain.from_iterable(rounds), count))


def _row(arena: Arena, bundle: Path, shown: Visits) -> list[object]:
    commands = {OURS: doorsight("run", bundle, "--camera", shown.video, "--bind", "tcp://127.0.0.1:*", "--json")}
    commands[BY_HAND] = ["env", "-u", "OPENBLAS_NUM_THREADS", "-u", "OMP_NUM_THREADS", *commands[OURS]]
    commands |= {f"decode {every}": arena.opencv("decode", every, shown.video) for every in (0, 1, 3)}
    commands |= {"start": arena.opencv("sample"), **arena.opencvs("sample-largest", shown.video)}
    results = arena.race(commands)
    ours, by_hand, start = (min(done.cpu_seconds for done in results[name]) for name in (OURS, BY_HAND, "start"))
    decoding = {every: best(results[f"decode {every}"])[0]["seconds"] for every in (0, 1, 3)}
    recipe = min(best(results[name])[0]["seconds"] for name in OPENCVS)
    with av.open(shown.video) as video:
        seconds, frames = (video.duration or 0) / av.time_base, sum(packet.size > 0 for packet in video.demux())

    def per_second(cost: float) -> str:
        return f"{1000 * cost / seconds:,.0f}"

    opened = sum(event["liveness"] == "live" for event in decisions(results[OURS][0].lines))
    theirs = (start + decoding[every] + recipe * frames / every for every in (1, 3))
    ratios = (f"{per_second(cost)} ({cost / ours:.1f}x)" for cost in theirs)
    costs = map(per_second, (ours, by_hand, decoding[0]))
    return [shown.title, round(frames / seconds), shown.takes, opened, *costs, *ratios]
