"""The list of a site's people: those with a key, those who wait for one, those left out, and those removed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from doorsight.edge.text import searchable
from doorsight.trainer.data.answers import fingerprint, read_answers
from doorsight.site.folder import known_as, list_former
from doorsight.trainer.data.roster import Roster
from doorsight.site.report.wording import advice, flaw
from doorsight.site.folder import SiteFolder
from doorsight.trainer.state.record import Doubt, Person, Photo, Spot, content_of


@dataclass(frozen=True)
class MemberPhoto:
    file: Path
    state: Literal["enrolled", "waiting", "doubted", "unusable"]  # "waiting" gives a key at the next training
    spot: Spot | None = None  # the person's face, where that is clear
    trained: Photo | None = None  # what the last training found
    doubt: Doubt | None = None


@dataclass(frozen=True)
class Member:
    name: str
    id: str | None  # from their first training on
    # "leaving" has a key until the next training; "erasing" is someone whose erasure was cut off
    state: Literal["enrolled", "waiting", "left out", "leaving", "removed", "erasing"]
    photos: list[MemberPhoto]  # the best first
    problems: list[str]
    trained: Person | None = None  # under the name that they had then

    @property
    def portrait(self) -> Spot | None:
        return next((photo.spot for photo in self.photos if photo.spot), None)

    @property
    def needs_attention(self) -> bool:
        is_poor = self.trained is not None and advice(self.trained) is not None
        return self.state in ("left out", "leaving", "erasing") or bool(self.problems) or is_poor


def list_members(site: SiteFolder) -> list[Member]:
    """Those who need attention come first, and the removed last."""
    roster, record = site.roster(), site.record
    now = roster.succession.renamed
    trained = {now.get(person.name, person.name): person for person in record.people}
    members = []
    for name in dict.fromkeys([*roster.readings, *trained]):
        heir, person = roster.succession.heirs.get(name), trained.get(name)
        photos = _photos(roster, name, person, heir.faces if heir and person else [])
        state: Literal["enrolled", "waiting", "left out", "leaving"]
        if name in roster.enrollment.faces:
            state = "enrolled" if person else "waiting"
        else:
            state = "leaving" if person else "left out"
        problems = roster.enrollment.notes.get(name, [])
        members.append(Member(name, heir.id if heir else None, state, photos, problems, person))
    erasing = [Member(identity.name, identity.id, "erasing", [], []) for identity in roster.erasing]
    members = [member for member in members if all(member.name != each.name for each in erasing)] + erasing
    ids = {identity.name: identity.id for identity in record.identities}
    for name, files in list_former(site.people).items():
        if not known_as(name, (member.name for member in members)):
            members.append(Member(name, ids.get(name), "removed", [MemberPhoto(f, "unusable") for f in files], []))

    def rank(member: Member) -> tuple[bool, bool, bool, str]:
        is_in_order = member.state in ("enrolled", "waiting")  # a poor photo matters less than a missing key
        return not member.needs_attention, member.state == "removed", is_in_order, searchable(member.name)

    return sorted(members, key=rank)


def needs_training(site: SiteFolder) -> bool:
    if fingerprint(read_answers(site.people)) != site.record.answers:  # known without reading anyone's photos
        return True
    roster, record = site.roster(), site.record
    heirs, holders = roster.succession.heirs, {person.name for person in record.people}
    before = {name: set(map(content_of, heirs[name].faces)) for name in holders if name in heirs}
    after = {name: set(map(content_of, faces)) for name, faces in roster.enrollment.face_ids.items()}
    return before != after or holders != after.keys() or fingerprint(roster.answers) != record.answers


def _photos(roster: Roster, name: str, person: Person | None, held: list[str]) -> list[MemberPhoto]:
    chosen = {face.file: face for face in roster.enrollment.faces.get(name, ())}
    doubts = {doubt.file: doubt for doubt in roster.enrollment.doubts if doubt.person == name}
    trained = {photo.spot.file: photo for photo in person.photos[::-1]} if person else {}
    photos, contents = [], set(map(content_of, held))
    for file in (reading.file for reading in roster.readings.get(name, ())):
        if doubt := doubts.get(file):
            spot = next(iter(doubt.faces.values())) if len(doubt.faces) == 1 else None
            photos.append(MemberPhoto(file, "doubted", spot, doubt=doubt))
        elif (face := chosen.get(file)) and content_of(face.digest) in contents:
            photos.append(MemberPhoto(file, "enrolled", face.spot, trained.get(file)))
        else:
            photos.append(MemberPhoto(file, "waiting", face.spot) if face else MemberPhoto(file, "unusable"))

    def rank(photo: MemberPhoto) -> tuple[bool, bool, float]:
        face = chosen.get(photo.file)
        return face is None, photo.trained is not None and bool(flaw(photo.trained)), -face.face.box[2] if face else 0

    return sorted(photos, key=rank)
