"""What a site's folder holds at this moment, and what all changes to it share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import stamp_of
from doorsight.edge.system.parallel import Progress, thread_count
from doorsight.edge.text import did_you_mean, folded
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.data.answers import FILE_NAME
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.people import list_people
from doorsight.trainer.data.roster import Roster, read_roster
from doorsight.trainer.state.changes import read_log
from doorsight.trainer.state.lock import locked
from doorsight.trainer.state.record import Doubt, Record, Training, read_record, record_path, trained_in
from doorsight.trainer.train import models_in_use, reading, renamed_since

LASTING = ("renamed", "merged", "erased")  # what was done before one of these can't be undone after it


@dataclass(frozen=True)
class ChangeResult:
    """What a change has done."""

    text: str
    undo: Callable[[], None] | None = None
    doubt: Doubt | None = None  # what has to be settled before the photo gives a key
    file: Path | None = None  # the photo that was added
    training: Training | None = None  # if a new bundle was written

    def __str__(self) -> str:
        return self.text


class SiteFolder:
    """Other programs may change the folder at any time, so nothing is kept without a check that it still holds."""

    def __init__(self, bundle: Path, patience: float) -> None:
        self.bundle, self.folder, self.patience = bundle, bundle.parent, patience
        self._record: tuple[object, Record] | None = None
        self._roster: tuple[object, Roster] | None = None

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.folder, self.patience)

    @property
    def record(self) -> Record:
        stamp, known = stamp_of(record_path(self.bundle)), self._record
        if known is None or known[0] != stamp:
            known = self._record = (stamp, read_record(self.bundle))
        return known[1]

    @property
    def people(self) -> Path:
        return self.record.recipe.people

    def siblings(self) -> list["SiteFolder"]:
        """This bundle, and then the others in the folder that were trained from the same people."""
        others = (SiteFolder(bundle, self.patience) for bundle in trained_in(self.folder) if bundle != self.bundle)
        return [self, *(other for other in others if other.people.resolve() == self.people.resolve())]

    @contextmanager
    def reading(self, progress: Progress | None = None) -> Iterator[tuple[FeatureReader, Prior]]:
        models = models_in_use(self.bundle, self.record)
        with reading(self.record.recipe, models, thread_count(None), progress) as tools:
            yield tools

    def roster(self) -> Roster:
        """Who would get a key if the site were trained now."""
        record, listing = self.record, list_people(self.people).people
        files = [self.people / FILE_NAME, *(file for own in listing.values() for file in own)]
        trained = (record.created, record.recipe, record.identities, len(record.people))  # not a change of access
        stamp, known = (trained, listing, list(map(stamp_of, files))), self._roster
        if known is None or known[0] != stamp:
            followed = renamed_since(self.bundle, record)
            with self.reading() as (reader, prior):
                roster = read_roster(self.people, record, reader, prior.likeness, followed=followed)
            known = self._roster = (stamp, roster)
        return known[1]

    def refuse_to_reach_the_original(self, paths: list[Path]) -> None:
        """A copy of a site may still name files outside it, which are the original's."""
        here, origin = self.folder.resolve(), Path(self.record.folder)
        if origin == here or not record_path(origin / self.bundle.name).exists():
            return
        original = read_record(origin / self.bundle.name).recipe
        theirs = [source.resolve() for source in (original.people, *original.sightings)]
        for path in paths:
            if any(map((path.parent.resolve() / path.name).is_relative_to, theirs)):
                raise DoorsightError(
                    f"{here} is a copy of {origin}, and {path} is the original's; "
                    "work there, or first train this copy on files of its own."
                )

    def undoing(self, *steps: Callable[[], None]) -> Callable[[], None]:
        """An undo that takes the lock, and that can't bring back a person or a name that has gone since."""
        since = self._last_lasting_change()

        def undo() -> None:
            with self.locked():
                if self._last_lasting_change() != since:
                    raise DoorsightError("Someone was renamed or erased since, so that can no longer be undone.")
                for step in steps:
                    step()

        return undo

    def _last_lasting_change(self) -> datetime | None:
        return next((change.time for change in read_log(self.folder).changes[::-1] if change.action in LASTING), None)


def suggestion(name: str, records: list[Record], more: list[str]) -> str:
    """The end of a sentence about a name that is not known."""
    identities = [identity for record in records for identity in record.identities]
    if now := next((each.name for each in identities if folded(name) in map(folded, each.former_names)), None):
        return f"they are now called {now!r}."
    known = {folded(each): each for each in [*(person.name for record in records for person in record.people), *more]}
    return did_you_mean(name, known)
