"""Who is who from one training to the next. A person is known by their photos first, and by their name second."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.text import folded, normalized
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.enrollment import Readings
from doorsight.trainer.data.people import FORMER
from doorsight.trainer.state.record import ID_BYTES, Identity, KeyChanges, Record, content_of, first_id


def identities_in(record: Record | None) -> list[Identity]:
    """A record of version 1 has none, so there they are made from its people."""
    if record is None or record.identities:
        return record.identities if record else []
    identities = []
    for person in record.people:
        faces = []
        for photo in person.photos:
            with suppress(OSError):
                if photo.spot.file.stat().st_mtime <= record.created.timestamp():
                    faces.append(photo.spot.face_id(file_digest(photo.spot.file)))
        identities.append(Identity(first_id(record.created, person.name), person.name, faces=faces))
    return identities


def new_identity(name: str, known_id: str | None = None) -> Identity:
    return Identity(known_id or secrets.token_hex(ID_BYTES), name)


def identity_of(identities: Iterable[Identity], name: str) -> Identity | None:
    return next((identity for identity in identities if folded(identity.name) == folded(name)), None)


@dataclass(frozen=True)
class Succession:
    """Which of the identities that were known each name in the folder continues."""

    before: list[Identity]
    heirs: dict[str, Identity]  # by the name of now
    merged: dict[str, str]  # the name of now, for the id of each whose photos have joined another's
    shelved: dict[str, str]  # a sentence for each folder that only holds people who were moved aside

    @classmethod
    def of(
        cls, before: list[Identity], people: Readings, renames: Mapping[str, str] = {}, removed: Collection[str] = ()
    ) -> "Succession":
        """`renames` are known for certain. The others show in where the photos now lie of all but the `removed`."""
        holders: dict[str, list[tuple[str, Path]]] = {}
        for name, readings in people.items():
            for reading in readings:
                holders.setdefault(content_of(reading.digest), []).append((name, reading.file))
        spelled, taken = {folded(name): name for name in people}, {folded(identity.name) for identity in before}
        had = {(folded(each.name), content_of(face)) for each in before for face in each.faces}
        heirs, moved, shelved = {}, [], {}
        for identity in before:
            own = spelled.get(folded(identity.name))
            # Two people may each have had the same photo, of them both.
            found = [
                (name, file)
                for content in map(content_of, identity.faces)
                for name, file in holders.get(content, ())
                if name == own or not ((folded(name), content) in had or identity.name in removed)
            ]
            if renames.get(identity.name) in people:
                moved.append((identity, renames[identity.name]))
            elif own is not None and any(name == own for name, _ in found):
                heirs[own] = identity
            elif found:
                name = Counter(name for name, _ in found).most_common(1)[0][0]
                if folded(name) not in taken and any(_is_nested(file, name, identity) for _, file in found):
                    shelved[name] = (
                        f"The folder {name} holds {identity.name}, and gets no key; move people who have left into "
                        f"{FORMER}/, or use `doorsight rename`."
                    )
                else:
                    moved.append((identity, name))
        # Someone whose photos have gone to a name that is in use has joined that person, unless they have moved on too.
        leaving = {identity.id for identity, _ in moved}
        for identity in before:
            if identity.id not in leaving and (own := spelled.get(folded(identity.name))) is not None:
                heirs.setdefault(own, identity)
        merged = {}
        for identity, name in moved:
            if name not in heirs:
                heirs[name] = identity
            elif (own := spelled.get(folded(identity.name))) is not None and own not in heirs:
                heirs[own] = identity  # only a misplaced photo has moved
            else:
                merged[identity.id] = name
        return cls(before, heirs, merged, shelved)

    def borne_out(self, faces: Mapping[str, list[str]], certain: Collection[str]) -> "Succession":
        """Without those whose photos were put into another's folder, and were not taken for that person there."""
        merged = {
            identity.id: name
            for identity in self.before
            if (name := self.merged.get(identity.id))
            and (identity.name in certain or not set(identity.faces).isdisjoint(faces.get(name, ())))
        }
        return Succession(self.before, self.heirs, merged, self.shelved)

    @property
    def renamed(self) -> dict[str, str]:
        """The new name for each old one."""
        names = {identity.name: name for name, identity in self.heirs.items() if identity.name != name}
        return names | {each.name: self.merged[each.id] for each in self.before if each.id in self.merged}

    def after(self, faces: Mapping[str, list[str]], logged: Mapping[str, str]) -> list[Identity]:
        """Everyone who has or had a key, once these faces are enrolled.

        `logged` are the ids in the site's log, by name: another bundle may know a newcomer, or a record that was lost.
        """
        used = {each for identity in self.before for each in identity.ids}
        current = {name: new_identity(name, None if logged.get(name) in used else logged.get(name)) for name in faces}
        current |= {name: _with_name(identity, name) for name, identity in self.heirs.items()}
        for identity in self.before:
            if name := self.merged.get(identity.id):
                current[name] = _joined(current[name], _with_name(identity, name))
        continued = {identity.id for identity in current.values()} | self.merged.keys()
        gone = [identity for identity in self.before if identity.id not in continued]
        return [replace(identity, faces=faces.get(name, identity.faces)) for name, identity in current.items()] + gone

    def replaced(self, faces: Mapping[str, list[str]]) -> list[str]:
        """Those of whose earlier photos none is left."""
        return sorted(
            name
            for name, identity in self.heirs.items()
            if name in faces and identity.faces and not _share_a_file(identity.faces, faces[name])
        )

    def changes(self, holders: Iterable[str], faces: Mapping[str, list[str]], waiting: list[str]) -> KeyChanges:
        """`holders` had a key before, and `faces` have one now."""
        renamed = self.renamed
        had = {renamed.get(name, name) for name in holders}
        gained, replaced = [name for name in faces if name not in had], [n for n in self.replaced(faces) if n in had]
        return KeyChanges(gained, sorted(had - faces.keys()), replaced, renamed, waiting)


def _with_name(identity: Identity, name: str) -> Identity:
    former = identity.former_names | {identity.name: datetime.now(timezone.utc)}
    return replace(identity, name=name, former_names={old: until for old, until in former.items() if old != name})


def _joined(identity: Identity, other: Identity) -> Identity:
    former_names = identity.former_names | other.former_names
    return replace(identity, former_names=former_names, merged_ids=[*identity.merged_ids, *other.ids])


def _share_a_file(first: Iterable[str], second: Iterable[str]) -> bool:
    return not set(map(content_of, first)).isdisjoint(map(content_of, second))


def _is_nested(file: Path, folder: str, identity: Identity) -> bool:
    """Whether the file lies under the person's own name inside `folder`, as in old/Ada.jpg and old/Ada/1.jpg."""
    parts = [normalized(part) for part in (*file.parent.parts, file.stem)]
    return folder in parts[:-1] and identity.name in parts[len(parts) - parts[::-1].index(folder) :]
