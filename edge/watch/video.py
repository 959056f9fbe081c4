"""A few looks at each face in a video file, followed as the daemon follows them."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.crops import FaceCrop, cut_out, photo_crops
from doorsight.edge.vision.models import Networks
from doorsight.edge.vision.refine import CLEAR, FACE, Refiner, top_score
from doorsight.edge.vision.search import Found
from doorsight.edge.watch.sampler import is_clear
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import GLANCE, CropTracker, Track, Tracker

MAX_LOOKS = 6  # per track
SAME_FACE = 0.4  # cosine to a track's previous look; under it, the video may have cut to someone else


@dataclass
class _Looks:
    """Spread over a track of any length: when there are too many, every other one goes."""

    kept: list[FaceCrop] = field(default_factory=list)
    interval: float = 0.25
    latest: float = -math.inf

    def add(self, crop: FaceCrop, now: float) -> None:
        self.kept.append(crop)
        self.latest = now
        if len(self.kept) > MAX_LOOKS:
            self.kept, self.interval = self.kept[::2], 2 * self.interval


def video_crops(networks: Networks, path: Path) -> list[FaceCrop]:
    crops: list[FaceCrop] = []
    for looks in _follow(networks, path):
        for number, crop in enumerate(looks.kept):
            goes_on = number > 0 and crop.feature @ crops[-1].feature >= SAME_FACE
            crop.track = crops[-1].track if goes_on else len(crops)
            crops.append(crop)
    return crops


def _follow(networks: Networks, path: Path) -> list[_Looks]:
    tracks: dict[Track, _Looks] = {}
    tracker: Tracker | CropTracker | None = None
    glanced = -math.inf
    for number, frame in enumerate(video_frames(path)):
        if frame.time - glanced < GLANCE:
            continue
        image, glanced = frame.image, frame.time
        if tracker is None:
            detector = networks.detector
            tracker = Tracker(detector, WatchSettings(), image.shape, Stopwatch()) if detector else CropTracker()
        tracker.update(image, glanced)
        for track in tracker.tracks:
            looks = tracks.setdefault(track, _Looks())
            due = track.seen == glanced and glanced - looks.latest >= looks.interval
            if due and (crop := _cut(networks, image, track)):
                crop.frame = number
                looks.add(crop, glanced)
    return list(tracks.values())


def _cut(networks: Networks, image: Image, track: Track) -> FaceCrop | None:
    if networks.detector is None:
        return photo_crops(networks, image)[0]
    face = Refiner(networks.detector, image).refine(track.face, exact=True)
    if top_score(face) < (FACE if track.is_sure else CLEAR) or not is_clear(face):
        return None
    return next(cut_out(networks.embedder, Found(image, 0, face)))
