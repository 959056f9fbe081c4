"""The questions that the gate leaves for the operator, and their words."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from doorsight.site.faces.stored import DoubtKind, StoredPhoto
from doorsight.site.people import Person
from doorsight.trainer.data.spot import Spot
from doorsight.trainer.data.subject import candidates_in


@dataclass(frozen=True)
class Doubt:
    """Faces that give no key until the operator has answered a question. Its kind is one of these:

    - "several": the file shows several people.
    - "unlike": the face is unlike the person's others.
    - "taken": someone else has the face.
    - "erased": it may be the face of someone who was erased.
    - "refuses": a "no" also turns the door against faces that were learned as the person's.
    """

    kind: DoubtKind
    subject: Person
    faces: dict[str, Spot]  # by id, in the order in which `pick` counts them
    beside: Spot | None = None  # the face to compare with
    rival: Person | None = None  # who else has this face

    @property
    def person(self) -> str:
        return self.subject.name

    @property
    def other(self) -> str | None:
        return self.rival.name if self.rival else None

    @property
    def file(self) -> Path:
        return next(iter(self.faces.values())).file

    @property
    def question(self) -> str:
        if self.kind == "several":
            return f"This photo shows several people, and it is not clear which is {self.person}."
        if self.kind == "erased":
            return "This face may be that of someone who was erased."
        if self.rival:
            return f"This face is enrolled already, as {_standing(self.rival)}."
        return f"This face doesn't match the photos of {self.person}."

    def advice(self, flags: str = "") -> str:
        """For a terminal. `flags` go into each command, so that it can be run as it is printed."""
        pick = f"doorsight pick {flags}{shlex.quote(str(self.file))}"
        if self.kind == "several":
            order = "from the left" if next(iter(self.faces.values())).frame is None else "as they appear"
            return (
                f"{self.file} shows {len(self.faces)} people, and it is not clear which is {self.person}; "
                f"crop it, or run `{pick} N`, counting the faces {order}."
            )
        if self.kind == "erased":
            return f"{self.file} may show someone who was erased; delete it, or run `{pick}` if it is {self.person}."
        if self.rival:
            merge = f"doorsight rename {flags}{shlex.join([self.person, self.rival.name])}"
            if self.rival.removed:
                merge = f"doorsight remove {flags}--undo {shlex.quote(self.rival.name)}"
            return (
                f"{self.file} shows the same face as {_standing(self.rival)}; "
                f"run `{merge}` if they are one person, or `{pick}` if not."
            )
        beside = self.beside.file if self.beside else f"the earlier photos of {self.person}"
        return (
            f"{self.file} and {beside} may show different people; run `{pick}` if the first is {self.person}, "
            "with --replace to delete their other photos, and move it if not."
        )


def doubt_about(photo: StoredPhoto, photos: dict[str, list[StoredPhoto]], people: dict[str, Person]) -> Doubt | None:
    if photo.doubt is None or photo.file is None:
        return None
    spots = {face.id: face.spot for face in candidates_in(photo.reading)}
    faces = {face_id: spots[face_id] for face_id in photo.doubt.faces if face_id in spots}
    rival = people.get(photo.doubt.other or "")
    if not faces or (photo.doubt.other and not rival):  # The next training asks anew.
        return None
    others = [other for other in photos.get(rival.id if rival else photo.person, []) if other is not photo]
    return Doubt(photo.doubt.kind, people[photo.person], faces, portrait_among(others), rival)


def portrait_among(photos: list[StoredPhoto]) -> Spot | None:
    """An accepted face if there is one, or else one that waits."""
    present = [photo for photo in photos if photo.file and photo.shots]
    best = max(present, key=lambda photo: photo.is_accepted, default=None)
    return candidates_in(best.reading)[0].spot if best else None


def _standing(person: Person) -> str:
    facts = {"is suspended": person.suspended, "was removed": person.removed, "has lapsed": person.lapsed}
    held = [fact for fact, holds in facts.items() if holds]
    return f"{person.name}, who {' and '.join(held)}" if held else person.name
