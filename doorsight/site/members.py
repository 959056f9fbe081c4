"""The list of a site's people: those with a key, those who wait for one, those left out, and those removed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from doorsight.edge.bundle.format import sha256
from doorsight.edge.media.scan import MEDIA_SUFFIXES, files_under
from doorsight.edge.text import folded, searchable
from doorsight.site.bundle import current_policy
from doorsight.site.faces.doubts import Doubt, doubt_about
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import StoredPhoto, read_photos
from doorsight.site.findings import Findings, Photo, Trained
from doorsight.site.listing import list_people
from doorsight.site.people import Person, everyone
from doorsight.site.report.wording import advice, flaw
from doorsight.site.store import Store
from doorsight.trainer.data.spot import Spot

# "waiting" gets a key at the next training. "erasing" is someone whose erasure was cut off.
State = Literal["enrolled", "waiting", "left out", "needs a photo", "removed", "erasing"]


@dataclass(frozen=True)
class MemberPhoto:
    file: Path
    state: Literal["enrolled", "waiting", "doubted", "unusable"]  # "waiting" counts from the next training
    spot: Spot | None = None  # the person's face, where that is clear
    trained: Photo | None = None  # what the last training found
    doubt: Doubt | None = None


@dataclass(frozen=True)
class Member:
    name: str
    id: str | None  # None for someone who is only in the folder so far
    state: State
    photos: list[MemberPhoto]  # the best first
    trained: Trained | None = None
    person: Person | None = None  # their suspension, rules and membership

    @property
    def portrait(self) -> Spot | None:
        return next((photo.spot for photo in self.photos if photo.spot), None)

    @property
    def problems(self) -> list[str]:
        return [photo.doubt.question for photo in self.photos if photo.doubt]

    @property
    def needs_attention(self) -> bool:
        if self.state == "removed":
            return False
        is_poor = self.trained is not None and advice(self.trained) is not None
        return self.state in ("left out", "erasing") or bool(self.problems) or is_poor


def list_members(reading: FaceReading, findings: Findings, ids: Sequence[str] | None = None) -> list[Member]:
    """Those who need attention come first, and the removed last. No photo is read."""
    store = reading.store
    with store.reading():
        people = everyone(store)
        has_photos = bool(store.value("SELECT 1 FROM photo_features"))
        photos = read_photos(store, reading.space if has_photos else "")
        keyholders = current_policy(store).keyholders
        erased = set(store.column("SELECT id FROM erased"))
    trained = {person.id: person for person in findings.people}
    folder = store.people_folder
    listing = list_people(folder).people if folder.is_dir() else {}
    recorded = {photo.file for own in photos.values() for photo in own}
    unread = {folded(name): [file for file in files if file not in recorded] for name, files in listing.items()}
    skipped = "\n".join(findings.problems)

    members = []
    for person in people.values() if ids is None else filter(None, map(people.get, ids)):
        shown = [
            _photo(photo, photo.file, trained.get(person.id), doubt_about(photo, photos, people))
            for photo in photos.get(person.id, ())
            if photo.file
        ]
        if not person.removed:
            shown += _unread(unread.pop(folded(person.name), []), folder, skipped)
        state = "erasing" if person.id in erased else _state(person, shown, has_key=person.id in keyholders)
        if shown or person.had_key or person.number or person.suspended or person.rules:
            members.append(
                Member(person.name, person.id, state, sorted(shown, key=_rank), trained.get(person.id), person)
            )
    for name in listing if ids is None else ():
        if shown := _unread(unread.get(folded(name), []), folder, skipped):
            members.append(Member(name, None, _state(Person("", name), shown, has_key=False), shown))

    def rank(member: Member) -> tuple[bool, bool, bool, float, str]:
        is_in_order = member.state in ("enrolled", "waiting")  # A poor photo matters less than a missing key.
        misses = member.trained.expected_misses if member.trained and member.needs_attention else None
        is_removed = member.state == "removed"
        return not member.needs_attention, is_removed, is_in_order, -(misses or 0), searchable(member.name)

    return sorted(members, key=rank)


def inputs_mark(store: Store) -> str:
    """Differs when a training would learn something else of people's photos, or of the answers."""
    folder = store.people_folder
    stamps = []
    # Renaming and removing move files, and need no training. So a file counts by its size and date, and not its place.
    for file in files_under(folder) if folder.is_dir() else ():
        if file.suffix.lower() in MEDIA_SUFFIXES:
            with suppress(OSError):
                status = file.stat()
                stamps.append((status.st_size, int(status.st_mtime)))
    with store.reading():
        query = "SELECT person, content, face FROM photos WHERE state = 'accepted' AND file IS NOT NULL ORDER BY 1, 2"
        faces = list(map(tuple, store.rows(query)))
        query = "SELECT face, person, verdict FROM answers WHERE verdict != 'dismissed' ORDER BY 1, 2"
        answers = list(map(tuple, store.rows(query)))
    return sha256(ascii([sorted(stamps), faces, answers]).encode())[:16]


def _photo(photo: StoredPhoto, file: Path, person: Trained | None, doubt: Doubt | None) -> MemberPhoto:
    if doubt:
        spot = next(iter(doubt.faces.values())) if len(doubt.faces) == 1 else None
        return MemberPhoto(file, "doubted", spot, doubt=doubt)
    trained = next((each for each in person.photos if each.content == photo.content), None) if person else None
    if trained and photo.is_accepted:
        return MemberPhoto(file, "enrolled", trained.spot, trained)
    return MemberPhoto(file, "waiting", photo.face.spot if photo.face else None)


def _unread(files: list[Path], folder: Path, skipped: str) -> list[MemberPhoto]:
    """Files that the record lacks are new, unless the last training has said why it skipped them."""
    return [MemberPhoto(file, "unusable" if f"{file.relative_to(folder)} " in skipped else "waiting") for file in files]


def _state(person: Person, photos: list[MemberPhoto], *, has_key: bool) -> State:
    if person.removed:
        return "removed"
    if has_key:
        return "enrolled"
    if any(photo.state in ("waiting", "enrolled") for photo in photos):
        return "waiting"
    return "left out" if photos else "needs a photo"


def _rank(photo: MemberPhoto) -> tuple[bool, bool, int]:
    if photo.trained is None:
        return photo.state != "waiting", False, 0
    return False, bool(flaw(photo.trained)), -photo.trained.face_pixels
