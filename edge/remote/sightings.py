"""Handing out the approaches that the door has collected. They stay here until they expire."""

import secrets
import time
from contextlib import suppress
from pathlib import Path

from doorsight.edge.remote.requests import MAX_SIGHTING_BYTES, SIGHTINGS_PAGE, Sighting, SightingList
from doorsight.edge.watch.collector import OUR_FOLDER

SETTLED_AFTER = 2.0  # seconds; two changes closer than that may leave a folder the same time stamp


def change_mark(folder: Path | None) -> str:
    if not folder or not folder.is_dir():
        return ""
    changed = folder.stat().st_mtime
    return str(changed) if abs(time.time() - changed) > SETTLED_AFTER else secrets.token_hex(8)


def list_sightings(folder: Path | None, after: str) -> SightingList:
    names = [entry.name for entry in folder.glob("[!.]*")] if folder else []
    return SightingList(sorted(name for name in names if name > after and OUR_FOLDER.fullmatch(name))[:SIGHTINGS_PAGE])


def read_sighting(folder: Path | None, name: str) -> Sighting:
    with suppress(FileNotFoundError, NotADirectoryError):
        files = [file for file in (folder / name).iterdir() if file.is_file()] if folder else []
        if sum(file.stat().st_size for file in files) <= MAX_SIGHTING_BYTES:
            return Sighting({file.name: file.read_bytes() for file in files})
    return Sighting({})
