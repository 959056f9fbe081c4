"""Telling whether photos or answers have changed since a training."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from doorsight.edge.bundle.format import sha256
from doorsight.edge.media.scan import MEDIA_SUFFIXES, files_under
from doorsight.site.findings import photo_files
from doorsight.site.store import Store

ACCEPTED_FACES = "SELECT person, content, face FROM photos WHERE state = 'accepted' AND file IS NOT NULL ORDER BY 1, 2"
ANSWERS = "SELECT face, person, verdict FROM answers WHERE verdict != 'dismissed' ORDER BY 1, 2"

PhotoStamps = list[tuple[int, int]]


def photo_stamps(folder: Path) -> PhotoStamps:
    """Each photo's size and date. Its place is left out, as renaming and removing move files and need no training."""
    files = files_under(folder) if folder.is_dir() else ()
    stamps = []
    for file in files:
        if file.suffix.lower() in MEDIA_SUFFIXES:
            with suppress(OSError):
                status = file.stat()
                stamps.append((status.st_size, int(status.st_mtime)))
    return sorted(stamps)


def inputs_mark(store: Store, stamps: PhotoStamps, moved: Sequence[str] = ()) -> str:
    """A hash that differs when a training would learn something else from people's photos, or from the answers."""
    with store.reading():
        faces = [tuple(row) for row in store.rows(ACCEPTED_FACES)]
        answers = [tuple(row) for row in store.rows(ANSWERS)]
    return sha256(ascii([stamps, faces, answers, *moved]).encode())[:16]


def current_mark(store: Store) -> str:
    """The site notes each move that it makes. So a photo that is not in its noted place was moved by hand."""
    moved = sorted(str(file) for file in photo_files(store).values() if not os.path.lexists(file))
    return inputs_mark(store, photo_stamps(store.people_folder), moved)
