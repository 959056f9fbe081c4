"""The faces in a file. Those of a video are tracked and sampled as at the door."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.media.scan import is_video
from doorsight.edge.recognition.likeness import SAME_FACE, likeness_of
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.crops import FaceCrop, cut_out, photo_crops, photo_file_crops
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.faces import FileFace
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.motion import GLANCE
from doorsight.edge.vision.refine import CLEAR, FACE, Refiner
from doorsight.edge.vision.search import SURE, find_faces, upright
from doorsight.edge.watch.sampler import is_clear
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import CropTracker, Track, Tracker, tracker_for

FILE_FACE = 1 / 18  # of the picture's shorter side: the least height of a face that is followed at once
MAX_SAMPLES = 6  # per track
TURN_INTERVAL = 1.0  # seconds between tries at finding which way is up, until a face shows it


@dataclass
class _Samples:
    """Spread over a track of any length: when there are too many, every other one goes."""

    track: int
    kept: list[FaceCrop] = field(default_factory=list)
    interval: float = 0.25
    latest: float = -math.inf
    times: dict[FaceCrop, float] = field(default_factory=dict)
    last_seen: float = 0.0

    def add(self, crop: FaceCrop, now: float) -> None:
        self.kept.append(crop)
        self.latest = now
        self.times[crop] = now
        if len(self.kept) > MAX_SAMPLES:
            self.kept = self.kept[::2]
            self.interval = 2 * self.interval
            self.times = {crop: self.times[crop] for crop in self.kept}

    def timed(self) -> list[FaceCrop]:
        """Each stands for the time until the next."""
        starts = list(self.times.values())
        for crop, start, end in zip(self.kept, starts, [*starts[1:], self.last_seen + GLANCE], strict=False):
            crop.face = replace(crop.face, seconds=end - start)
        return self.kept


def file_crops(networks: Networks, path: Path, *, thorough: bool = False) -> list[FaceCrop]:
    """The faces of a photo, the most prominent first, or a few samples of each track of a video, in order."""
    return _video_crops(networks, path) if is_video(path) else photo_file_crops(networks, path, thorough=thorough)


def split_at_cuts(faces: Sequence[FileFace], centered: Callable[[int], Floats]) -> Iterator[FileFace]:
    """The faces, on a new track wherever a video may have cut to someone else. `centered(row)` is a row's feature."""
    track = 0
    for row, face in enumerate(faces):
        goes_on = row > 0 and face.track == faces[row - 1].track
        if not (goes_on and likeness_of(centered(row), centered(row - 1)) >= SAME_FACE):
            track = row
        yield replace(face, track=track)


def _video_crops(networks: Networks, path: Path) -> list[FaceCrop]:
    tracks: dict[Track, _Samples] = {}
    tracker = None
    glanced = -math.inf
    tried = -math.inf
    turns: int | None = None
    for number, frame in enumerate(video_frames(path)):
        if frame.time - glanced < GLANCE:
            continue
        glanced = frame.time
        if turns is None and networks.detector and glanced - tried >= TURN_INTERVAL:
            turns = _turns_in(networks.detector, frame.image)
            tried = glanced
            if turns:
                tracks = {}
                tracker = None
        image = upright(frame.image, turns or 0)
        tracker = tracker or _tracker_of_all(networks, image)
        tracker.update(image, glanced)
        for track in tracker.tracks:
            samples = tracks.setdefault(track, _Samples(len(tracks)))
            samples.last_seen = track.seen
            due = track.seen == glanced and glanced - samples.latest >= samples.interval
            crop = _cut(networks, image, track) if due else None
            if crop:
                crop.face = replace(crop.face, frame=number, track=samples.track, turns=turns or 0)
                samples.add(crop, glanced)
    return [crop for samples in tracks.values() for crop in samples.timed()]


def _tracker_of_all(networks: Networks, image: Image) -> Tracker | CropTracker:
    """No one in a file needs to come to a door, so smaller faces are followed than there."""
    settings = WatchSettings()
    followed = max(settings.smallest_face(*image.shape[:2]), FILE_FACE * min(image.shape[:2]))
    return tracker_for(networks.detector, settings, image.shape, Stopwatch(), followed)


def _turns_in(detector: Detector, image: Image) -> int | None:
    """The turns that set a frame upright, if it has a face that tells."""
    if not len(find_faces(detector, image)[0]):
        return None
    faces, turns = find_faces(detector, image, thorough=True)
    return turns if faces.top_score >= SURE else None


def _cut(networks: Networks, image: Image, track: Track) -> FaceCrop | None:
    if networks.detector is None:
        return photo_crops(networks, image)[0]
    face = Refiner(networks.detector, image).refine(track.face, exact=True)
    if face.top_score < (FACE if track.is_sure else CLEAR) or not is_clear(face):
        return None
    return next(cut_out(networks, image, face))
