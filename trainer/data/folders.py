"""Who is in a folder laid out as `Name/*.jpg` or `Name.jpg`."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.media.scan import MEDIA_SUFFIXES, files_under, is_clutter, is_media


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
    return unicodedata.normalize("NFC", name.strip())


def not_media(file: Path) -> str:
    return f"{file} is not a photo or a video; if it shows a face, save that as JPEG or PNG."
