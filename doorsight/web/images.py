"""The faces on the page. They are kept in memory only, and a browser can ask for none but those it was shown."""

from functools import lru_cache
from pathlib import Path
from typing import IO

import cv2

from doorsight.edge.arrays import Image
from doorsight.edge.bundle.format import sha256
from doorsight.edge.media.images import decode_image
from doorsight.edge.media.pixels import jpeg
from doorsight.site.faces.sightings import still_in
from doorsight.site.findings import Findings
from doorsight.site.report.thumbnails import cut_out
from doorsight.site.store import Outdated
from doorsight.trainer.data.spot import Spot

SIZE = 440
FILES_KEPT = 512
BRIGHT = 90  # the mean level to which a darker face is raised


class Pictures:
    def __init__(self) -> None:
        self._spots: dict[str, Spot] = {}
        self._sightings: dict[Path, dict[Spot, str]] = {}
        self._of_file = lru_cache(FILES_KEPT)(self._read_file)
        self._of_photo = lru_cache(FILES_KEPT)(_read_photo)

    def reset(self, record: Findings) -> None:
        sightings: dict[Path, dict[Spot, str]] = {}
        for sighting, spot in record.sightings.items():
            sightings.setdefault(spot.file, {})[spot] = sighting
        self._sightings = sightings
        self._of_file.cache_clear()
        self._of_photo.cache_clear()

    def key(self, spot: Spot) -> str:
        key = sha256(ascii(spot).encode())[:20]
        self._spots[key] = spot
        return key

    def spot(self, key: str) -> Spot:
        spot = self._spots.get(key)
        if spot is None:
            raise Outdated("That photo is no longer on the page; look again.")
        return spot

    def picture(self, key: str) -> bytes | None:
        spot = self._spots.get(key)
        if spot is None or not spot.file.is_file():
            return None
        if spot in self._sightings.get(spot.file, ()):
            return self._of_file(spot.file).get(spot)
        return self._of_photo(spot, spot.file.stat().st_ctime_ns)

    def _read_file(self, file: Path) -> dict[Spot, bytes]:
        """All the sightings in a file at once, as a video has to be decoded from its start."""
        sightings = self._sightings.get(file, {})
        # If another picture has taken the file's name, the operator would vouch for a face that they never saw.
        if not sightings or not still_in(next(iter(sightings.values())), file):
            return {}
        return {spot: _brightened(face) for spot, face in cut_out(sightings)}


def preview(upload: IO[bytes]) -> bytes:
    """For formats such as HEIC, which the trainer reads and a browser may not."""
    return jpeg(decode_image(upload, "That file", SIZE)[0], max_side=SIZE, quality=85)


def _read_photo(spot: Spot, _changed: int) -> bytes | None:
    return next((_brightened(face) for _, face in cut_out([spot])), None)


def _brightened(face: Image) -> bytes:
    gain = max(1.0, BRIGHT / (float(face.mean()) + 1))
    return jpeg(cv2.convertScaleAbs(face, alpha=gain), max_side=SIZE, quality=85)
