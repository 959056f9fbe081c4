"""What the operator can do. Each change is on disk before it is acknowledged, and can be undone."""

from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.trainer.data.answers import Verdicts, read_answers
from doorsight.trainer.record import Record, Spot
from doorsight.trainer.review.images import Pictures
from doorsight.trainer.review.queue import PersonSightings, ReviewQueue
from doorsight.trainer.review.retrain import Retraining
from doorsight.trainer.site.folder import Outcome
from doorsight.trainer.site.site import Site

PATIENCE = 10.0  # seconds for which a change waits for a training


@dataclass(frozen=True)
class Overview:
    """How things stand at one moment."""

    record: Record
    queue: ReviewQueue
    galleries: list[PersonSightings]
    newcomers: dict[str, Spot]  # people who were added since training
    changed: bool  # whether training again would make a difference


class Session:
    """Not for several threads at once."""

    def __init__(self, bundle: Path) -> None:
        self.bundle = bundle
        self.site = Site(bundle, patience=PATIENCE)
        self.retraining = Retraining(self.site)
        self.pictures = Pictures()
        self.changes: list[Outcome] = []
        self._record: Record | None = None
        self._order: dict[str, int] = {}
        self.overview()

    @property
    def record(self) -> Record:
        """As it is on disk, where `train` and `forget` may replace it at any time."""
        if (record := self.site.record) is not self._record:
            self._record, self._order = record, {}
            self.pictures.reset(record)
        return record

    def overview(self) -> Overview:
        record, answers = self.record, read_answers(self.record.recipe.people)
        queue = ReviewQueue(record, Verdicts.of(answers))
        galleries = queue.galleries()
        # Those with the most to check come first. They keep their place until the next training.
        self._order = self._order or {gallery.person.name: -len(gallery.unchecked) for gallery in galleries}
        galleries.sort(key=lambda gallery: (self._order[gallery.person.name], gallery.person.name.casefold()))

        waiting = (member for member in self.site.people() if member.state == "waiting")
        newcomers = {member.name: member.portrait for member in waiting if member.portrait}
        return Overview(record, queue, galleries, newcomers, self.site.needs_training())

    def answer(self, person: str | None, yes: list[str], no: list[str]) -> str:
        return self._keep(self.site.answer(person, yes, no))

    def name(self, typed: str, sightings: list[str]) -> str:
        return self._keep(self.site.name_sightings(typed, sightings))

    def add_photo(self, typed: str, photo: bytes, suffix: str) -> str:
        return self._keep(self.site.add_photo(typed, photo, suffix))

    def undo(self) -> str:
        if not self.changes or not (undo := self.changes[-1].undo):
            raise DoorsightError("There is nothing to undo.")
        undo()
        return f"Undone: {self.changes.pop().text}"

    def _keep(self, outcome: Outcome) -> str:
        if outcome.doubt and outcome.undo:
            outcome.undo()
            raise DoorsightError(outcome.text)
        self.changes.append(outcome)
        return outcome.text
