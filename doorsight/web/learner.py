"""Training by itself, whenever photos, answers or sightings have changed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from doorsight.edge.system.files import stamp_of
from doorsight.site.bundle import bundle_names
from doorsight.site.findings import Training
from doorsight.site.inputs import current_mark
from doorsight.site.listing import list_people
from doorsight.site.site import Site
from doorsight.site.store import SIGHTINGS
from doorsight.web.replies import explanation

WHO = "doorsight"  # in History, for what a training does

# Seconds
LOOK_EVERY = 3.0  # at the files, which may also be changed by hand
QUIET = 1.0  # after a change, so that a file is whole and a run of answers takes one training
RETRY = 60.0
SIGHTINGS_EVERY = 3600.0  # A door that collects brings new ones all day.


class Stopped(Exception):
    """The program is ending."""


class Learner:
    def __init__(self, site: Site) -> None:
        self.stage: str | None = None  # of the training that is due or under way
        self.problem: str | None = None  # why the last one failed
        self._site = site
        self._last: Training | None = None
        self._wake = threading.Event()
        self._stop = threading.Event()
        self._tried_on: tuple[str, object] | None = None
        self._tried_at = -SIGHTINGS_EVERY

    @property
    def warnings(self) -> list[str]:
        """Of the last training, unless a command has trained since."""
        is_latest = self._last and self._last.record.created == self._site.record.created
        return self._last.warnings if self._last and is_latest else []

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="learner", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._wake.set()
            thread.join()

    def wake(self, *, for_sightings: bool = False) -> None:
        """Something may have changed."""
        if for_sightings:
            self._tried_at = -SIGHTINGS_EVERY
        self.stage = self.stage or "Starting"
        self._wake.set()

    def has_new_sightings(self) -> bool:
        """Each door has a folder, which changes with each visit that it gains."""
        record = self._site.record
        sources = record.recipe.sightings or [self._site.folder / SIGHTINGS]
        entries = [entry for source in sources for entry in source.glob("[!.]*")]
        with suppress(FileNotFoundError):  # It has expired just now.
            return any(entry.stat().st_mtime > record.created.timestamp() for entry in entries)
        return False

    def catch_up(self) -> None:
        """Train now, if there is anything to learn."""
        try:
            if self._is_due():
                self._train()
        except Stopped:
            raise
        except Exception as error:  # The page has to hear of every kind.
            self.problem = explanation(error)
        finally:
            self.stage = "Starting" if self._wake.is_set() else None

    def _run(self) -> None:
        try:
            while True:
                self._wake.clear()
                self.catch_up()
                self._wake.wait(LOOK_EVERY)
                self._pause(0)
        except Stopped:
            return

    def _is_due(self) -> bool:
        store = self._site.store
        waited = time.monotonic() - self._tried_at
        if bundle_names(store):
            wants_sightings = waited > SIGHTINGS_EVERY or self.problem is not None
            has_news = self._site.needs_training() or (wants_sightings and self.has_new_sightings())
        else:
            has_news = store.people_folder.is_dir() and any(list_people(store.people_folder).people.values())
        if not has_news:
            self.problem = None
        return has_news and (waited > RETRY or self._inputs() != self._tried_on)

    def _train(self) -> None:
        self.stage = "Starting"
        inputs = None
        while inputs != self._inputs():
            inputs = self._inputs()
            self._pause(QUIET)
        self._tried_at = time.monotonic()
        self._tried_on = inputs
        with self._site.store.acting_as(WHO):
            self._last = self._site.train(self._advance)
        self.problem = None

    def _advance(self, stage: str, done: int, total: int) -> None:
        self._pause(0)
        self.stage = f"{stage}, {done} of {total}" if total > 1 else stage

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise Stopped

    def _inputs(self) -> tuple[str, object]:
        """A training takes up the tables and answers beside the photos too, and a mistake there makes it fail."""
        folder = self._site.store.people_folder
        tables = sorted([*folder.glob("*.[cC][sS][vV]"), *folder.glob("*.json")])
        return current_mark(self._site.store), list(map(stamp_of, tables))
