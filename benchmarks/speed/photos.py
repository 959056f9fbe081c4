"""Single pictures: embedding, finding faces, and the whole of `identify`."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from benchmarks.common import print_table
from benchmarks.speed.arena import OPENCVS, OURS, PEERS, PEOPLE, SECONDS, Arena, best
from benchmarks.speed.pictures import SIZES, named
from doorsight.edge.vision.faces import Faces
from tests.support.programs import Json, doorsight

WAYS = {"scan": "Scan", "scan_and_look": "Scan and look closer", "detect": "Detect at full size"}
FACES, FRAMES = 40, 10  # to embed, and of each kind to search
SMALL_PHOTOS, LARGE_PHOTOS = 400, (300, 100)


def stages(arena: Arena) -> None:
    header = ["CPU ms each", OURS, *PEERS, "Ratio to the faster OpenCV", "OpenCV's faces found"]
    print_table("Stages", header, [_embedding_row(arena), *_finding_rows(arena)])


def identify(arena: Arena) -> None:
    albums = {"250x250": (arena.pictures.copies("small", SMALL_PHOTOS, PEOPLE), SMALL_PHOTOS)}
    for size, count in zip(SIZES, LARGE_PHOTOS, strict=True):
        albums[named(size)] = arena.pictures.stills(named(size), count, size, 1), count

    def rows() -> Iterator[list[object]]:
        for size, (album, count) in albums.items():
            ours = doorsight("identify", arena.bundle, album, "--json", "--threads", 1)
            results = arena.race({OURS: ours, **arena.opencvs("identify", album)})
            seconds = {name: min(done.cpu_seconds for done in rounds) / count for name, rounds in results.items()}
            found = [sum(len(line["faces"]) for line in results[name][0].lines) for name in (OURS, OPENCVS[0])]
            yield _row(f"{count} photos of {size}", seconds, "{}, to {}".format(*found))

    header = ["CPU ms each", OURS, *OPENCVS, "Ratio to the faster OpenCV", "Faces found, to OpenCV's"]
    print_table(f"`identify`, a whole process with {PEOPLE} people", header, rows())


def _embedding_row(arena: Arena) -> list[object]:
    faces = arena.pictures.copies("faces", FACES, PEOPLE)
    results = arena.race({OURS: arena.ours("embed", arena.bundle, faces), **arena.peers("embed", faces)})
    seconds = {name: fmean(map(SECONDS, best(rounds))) for name, rounds in results.items()}
    return _row("Align and embed a face", seconds, "")


def _finding_rows(arena: Arena) -> Iterator[list[object]]:
    kinds = {f"{named(size)} with {crowd}": (size, crowd) for size in SIZES for crowd in (0, 1, 5)}
    folders = [arena.pictures.stills(kind, FRAMES, *settings) for kind, settings in kinds.items()]
    ways = {way: arena.ours("find", arena.bundle, way, *folders) for way in WAYS}
    results = arena.race(ways | arena.peers("find", "detect", *folders))
    lines = {name: best(rounds) for name, rounds in results.items()}
    for way, title in WAYS.items():
        for folder in folders:
            own = {
                name: [line for line in lines[way if name == OURS else name] if line["folder"] == str(folder)]
                for name in (OURS, *PEERS)
            }
            seconds = {name: fmean(map(SECONDS, found)) for name, found in own.items()}
            yield _row(f"{title}, {folder.name}", seconds, _faces_found(own[OURS], own[OPENCVS[0]]))


def _row(job: str, seconds: dict[str, float], note: str) -> list[object]:
    ratio = min(seconds[name] for name in OPENCVS) / seconds[OURS]
    return [job, *(1000 * seconds[name] for name in (OURS, *PEERS) if name in seconds), f"{ratio:.2f}x", note]


def _faces_found(ours: Sequence[Json], theirs: Sequence[Json]) -> str:
    def faces(line: Json) -> Faces:
        count = len(line["boxes"])
        return Faces(np.reshape(line["boxes"], (-1, 4)), np.zeros((count, 5, 2)), np.ones(count))

    pairs = [faces(a).overlaps(faces(b)) > 0.5 for a, b in zip(ours, theirs, strict=True)]
    shared, more = sum(same.any(axis=0).sum() for same in pairs), sum((~same.any(axis=1)).sum() for same in pairs)
    return f"{shared} of {sum(same.shape[1] for same in pairs)}, and {more} more"
