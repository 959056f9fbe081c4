"""What the server keeps between requests. All of it is in memory, and ends with the program."""

import threading
from pathlib import Path

from doorsight.site.bundle import bundle_names
from doorsight.site.doors.reports import listed
from doorsight.site.findings import Findings
from doorsight.site.opening import bundle_at, start_record
from doorsight.site.site import Site
from doorsight.site.store import BUNDLE, KEYS, PEOPLE, SIGHTINGS
from doorsight.web.door_watch import DoorWatch
from doorsight.web.images import Pictures
from doorsight.web.learner import Learner
from doorsight.web.tokens import Tokens
from doorsight.web.undo import Steps

PATIENCE = 120.0  # seconds for which a change to faces waits for a training


class Session:
    def __init__(self, bundle: Path) -> None:
        _start_if_empty(bundle_at(bundle))
        self.site = Site(bundle, patience=PATIENCE)
        self.doors = DoorWatch(self.site.store)
        self.learner = Learner(self.site)
        self.pictures = Pictures()
        self.steps = Steps(self.site.store)
        self.tokens = Tokens(self.site.store)
        self.deciding = threading.RLock()  # It is held from reading someone's access until that is changed.
        self._record: Findings | None = None

    @property
    def record(self) -> Findings:
        """What the last training found. `train` and `forget` may replace that at any time."""
        record = self.site.record
        if record is not self._record:
            self.pictures.reset(record)
            self._record = record
        return record

    def forget(self) -> None:
        """Let go of all that may hold the face of someone who was erased."""
        self.tokens.expire(0)
        self.pictures.reset(self.site.record)

    def left_undone(self) -> tuple[str, list[str]]:
        """For when the program ends: a warning that names no one, and a line on each person whom a door gets wrong."""
        self.doors.note_news()
        behind = self.doors.standing().unfinished
        warnings = []
        if behind:
            warnings.append(f"NOT up to date: {listed([door.name for door in behind])}.")
        if bundle_names(self.site.store) and self.site.needs_training():
            warnings.append("The latest photos or answers have NOT been learned.")
        if warnings:
            warnings.append("Start the page again to finish that.")
        return " ".join(warnings), [f"  {sentence}." for door in behind for sentence in door.pending]


def _start_if_empty(bundle: Path) -> None:
    """Start a site, unless the folder holds anything but a site's own folders: then it is likely the wrong one."""
    is_new = all(entry.name in (PEOPLE, KEYS, SIGHTINGS) for entry in bundle.parent.glob("[!.]*"))
    if is_new and bundle.name == BUNDLE and bundle.parent.is_dir():
        start_record(bundle, lambda _: None)
