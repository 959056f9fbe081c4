"""What there is to show: the record of training, less what the operator has answered since."""

from collections import Counter
from dataclasses import dataclass

from doorsight.site.faces.verdicts import read_verdicts
from doorsight.site.findings import Findings, Trained
from doorsight.site.store import Store
from doorsight.trainer.types import Question

FACES_SHOWN = 6  # on a card
MIN_VISITS = 2  # for an unknown face to count as frequent


@dataclass(frozen=True)
class Group:
    """Sightings of one face."""

    sightings: list[str]  # one of each visit comes before a second of any
    visits: int


@dataclass(frozen=True)
class PersonSightings:
    """A person's sightings, one for each visit."""

    person: Trained
    unchecked: list[str]
    confirmed: list[str]
    rejected: list[str]


class ReviewQueue:
    def __init__(self, store: Store, record: Findings) -> None:
        self._record = record
        # The record has its questions by name, and no two people in it have the same.
        self._verdicts = read_verdicts(store, {person.id: person.name for person in record.people})

    def questions(self) -> list[tuple[Question[str], Group]]:
        waiting = []
        for question in self._record.questions:
            if any(self._verdicts.confirmed.get(sighting) == question.person for sighting in question.sightings):
                continue
            rest = [face for face in question.sightings if not self._verdicts.rule_out(face, question.person)]
            if rest:
                waiting.append((question, self._group(rest)))
        return waiting

    def galleries(self) -> list[PersonSightings]:
        record = self._record
        verdicts = self._verdicts
        confirmed: dict[str, list[str]] = {}
        rejected: dict[str, list[str]] = {}
        for sighting in record.sightings:
            if sighting in verdicts.confirmed:
                confirmed.setdefault(verdicts.confirmed[sighting], []).append(sighting)
            for name in verdicts.rejected.get(sighting, ()):
                rejected.setdefault(name, []).append(sighting)

        galleries = []
        for person in record.people:
            sure = confirmed.get(person.name, [])
            checked = {record.tracks[sighting] for sighting in sure}
            unsure = [
                sighting
                for sighting in person.learned
                if record.tracks[sighting] not in checked and not verdicts.rule_out(sighting, person.name)
            ]
            kinds = (unsure, sure, rejected.get(person.name, []))
            galleries.append(PersonSightings(person, *map(record.one_per_track, kinds)))
        return galleries

    def unknown(self) -> tuple[list[Group], list[Group]]:
        """Frequent faces that went to no one: those that wait, and those that the operator has dismissed."""
        waiting = []
        dismissed = []
        # A face that is probably someone's waits for that question, lest it be enrolled under a second name.
        taken = {face for question, group in self.questions() if question.chance >= 0.5 for face in group.sightings}
        taken.update(self._verdicts.confirmed)
        for sightings in self._record.unknown:
            if not taken.isdisjoint(sightings):
                continue
            kept = [sighting for sighting in sightings if sighting not in self._verdicts.ignored]
            rest = self._group([sighting for sighting in kept if sighting not in self._verdicts.dismissed])
            whole = self._group(kept)
            # A dismissed regular keeps coming, and is not asked about again however often.
            if whole.visits - rest.visits >= MIN_VISITS:
                dismissed.append(whole)
            elif rest.visits >= MIN_VISITS:
                waiting.append(rest)
        return waiting, dismissed

    def _group(self, sightings: list[str]) -> Group:
        seen: Counter[int] = Counter()
        turn = {}
        for sighting in sightings:
            track = self._record.tracks[sighting]
            turn[sighting] = seen[track]
            seen[track] += 1
        return Group(sorted(sightings, key=turn.__getitem__), len(seen))
