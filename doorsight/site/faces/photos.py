"""Adding, deleting and picking people's photos. Each function expects the site's lock to be held."""

import io
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import decode_image
from doorsight.edge.media.scan import PHOTO_SUFFIXES
from doorsight.edge.system.files import private_folder, write_private
from doorsight.site.faces.doubts import Doubt, doubt_about
from doorsight.site.faces.gate import run_gate
from doorsight.site.faces.known import KnownFaces
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import add_waiting, keep_shots, note_gone, read_photos, stored_file
from doorsight.site.findings import photo_files
from doorsight.site.folder import PeopleFolder, has_photos, person_named
from doorsight.site.listing import entries_of, is_behind_link, list_people, usable_name
from doorsight.site.people import Person, add_person, everyone, find, person_with_id
from doorsight.site.store import Outdated, Store
from doorsight.site.undo import ChangeResult, Undo, undoable
from doorsight.trainer.data import cache
from doorsight.trainer.data.spot import content_of
from doorsight.trainer.data.subject import Candidate, candidates_in, people_shown


def add_photo(
    reading: FaceReading, typed: str, photo: bytes, suffix: str, instead_of: Path | None = None
) -> ChangeResult:
    with undoable(reading.store) as undo:
        person = known_or_new(reading.store, typed)
        is_first = not has_photos(reading.store, person)
        file = put_photo(reading, person, photo, suffix, undo)
        doubt = doubt_of(reading, file)
        if doubt:
            return ChangeResult(doubt.question, undo, doubt, file)
        if instead_of:
            _delete(reading.store, [instead_of], undo)
    if is_first:
        return ChangeResult(f"Enrolled {person.name}.", undo, file=file)
    return ChangeResult(f"{'Replaced' if instead_of else 'Added'} a photo of {person.name}.", undo, file=file)


def known_or_new(store: Store, typed: str) -> Person:
    if not (find(store, typed) or PeopleFolder(store).has(typed)):
        return add_person(store, usable_name(typed))
    person = person_named(store, typed)
    if person.removed:
        raise DoorsightError(f"{person.name} was removed; reinstate them, erase them, or use another name.")
    return person


def put_photo(reading: FaceReading, person: Person, photo: bytes, suffix: str, undo: Undo) -> Path:
    """Save a photo among a person's, and send it through the gate."""
    store = reading.store
    folder = store.people_folder
    decode_image(io.BytesIO(photo), "That file", side=64)  # This raises if it is no photo.
    content = content_of(sha256(photo))
    existing = photo_files(store).get((person.id, content))
    if existing and existing.exists():
        raise DoorsightError(f"{person.name} has this photo already; choose another.")
    own_folders = [entry for entry in entries_of(folder, person.name) if entry.is_dir()]
    parent = min(own_folders, key=Path.is_symlink) if own_folders else folder / usable_name(person.name)
    ending = suffix.lower() if suffix.lower() in PHOTO_SUFFIXES else ".jpg"
    file = parent / f"{content[:12]}{ending}"
    store.refuse_to_reach_the_original([file])

    undo.file_steps.append(partial(_unlink, folder, file))
    private_folder(folder)
    private_folder(parent)
    write_private(file, photo)
    shots = reading.reader.portraits([file], "People")[0].shots
    if not shots:
        raise DoorsightError("No face can be found in this photo; use a clear one, taken from the front.")
    add_waiting(store, person.id, content, stored_file(folder, file))
    keep_shots(store, person.id, content, reading.space, shots)
    run_gate(reading, only=person.id)
    return file


def delete_photo(store: Store, path: Path) -> ChangeResult:
    with undoable(store) as undo:
        person, file = owner_of(store, path)
        _delete(store, [file], undo)
    return ChangeResult(f"Deleted a photo of {person.name}.", undo)


def pick(
    reading: FaceReading, path: Path, face: int | str | None, *, replace: bool, both: bool = False
) -> ChangeResult:
    """Vouch that a face in this file is the person under whose name it lies.

    `replace` deletes their other photos. `both` also vouches for the face that this one was shown beside.
    """
    store = reading.store
    with undoable(store) as undo:
        person, file = owner_of(store, path)
        doubt = doubt_of(reading, file)
        if face is None and doubt and len(doubt.faces) == 1:
            face = next(iter(doubt.faces))
        picked = _face_meant(reading, file, face)
        if doubt is None or (doubt.kind == "taken" and picked.id in doubt.faces):
            _tell_apart(reading, person, picked, doubt)
        _vouch(reading, person, picked)
        if both and doubt and doubt.kind == "unlike" and doubt.beside:
            faces = candidates_in(reading.reader.portraits([doubt.beside.file], "People")[0])
            face_beside = next((face for face in faces if face.spot == doubt.beside), faces[0])
            _vouch(reading, person, face_beside)
        others = [other for other in _files_of(store, person) if other != file] if replace else []
        _delete(store, others, undo)
        run_gate(reading, only=person.id)
        new_doubt = doubt_of(reading, file)
    if new_doubt:
        return ChangeResult(new_doubt.question, undo, new_doubt, file)
    text = f"This is now the only photo of {person.name}." if others else f"Noted: that is {person.name}."
    return ChangeResult(text, undo, file=file)


def owner_of(store: Store, path: Path) -> tuple[Person, Path]:
    """Whose photo a file is, and the path that it has in the site."""
    for name, files in list_people(store.people_folder).people.items():
        for file in files:
            if file.name == path.name and file.parent.resolve() == path.parent.resolve():
                return PeopleFolder(store).owner(name) or add_person(store, name), file
    raise Outdated(f"{path} is not a photo in {store.people_folder}; check the path.")


def doubt_of(reading: FaceReading, file: Path) -> Doubt | None:
    photos = read_photos(reading.store, reading.space)
    for photo in chain.from_iterable(photos.values()):
        if photo.file == file and photo.doubt:
            return doubt_about(photo, photos, everyone(reading.store))
    return None


def _face_meant(reading: FaceReading, file: Path, face: int | str | None) -> Candidate:
    faces = people_shown(reading.reader.portraits([file], "People")[0], reading.prior.likeness)
    if not faces:
        raise DoorsightError(f"{file} shows no face that can be found; use a clear photo from the front.")
    for number, candidate in enumerate(faces, 1):
        if face in (number, candidate.id) or (face is None and len(faces) == 1):
            return candidate
    raise DoorsightError(f"Say which face in {file} is meant, by a number from 1 to {len(faces)}.")


def _vouch(reading: FaceReading, person: Person, face: Candidate) -> None:
    store = reading.store
    content = content_of(face.digest)
    query = "SELECT face FROM photos WHERE (person, content, state) = (?, ?, 'accepted') AND file IS NOT NULL"
    accepted = store.value(query, person.id, content)
    if accepted == face.id:
        return
    if accepted:  # The gallery knows another face from this photo, which must stop opening the door now.
        store.execute("DELETE FROM trained WHERE person = ?", person.id)
    add_waiting(store, person.id, content, stored_file(store.people_folder, face.file), face.id)
    keep_shots(store, person.id, content, reading.space, face.shots)


def _tell_apart(reading: FaceReading, person: Person, face: Candidate, doubt: Doubt | None) -> None:
    """Note that the person and whoever else seems to have this face are two people."""
    store = reading.store
    known = KnownFaces(reading)
    is_accepted = any(accepted.id == face.id for accepted in known.faces.get(person.id, ()))
    rival = doubt.rival if doubt else None
    if rival is None and is_accepted:
        rival = person_with_id(store, known.doubles([person.id])[0])
    if rival is None:
        return
    for photo in known.photos.get(rival.id, ()):
        doubted_face = photo.doubt.faces[0] if photo.doubt else None
        if photo.file and face.id in (photo.face_id, doubted_face):
            raise DoorsightError(f"{person.name} and {rival.name} have the same photo; merge them, or delete one.")
    # If the rival once had this very photo, it was misfiled there.
    store.execute("DELETE FROM photos WHERE (person, face) = (?, ?) AND file IS NULL", rival.id, face.id)
    store.execute("INSERT OR IGNORE INTO told_apart VALUES (?, ?)", *sorted([person.id, rival.id]))


def _files_of(store: Store, person: Person) -> list[Path]:
    recorded = [file for (owner, _), file in photo_files(store).items() if owner == person.id and file.exists()]
    listed = list_people(store.people_folder, [person.name]).people.get(person.name, [])
    return list(dict.fromkeys(recorded + listed))


def _delete(store: Store, files: list[Path], undo: Undo) -> None:
    folder = store.people_folder
    store.refuse_to_reach_the_original(files)
    for file in files:
        if is_behind_link(file, folder):
            raise DoorsightError(f"{file} lies in a linked folder, where doorsight deletes nothing; move it yourself.")
    for (person, content), file in photo_files(store).items():
        if file in files:
            note_gone(store, person, content)
    for file in files:
        target_or_bytes = file.readlink() if file.is_symlink() else file.read_bytes()
        undo.file_steps.append(partial(_put_back, file, target_or_bytes))
        _unlink(folder, file)


def _put_back(file: Path, content: Path | bytes) -> None:
    private_folder(file.parent)
    if file.exists():
        return
    if isinstance(content, Path):
        file.symlink_to(content)
    else:
        write_private(file, content)


def _unlink(people: Path, file: Path) -> None:
    cache.forget([file])
    file.unlink(missing_ok=True)
    if file.parent != people:
        with suppress(OSError):  # The folder stays if it holds anything else.
            file.parent.rmdir()
