"""What `--threads` gains, by the clock."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.common import print_table
from benchmarks.speed.arena import PEOPLE, Arena, best
from benchmarks.speed.video import clip_bundle
from doorsight.edge.system.host import cores
from tests.support.footage import clips_by_person
from tests.support.programs import Json, doorsight

PHOTOS = 400


def threads(arena: Arena) -> None:
    counts = [str(count) for count in (1, 2, 4) if count <= cores()]
    bundle, album = clip_bundle(arena, "threads"), arena.pictures.copies("threads", PHOTOS, PEOPLE)
    clips = [paths[-1] for paths in clips_by_person(arena.data).values()]

    def wait(line: Json) -> float:
        return float(line["verdicts"][0]["on_the_clock"])

    def rows() -> Iterator[list[object]]:
        results = arena.race({count: arena.ours("watch", bundle, count, *clips) for count in counts}).values()
        yield ["`run`, to `recognized` on a clip", *(1000 * fmean(map(wait, best(each, wait))) for each in results)]
        command = doorsight("identify", arena.bundle, album, "--json", "--threads")
        results = arena.race({count: [*command, count] for count in counts}).values()
        yield ["`identify`, a 250x250 photo", *(1000 * min(done.seconds for done in each) / PHOTOS for each in results)]

    print_table("Milliseconds on the clock", ["Threads", *counts], rows())
