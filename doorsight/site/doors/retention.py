"""Deleting fetched sightings that have come to nothing, so that syncing does not undo a door's own limit."""

import shutil

from doorsight.site.bundle import bundle_names
from doorsight.site.findings import stored_findings, write_findings
from doorsight.site.store import SIGHTINGS, Store
from doorsight.trainer.data import cache
from doorsight.trainer.data.spot import content_of

FETCHED = ".fetched"  # an empty file in each, as old as the copy. What was put there by hand has none, and stays
KEEP_DAYS = 30


def expire_sightings(store: Store, now: float) -> None:
    """Those that are neither confirmed nor learned from. It does not wait for another job."""
    marks = (store.folder / SIGHTINGS).glob(f"*/*/{FETCHED}")
    old = [mark.parent for mark in marks if mark.stat().st_mtime < now - KEEP_DAYS * 86400]
    if not old:
        return
    with store.locked(patience=0):
        findings = {name: stored_findings(store, name) for name in bundle_names(store)}
        used = set(store.column("SELECT face FROM answers WHERE verdict = 'yes'"))
        used.update(face for found in findings.values() for person in found.people for face in person.learned)
        in_use = {
            spot.file.parent for found in findings.values() for face, spot in found.sightings.items() if face in used
        }
        contents = {
            folder: {content_of(cache.file_digest(crop)) for crop in folder.glob("*.jpg")}
            for folder in old
            if folder not in in_use
        }
        used_contents = set(map(content_of, used))
        expired = [folder for folder, crops in contents.items() if used_contents.isdisjoint(crops)]
        gone = {content for folder in expired for content in contents[folder]}
        with store.writing():  # First, so that the page asks about no missing file.
            for name, found in findings.items():
                faces = {face for face in found.sightings if content_of(face) in gone}
                if faces:
                    write_findings(store, name, found.without_sightings(faces))
                    _drop_faces(store, faces)
        cache.forget([crop for folder in expired for crop in folder.glob("*.jpg")])
        for folder in expired:
            shutil.rmtree(folder)


def _drop_faces(store: Store, faces: set[str]) -> None:
    """A "no" stays, with its feature."""
    rows = [(face,) for face in faces]
    store.execute_many("DELETE FROM answers WHERE face = ? AND verdict != 'no'", rows)
    store.execute_many("DELETE FROM sighting_features WHERE face = ? AND face NOT IN (SELECT face FROM answers)", rows)
