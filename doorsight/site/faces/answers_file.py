"""`people/answers.json`, in which a program or a person may give answers. doorsight only reads it."""

from pathlib import Path

import msgspec

from doorsight.edge.system.versioned import Versioned, read_versioned
from doorsight.site.faces.answering import doubt_about_yes
from doorsight.site.faces.known import KnownFaces
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.verdicts import give_verdict
from doorsight.site.findings import Findings
from doorsight.site.people import find, once_called

VERSION = 2
FILE_NAME = "answers.json"


class Answer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Sightings, by id, that are and are not `person`. With no person, those in `no` are dismissed."""

    person: str | None
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()  # Release 0.2.0 noted picks here. Only its migration takes them.


class AnswersFile(Versioned, frozen=True, forbid_unknown_fields=True):
    answers: list[Answer]  # the oldest first


def read_answers(people: Path) -> list[Answer]:
    path = people / FILE_NAME
    return read_versioned(path, AnswersFile, VERSION, "correct it, or delete it").answers if path.exists() else []


def take_up_answers(reading: FaceReading, findings: Findings) -> list[str]:
    """The file overrules no answer that was given on the page. A yes counts while it is there, and a no for good.

    Returns a sentence for each answer that does not count.
    """
    store = reading.store
    answers = read_answers(reading.recipe.people)
    warnings = []
    with store.writing():
        store.execute("DELETE FROM answers WHERE from_file AND verdict != 'no'")
        open_sightings = findings.sightings.keys() - store.column("SELECT face FROM answers WHERE NOT from_file")
        known = KnownFaces(reading) if answers else None

        def tracks(sightings: tuple[str, ...]) -> dict[str, int]:
            return {sighting: findings.tracks[sighting] for sighting in sightings if sighting in open_sightings}

        for answer in answers:
            person = (find(store, answer.person) or once_called(store, answer.person)) if answer.person else None
            if answer.person and person is None:
                warnings.append(f"{FILE_NAME} is about {answer.person!r}, but no one is called that.")
                continue
            give_verdict(store, tracks(answer.ignore), "ignored", from_file=True)
            if person is None:
                give_verdict(store, tracks(answer.no), "dismissed", from_file=True)
                continue
            doubt = doubt_about_yes(reading, findings, person, list(tracks(answer.yes)), known)
            if doubt:
                warnings.append(
                    f"A yes in {FILE_NAME} waits, for {doubt.file}. {doubt.question} Confirm it on the page."
                )
            else:
                give_verdict(store, tracks(answer.yes), "yes", person.id, from_file=True)
            give_verdict(store, tracks(answer.no), "no", person.id, from_file=True)
    return warnings
