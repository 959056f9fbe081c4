"""Telling whether photos or answers have changed since a training."""

from contextlib import suppress

from doorsight.edge.bundle.format import sha256
from doorsight.edge.media.scan import MEDIA_SUFFIXES, files_under
from doorsight.site.store import Store

ACCEPTED_FACES = "SELECT person, content, face FROM photos WHERE state = 'accepted' AND file IS NOT NULL ORDER BY 1, 2"
ANSWERS = "SELECT face, person, verdict FROM answers WHERE verdict != 'dismissed' ORDER BY 1, 2"


def inputs_mark(store: Store) -> str:
    """A hash that differs when a training would learn something else from people's photos, or from the answers."""
    folder = store.people_folder
    files = files_under(folder) if folder.is_dir() else ()
    # Renaming and removing move files, and need no training. So a file counts by its size and date, and not its place.
    stamps = []
    for file in files:
        if file.suffix.lower() in MEDIA_SUFFIXES:
            with suppress(OSError):
                status = file.stat()
                stamps.append((status.st_size, int(status.st_mtime)))
    with store.reading():
        faces = [tuple(row) for row in store.rows(ACCEPTED_FACES)]
        answers = [tuple(row) for row in store.rows(ANSWERS)]
    return sha256(ascii([sorted(stamps), faces, answers]).encode())[:16]
