"""Renaming and removing people. Unless two are merged, neither needs a training, photos or models."""

from dataclasses import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress
from doorsight.site.access.facts import give_name, set_removed
from doorsight.site.bundle import issue
from doorsight.site.folder import PeopleFolder, entries_with_photos, has_photos, move_entries, person_named
from doorsight.site.listing import FORMER, usable_name
from doorsight.site.people import Person, member_called
from doorsight.site.store import Store
from doorsight.site.undo import ChangeResult


def rename(
    store: Store, old: str, new: str, *, same_person: bool = False, progress: Progress | None = None
) -> ChangeResult:
    """Giving someone another member's name merges the two, unless that member is another face and has left."""
    name = usable_name(new)
    with store.writing():
        person = person_named(store, old)
        namesake = None if person.removed else _name_holder(store, person, name)
    if name == person.name:
        raise DoorsightError(f"{name} has that name already; give another.")
    if namesake:
        merger = _merge_if_one_face(store, person, namesake, same_person, progress)
        if merger:
            return merger
        if not _has_left(store, namesake):
            raise DoorsightError(
                f"{namesake.name} exists, and does not clearly have the face of {person.name}; "
                "add --same-person to merge."
            )
    with store.writing():
        entries = entries_with_photos(store, person)
        give_name(store, person, name, namesake)
    notes = move_entries(store, entries, replace(person, name=name))
    issue(store)
    return ChangeResult("\n".join([f"Renamed {person.name} to {name}.", *notes]))


def remove(store: Store, typed: str) -> ChangeResult:
    with store.writing():
        person = person_named(store, typed)
        entries = entries_with_photos(store, person)
        if not person.removed:
            set_removed(store, person, True)
    notes = move_entries(store, entries, replace(person, removed=True))
    issue(store)
    kept = f", whose photos are kept in {store.people_folder / FORMER}" if entries and not notes else ""
    return ChangeResult("\n".join([f"Removed {person.name}{kept}.", *notes]))


def _name_holder(store: Store, person: Person, name: str) -> Person | None:
    """Whoever else has this name. It may be a newcomer who is only in the folder."""
    other = member_called(store, name)
    if other is None and PeopleFolder(store).has(name):
        other = person_named(store, name)
    return other if other and other.id != person.id and not other.removed else None


def _merge_if_one_face(
    store: Store, old: Person, new: Person, same_person: bool, progress: Progress | None
) -> ChangeResult | None:
    # Only a merger needs the libraries of training, which are slow to import.
    from doorsight.site.faces.reading import reading_faces
    from doorsight.site.merging import are_one_face, merge

    with store.locked(), reading_faces(store, progress=progress) as reading:
        if same_person or are_one_face(reading, old, new):
            return merge(reading, old, new)
    return None


def _has_left(store: Store, person: Person) -> bool:
    """Whether they once had a key, and no photo of them is left."""
    return person.had_key and not PeopleFolder(store).has(person.name) and not has_photos(store, person)
