"""Which of the sightings that were fetched from a door shows one of its events."""

from bisect import bisect_left
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path

from doorsight.edge.bus.register import file_stem
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event
from doorsight.edge.system.files import stamp_of
from doorsight.edge.watch.collector import OUR_FOLDER, SIGHTINGS, STAMP, read_note
from doorsight.site.history.store import stated_time

NO_FACE_KEPT = ("opened", "watched", "spoof")
MOST_TRIED = 20  # approaches that end between an event and the end of its own
LONGEST_STAY = 3600.0  # seconds
SLACK = 1.0  # seconds; a folder's name has no fractions, and an approach's last event follows its folder


def picture_of(site: Path, event: Event) -> Path | None:
    """None if the door kept none, or did not note which approach it was. All times are the door's own."""
    at = stated_time(event)
    if event.type in NO_FACE_KEPT or at <= SLACK:
        return None
    parent = site / SIGHTINGS / file_stem(event.door)
    names = _approaches(parent, stamp_of(parent))
    first = bisect_left(names, _stamp(at - SLACK))
    last = bisect_left(names, _stamp(at + LONGEST_STAY))
    for name in names[first : min(last, first + MOST_TRIED)]:
        try:
            note = read_note(parent / name)
        except (DoorsightError, OSError):
            continue
        if note.track == event.track and note.began and note.began.timestamp() <= at + SLACK:
            return min((parent / name).glob("*.jpg"), default=None)
    return None


@lru_cache(maxsize=256)
def _approaches(parent: Path, stamp: object) -> list[str]:
    """In the order in which they ended."""
    return sorted(entry.name for entry in parent.iterdir() if OUR_FOLDER.fullmatch(entry.name)) if stamp else []


def _stamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):{STAMP}}"
