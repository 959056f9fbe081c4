"""The face sets, as the board's own networks code sees them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from doorsight.edge.arrays import Flags, Floats, Image, Ints
from doorsight.edge.media.images import read_image
from doorsight.edge.vision.models import Models, Networks
from doorsight.export.models import prepare_models
from doorsight.export.pixels import SIDE, pixel_extractor, pixel_graph
from doorsight.tools.orl import orl_faces
from doorsight.trainer.groupby import same_sized

YALE_SUBSET_ANGLES = (12.5, 25.5, 51.5, 77.5)


@dataclass(frozen=True)
class Faces:
    """The first `evaluated` people are enrolled in IDGL's protocols, and the others are generic."""

    features: Floats
    labels: Ints
    evaluated: int

    @property
    def generic(self) -> Flags:
        return self.labels >= self.evaluated


@dataclass(frozen=True)
class Crops:
    name: str
    images: list[Image]
    labels: Ints
    evaluated: int
    subsets: Ints  # 0 is a person's standard photo, 1 is nearly as good, and 2 and more are contaminated

    def pixels(self, *, normalize: bool, side: int = SIDE) -> Faces:
        models = Models(pixel_extractor(side), {"embedder": pixel_graph(side, normalize=normalize)})
        return Faces(Networks(models).embedder.embed(self.images), self.labels, self.evaluated)


def yale(data: Path) -> Crops:
    """Subsets 1 to 5 go by the light's angle from the camera, which a name such as A+035E-20 gives."""
    paths, labels = _listing(data / "yaleb")
    azimuth, elevation = np.radians([(int(path.stem[1:5]), int(path.stem[6:9])) for path in paths]).T
    angle = np.degrees(np.arccos(np.cos(azimuth) * np.cos(elevation)))
    subsets = np.where(angle == 0, 0, 1 + np.digitize(angle, YALE_SUBSET_ANGLES))
    return Crops("Extended Yale B", [read_image(path) for path in paths], labels, 20, subsets)


def ar(data: Path) -> Crops:
    paths, labels = _listing(data / "ar")
    return _unsorted("AR", [read_image(path) for path in paths], labels, 49)


def orl() -> Crops:
    people = list(orl_faces().values())
    labels = np.repeat(np.arange(len(people)), [len(crops) for crops in people])
    return _unsorted("ORL", [crop for crops in people for crop in crops], labels, 20)


def lfw(data: Path, folder: Path) -> Faces:
    """SFace features of the face in the middle of each photo. A photo in which none is found stays, as zeros."""
    models = prepare_models("sface", cropped=False, liveness=False, folder=folder)
    networks = Networks(models)
    assert networks.detector is not None
    paths, labels = _listing(data / "lfw" / "frequent")
    features = np.zeros((len(paths), models.extractor.dimensions), np.float32)
    for row, path in enumerate(tqdm(paths, desc="Embedding LFW", leave=False, disable=None)):
        image = read_image(path)
        found = networks.detector.detect(image, min_score=0.5)
        if len(found):
            offsets = found.boxes[:, :2] + found.boxes[:, 2:] / 2 - np.array(image.shape[1::-1]) / 2
            landmarks = found.landmarks[np.linalg.norm(offsets, axis=1).argmin()]
            features[row] = networks.embedder.embed([networks.embedder.crop(image, landmarks)])[0]
    return Faces(features, labels, 50)


def _listing(folder: Path) -> tuple[list[Path], Ints]:
    paths = sorted(folder.glob("*/*"))
    return paths, np.unique([path.parent.name for path in paths], return_inverse=True)[1]


def _unsorted(name: str, images: list[Image], labels: Ints, evaluated: int) -> Crops:
    """Where a set doesn't say which photo is the standard one, it is the one nearest the person's mean."""
    pixels = np.array(images, np.float32).reshape(len(images), -1)
    subsets = np.full(len(labels), 2)
    for _, batch in same_sized(labels):
        for rows in batch:
            subsets[rows[np.linalg.norm(pixels[rows] - pixels[rows].mean(axis=0), axis=1).argmin()]] = 0
    return Crops(name, images, labels, evaluated, subsets)
