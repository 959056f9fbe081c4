"""What the operator can do. Each change is on disk before it is acknowledged, and can be undone."""

from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.pixels import jpeg
from doorsight.trainer.data.answers import Answer, Verdicts, fingerprint, read_answers, write_answers
from doorsight.trainer.data.enrollment import list_people
from doorsight.trainer.record import Record, Spot, read_record, record_path
from doorsight.trainer.report.thumbnails import cut_out
from doorsight.trainer.report.wording import count
from doorsight.trainer.review.images import Pictures
from doorsight.trainer.review.queue import PersonSightings, ReviewQueue
from doorsight.trainer.review.retrain import Retraining
from doorsight.trainer.review.upload import add_photo, name_for, remove_photo

ENROLLED_SIZE = 640  # the longest side of a photo that is cut from a sighting


@dataclass(frozen=True)
class Change:
    text: str
    answer: Answer | None = None
    photo: Spot | None = None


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
        self.retraining = Retraining(bundle)
        self.pictures = Pictures()
        self.changes: list[Change] = []
        self._record = read_record(bundle)
        self._read_at: tuple[int, int] | None = None
        self._order: dict[str, int] = {}
        self.overview()

    @property
    def record(self) -> Record:
        """As it is on disk, where `train` and `forget` may replace it at any time."""
        path = record_path(self.bundle)
        stamp = (status.st_ino, status.st_mtime_ns) if path.exists() and (status := path.stat()) else None
        if stamp is None or stamp != self._read_at:
            self._record, self._read_at, self._order = read_record(self.bundle), stamp, {}
            self.pictures.reset(self._record)
        return self._record

    @property
    def _people(self) -> Path:
        return self.record.recipe.people

    def overview(self) -> Overview:
        record, answers = self.record, read_answers(self._people)
        queue = ReviewQueue(record, Verdicts.of(answers))
        galleries = queue.galleries()
        # Those with the most to check come first. They keep their place until the next training.
        self._order = self._order or {gallery.person.name: -len(gallery.unchecked) for gallery in galleries}
        galleries.sort(key=lambda gallery: (self._order[gallery.person.name], gallery.person.name.casefold()))

        listing, trained = list_people(self._people).people, record.created.timestamp()
        added = {change.photo.file: change.photo for change in self.changes if change.photo}
        fresh = {name: file for name, files in listing.items() for file in files if file.lstat().st_mtime > trained}
        newcomers = {name: added.get(file, Spot(file)) for name, file in fresh.items() if name not in self._order}
        present = {file for files in listing.values() for file in files}
        lost = any(photo.spot.file not in present for person in record.people for photo in person.photos)
        changed = bool(fresh) or lost or fingerprint(answers) != record.answers
        return Overview(record, queue, galleries, newcomers, changed)

    def answer(self, person: str | None, yes: list[str], no: list[str]) -> str:
        """Sightings that are and are not `person`; with None, those in `no` are nobody who is enrolled."""
        record = self.record
        self._check(yes + no)
        if (person or yes) and all(person != other.name for other in record.people):
            raise DoorsightError("That person is no longer enrolled; reload the page.")
        if yes:
            text = f"Confirmed {self._counted(yes)} of {person}."
        else:
            text = f"Noted: not {person}." if person else f"Dismissed {self._counted(no)}."
        return self._keep(Change(text, Answer(person, record.whole_tracks(yes), record.whole_tracks(no))))

    def name(self, typed: str, sightings: list[str]) -> str:
        """Say who these sightings are. For a new person, the first that will do becomes their photo."""
        self._check(sightings)
        enrolled = [name for name, files in list_people(self._people).people.items() if files]
        name = name_for(typed, enrolled)
        answer = Answer(name, self.record.whole_tracks(sightings))
        if name in enrolled:
            return self._keep(Change(f"Confirmed {self._counted(sightings)} of {name}.", answer))
        problem = DoorsightError("These files have moved or changed; retrain to find them again.")
        for _, face in cut_out(self.record.sightings[sighting] for sighting in sightings):
            try:
                photo = self._add(name, jpeg(face, max_side=ENROLLED_SIZE), ".jpg")
            except DoorsightError as error:
                problem = error
            else:
                return self._keep(Change(f"Enrolled {name}.", answer, photo))
        raise problem

    def add_photo(self, typed: str, photo: bytes, suffix: str) -> str:
        known = list_people(self._people).people
        name = name_for(typed, known)
        text = f"Added a photo of {name}." if known.get(name) else f"Enrolled {name}."
        return self._keep(Change(text, photo=self._add(name, photo, suffix)))

    def undo(self) -> str:
        if not self.changes:
            raise DoorsightError("There is nothing to undo.")
        change = self.changes[-1]
        if change.photo:
            remove_photo(change.photo.file)
        latest_first = read_answers(self._people)[::-1]
        if change.answer in latest_first:
            latest_first.remove(change.answer)
            write_answers(self._people, latest_first[::-1])
        return f"Undone: {self.changes.pop().text}"

    def _check(self, sightings: list[str]) -> None:
        if not sightings or not self.record.sightings.keys() >= set(sightings):
            raise DoorsightError("Those sightings are no longer in the record of training; reload the page.")

    def _counted(self, sightings: list[str]) -> str:
        return count(len(self.record.one_per_track(sightings)), "sighting")

    def _add(self, name: str, photo: bytes, suffix: str) -> Spot:
        if self.retraining.status.state == "running":  # it would miss the photo, and seem to have used it
            raise DoorsightError("Retraining is under way; add this person when it has finished.")
        return add_photo(self.record.recipe, name, photo, suffix, load_bundle(self.bundle).models)

    def _keep(self, change: Change) -> str:
        try:
            if change.answer:
                write_answers(self._people, [*read_answers(self._people), change.answer])
        except BaseException:
            if change.photo:
                remove_photo(change.photo.file)
            raise
        self.changes.append(change)
        return change.text
