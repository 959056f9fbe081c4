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
from doorsight.edge.vision.crops import Cutout, Shares, file_cutouts
from doorsight.edge.vision.models import Models, Vision
from doorsight.trainer.data import enhance as portrait
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.record import Spot

VERSION = 4  # raise it when faces are found or cut out differently
MAX_DESCRIBED = 24  # faces in one enrollment photo or video, the most prominent


class Shot(msgspec.Struct, frozen=True, array_like=True):
    """One face in one picture; see `Cutout`."""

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
        """Row 0 is the plain feature. An enrollment photo has the others of `portrait.describe`."""
        return np.frombuffer(self.values, np.float32).reshape(-1, self.dimensions)

    def spot(self, file: Path) -> Spot:
        return Spot(file, self.box, self.turns, self.frame)


@dataclass(frozen=True)
class Reading:
    file: Path
    digest: str
    shots: list[Shot]
    problem: str | None = None  # why the file could not be read


class Reader:
    def __init__(self, models: Models, cache: Cache, threads: int = 1, progress: Progress | None = None) -> None:
        self.vision = Vision(models, liveness=False)
        self._cache, self._threads, self._progress = cache, threads, progress
        hashes = [sha256(models.graphs.get(role, b"")) for role in ("detector", "embedder")]
        self._identity = sha256(f"{VERSION} {hashes}".encode())[:16]

    def portraits(self, files: Sequence[Path], stage: str) -> list[Reading]:
        """For enrollment: faces are sought hard, and described in full."""
        return self._read_all(files, f"portrait {portrait.VERSION}", self._portrait_shots, stage)

    def surveys(self, files: Sequence[Path], stage: str) -> list[Reading]:
        """For statistics: each file's subject alone, as it is and as it would be if spoiled."""
        return self._read_all(files, f"survey {portrait.VERSION}", self._survey_shots, stage)

    def faces(self, files: Sequence[Path], stage: str) -> list[Reading]:
        """Faces as `identify` sees them."""
        return self._read_all(files, "faces", self._face_shots, stage)

    def _portrait_shots(self, file: Path) -> list[Shot]:
        cutouts = sorted(file_cutouts(self.vision, file, thorough=True), key=lambda cutout: -cutout.prominence)
        return [_shot(cut, portrait.describe(self.vision, cut.image, cut.landmarks)) for cut in cutouts[:MAX_DESCRIBED]]

    def _survey_shots(self, file: Path) -> list[Shot]:
        cutouts = sorted(file_cutouts(self.vision, file), key=lambda cut: (not is_central(cut.box), -cut.prominence))
        return [_shot(cut, portrait.survey(self.vision, cut.image, cut.landmarks)) for cut in cutouts[:1]]

    def _face_shots(self, file: Path) -> list[Shot]:
        return [_shot(cutout, cutout.feature[None]) for cutout in file_cutouts(self.vision, file)]

    def _read_all(
        self, files: Sequence[Path], kind: str, shots_in: Callable[[Path], list[Shot]], stage: str
    ) -> list[Reading]:
        def read(file: Path) -> Reading:
            try:
                entry = f"{kind} {self._identity}"
                digest, data = self._cache.fetch(file, entry, lambda: msgspec.msgpack.encode(shots_in(file)))
            except OSError as error:
                return Reading(file, "", [], f"{file} can't be read ({error.strerror}); check its permissions.")
            except DoorsightError as error:
                return Reading(file, "", [], str(error))
            return Reading(file, digest, msgspec.msgpack.decode(data, type=list[Shot]))

        return list(work_through(read, files, self._threads, stage, self._progress))


def is_central(box: Shares) -> bool:
    x, y, width, height = box
    return x < 0.5 < x + width and y < 0.5 < y + height


def _shot(cutout: Cutout, rows: Floats) -> Shot:
    pixels, values = round(cutout.box[2] * cutout.size[0]), rows.astype(np.float32).tobytes()
    return Shot(cutout.box, cutout.turns, cutout.frame, cutout.track, pixels, cutout.prominence, rows.shape[1], values)
