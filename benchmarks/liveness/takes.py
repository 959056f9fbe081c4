"""The footage that liveness is fitted and judged on. A take is one approach, by a person or by a picture of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.media.images import read_image
from doorsight.edge.media.pixels import crop_inside
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.faces import whole_pixels
from tests.support.conditions import BEARABLE, CHANGING, POOR, Condition, hard_flicker, rain, under
from tests.support.footage import clips_by_person, first_frame
from tests.support.spoof_scenes import CUT_CLOSE, FLAWLESS, MEDIA, Medium, photograph, present, shaky

FPS = 10  # of what is simulated: a door uses no more frames than that
SECONDS = 2  # of a simulated presentation
FILLING = 1.35  # the picture's height in face heights, where a face fills it
LIVE, SPOILED, PRINTS, SIMULATED = "live", "live, made harder", "real fakes", "simulated fakes"
CUT_OUTS = "flawless cut-outs"
WEATHERED, POORLY_SEEN, STILLS = "live, in bad conditions", "live, in a poor picture", "stills in bad conditions"
WALKERS, SCREENS, SCREENS_LIVE = "walkers", "real screens", "live, beside the screens"
LIVE_GROUPS = (LIVE, SPOILED, WEATHERED, POORLY_SEEN, WALKERS, SCREENS_LIVE)


class Take(NamedTuple):
    group: str
    kind: str
    person: str  # whose face it shows
    name: str
    frames: Callable[[], Iterable[Frame]]

    @property
    def is_live(self) -> bool:
        return self.group in LIVE_GROUPS


def real_takes(data: Path, detector: Detector) -> Iterator[Take]:
    for folder, group, harder in (("live", LIVE, SPOILED), ("prints", PRINTS, PRINTS)):
        for path in sorted(data.glob(f"nuaa/{folder}/*/*.mkv")):
            whose = path.parent.name, path.stem
            yield Take(group, f"nuaa {folder}", *whose, partial(video_frames, path))
            yield Take(harder, f"nuaa {folder}, cut to fill the picture", *whose, partial(_filling, path, detector))
    for person, paths in clips_by_person(data).items():
        for path in paths:
            yield Take(LIVE, "clips", person, path.stem, partial(video_frames, path))
            for start in (4, 8, 12):
                name = f"{path.stem} {start}"
                yield Take(SPOILED, "clips, begun late and noisy", person, name, partial(_late, path, start))
    for path in sorted(data.glob("grid/*.mpg")):
        yield Take(LIVE, "grid", _speaker(path), path.stem, partial(video_frames, path))
    for name in ("F1", "F2"):
        for seed in range(5):
            yield Take(PRINTS, "F1 and F2, shaken", name, str(seed), partial(_shaken, data, name, seed))


def conditioned_takes(data: Path) -> Iterator[Take]:
    """Each clip in each condition, and one frame of it that is held for 5 s while the light or the camera moves."""
    for group, conditions in ((WEATHERED, (*BEARABLE, hard_flicker, rain)), (POORLY_SEEN, POOR), (STILLS, CHANGING)):
        for condition in conditions:
            kind = f"{'a still, ' * (group == STILLS)}{condition.__name__.replace('_', ' ')}"
            for person, paths in clips_by_person(data).items():
                for path in paths:
                    yield Take(group, kind, person, path.stem, partial(_conditioned, path, condition, group == STILLS))


def simulated_takes(data: Path, detector: Detector, count: int, seed: int, seconds: int = SECONDS) -> Iterator[Take]:
    """`count` for each medium. Each shows a person of the clips inside another person's clip."""
    clips = clips_by_person(data)
    for kind, medium in enumerate(MEDIA + CUT_CLOSE):
        for number, person in enumerate(islice(cycle(clips), count)):
            frames = partial(_presented, clips, person, medium, detector, (seed, kind, number), seconds)
            yield Take(SIMULATED, str(medium), person, f"{seed}-{number}", frames)


def portraits(data: Path, count: int, seed: int) -> dict[str, list[Image]]:
    """A color photo each of `count` people, who are other people for each seed."""
    people = sorted((data / "lfw/generic").iterdir())[1000 * seed :][:count]
    return {folder.name: [read_image(min(folder.iterdir()))] for folder in people}


def cut_out_takes(data: Path, detector: Detector, count: int, seed: int) -> Iterator[Take]:
    """Each of `portraits`, held up in a clip. These often fool the networks."""
    scenes = [path for paths in clips_by_person(data).values() for path in paths]
    for number, (person, (photo,)) in enumerate(portraits(data, count, seed).items()):
        frames = partial(_cut_out, photo, scenes[number % len(scenes)], detector, (seed, number))
        yield Take(CUT_OUTS, str(FLAWLESS), person, person, frames)


def photos(data: Path) -> dict[str, list[Image]]:
    """What each person is enrolled from. NUAA's photos include its prints, so that those match."""
    found = {folder.name: [*map(read_image, sorted(folder.iterdir()))] for folder in sorted(data.glob("nuaa/people/*"))}
    found |= {person: [first_frame(paths[0])] for person, paths in clips_by_person(data).items()}
    for path in sorted(data.glob("grid/*.mpg")):
        found.setdefault(_speaker(path), []).append(_thinned(path)[-1])
    return found | {name: [read_image(data / "spoof" / f"image_{name}.jpg")] for name in ("F1", "F2")}


def _speaker(path: Path) -> str:
    return "pwij3p" if path.stem == "id2_vcd_swwp2s" else path.stem  # they may be one man


@lru_cache(16)
def _thinned(path: Path) -> list[Image]:
    return [frame.image for frame in islice(video_frames(path), 0, None, 3)]


def _timed(images: Iterable[Image]) -> Iterator[Frame]:
    return (Frame(index / FPS, image) for index, image in enumerate(images))


def _there_and_back(images: Sequence[Image], start: int, seconds: int) -> list[Image]:
    return list(islice(cycle([*images, *images[-2:0:-1]]), start, start + seconds * FPS))


def _largest_face(detector: Detector, image: Image) -> Floats:
    box: Floats = detector.detect(image, min_score=0.6).largest_first().boxes[0]
    return box


def _filling(path: Path, detector: Detector) -> Iterator[Frame]:
    """As a camera with a longer lens would have seen it, aimed at where the face begins."""
    box = whole_pixels(_largest_face(detector, first_frame(path)))
    for frame in video_frames(path):
        height = min(round(FILLING * box[3]), frame.image.shape[0])
        yield Frame(frame.time, cv2.resize(crop_inside(frame.image, box, height * 4 // 3, height), (640, 480)))


def _late(path: Path, start: int) -> Iterator[Frame]:
    rng = np.random.default_rng(start)
    return _timed(photograph(image, rng) for image in _there_and_back(_thinned(path), start, 3))


def _conditioned(path: Path, condition: Condition, is_still: bool) -> Iterator[Frame]:
    images = _thinned(path)[:1] * 5 * FPS if is_still else _thinned(path)
    rng = np.random.default_rng(0)
    return _timed(photograph(image, rng) for image in under(condition, images, FPS, seed=sum(path.stem.encode())))


def _shaken(data: Path, name: str, seed: int) -> Iterator[Frame]:
    photo = read_image(data / "spoof" / f"image_{name}.jpg")
    return _timed(shaky(photo, SECONDS * FPS, np.random.default_rng(seed), FPS))


def _cut_out(photo: Image, scene: Path, detector: Detector, seed: Sequence[int]) -> Iterator[Frame]:
    behind = _there_and_back(_thinned(scene), 0, SECONDS)
    return _timed(present([photo], _largest_face(detector, photo), behind, FLAWLESS, np.random.default_rng(seed), FPS))


def _presented(
    clips: dict[str, list[Path]], person: str, medium: Medium, detector: Detector, seed: Sequence[int], seconds: int
) -> Iterator[Frame]:
    rng = np.random.default_rng(seed)
    sources, scenes = clips[person], [path for other in clips if other != person for path in clips[other]]
    source = _there_and_back(_thinned(sources[rng.integers(len(sources))]), int(rng.integers(7)), seconds)
    scene = _there_and_back(_thinned(scenes[rng.integers(len(scenes))]), 0, seconds)
    return _timed(present(source, _largest_face(detector, source[0]), scene, medium, rng, FPS))
