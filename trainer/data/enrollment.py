"""From a folder of people to the faces that stand for them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import MEDIA_SUFFIXES, files_under, is_clutter, is_media
from doorsight.edge.text import checked_name, normalized
from doorsight.trainer.data.features import FeatureReader, FileFeatures
from doorsight.trainer.data.subject import Candidate, Likeness, candidates_in, choose
from doorsight.trainer.record import Spot
from doorsight.trainer.types import Enrolled


@dataclass(frozen=True)
class Listing:
    people: dict[str, list[Path]]  # photos and videos by name; a person's folder may hold none
    others: list[Path]  # files that are neither


def list_people(folder: Path) -> Listing:
    """All that lies in a person's folder, at any depth, is theirs. Names are composed (NFC) and sorted."""
    people: dict[str, list[Path]] = {}
    others = []
    for path in files_under(folder):
        if is_media(path):
            people.setdefault(name_of(folder / path.relative_to(folder).parts[0]), []).append(path)
        else:
            others.append(path)
    for path in folder.iterdir():
        if path.is_dir() and not is_clutter(path.name):
            people.setdefault(name_of(path), [])
    return Listing(dict(sorted(people.items())), others)


def name_of(entry: Path) -> str:
    """The person that a file or folder directly in PEOPLE stands for."""
    name = entry.name
    if not entry.is_dir():
        name = entry.stem
        if Path(name).suffix.lower() in MEDIA_SUFFIXES:  # Ada.jpg.jpg, as Windows hides the extension
            name = Path(name).stem
    return normalized(name)


def not_media(file: Path) -> str:
    return f"{file} is not a photo or a video; if it shows a face, save that as JPEG or PNG."


@dataclass(frozen=True)
class Enrollment:
    enrolled: Enrolled
    photos: list[tuple[str, Spot, int]]  # name, place and width in pixels of each face in `enrolled`
    problems: list[str]  # a sentence for each skipped or doubtful file, and each person left out
    left_out: list[str]


def people_in(folder: Path) -> Listing:
    listing = list_people(folder)
    if not any(listing.people.values()):
        raise DoorsightError(f"{folder} holds no photo; put in one of each person, as Name.jpg or Name/any.jpg.")
    return listing


def enroll(reader: FeatureReader, listing: Listing, likeness: Likeness) -> Enrollment:
    problems = [not_media(file) for file in listing.others]
    faces: dict[str, list[Candidate]] = {}
    left_out, causes = [], []
    trust_likeness = reader.networks.extractor.name != "pixels"  # in pixels, light changes more than the person does
    for name, readings in _read(reader.portraits, listing, "People").items():
        own = [reading.problem or _no_face(reading.file) for reading in readings if not reading.shots]
        try:
            checked_name(name)
        except DoorsightError as error:
            own = [str(error)]
        else:
            choice = choose(name, readings, likeness, trust_likeness=trust_likeness)
            own += choice.problems
            if choice.chosen:
                faces[name] = choice.chosen
        problems += own
        if name not in faces:
            causes += own
            left_out.append(name)
            problems.append(f"{name} is left out, having no usable photo; add a clear one of them alone.")
    if not faces:
        more = f" (and {len(causes) - 1} more like it)" if len(causes) > 1 else ""
        raise DoorsightError(f"No one could be enrolled: {causes[0].rstrip('.')}{more}.")
    photos = [
        (name, Spot.of(face.file, shot.face), round(shot.face.box[2]))
        for name in faces
        for face in faces[name]
        for shot in face.shots
    ]
    return Enrollment(_enrolled(faces), photos, problems, left_out)


def read_generic(reader: FeatureReader, folder: Path) -> Enrolled:
    """People to take statistics from. A wrong face among them harms no one, so each file gives its subject."""
    faces = {
        name: subjects
        for name, readings in _read(reader.surveys, people_in(folder), "Generic people").items()
        if (subjects := [candidates_in(reading)[0] for reading in readings if reading.shots])
    }
    if not faces:
        raise DoorsightError(f"No photo in {folder} shows a face; check the path, or leave out --generic.")
    return _enrolled(faces)


def _read(
    read: Callable[[list[Path], str], list[FileFeatures]], listing: Listing, stage: str
) -> dict[str, list[FileFeatures]]:
    """Each person's files, without exact copies: a copy is no second opinion."""
    readings = iter(read([file for files in listing.people.values() for file in files], stage))
    people = {}
    for name, files in listing.people.items():
        distinct: dict[object, FileFeatures] = {}
        for _, reading in zip(files, readings, strict=False):
            distinct.setdefault(reading.digest or reading.file, reading)
        people[name] = list(distinct.values())
    return people


def _enrolled(faces: dict[str, list[Candidate]]) -> Enrolled:
    shots = [(label, shot) for label, own in enumerate(faces.values()) for face in own for shot in face.shots]
    return Enrolled(list(faces), np.array([label for label, _ in shots]), np.stack([shot.rows for _, shot in shots]))


def _no_face(file: Path) -> str:
    return f"{file} shows no face that can be found; use a clear photo from the front, or --cropped for face crops."
