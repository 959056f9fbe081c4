"""The people folder: whose each file is, and what a person may be called."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import CLUTTER_ENDINGS, MEDIA_SUFFIXES, files_under, is_clutter, is_media
from doorsight.edge.text import checked_name, folded, normalized

FORMER = "former"  # the folder of those who were removed, laid out like the people folder. It gives no key
ACCESS_FILE = "access.csv"
MAX_NAME_BYTES = 255  # of a folder's name


@dataclass(frozen=True)
class Listing:
    people: dict[str, list[Path]]  # photos and videos by name; a person's folder may hold none
    others: list[Path]  # files that are neither


def list_people(folder: Path, spellings: Iterable[str] = ()) -> Listing:
    """All that lies in a person's folder, at any depth, is theirs. Names are sorted.

    Names that differ only in case or spaces are one, and are written as in `spellings` if any entry is.
    """
    files = list(files_under(folder))
    entries = {entry.name: name_of(entry) for entry in _entries(folder)}
    usual = set(spellings)
    names: dict[str, str] = {}
    for name in sorted(entries.values(), key=lambda name: (name not in usual, name)):
        names.setdefault(folded(name), name)
    people: dict[str, list[Path]] = {name: [] for name in sorted(names.values())}
    others = []
    for path in files:
        entry = path.parts[len(folder.parts)]
        if entry in entries and is_media(path):
            people[names[folded(entries[entry])]].append(path)
        elif entry.lower() not in (FORMER, ACCESS_FILE):
            others.append(path)
    return Listing(people, others)


def photos_by_name(folder: Path) -> dict[str, list[Path]]:
    """A folder that is missing holds no one."""
    return list_people(folder).people if folder.is_dir() else {}


def people_in(folder: Path, spellings: Iterable[str] = ()) -> Listing:
    listing = list_people(folder, spellings)
    if not any(listing.people.values()):
        raise DoorsightError(f"{folder} holds no photo; put in one of each person, as Name.jpg or Name/any.jpg.")
    return listing


def entries_of(folder: Path, name: str) -> list[Path]:
    """The files and folders directly in `folder` that stand for this person."""
    wanted = folded(name)
    return [entry for entry in _entries(folder) if folded(name_of(entry)) == wanted] if folder.is_dir() else []


def former_folder(folder: Path) -> Path:
    return next((entry for entry in folder.iterdir() if _is_former(entry)), folder / FORMER)


def list_former(folder: Path) -> dict[str, list[Path]]:
    return photos_by_name(former_folder(folder))


def name_of(entry: Path) -> str:
    """The person that a file or folder directly in PEOPLE stands for."""
    return normalized(written_name(entry))


def written_name(entry: Path) -> str:
    if entry.is_dir():
        return entry.name
    # Windows hides a file's ending, so someone who types "Ada.jpg" there gets Ada.jpg.jpg.
    name = Path(entry.stem)
    return name.stem if name.suffix.lower() in MEDIA_SUFFIXES else entry.stem


def usable_name(typed: str) -> str:
    """A name that a person, and so a folder, can have."""
    name = normalized(typed)
    if not name:
        raise DoorsightError("Type the person's name.")
    has_slash = Path(name).name != name or "\\" in name
    if has_slash or is_clutter(name) or len(checked_name(name).encode()) > MAX_NAME_BYTES:
        raise DoorsightError("A name becomes a folder, so it can't hold a slash, start with a dot or be very long.")
    if name.lower() in (FORMER, ACCESS_FILE, "*") or name.lower().endswith(CLUTTER_ENDINGS):
        raise DoorsightError(f"doorsight keeps {name!r} for its own files; choose another name.")
    return name


def is_behind_link(file: Path, root: Path) -> bool:
    """Whether it lies in a linked folder below `root`, and so is an original that belongs somewhere else."""
    return any((root / folder).is_symlink() for folder in file.relative_to(root).parents[:-1])


def not_media(file: Path) -> str:
    return f"{file} is not a photo or a video; if it shows a face, save that as JPEG or PNG."


def _entries(folder: Path) -> list[Path]:
    def stands_for_someone(entry: Path) -> bool:
        if entry.is_dir():
            return not _is_former(entry)
        is_file = entry.is_file() or entry.is_symlink()
        return is_file and not entry.name.lower().endswith((*CLUTTER_ENDINGS, ACCESS_FILE)) and is_media(entry)

    entries = (entry for entry in folder.iterdir() if not is_clutter(entry.name) and stands_for_someone(entry))
    return sorted(entries, key=lambda entry: entry.name)  # Comparing whole paths takes several times as long.


def _is_former(entry: Path) -> bool:
    return entry.name.lower() == FORMER and entry.is_dir()
