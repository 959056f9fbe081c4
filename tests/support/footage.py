"""What the video benchmarks share: the clips, enrolling from their frames, and playing frames to a pipeline."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.events import Decision
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.vision.crops import cut_out, photo_crops, photo_file_crops
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.data.enhance import describe
from doorsight.trainer.fit import fit
from doorsight.trainer.types import Enrolled, LearningSettings

FPS = 30
ORL_LANDMARKS = np.array([[28.0, 52], [62, 52], [45, 70], [32, 88], [58, 88]])  # roughly, in any ORL crop


def clips_by_person(data: Path) -> dict[str, list[Path]]:
    """Each person is enrolled from the first frame of their first clip, and visits in the others."""
    return {folder.name: sorted(folder.glob("*.mkv")) for folder in sorted((data / "clips").iterdir())}


def read_clip(path: Path) -> list[Image]:
    return [frame.image for frame in video_frames(path)]


def first_frame(path: Path) -> Image:
    frames = video_frames(path)
    return next(frames).image


def enroll(networks: Networks, photos: Mapping[str, Image]) -> Classifier:
    """A classifier with default settings, from one picture of each person."""
    return enroll_described(networks, {name: [described(networks, photo)] for name, photo in photos.items()})


def described(networks: Networks, photo: Image) -> Floats:
    """What training reads from the largest face in a photo."""
    if networks.detector is None:
        return describe(photo_crops(networks, photo)[0])
    return describe(next(cut_out(networks, photo, networks.detector.detect(photo, min_score=0.7).largest_first())))


def walkers(networks: Networks, data: Path) -> dict[str, list[Floats]]:
    """The people of the doorway, each described from their one photo."""
    photos = sorted((data / "doorway/people").iterdir())
    return {photo.stem: [describe(photo_file_crops(networks, photo, thorough=True)[0])] for photo in photos}


def enroll_described(networks: Networks, people: Mapping[str, Sequence[Floats]]) -> Classifier:
    owners = np.repeat(np.arange(len(people)), [len(photos) for photos in people.values()])
    enrolled = Enrolled(list(people), owners, np.stack([photo for photos in people.values() for photo in photos]))
    return fit(enrolled, None, prior_for(networks.extractor), LearningSettings()).classifier


def play(pipeline: Pipeline, images: Iterable[Image], fps: float = FPS) -> list[tuple[int, Decision]]:
    """Each decision, with the number of frames that had been shown by then."""
    decisions, shown = [], 0
    for shown, image in enumerate(images, 1):
        decisions += [(shown, decision) for decision in pipeline.step(Frame((shown - 1) / fps, image))]
    return decisions + [(shown, decision) for decision in pipeline.finish()]
