"""What the operator has said about sightings. The file lives with the people it is about, and `train` obeys it."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import Versioned, read_versioned
from doorsight.edge.text import normalized
from doorsight.trainer.types import Sighted

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "answers.json"


class Answer(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sightings, by id, that are and are not `person`. With no person, those in `no` are nobody who is enrolled."""

    person: str | None
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.person:  # as folders' names are read
            msgspec.structs.force_setattr(self, "person", normalized(self.person))


class AnswersFile(Versioned, frozen=True, forbid_unknown_fields=True):
    answers: list[Answer]  # the oldest first


@dataclass
class Verdicts:
    """Where the answers stand, by sighting id, once later ones have overruled earlier ones."""

    confirmed: dict[str, str] = field(default_factory=dict)
    rejected: dict[str, set[str]] = field(default_factory=dict)
    strangers: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> "Verdicts":
        verdicts = cls()
        for answer in answers:
            verdicts._take(answer)
        return verdicts

    def _take(self, answer: Answer) -> None:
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
            or name in self.rejected.get(sighting, ())
            or self.confirmed.get(sighting, name) != name
        )


def read_answers(people: Path) -> list[Answer]:
    path, remedy = people / FILE_NAME, "correct it, or delete it to drop all answers"
    return read_versioned(path, AnswersFile, VERSION, remedy).answers if path.exists() else []


def write_answers(people: Path, answers: list[Answer]) -> None:
    text = msgspec.json.format(msgspec.json.encode(AnswersFile(VERSION, answers)))
    write_private(people / FILE_NAME, text + b"\n")


def fingerprint(answers: list[Answer]) -> str:
    return hashlib.sha256(msgspec.json.encode(answers)).hexdigest()[:16]


def apply_answers(answers: list[Answer], names: list[str], ids: list[str], features: Floats, tracks: Ints) -> Sighted:
    """What `learn` takes: the sightings `ids`, with the answers that concern them."""
    verdicts, number = Verdicts.of(answers), {name: index for index, name in enumerate(names)}
    sighted, everyone = Sighted(features, tracks), set(number.values())
    if absent := {answer.person for answer in answers if answer.person is not None} - number.keys():
        log.warning(
            "%s has answers about %s, not enrolled now; if they were renamed, replace the name there too.",
            FILE_NAME,
            ", ".join(map(repr, sorted(absent))),
        )
    for index, sighting in enumerate(ids):
        name, others = verdicts.confirmed.get(sighting), verdicts.rejected.get(sighting, set())
        if name in number:
            sighted.confirmed[index] = number[name]
        elif name is not None or sighting in verdicts.strangers or others & absent:
            # Someone absent may have left, or be here under a new name: either way it is safest to learn nothing.
            sighted.rejected[index] = everyone
        elif others:
            sighted.rejected[index] = {number[other] for other in others}
    return sighted
