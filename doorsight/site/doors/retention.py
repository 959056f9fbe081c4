"""Deleting fetched sightings that have come to nothing, so that syncing does not undo a door's own limit."""

import shutil
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from doorsight.trainer.data import cache
from doorsight.trainer.data.answers import read_answers
from doorsight.trainer.state.lock import locked, making_way
from doorsight.trainer.state.record import Record, content_of, read_record, trained_in, write_record
from doorsight.trainer.state.settings import SIGHTINGS

FETCHED = ".fetched"  # an empty file in each, as old as the copy. What was put there by hand has none, and stays
KEEP_DAYS = 30


def expire_sightings(site: Path, now: float) -> None:
    """Those that no answer is about, and that no bundle has learned from. It does not wait for another change."""
    marks = (site / SIGHTINGS).glob(f"*/*/{FETCHED}")
    if not (old := [mark.parent for mark in marks if mark.stat().st_mtime < now - KEEP_DAYS * 86400]):
        return
    with locked(site, patience=0):
        with making_way(site):
            expired = _unused(old, list(map(read_record, trained_in(site))))
        for bundle in trained_in(site) if expired else ():  # first, so that the page asks about no missing file
            write_record(bundle, _without(read_record(bundle), expired))
        with making_way(site):
            cache.forget([crop for folder in expired for crop in folder.glob("*.jpg")])
            for folder in expired:
                shutil.rmtree(folder)


def _unused(folders: list[Path], records: list[Record]) -> set[Path]:
    used = {face for record in records for answer in read_answers(record.recipe.people) for face in answer.faces}
    used.update(face for record in records for person in record.people for face in person.learned)
    known = {spot.file.parent for record in records for face, spot in record.sightings.items() if face in used}
    contents = set(map(content_of, used))
    return {
        folder.resolve()
        for folder in folders
        if folder not in known and all(content_of(cache.file_digest(f)) not in contents for f in folder.glob("*.jpg"))
    }


def _without(record: Record, folders: Collection[Path]) -> Record:
    gone = {parent for parent in {s.file.parent for s in record.sightings.values()} if parent.resolve() in folders}
    kept = {face: spot for face, spot in record.sightings.items() if spot.file.parent not in gone}
    questions = [replace(each, sightings=[*filter(kept.get, each.sightings)]) for each in record.questions]
    return replace(
        record,
        sightings=kept,
        tracks={face: record.tracks[face] for face in kept},
        questions=[each for each in questions if each.sightings],
        unknown=[left for group in record.unknown if (left := [*filter(kept.get, group)])],
    )
