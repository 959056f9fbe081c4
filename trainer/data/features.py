"""From files to the features of their faces, through the cache."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Hint
from doorsight.edge.system.parallel import Progress, work_through
from doorsight.edge.vision import quality
from doorsight.edge.vision.crops import FaceCrop
from doorsight.edge.vision.faces import FileFace, whole_pixels
from doorsight.edge.vision.models import Models, Networks
from doorsight.edge.watch.video import file_crops, split_at_cuts
from doorsight.trainer.data import enhance
from doorsight.trainer.data.cache import Cache

VERSION = 7  # raise it when faces are found or cut out differently
FLAW_BY_HINT: dict[Hint | None, str] = {"hold_still": "blurred", "less_light": "overexposed"}
MAX_DESCRIBED = 24  # faces in one enrollment photo or video, the most prominent


class FaceFeatures(msgspec.Struct, frozen=True, array_like=True):
    """The features of a `FileFace`."""

    face: FileFace
    dimensions: int
    values: bytes
    flaw: str | None = None  # of an enrollment photo, as far as its pixels tell

    @property
    def rows(self) -> Floats:
        """Row 0 is the plain feature. An enrollment photo has the others of `enhance.describe`."""
        return np.frombuffer(self.values, np.float32).reshape(-1, self.dimensions)


@dataclass(frozen=True)
class FileFeatures:
    file: Path
    digest: str
    shots: list[FaceFeatures]
    problem: str | None = None  # why the file could not be read


class FeatureReader:
    """Set `centered` once the mean stranger is known: it tells better where a video cuts to someone else."""

    def __init__(self, models: Models, cache: Cache, threads: int = 1, progress: Progress | None = None) -> None:
        self.networks = Networks(models, liveness=False)
        self.centered: Callable[[Floats], Floats] = unit_rows
        self._cache = cache
        self._threads = threads
        self._progress = progress
        hashes = [sha256(models.graphs.get(role, b"")) for role in ("detector", "embedder")]
        self._identity = sha256(f"{VERSION} {hashes}".encode())[:16]

    def portraits(self, files: Sequence[Path], stage: str) -> list[FileFeatures]:
        """For enrollment: faces are sought hard, and described in full."""
        return self._read_all(files, f"portrait {enhance.VERSION}", self._portrait_shots, stage)

    def surveys(self, files: Sequence[Path], stage: str) -> list[FileFeatures]:
        """For statistics: each file's subject alone, as it is and as it would be if spoiled."""
        return self._read_all(files, f"survey {enhance.VERSION}", self._survey_shots, stage)

    def faces(self, files: Sequence[Path], stage: str) -> list[FileFeatures]:
        """Faces as `identify` sees those that are close calls."""
        return self._read_all(files, "faces", self._face_shots, stage)

    def _portrait_shots(self, file: Path) -> list[FaceFeatures]:
        crops = file_crops(self.networks, file, thorough=True)
        kept = heapq.nlargest(MAX_DESCRIBED, crops, key=lambda crop: crop.face.prominence * (crop.face.seconds or 1))
        return [_shot(cut, enhance.describe(cut), _flaw_in_pixels(cut)) for cut in crops if cut in kept]

    def _survey_shots(self, file: Path) -> list[FaceFeatures]:
        crops = sorted(file_crops(self.networks, file), key=lambda cut: (not cut.face.is_central, -cut.face.prominence))
        return [_shot(cut, enhance.survey(cut)) for cut in crops[:1]]

    def _face_shots(self, file: Path) -> list[FaceFeatures]:
        return [_shot(crop, crop.exact_feature()[None]) for crop in file_crops(self.networks, file)]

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
            shots = msgspec.msgpack.decode(data, type=list[FaceFeatures])
            faces = split_at_cuts([shot.face for shot in shots], lambda row: self.centered(shots[row].rows[0]))
            retracked = [replace(shot, face=face) for shot, face in zip(shots, faces, strict=True)]
            return FileFeatures(file, digest, retracked)

        return list(work_through(read, files, self._threads, stage, self._progress))


def _shot(crop: FaceCrop, rows: Floats, flaw: str | None = None) -> FaceFeatures:
    return FaceFeatures(crop.face, rows.shape[1], rows.astype(np.float32).tobytes(), flaw)


def _flaw_in_pixels(crop: FaceCrop) -> str | None:
    """Features hardly show motion blur, and they take a burnt-out face for a covered one."""
    if crop.detection is None:
        return None
    hint = quality.flaw(crop.image, whole_pixels(crop.detection.boxes[0]))
    return FLAW_BY_HINT.get(hint)
