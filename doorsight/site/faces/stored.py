"""People's photos as the record has them, with the features of their faces."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from doorsight.site.store import Store
from doorsight.trainer.data.features import FaceFeatures, FileFeatures
from doorsight.trainer.data.subject import Candidate, candidates_in

DoubtKind = Literal["several", "unlike", "taken", "refuses", "erased"]

_decode_shots = msgspec.msgpack.Decoder(list[FaceFeatures]).decode


class StoredDoubt(msgspec.Struct, frozen=True):
    kind: DoubtKind
    faces: list[str]  # in the order in which `pick` counts them
    other: str | None = None  # the id of whoever else has this face


@dataclass(frozen=True, eq=False)
class StoredPhoto:
    person: str
    content: str
    file: Path | None  # None once it is gone
    is_accepted: bool
    face_id: str | None
    vouched: bool
    doubt: StoredDoubt | None
    shots: list[FaceFeatures]  # none if this embedder has not read it

    @property
    def reading(self) -> FileFeatures:
        return FileFeatures(self.file or Path(), self.content, self.shots)

    @cached_property
    def face(self) -> Candidate | None:
        """The one that is meant, if that is known."""
        return candidates_in(self.reading)[0] if self.face_id and self.shots else None


def read_photos(store: Store, space: str) -> dict[str, list[StoredPhoto]]:
    """By their person's id."""
    query = """SELECT photos.*, shots FROM photos LEFT JOIN photo_features AS features
        ON (features.person, features.content, space) = (photos.person, photos.content, ?) ORDER BY file"""
    folder = store.people_folder
    photos: dict[str, list[StoredPhoto]] = {}
    for row in store.rows(query, space):
        photo = StoredPhoto(
            person=row["person"],
            content=row["content"],
            file=folder / os.fsdecode(row["file"]) if row["file"] else None,
            is_accepted=row["state"] == "accepted",
            face_id=row["face"],
            vouched=bool(row["vouched"]),
            doubt=msgspec.json.decode(row["doubt"], type=StoredDoubt) if row["doubt"] else None,
            shots=_decode_shots(row["shots"]) if row["shots"] else [],
        )
        photos.setdefault(photo.person, []).append(photo)
    return photos


def known_faces(photos: list[StoredPhoto]) -> list[Candidate]:
    """What a person looks like: the accepted photos that they have, or else those that they had."""
    accepted = [photo for photo in photos if photo.is_accepted and photo.face]
    present = [photo for photo in accepted if photo.file]
    return [photo.face for photo in present or accepted if photo.face]


def stored_file(folder: Path, file: Path) -> bytes:
    return os.fsencode(file.relative_to(folder).as_posix())


def add_waiting(store: Store, person: str, content: str, file: bytes, vouched_face: str | None = None) -> None:
    """A photo that has yet to pass the gate. It takes the place of an earlier row for the same content."""
    statement = "INSERT OR REPLACE INTO photos VALUES (?, ?, ?, 'waiting', ?, ?, NULL)"
    store.execute(statement, person, content, file, vouched_face, vouched_face is not None)


def keep_shots(store: Store, person: str, content: str, space: str, shots: list[FaceFeatures]) -> None:
    statement = "INSERT OR REPLACE INTO photo_features VALUES (?, ?, ?, ?)"
    store.execute(statement, person, content, space, msgspec.msgpack.encode(shots))


def note_gone(store: Store, person: str, content: str) -> None:
    with store.writing():
        store.execute("DELETE FROM photos WHERE (person, content, state) = (?, ?, 'waiting')", person, content)
        store.execute("UPDATE photos SET file = NULL WHERE (person, content) = (?, ?)", person, content)
