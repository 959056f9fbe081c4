"""Taking up the people folder: which photos have come, moved and gone. New ones then wait for the gate."""

from dataclasses import dataclass, field
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import checked_name, folded
from doorsight.site.access.facts import give_name, set_removed
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import StoredPhoto, add_waiting, keep_shots, note_gone, read_photos, stored_file
from doorsight.site.folder import holders_of, owner_of_entry
from doorsight.site.listing import list_former, list_people, not_media
from doorsight.site.people import Person, add_person, called, everyone, member_called, names_of
from doorsight.site.store import Store
from doorsight.trainer.data.features import FaceFeatures, FileFeatures
from doorsight.trainer.data.spot import content_of
from doorsight.trainer.data.subject import candidates_in

LACKS_FEATURES = """SELECT 1 FROM photos
WHERE file IS NOT NULL AND content NOT IN (SELECT content FROM photo_features WHERE space = ?)"""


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
    """Find the faces in all the photos. This is the slow part, and it changes nothing in the record."""
    folder = reading.recipe.people
    listing = list_people(folder, [person.name for person in everyone(reading.store).values()])
    former = list_former(folder)
    all_files = [file for files in [*listing.people.values(), *former.values()] for file in files]
    readings = dict(zip(all_files, reading.reader.portraits(all_files, "People"), strict=True))
    entries = [Entry(name, False, [readings[file] for file in files]) for name, files in listing.people.items()]
    entries += [Entry(name, True, [readings[file] for file in files]) for name, files in former.items()]
    return FolderReading(entries, listing.others)


def take_in(reading: FaceReading, folder: FolderReading) -> Intake:
    """Find out whose each entry is, and bring the record's photos in line with the files."""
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
            person = _former_member(store, entry, intake) if entry.is_former else _member(store, entry, present, intake)
            if person:
                files.setdefault(person.id, []).extend(entry.readings)
        photos = read_photos(store, reading.space)
        for person_id in files.keys() | photos.keys():
            _update_photos(reading, person_id, files.get(person_id, []), photos.get(person_id, []))
    return intake


def add_missing_features(reading: FaceReading) -> None:
    """A site that was migrated has no features until its photos are read once. No new photo is taken up."""
    if reading.store.value(LACKS_FEATURES, reading.space):
        add_features_from(reading, read_folder(reading))


def add_features_from(reading: FaceReading, folder: FolderReading) -> None:
    store = reading.store
    files = {content_of(file.digest): file for entry in folder.entries for file in entry.readings}
    with store.writing():
        for photos in read_photos(store, reading.space).values():
            for photo in photos:
                if not photo.shots and photo.content in files:
                    shots = _shots_meant(files[photo.content], photo.face_id)
                    keep_shots(store, photo.person, photo.content, reading.space, shots)


def _member(store: Store, entry: Entry, present: set[str], intake: Intake) -> Person:
    """Whose an entry in the people folder is. If the entry has been given a new name, so is the person."""
    person = owner_of_entry(store, entry.name, entry.contents, present) or add_person(store, entry.name)
    if person.removed:
        intake.problems.append(
            f"{person.name} was removed, so their photos give no key; `doorsight remove --undo` brings them back."
        )
        return person
    # An old copy of the folder, which has one of their former names, does not take a change of name back.
    _, *former_names = names_of(store, person)
    if entry.name != person.name and folded(entry.name) not in map(folded, former_names):
        namesake = member_called(store, entry.name)
        give_name(store, person, entry.name, namesake if namesake != person else None)
        intake.renamed[person.name] = entry.name
    intake.listed.append(person.id)
    intake.problems += [file.problem or _no_face(file.file) for file in entry.readings if not file.shots]
    return person


def _former_member(store: Store, entry: Entry, intake: Intake) -> Person | None:
    """Moving someone's photos into former/ removes them. A copy there of a member's photos is passed over."""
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
    """`files` lie under the person's name now, and `photos` are what the record had of them."""
    store = reading.store
    photo_by_content = {photo.content: photo for photo in photos}
    had_photos = any(photo.is_accepted and photo.file for photo in photos)
    file_by_content: dict[str, FileFeatures] = {}  # Copies of one photo count once.
    for file in files:
        if file.shots:
            file_by_content.setdefault(content_of(file.digest), file)

    for content, file in file_by_content.items():
        photo = photo_by_content.get(content)
        path = stored_file(reading.recipe.people, file.file)
        meant_shots = _shots_meant(file, photo.face_id) if photo else []
        # The gate judges a photo that is new, one whose chosen face is no longer found, and one that has come back
        # to a person who has other photos by now.
        if photo is None or not meant_shots or (photo.file is None and had_photos):
            add_waiting(store, person, content, path)
        elif photo.file != file.file:
            store.execute("UPDATE photos SET file = ? WHERE (person, content) = (?, ?)", path, person, content)
        shots = meant_shots or file.shots
        if photo is None or shots != photo.shots:
            keep_shots(store, person, content, reading.space, shots)

    # A file that can't be read at the moment has not gone.
    unreadable = {file.file for file in files if not file.digest}
    for photo in photos:
        if photo.file and photo.content not in file_by_content and photo.file not in unreadable:
            note_gone(store, person, photo.content)


def _shots_meant(file: FileFeatures, face_id: str | None) -> list[FaceFeatures]:
    """The shots of the face that was chosen, or all of the file's if none was. Empty if that face is not found."""
    if face_id is None:
        return file.shots
    faces = candidates_in(file)
    meant = [face for face in faces if face.id == face_id] or [face for face in faces if face.spot.holds(face_id)]
    return meant[0].shots if len(meant) == 1 else []


def _no_face(file: Path) -> str:
    return f"{file} shows no face that can be found; use a clear photo from the front, or --cropped for face crops."
