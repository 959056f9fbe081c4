"""The list of a site's people: those with a key, those who wait for one, those left out, and those removed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from doorsight.edge.text import folded, searchable
from doorsight.site.bundle import current_policy
from doorsight.site.faces.doubts import Doubt, doubt_about
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import StoredPhoto, read_photos
from doorsight.site.findings import Findings, Photo, Trained
from doorsight.site.listing import photos_by_name
from doorsight.site.people import Person, everyone
from doorsight.site.report.wording import advice, flaw
from doorsight.trainer.data.spot import Spot

# Someone who is "waiting" gets a key at the next training. "erasing" means that their erasure was cut off.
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
    """Everyone, or those with these ids. Those who need attention come first. No photo is read."""
    store = reading.store
    with store.reading():
        people = everyone(store)
        has_features = bool(store.value("SELECT 1 FROM photo_features"))
        stored_photos = read_photos(store, reading.space if has_features else "")
        keyholders = current_policy(store).keyholders
        erased = set(store.column("SELECT id FROM erased"))
        folder = store.people_folder
    trained_by_id = {person.id: person for person in findings.people}
    unread = _unread_photos(folder, stored_photos, findings)
    unread_names = {folded(name): name for name in unread}
    wanted = people.values() if ids is None else [people[person_id] for person_id in ids if person_id in people]

    members = []
    for person in wanted:
        trained = trained_by_id.get(person.id)
        photos = [
            _recorded_photo(photo, photo.file, trained, doubt_about(photo, stored_photos, people))
            for photo in stored_photos.get(person.id, ())
            if photo.file
        ]
        if not person.removed and folded(person.name) in unread_names:
            photos += unread.pop(unread_names[folded(person.name)])
        state = "erasing" if person.id in erased else _state(person, photos, has_key=person.id in keyholders)
        if photos or person.had_key or person.number or person.suspended or person.rules:
            members.append(Member(person.name, person.id, state, sorted(photos, key=_photo_rank), trained, person))
    if ids is None:
        for name, photos in unread.items():  # These people are only in the folder so far.
            members.append(Member(name, None, _state(Person("", name), photos, has_key=False), photos))
    return sorted(members, key=_member_rank)


def _recorded_photo(photo: StoredPhoto, file: Path, person: Trained | None, doubt: Doubt | None) -> MemberPhoto:
    if doubt:
        spots = list(doubt.faces.values())
        return MemberPhoto(file, "doubted", spots[0] if len(spots) == 1 else None, doubt=doubt)
    if person and photo.is_accepted:
        for trained in person.photos:
            if trained.content == photo.content:
                return MemberPhoto(file, "enrolled", trained.spot, trained)
    return MemberPhoto(file, "waiting", photo.face.spot if photo.face else None)


def _unread_photos(
    folder: Path, stored_photos: dict[str, list[StoredPhoto]], findings: Findings
) -> dict[str, list[MemberPhoto]]:
    """The files that the record lacks, by name. Each is new, unless the last training has said why it skipped it."""
    recorded = {photo.file for photos in stored_photos.values() for photo in photos}
    problems = "\n".join(findings.problems)
    unread: dict[str, list[MemberPhoto]] = {}
    for name, files in photos_by_name(folder).items():
        for file in files:
            if file not in recorded:
                was_skipped = f"{file.relative_to(folder)} " in problems
                unread.setdefault(name, []).append(MemberPhoto(file, "unusable" if was_skipped else "waiting"))
    return unread


def _state(person: Person, photos: list[MemberPhoto], *, has_key: bool) -> State:
    if person.removed:
        return "removed"
    if has_key:
        return "enrolled"
    if any(photo.state in ("waiting", "enrolled") for photo in photos):
        return "waiting"
    return "left out" if photos else "needs a photo"


def _member_rank(member: Member) -> tuple[bool, bool, bool, float, str]:
    """Those who lack a key come before those with a poor photo, of whom the most often missed comes first."""
    is_removed = member.state == "removed"
    gets_a_key = member.state in ("enrolled", "waiting")
    misses = member.trained.expected_misses if member.trained and member.needs_attention else None
    return not member.needs_attention, is_removed, gets_a_key, -(misses or 0), searchable(member.name)


def _photo_rank(photo: MemberPhoto) -> tuple[bool, bool, int]:
    """Photos that can't be used come last, and flawed ones before those. Otherwise the largest face comes first."""
    if photo.trained is None:
        return photo.state != "waiting", False, 0
    return False, bool(flaw(photo.trained)), -photo.trained.face_pixels
