"""Adding, deleting and picking people's photos. Each function expects the site's lock to be held."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import decode_image
from doorsight.edge.media.pixels import jpeg
from doorsight.edge.media.scan import PHOTO_SUFFIXES
from doorsight.edge.system.files import private_folder, write_private
from doorsight.trainer.data import cache
from doorsight.trainer.data.answers import Answer
from doorsight.trainer.data.enrollment import same_faces
from doorsight.trainer.data.people import entries_of, is_behind_link, known_as, list_former, list_people, usable_name
from doorsight.trainer.data.roster import Roster
from doorsight.trainer.data.sightings import still_in
from doorsight.trainer.data.subject import Candidate, people_shown
from doorsight.trainer.report.thumbnails import cut_out
from doorsight.trainer.site.answering import Outdated, checked_answer, counted, keep
from doorsight.trainer.site.folder import ChangeResult, SiteFolder
from doorsight.trainer.state.record import Doubt

ENROLLED_SIZE = 640  # the longest side of a photo that is cut from a sighting


def name_for(site: SiteFolder, typed: str) -> str:
    """The spelling of someone who is known already, or else a name that is free."""
    if known_as(typed, (identity.name for identity in site.record.identities if identity.erasing is not None)):
        raise DoorsightError("The erasure of that person is unfinished; erase them again first.")
    if name := known_as(typed, list_people(site.people, (person.name for person in site.record.people)).people):
        return name
    if name := known_as(typed, list_former(site.people)):
        raise DoorsightError(f"{name} was removed; reinstate them, erase them, or use another name.")
    return usable_name(typed)


def add_photo(site: SiteFolder, typed: str, photo: bytes, suffix: str, instead_of: Path | None = None) -> ChangeResult:
    name = name_for(site, typed)
    decode_image(io.BytesIO(photo), "That file", side=64)
    own = site.roster().listing.people.get(name, [])
    if any(file.is_file() and file.stat().st_size == len(photo) and file.read_bytes() == photo for file in own):
        raise DoorsightError(f"{name} has this photo already; choose another.")
    folders = [entry for entry in entries_of(site.people, name) if entry.is_dir()]
    folder = min(folders, key=Path.is_symlink) if folders else site.people / usable_name(name)
    file = folder / (sha256(photo)[:12] + (suffix.lower() if suffix.lower() in PHOTO_SUFFIXES else ".jpg"))
    site.refuse_to_reach_the_original([file])
    undo: list[Callable[[], None]] = [partial(_unlink, site.people, file)]
    try:
        private_folder(folder)
        write_private(file, photo)
        roster = site.roster()
        if not (reading := next((each for each in roster.readings.get(name, ()) if each.file == file), None)):
            raise DoorsightError("This photo shows someone who was erased; use another.")
        if not reading.shots:
            raise DoorsightError("No face can be found in this photo; use a clear one, taken from the front.")
        if doubt := _doubt_about(roster, file):
            return ChangeResult(_question(doubt), site.undoing(*undo), doubt, file)
        if instead_of:
            undo.append(_delete(site, [instead_of]))
    except BaseException:
        _unlink(site.people, file)
        raise
    text = f"{'Replaced' if instead_of else 'Added'} a photo of {name}." if own else f"Enrolled {name}."
    return ChangeResult(text, site.undoing(*undo), file=file)


def name_sightings(site: SiteFolder, typed: str, sightings: Sequence[str], seen: str | None) -> ChangeResult:
    name = name_for(site, typed)
    given = checked_answer(site, name, sightings, (), (), seen)
    if site.roster().listing.people.get(name):
        return ChangeResult(f"Confirmed {counted(site, sightings)} of {name}.", site.undoing(keep(site, given)))
    problem = DoorsightError("These files have moved or changed; retrain to find them again.")
    spots = [spot for each in sightings if still_in(each, (spot := site.record.sightings[each]).file)]
    for _, face in cut_out(spots):
        try:
            added = add_photo(site, name, jpeg(face, max_side=ENROLLED_SIZE), ".jpg")
        except DoorsightError as error:
            problem = error
            continue
        assert added.undo
        if added.doubt and added.doubt.kind == "several":
            added.undo()
            problem = DoorsightError(f"These pictures show several people; add a photo of {name} alone.")
            continue
        try:
            return ChangeResult(added.text, site.undoing(keep(site, given), added.undo), added.doubt, added.file)
        except BaseException:
            added.undo()
            raise
    raise problem


def delete_photo(site: SiteFolder, path: Path) -> ChangeResult:
    name, file = owner_of(site, path)
    return ChangeResult(f"Deleted a photo of {name}.", site.undoing(_delete(site, [file])))


def pick(site: SiteFolder, path: Path, face: int | str | None, *, replace: bool, both: bool = False) -> ChangeResult:
    """`both` also vouches for the face that this one was shown beside."""
    (name, file), roster = owner_of(site, path), site.roster()
    doubt, given = _doubt_about(roster, file), []
    with site.reading() as (reader, prior):
        picked = _face_meant(people_shown(reader.portraits([file], "People")[0], prior.likeness), face, file)
        # Of a face that is clearly the file's subject, the operator can only mean that it is not someone else's.
        subjects = roster.enrollment.subjects
        is_subject = any(each.id == picked.id for each in subjects.get(name, ()))
        pairs = same_faces(subjects, prior.likeness) if is_subject and (not doubt or doubt.kind == "taken") else []
    for other in (second if first == name else first for first, second in pairs if name in (first, second)):
        if any(each.id == picked.id for each in subjects[other]):
            raise DoorsightError(f"{name} and {other} have the same photo; merge them, or delete it from one.")
        given += [Answer(other, no=(picked.id,)), Answer(name, no=(subjects[other][0].id,))]
    beside = [doubt.beside_id] if both and doubt and doubt.kind == "unlike" and doubt.beside_id else []
    others = [other for other in roster.listing.people[name] if other != file] if replace else []
    undo = [_delete(site, others), keep(site, *given, Answer(name, photos=(*beside, picked.id)))]
    if still := _doubt_about(site.roster(), file):
        return ChangeResult(_question(still), site.undoing(*undo), still, file)
    text = f"This is now the only photo of {name}." if others else f"Noted: that is {name}."
    return ChangeResult(text, site.undoing(*undo), file=file)


def owner_of(site: SiteFolder, path: Path) -> tuple[str, Path]:
    """Whose photo a file is, and the path that it has in the site."""
    for name, files in site.roster().listing.people.items():
        for file in files:
            if file.name == path.name and file.parent.resolve() == path.parent.resolve():
                return name, file
    raise Outdated(f"{path} is not a photo in {site.people}; check the path.")


def _face_meant(faces: list[Candidate], face: int | str | None, file: Path) -> Candidate:
    if not faces:
        raise DoorsightError(f"{file} shows no face that can be found; use a clear photo from the front.")
    for number, candidate in enumerate(faces, 1):
        if face in (number, candidate.id) or (face is None and len(faces) == 1):
            return candidate
    raise DoorsightError(f"Say which face in {file} is meant, by a number from 1 to {len(faces)}.")


def _doubt_about(roster: Roster, file: Path) -> Doubt | None:
    return next((doubt for doubt in roster.enrollment.doubts if doubt.file == file), None)


def _question(doubt: Doubt) -> str:
    return {
        "several": f"This photo shows several people, and it is not clear which is {doubt.person}.",
        "unlike": f"This face doesn't match the photos of {doubt.person}.",
        "taken": f"This face is enrolled already, as {doubt.other}.",
    }[doubt.kind]


def _delete(site: SiteFolder, files: list[Path]) -> Callable[[], None]:
    """Returns what puts them back."""
    site.refuse_to_reach_the_original(files)
    if linked := next((file for file in files if is_behind_link(file, site.people)), None):
        raise DoorsightError(f"{linked} lies in a linked folder, where doorsight deletes nothing; move it yourself.")
    kept = {file: file.readlink() if file.is_symlink() else file.read_bytes() for file in files}
    for file in files:
        _unlink(site.people, file)

    def put_back() -> None:
        for file, content in kept.items():
            private_folder(file.parent)
            if file.exists():
                continue
            if isinstance(content, Path):
                file.symlink_to(content)
            else:
                write_private(file, content)

    return put_back


def _unlink(people: Path, file: Path) -> None:
    cache.forget([file])
    file.unlink(missing_ok=True)
    if file.parent != people:
        with suppress(OSError):  # it stays if it holds anything else
            file.parent.rmdir()
