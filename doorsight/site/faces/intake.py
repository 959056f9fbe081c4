"""Taking up the people folder: which photos have come, moved and gone. New ones then wait for the gate."""

from dataclasses import dataclass, field
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import checked_name, folded
from doorsight.site.access.facts import set_removed
from doorsight.site.changes import log_change
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import StoredPhoto, add_waiting, keep_shots, note_gone, read_photos, stored_file
from doorsight.site.folder import holders_of, owner_of_entry
from doorsight.site.listing import list_former, list_people, not_media
from doorsight.site.people import Person, add_person, called, everyone, member_called, set_name
from doorsight.trainer.data.features import FaceFeatures, FileFeatures
from doorsight.trainer.data.spot import content_of
from doorsight.trainer.data.subject import candidates_in


@dataclass(frozen=True)
class Entry:
    """The files under one name, in the people folder or in former/."""

    name: str
    is_former: bool
    readings: list[FileFeatures]

    @property
    def contents(self) -> dict[str, Path]:
        return {content_of(reading.digest): reading.file for reading in self.readings if reading.digest}


@dataclass(frozen=True)
class FolderReading:
    entries: list[Entry]
    others: list[Path]  # files that are no photos


@dataclass
class Intake:
    listed: list[str] = field(default_factory=list)  # the ids of those who have an entry, and are not removed
    renamed: dict[str, str] = field(default_factory=dict)  # the new name for each old one
    problems: list[str] = field(default_factory=list)


def read_folder(reading: FaceReading) -> FolderReading:
    """The slow part, which changes nothing."""
    folder = reading.recipe.people
    listing = list_people(folder, [person.name for person in everyone(reading.store).values()])
    named = [(name, False, files) for name, files in listing.people.items()]
    named += [(name, True, files) for name, files in list_former(folder).items()]
    read = iter(reading.reader.portraits([file for _, _, files in named for file in files], "People"))
    entries = [Entry(name, is_former, [next(read) for _ in files]) for name, is_former, files in named]
    return FolderReading(entries, listing.others)


def take_in(reading: FaceReading, folder: FolderReading) -> Intake:
    store = reading.store
    intake = Intake(problems=[not_media(file) for file in folder.others])
    present = {folded(entry.name) for entry in folder.entries if not entry.is_former}
    with store.writing():
        files: dict[str, list[FileFeatures]] = {}
        for entry in folder.entries:
            try:
                checked_name(entry.name)
            except DoorsightError as error:
                intake.problems.append(str(error))
                continue
            if entry.is_former:
                person = _former_member(reading, entry, intake)
            else:
                person = _member(reading, entry, present, intake)
            if person:
                files.setdefault(person.id, []).extend(entry.readings)
        photos = read_photos(store, reading.space)
        for person_id in files.keys() | photos.keys():
            _update_photos(reading, person_id, files.get(person_id, []), photos.get(person_id, []))
    return intake


def describe_known_photos(reading: FaceReading, folder: FolderReading) -> None:
    """Give features to the photos that the record has from an earlier release, and take up nothing new."""
    by_content = {content_of(each.digest): each for entry in folder.entries for each in entry.readings}
    with reading.store.writing():
        for photos in read_photos(reading.store, reading.space).values():
            for photo in photos:
                if not photo.shots and photo.content in by_content:
                    shots = _shots_meant(by_content[photo.content], photo.face_id)
                    keep_shots(reading.store, photo.person, photo.content, reading.space, shots)


def _member(reading: FaceReading, entry: Entry, present: set[str], intake: Intake) -> Person:
    store = reading.store
    person = owner_of_entry(store, entry.name, entry.contents, present) or add_person(store, entry.name)
    if person.removed:
        intake.problems.append(
            f"{person.name} was removed, so their photos give no key; `doorsight remove --undo` brings them back."
        )
        return person
    if person.name != entry.name and not _was_once_called(reading, person, entry.name):
        namesake = member_called(store, entry.name)
        if namesake and namesake.id != person.id:
            set_removed(store, namesake, True, "their photos had gone, and their name passed on")
        set_name(store, person, entry.name)
        log_change(store, "renamed", Person(person.id, entry.name), was=person.name)
        intake.renamed[person.name] = entry.name
    intake.listed.append(person.id)
    intake.problems += [each.problem or _no_face(each.file) for each in entry.readings if not each.shots]
    return person


def _was_once_called(reading: FaceReading, person: Person, name: str) -> bool:
    """An old copy of the folder does not take a change of name back."""
    query = "SELECT 1 FROM former_names WHERE (folded, person) = (?, ?)"
    return bool(reading.store.value(query, folded(name), person.id))


def _former_member(reading: FaceReading, entry: Entry, intake: Intake) -> Person | None:
    """Moving someone's photos into former/ removes them. A copy there of a member's photos is passed over."""
    store = reading.store
    holders = holders_of(store, entry.contents)
    removed = [person for person in holders or called(store, entry.name) if person.removed]
    if removed:
        return removed[0]
    if not holders:
        return add_person(store, entry.name, removed=True)
    if holders[0].id in intake.listed:
        return None
    set_removed(store, holders[0], True, "their photos were moved to former/")
    return holders[0]


def _update_photos(reading: FaceReading, person: str, files: list[FileFeatures], photos: list[StoredPhoto]) -> None:
    store = reading.store
    known = {photo.content: photo for photo in photos}
    had_photos = any(photo.is_accepted and photo.file for photo in photos)
    distinct: dict[str, FileFeatures] = {}  # A copy is no second opinion.
    for file in files:
        if file.shots:
            distinct.setdefault(content_of(file.digest), file)

    for content, file in distinct.items():
        photo = known.get(content)
        path = stored_file(reading.recipe.people, file.file)
        shots = _shots_meant(file, photo.face_id) if photo else []
        # A photo that comes back is compared with those that the person has by now.
        is_back = photo is not None and photo.file is None and had_photos
        if photo is None or not shots or is_back:
            shots = shots or file.shots
            add_waiting(store, person, content, path)
        elif photo.file != file.file:
            store.execute("UPDATE photos SET file = ? WHERE (person, content) = (?, ?)", path, person, content)
        if photo is None or shots != photo.shots:
            keep_shots(store, person, content, reading.space, shots)

    unreadable = {file.file for file in files if not file.digest}
    for photo in photos:
        if photo.file and photo.content not in distinct and photo.file not in unreadable:
            note_gone(store, person, photo.content)


def _shots_meant(file: FileFeatures, face_id: str | None) -> list[FaceFeatures]:
    """Those of the face that was chosen, or all if none has been."""
    if face_id is None:
        return file.shots
    faces = candidates_in(file)
    meant = [face for face in faces if face.id == face_id] or [face for face in faces if face.spot.holds(face_id)]
    return meant[0].shots if len(meant) == 1 else []


def _no_face(file: Path) -> str:
    return f"{file} shows no face that can be found; use a clear photo from the front, or --cropped for face crops."
