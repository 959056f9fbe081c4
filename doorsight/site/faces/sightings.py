"""Unlabeled faces: loose photos, videos, and the folders that `run --collect` keeps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import files_under, is_media
from doorsight.edge.watch.collector import NOTE_NAME, OUR_FOLDER, read_note
from doorsight.site.listing import not_media
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.spot import Spot, content_of

COLLECTED_CROP = re.compile(r"\d+\.\w+")


@dataclass(frozen=True)
class Sightings:
    """Row-aligned, with no id twice."""

    ids: list[str]
    spots: list[Spot]
    tracks: Ints  # equal for the frames of one approach
    features: Floats
    problems: list[str]  # a sentence for each skipped file


def read_sightings(reader: FeatureReader, sources: Sequence[Path], stage: str = "Sightings") -> Sightings:
    """Every face in these folders and files."""
    files = []
    problems = []
    for source in sources:
        for file in [source] if source.is_file() else files_under(source):
            if is_media(file):
                files.append(file)
            else:
                problems.append(not_media(file))
    approaches = set()
    unreadable = set()
    for folder in sorted({file.parent for file in files}):
        try:
            if is_approach(folder):
                read_note(folder)
                approaches.add(folder)
        except (DoorsightError, OSError) as error:
            unreadable.add(folder)
            problems.append(str(error))

    found: dict[str, tuple[Spot, int, Floats]] = {}
    tracks: dict[object, int] = {}
    for reading in reader.faces([file for file in files if file.parent not in unreadable], stage):
        file = reading.file
        is_collected = file.parent in approaches
        # A door's crop is of one face, which is in its middle.
        shots = [shot for shot in reading.shots if shot.face.is_central][:1] if is_collected else reading.shots
        if not shots:
            problems.append(reading.problem or f"{file} shows no face, so nothing is learned from it.")
        for shot in shots:
            spot = Spot.of(file, shot.face)
            approach = file.parent if is_collected else (reading.digest, shot.face.track)
            track = tracks.setdefault(approach, len(tracks))
            found.setdefault(spot.face_id(reading.digest), (spot, track, shot.rows[0]))
    features = np.array([feature for _, _, feature in found.values()], np.float32)
    return Sightings(
        list(found),
        [spot for spot, _, _ in found.values()],
        np.array([track for _, track, _ in found.values()], int),
        features.reshape(len(found), reader.networks.embedder.dimensions),
        problems,
    )


def is_approach(folder: Path) -> bool:
    """Whether a door collected this folder. A note that has strayed among loose files does not make them one face."""
    if not (folder / NOTE_NAME).is_file():
        return False
    numbered = all(COLLECTED_CROP.fullmatch(entry.name) for entry in files_under(folder))
    return numbered and OUR_FOLDER.search(folder.name) is not None


def still_in(sighting: str, file: Path) -> bool:
    """Whether `file` still has the content in which the sighting with this id was found."""
    try:
        return file_digest(file).startswith(content_of(sighting))
    except OSError:
        return False
