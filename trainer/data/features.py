"""From files to the features of their faces, through the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress, work_through
from doorsight.edge.vision.crops import FaceCrop, Shares, file_crops
from doorsight.edge.vision.models import Models, Networks
from doorsight.trainer.data import enhance
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.record import Spot

VERSION = 4  # raise it when faces are found or cut out differently
MAX_DESCRIBED = 24  # faces in one enrollment photo or video, the most prominent


class FaceFeatures(msgspec.Struct, frozen=True, array_like=True):
    """One face in one picture; see `FaceCrop`."""

    box: Shares
    turns: int
    frame: int | None
    track: int
    pixels: int  # across the face
    prominence: float
    dimensions: int
    values: bytes

    @property
    def rows(self) -> Floats:
        """Row 0 is the plain feature. An enrollment photo has the others of `enhance.describe`."""
        return np.frombuffer(self.values, np.float32).reshape(-1, self.dimensions)

    def spot(self, file: Path) -> Spot:
        return Spot(file, self.box, self.turns, self.frame)


@dataclass(frozen=True)
class FileFeatures:
    file: Path
    digest: str
    shots: list[FaceFeatures]
    problem: str | None = None  # why the file could not be read


class FeatureReader:
    def __init__(self, models: Models, cache: Cache, threads: int = 1, progress: Progress | None = None) -> None:
        self.networks = Networks(models, liveness=False)
        self._cache, self._threads, self._progress = cache, threads, progress
        hashes = [sha256(models.graphs.get(role, b"")) for role in ("detector", "embedder")]
        self._identity = sha256(f"{VERSION} {hashes}".encode())[:16]

    def portraits(self, files: Sequence[Path], stage: str) -> list[FileFeatures]:
        """For enrollment: faces are sought hard, and described in full."""
        return self._read_all(files, f"portrait {enhance.VERSION}", self._portrait_shots, stage)

    def surveys(self, files: Sequence[Path], stage: str) -> list[FileFeatures]:
        """For statistics: each file's subject alone, as it is and as it would be if spoiled."""
        return self._read_all(files, f"survey {enhance.VERSION}", self._survey_shots, stage)

    def faces(self, files: Sequence[Path], stage: str) -> list[FileFeatures]:
        """Faces as `identify` sees them."""
        return self._read_all(files, "faces", self._face_shots, stage)

    def _portrait_shots(self, file: Path) -> list[FaceFeatures]:
        crops = sorted(file_crops(self.networks, file, thorough=True), key=lambda crop: -crop.prominence)
        return [_shot(cut, enhance.describe(self.networks, cut.image, cut.landmarks)) for cut in crops[:MAX_DESCRIBED]]

    def _survey_shots(self, file: Path) -> list[FaceFeatures]:
        crops = sorted(file_crops(self.networks, file), key=lambda cut: (not is_central(cut.box), -cut.prominence))
        return [_shot(cut, enhance.survey(self.networks, cut.image, cut.landmarks)) for cut in crops[:1]]

    def _face_shots(self, file: Path) -> list[FaceFeatures]:
        return [_shot(crop, crop.feature[None]) for crop in file_crops(self.networks, file)]

    def _read_all(
        self, files: Sequence[Path], kind: str, shots_in: Callable[[Path], list[FaceFeatures]], stage: str
    ) -> list[FileFeatures]:
        def read(file: Path) -> FileFeatures:
            try:
                entry = f"{kind} {self._identity}"
                digest, data = self._cache.fetch(file, entry, lambda: msgspec.msgpack.encode(shots_in(file)))
            except OSError as error:
                return FileFeatures(file, "", [], f"{file} can't be read ({error.strerror}); check its permissions.")
            except DoorsightError as error:
                return FileFeatures(file, "", [], str(error))
            return FileFeatures(file, digest, msgspec.msgpack.decode(data, type=list[FaceFeatures]))

        return list(work_through(read, files, self._threads, stage, self._progress))


def is_central(box: Shares) -> bool:
    x, y, width, height = box
    return x < 0.5 < x + width and y < 0.5 < y + height


def _shot(crop: FaceCrop, rows: Floats) -> FaceFeatures:
    pixels, values = round(crop.box[2] * crop.size[0]), rows.astype(np.float32).tobytes()
    return FaceFeatures(crop.box, crop.turns, crop.frame, crop.track, pixels, crop.prominence, rows.shape[1], values)
