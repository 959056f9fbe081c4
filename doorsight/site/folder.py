"""The people folder beside the record: whose each entry is, and moving entries when their person changes."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import private_folder
from doorsight.edge.text import folded, normalized
from doorsight.site.listing import entries_of, former_folder, name_of, photos_by_name, written_name
from doorsight.site.people import (
    Person,
    add_person,
    called,
    find,
    member_called,
    names_of,
    person_with_id,
    unknown_name,
)
from doorsight.site.store import Store
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.spot import content_of


class PeopleFolder:
    """The folder as it is at one moment. It is listed only when that is needed."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """Each entry's photos, by its folded name."""
        return {folded(name): files for name, files in photos_by_name(self._store.people_folder).items()}

    def has(self, name: str) -> bool:
        return folded(name) in self.files

    def owner(self, name: str) -> Person | None:
        """Whose the entry of this name is; None for a newcomer's."""
        contents = {}
        for file in self.files.get(folded(name), ()):
            with suppress(OSError):
                contents[content_of(file_digest(file))] = file
        return owner_of_entry(self._store, name, contents, self.files.keys())


def owner_of_entry(store: Store, name: str, contents: dict[str, Path], present: Iterable[str]) -> Person | None:
    """A person is known by their photos first, and by their name second. None stands for a newcomer.

    `contents` are the entry's photos, and `present` the folded names of all entries.
    """
    holders = holders_of(store, contents)
    # Someone who has these photos, and has or had this name, is the owner. A member comes before someone removed.
    for holder in sorted(holders, key=lambda person: (person.removed, folded(person.name) != folded(name))):
        if folded(name) in map(folded, names_of(store, holder)):
            return holder
    member = member_called(store, name)
    if len(holders) == 1 and _was_renamed(store, holders[0], contents.values(), present):
        is_name_free = member is None or (member.had_key and not has_photos(store, member))
        if is_name_free:
            return holders[0]
    return member


def holders_of(store: Store, contents: Iterable[str]) -> list[Person]:
    """Those for whom any of these photos was accepted. Whoever has the most of them comes first."""
    query = "SELECT person FROM photos WHERE content = ? AND state = 'accepted'"
    counts = Counter(person_id for content in contents for person_id in store.column(query, content))
    return list(filter(None, (person_with_id(store, person_id) for person_id, _ in counts.most_common())))


def has_photos(store: Store, person: Person) -> bool:
    return bool(store.value("SELECT 1 FROM photos WHERE person = ? AND file IS NOT NULL", person.id))


def person_named(store: Store, typed: str) -> Person:
    """Whom the operator means, by a name or an id. Someone who is only in the folder so far enters the record."""
    person = find(store, typed)
    if person and (not person.removed or person.id == typed):
        return person
    folder = PeopleFolder(store)
    if folder.has(typed):
        name = name_of(entries_of(store.people_folder, typed)[0])
        return folder.owner(typed) or add_person(store, name)
    if person is None:
        raise unknown_name(store, typed)
    return person


def entries_with_photos(store: Store, person: Person) -> list[Path]:
    """The files and folders, directly in the people folder or in former/, that are this person's."""
    folder = store.people_folder
    if not folder.is_dir():
        return []
    former = former_folder(folder)
    entries = set()
    for stored in store.column("SELECT file FROM photos WHERE person = ? AND file IS NOT NULL", person.id):
        file = folder / os.fsdecode(stored)
        parent = former if file.is_relative_to(former) else folder
        entries.add(parent / file.relative_to(parent).parts[0])
    # What lies under their name is theirs too, unless it may be a namesake's.
    has_namesake = len(called(store, person.name)) > 1
    if not person.removed or not has_namesake:
        entries.update(entries_of(folder, person.name))
    if person.removed and not has_namesake:
        entries.update(entries_of(former, person.name))
    return sorted(filter(os.path.lexists, entries))


def move_entries(store: Store, entries: list[Path], person: Person) -> list[str]:
    """Put entries where this person's belong. The record does not depend on it, so a failure gives only a note."""
    folder = store.people_folder
    try:
        with store.locked(patience=0):
            store.refuse_to_reach_the_original(entries)
            for entry in sorted(entries, key=Path.is_file):
                target = private_folder(former_folder(folder)) if person.removed else folder
                place = _place_for(entry, target, person)
                if place != entry:
                    _move(entry, place)
                    _note_move(store, entry.relative_to(folder), place.relative_to(folder))
    except (DoorsightError, OSError) as error:
        return [f"Their photos stay where they were, which changes no one's access. {error}"]
    return []


def free_path(path: Path) -> Path:
    """This path, or if something lies there, one beside it whose name begins with a number."""
    numbered = (path.with_name(f"{number} {path.name}") for number in count(2))
    return next(place for place in chain([path], numbered) if not os.path.lexists(place))


def _was_renamed(store: Store, holder: Person, files: Iterable[Path], present: Iterable[str]) -> bool:
    """Whether their entry is gone, and their photos are not just filed away under their name, as in old/Ada.jpg."""
    if holder.removed or folded(holder.name) in present:
        return False
    folder = store.people_folder
    inner_names = {part for file in files for part in file.relative_to(folder).with_suffix("").parts[1:]}
    return holder.name not in map(normalized, inner_names)


def _place_for(entry: Path, target: Path, person: Person) -> Path:
    """Where in the folder `target` an entry is to lie, under the person's name."""
    ending = entry.name.removeprefix(written_name(entry))
    if person.removed:  # In former/, a namesake's entry is never joined: this one gets a number.
        names = chain([person.name], (f"{person.name} ({number})" for number in count(2)))
        free_name = next(name for name in names if entries_of(target, name) in ([], [entry]))
        return target / (free_name + ending)
    place = target / (person.name + ending)
    is_taken = os.path.lexists(place) and not place.samefile(entry)
    if not is_taken and (entry.is_dir() or ending):
        return place
    if (target / person.name).is_symlink():
        raise DoorsightError(f"{target / person.name} is a link, and doorsight puts nothing there.")
    return free_path(private_folder(target / person.name) / entry.name)


def _move(path: Path, place: Path) -> None:
    """Move a file or a folder. A relative link among what is moved is rewritten, so that it leads where it did."""
    inside = [path] if path.is_symlink() or path.is_file() else list(path.rglob("*"))
    links = {link.relative_to(path): link.resolve() for link in inside if link.is_symlink()}
    moving = path.parent.resolve() / path.name
    path.rename(place)
    for within, target in links.items():
        if (place / within).resolve() != target and not target.is_relative_to(moving):
            (place / within).unlink()
            (place / within).symlink_to(target)


def _note_move(store: Store, old: Path, new: Path) -> None:
    start = os.fsencode(old.as_posix())
    with store.writing():
        query = "SELECT rowid, file FROM photos WHERE substr(file, 1, ?) = ?"
        for row_id, stored in store.rows(query, len(start), start):
            file = Path(os.fsdecode(stored))
            if file.is_relative_to(old):
                moved = new / file.relative_to(old)
                store.execute("UPDATE photos SET file = ? WHERE rowid = ?", os.fsencode(moved.as_posix()), row_id)
