"""What the operator has said about sightings. The file lives with the people it is about, and `train` obeys it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

import msgspec

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import Versioned, read_versioned
from doorsight.edge.text import folded, normalized
from doorsight.trainer.types import Sighted

VERSION = 2  # adds `photos` and `ignore`
FILE_NAME = "answers.json"


class Answer(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sightings, by id, that are and are not `person`. With no person, those in `no` are nobody who is enrolled."""

    person: str | None
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()  # faces in the person's own files that the operator has picked as theirs
    ignore: tuple[str, ...] = ()  # faces from which nothing is to be learned, not even whose they are not

    def __post_init__(self) -> None:
        if self.person:  # as folders' names are read
            msgspec.structs.force_setattr(self, "person", normalized(self.person))

    @property
    def faces(self) -> set[str]:
        return {*self.yes, *self.no, *self.photos, *self.ignore}

    def without(self, is_dropped: Callable[[str], bool]) -> "Answer":
        kinds = (self.yes, self.no, self.photos, self.ignore)
        return Answer(self.person, *(tuple(filterfalse(is_dropped, faces)) for faces in kinds))


class AnswersFile(Versioned, frozen=True, forbid_unknown_fields=True):
    answers: list[Answer]  # the oldest first


@dataclass
class Verdicts:
    """Where the answers stand, by sighting id, once later ones have overruled earlier ones."""

    confirmed: dict[str, str] = field(default_factory=dict)
    rejected: dict[str, set[str]] = field(default_factory=dict)
    strangers: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> "Verdicts":
        verdicts = cls()
        for answer in answers:
            verdicts._take(answer)
        return verdicts

    def _take(self, answer: Answer) -> None:
        self.ignored.update(answer.ignore)
        self.ignored.difference_update(answer.yes, answer.photos)
        for sighting in answer.ignore:
            self.confirmed.pop(sighting, None)
        if (name := answer.person) is None:
            self.strangers.update(answer.no)
            for sighting in answer.no:
                self.confirmed.pop(sighting, None)
            return
        for sighting in answer.yes:
            self.confirmed[sighting] = name
            self.rejected.get(sighting, set()).discard(name)
            self.strangers.discard(sighting)
        for sighting in answer.no:
            self.rejected.setdefault(sighting, set()).add(name)
            if self.confirmed.get(sighting) == name:
                del self.confirmed[sighting]

    def rule_out(self, sighting: str, name: str) -> bool:
        return (
            sighting in self.strangers
            or sighting in self.ignored
            or name in self.rejected.get(sighting, ())
            or self.confirmed.get(sighting, name) != name
        )


def read_answers(people: Path) -> list[Answer]:
    path, remedy = people / FILE_NAME, "correct it, or delete it to drop all answers"
    if path.is_dir():
        raise DoorsightError(f"{path} is a folder, but doorsight needs that name; give that person another one.")
    return read_versioned(path, AnswersFile, VERSION, remedy).answers if path.exists() else []


def write_answers(people: Path, answers: list[Answer]) -> None:
    version = VERSION if any(answer.photos or answer.ignore for answer in answers) else 1
    text = msgspec.json.format(msgspec.json.encode(AnswersFile(version, answers)))
    write_private(people / FILE_NAME, text + b"\n")


def renamed(answers: list[Answer], names: Mapping[str, str]) -> list[Answer]:
    """`names` gives the new name for each old one."""
    new = {folded(old): name for old, name in names.items()}

    def now(name: str) -> str:
        return new.get(folded(name), name)

    # "Not Ada, but Ada (2)" must not count against her once the two are one.
    owners = Verdicts.of(answers).confirmed | {face: name for name, own in picks_in(answers).items() for face in own}
    result = []
    for answer in answers:
        if name := answer.person:
            no = [face for face in answer.no if owners.get(face, name) == name or now(owners[face]) != now(name)]
            answer = msgspec.structs.replace(answer, person=now(name), no=tuple(no))
        result.append(answer)
    return result


def picks_in(answers: list[Answer]) -> dict[str, list[str]]:
    """The faces that were picked for each person, the latest last."""
    picks: dict[str, list[str]] = {}
    for answer in answers:
        if answer.person and answer.photos:
            picks.setdefault(answer.person, []).extend(answer.photos)
    return picks


def fingerprint(answers: list[Answer]) -> str:
    return hashlib.sha256(msgspec.json.encode(answers)).hexdigest()[:16]


def apply_answers(answers: list[Answer], names: list[str], ids: list[str], features: Floats, tracks: Ints) -> Sighted:
    """What `learn` takes: the sightings `ids`, with the answers that concern them."""
    verdicts, number = Verdicts.of(answers), {name: index for index, name in enumerate(names)}
    sighted = Sighted(features, tracks)
    for index, sighting in enumerate(ids):
        name, others = verdicts.confirmed.get(sighting), verdicts.rejected.get(sighting, set())
        if name in number:
            sighted.confirmed[index] = number[name]
        elif name is not None or sighting in verdicts.ignored:
            sighted.ignored.add(index)
        elif sighting in verdicts.strangers:
            sighted.rejected[index] = set(number.values())
        elif others:
            if present := {number[other] for other in others if other in number}:
                sighted.rejected[index] = present
            if others - number.keys():  # they may be here under a name that could not be traced
                sighted.ignored.add(index)
    return sighted
