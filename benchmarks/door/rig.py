"""What the door benchmarks share: laid-out folders, and each photo's features, computed once."""

import random
import runpy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from doorsight.edge.arrays import Floats, Image
from doorsight.edge.media.images import read_image
from doorsight.edge.recognition.classifier import Classifier
from doorsight.export.models import prepare_models
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.learn import learn
from doorsight.trainer.types import Enrolled, Learned, LearningSettings, Sighted
from tests.support.peers import OpenCVRecipe, float_models

REPORTED_SEEDS = range(10, 15)  # seeds 0 to 2 were used for tuning
FLAWS = ("mask", "sunglasses", "dark", "tiny", "blurred")
BLURS = {"blurred": 3.0, "smeared": 4.5}  # the sigma of each, in pixels
PEER_MIN_SCORE = 0.5  # OpenCV's demo uses 0.9, which would refuse most spoiled photos


class _Choosing(random.Random):
    """Makes the protocol's spoiler pick one flaw."""

    flaw = ""

    def choice(self, seq: Any) -> Any:
        return self.flaw


class Rig:
    def __init__(self, shared: Path, work: Path, cache: Cache, threads: int) -> None:
        self.lfw, self.model_folder, self.work, self.threads = shared / "data/lfw", shared / "models", work, threads
        self.data = shared / "data"
        self._protocol, self._cache = runpy.run_path(str(shared / "tools/door_protocol.py")), cache
        self._reader = self.reader("sface", cropped=False)
        self.prior = prior_for(self._reader.networks.extractor)

    def reader(self, features: str, *, cropped: bool) -> FeatureReader:
        models = prepare_models(features, cropped=cropped, liveness=False, folder=self.model_folder)
        return FeatureReader(models, self._cache, self.threads)

    def door(self, contamination: float, seed: int) -> Path:
        folder = self.work / f"door-{contamination}-{seed}"
        if not folder.exists():
            self._protocol["lay_out"](self.lfw, partial := folder.with_name(f"{folder.name}.part"), contamination, seed)
            partial.rename(folder)
        return folder

    def portraits(self, photos: Sequence[Path], flaw: str = "plain") -> list[Path]:
        """Photos spoiled as the protocol does it, which first cuts those of LFW to their subject."""
        copies = [self.work / flaw / photo.parent.name / photo.name for photo in photos]
        for photo, copy in zip(photos, copies, strict=True):
            if not copy.exists():
                is_lfw, seed = photo.is_relative_to(self.lfw), str(copy.relative_to(self.work / flaw))
                image = self._protocol["portrait"](photo) if is_lfw else read_image(photo)
                self._protocol["save"](self._spoiled(image, flaw, photo.name if is_lfw else seed), copy)
        return copies

    def features(self, photos: Sequence[Path]) -> Floats:
        """Of the largest face, as `identify` sees a close call; zero if it sees none."""
        features = np.zeros((len(photos), 128), np.float32)
        for row, reading in zip(features, self._reader.faces(photos, "Photos"), strict=True):
            if reading.shots:
                row[:] = max(reading.shots, key=lambda shot: shot.face.box[2] * shot.face.box[3]).rows[0]
        return features

    def descriptions(self, photos: Sequence[Path]) -> Floats:
        """Of the subjects, as `train` sees them. Photos without a face are left out."""
        return np.stack([each.shots[0].rows for each in self._reader.portraits(photos, "People") if each.shots])

    def with_faces(self, photos: Sequence[Path]) -> list[Path]:
        return [each.file for each in self._reader.portraits(photos, "People") if each.shots]

    def samples(self, videos: Sequence[Path]) -> list[Floats]:
        """A few frames of each video's subject. Those who pass behind have smaller faces."""
        samples = []
        for reading in self._reader.faces(videos, "Videos"):
            widest = max(shot.face.box[2] for shot in reading.shots)
            samples.append(np.stack([shot.rows[0] for shot in reading.shots if shot.face.box[2] > 0.7 * widest]))
        return samples

    def peer_features(self, photos: Sequence[Path]) -> Floats:
        def largest(photo: Path) -> bytes:
            image = cv2.imread(str(photo))
            assert image is not None
            face = max(self._peer.detect(image), key=lambda face: face[2] * face[3], default=None)
            return (np.zeros(128) if face is None else self._peer.embed(image, face)).astype(np.float32).tobytes()

        stored = (self._cache.fetch(photo, "opencv", lambda photo=photo: largest(photo)) for photo in photos)  # type: ignore[misc]
        return np.stack([np.frombuffer(data, np.float32) for _, data in stored])

    def learn(self, people: Sequence[Floats], fpir: float = 0.001, sightings: Floats | None = None) -> Learned:
        """From each person's descriptions. Their names are their numbers."""
        labels = np.repeat(np.arange(len(people)), [len(own) for own in people])
        enrolled = Enrolled([str(number) for number in range(len(people))], labels, np.concatenate(people))
        sighted = None if sightings is None else Sighted(sightings, np.arange(len(sightings)))
        return learn(enrolled, sighted, self.prior, LearningSettings(fpir))

    @cached_property
    def frequent(self) -> list[list[Path]]:
        """Up to 60 photos of each of the 158 people."""
        return [sorted(person.iterdir())[:60] for person in sorted((self.lfw / "frequent").iterdir())]

    def strangers(self, flaw: str = "plain") -> Floats:
        """One photo of each test stranger; those in which no face is found are left out."""
        photos = [min(person.iterdir()) for person in sorted((self.lfw / "strangers").iterdir())]
        return seen(self.features(self.portraits(photos, flaw)))

    @cached_property
    def _peer(self) -> OpenCVRecipe:
        return OpenCVRecipe(float_models(self.model_folder, self.work / "peer"), PEER_MIN_SCORE)

    def _spoiled(self, image: Image, flaw: str, seed: str) -> Image:
        if flaw == "plain" or flaw in BLURS:
            return image if flaw == "plain" else cv2.GaussianBlur(image, (0, 0), BLURS[flaw])
        rng = _Choosing(seed)
        rng.flaw = flaw
        try:
            spoiled: Image = self._protocol["spoil"](image, rng)
        except TypeError:  # its detector found no face to put the mask on
            return image
        return spoiled


def seen(features: Floats) -> Floats:
    return features[features.any(axis=1)]


def admitted(classifier: Classifier, features: Floats) -> int:
    return sum(match.person is not None for match in classifier.classify(features))
