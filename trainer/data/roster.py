"""The people folder, set beside the last training and the operator's answers: who is who, and who would get a key."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from doorsight.edge.text import folded
from doorsight.trainer.data.answers import Answer, Verdicts, picks_in, read_answers, renamed
from doorsight.trainer.data.enrollment import Enrollment, Readings, enroll, read_people
from doorsight.trainer.data.features import FeatureReader, FileFeatures
from doorsight.trainer.data.identities import Succession, identities_in
from doorsight.trainer.data.people import Listing, known_as, list_former, list_people, name_of, not_media
from doorsight.trainer.data.subject import Likeness, candidates_in
from doorsight.trainer.state.record import Identity, Record, content_of


@dataclass(frozen=True)
class Roster:
    listing: Listing
    readings: Readings
    succession: Succession
    enrollment: Enrollment
    renamed: dict[str, str]  # the new name for each old one
    answers: list[Answer]  # under the new names
    erasing: list[Identity]  # whose erasure has begun; they are in none of the above
    waiting: list[str]  # newcomers who were not let in
    problems: list[str]


def read_roster(
    people: Path,
    record: Record | None,
    reader: FeatureReader,
    likeness: Likeness,
    *,
    renames: Mapping[str, str] = {},
    followed: Mapping[str, str] = {},
    newcomers: bool = True,
) -> Roster:
    """`renames` are changes of name that the operator has asked for, and `followed` those that the answers have had.

    Without `newcomers`, everyone but the renamed keeps the faces that had a key, and gains no other.
    """
    identities = identities_in(record)
    erasing = [identity for identity in identities if identity.erasing is not None]
    listing = _without(list_people(people, [*renames.values(), *(each.name for each in identities)]), people, erasing)
    answers = read_answers(people)
    barred = Verdicts.of(answers).ignored.union(*(identity.erasing or () for identity in erasing))
    readings, problems = {}, [not_media(file) for file in listing.others]
    for name, files in read_people(reader.portraits, listing, "People").items():
        readings[name] = [reading for reading in files if not _is_barred(reading, barred)]
        if files and not readings[name]:
            del readings[name]

    known = [identity for identity in identities if identity.erasing is None]
    succession = Succession.of(known, readings, renames, list_former(people))
    problems += succession.shelved.values()
    readings = {name: files for name, files in readings.items() if name not in succession.shelved}

    def names_in(succession: Succession) -> dict[str, str]:
        return {old: new for old, new in (succession.renamed | dict(renames)).items() if followed.get(old) != new}

    # What was picked for one person does not vouch for their photo in the folder of another.
    before = renamed(answers, names_in(succession.borne_out({}, renames)))
    before = [_respelled(answer, readings) for answer in before]
    holders = {person.name for person in record.people} if record else set()
    held = {name: identity.faces for name, identity in succession.heirs.items() if identity.name in holders}
    picked, waiting = picks_in(before), []
    trust_likeness = reader.networks.extractor.name != "pixels"  # in pixels, light changes more than the person does
    refused = Verdicts.of(before).rejected
    enrolling = partial(
        enroll, likeness=likeness, held=held, refused=refused, barred=barred, trust_likeness=trust_likeness
    )
    if not newcomers:
        named = set(renames.values())
        if outside := readings.keys() - held.keys() - named:
            everyone = enrolling(readings, picked=picked)
            waiting = sorted(outside & everyone.faces.keys())
            problems += [note for name in sorted(outside) for note in everyone.notes[name]]
        readings = {
            name: files if name in named else _holding(files, held[name])
            for name, files in readings.items()
            if name not in outside
        }
        picked = {name: [*held.get(name, ()), *picked.get(name, ())] for name in readings}
    enrollment = enrolling(readings, picked=picked)

    succession = succession.borne_out(enrollment.face_ids, renames)
    names = names_in(succession)
    answers = [_respelled(answer, readings) for answer in renamed(answers, names)]
    problems += enrollment.problems
    return Roster(listing, readings, succession, enrollment, names, answers, erasing, waiting, problems)


def _without(listing: Listing, folder: Path, gone: list[Identity]) -> Listing:
    names = {folded(identity.name) for identity in gone}
    others = [
        file for file in listing.others if folded(name_of(folder / file.relative_to(folder).parts[0])) not in names
    ]
    return Listing({name: files for name, files in listing.people.items() if folded(name) not in names}, others)


def _is_barred(reading: FileFeatures, barred: set[str]) -> bool:
    if not barred:
        return False
    faces = {face.id for face in candidates_in(reading)}
    return content_of(reading.digest) in barred or (bool(faces) and faces <= barred)


def _holding(files: list[FileFeatures], faces: list[str]) -> list[FileFeatures]:
    contents = set(map(content_of, faces))
    return [reading for reading in files if content_of(reading.digest) in contents] or files


def _respelled(answer: Answer, readings: Readings) -> Answer:
    if answer.person is None or answer.person in readings or not (name := known_as(answer.person, readings)):
        return answer
    return Answer(name, answer.yes, answer.no, answer.photos, answer.ignore)
