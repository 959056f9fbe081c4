"""Renaming and removing people. Unless two are merged, neither needs a training, photos or models."""

from dataclasses import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress
from doorsight.site.access.facts import set_removed
from doorsight.site.bundle import issue
from doorsight.site.changes import log_change
from doorsight.site.folder import PeopleFolder, entries_with_photos, has_photos, move_entries, person_named
from doorsight.site.listing import FORMER, usable_name
from doorsight.site.people import Person, member_called, set_name
from doorsight.site.store import Store
from doorsight.site.undo import ChangeResult


def rename(
    store: Store, old: str, new: str, *, same_person: bool = False, progress: Progress | None = None
) -> ChangeResult:
    """A name that someone else has means a merger. If that person has left, it is free, and passes nothing on."""
    name = usable_name(new)
    with store.writing():
        person = person_named(store, old)
        other = None if person.removed else _name_holder(store, person, name)
    if name == person.name:
        raise DoorsightError(f"{name} has that name already; give another.")
    if other and (merger := _merge(store, person, other, same_person, progress)):
        return merger
    renamed = replace(person, name=name)
    with store.writing():
        entries = entries_with_photos(store, person)
        if other:
            set_removed(store, other, True, "their photos had gone, and their name passed on")
        set_name(store, person, name)
        log_change(store, "renamed", renamed, was=person.name)
    notes = move_entries(store, entries, renamed)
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


def _merge(store: Store, old: Person, new: Person, same_person: bool, progress: Progress | None) -> ChangeResult | None:
    """None if `new` is another face, whose photos have gone."""
    # Only a merger needs the libraries of training.
    from doorsight.site import merging
    from doorsight.site.faces.reading import reading_faces

    with store.locked(), reading_faces(store, progress=progress) as reading:
        if same_person or merging.are_one_face(reading, old, new):
            return merging.merge(reading, old, new)
    if new.had_key and not PeopleFolder(store).has(new.name) and not has_photos(store, new):
        return None
    raise merging.Unlike(
        f"{new.name} exists, and does not clearly have the face of {old.name}; add --same-person to merge."
    )
