"""Renaming and removing people. Neither needs a training, photos or models, and neither waits for another job."""

from dataclasses import replace

from doorsight.edge.errors import DoorsightError
from doorsight.site.access.facts import set_removed
from doorsight.site.bundle import issue
from doorsight.site.changes import log_change
from doorsight.site.folder import PeopleFolder, entries_with_photos, has_photos, move_entries, person_named
from doorsight.site.listing import FORMER, usable_name
from doorsight.site.people import Person, member_called, set_name
from doorsight.site.store import Store
from doorsight.site.undo import ChangeResult


def name_holder(store: Store, person: Person, name: str) -> Person | None:
    """Whoever else has this name, so that taking it means a merger. It may be a newcomer who is only in the folder."""
    other = member_called(store, name)
    if other is None and PeopleFolder(store).has(name):
        other = person_named(store, name)
    return other if other and other.id != person.id and not other.removed else None


def has_left(store: Store, person: Person) -> bool:
    """Whether they had a key, and their photos were deleted."""
    return person.had_key and not has_photos(store, person) and not PeopleFolder(store).has(person.name)


def rename(store: Store, person: Person, typed: str) -> ChangeResult:
    """A plain change of name. If someone who has left still holds it, they are removed, and pass nothing on."""
    name = usable_name(typed)
    if name == person.name:
        raise DoorsightError(f"{name} has that name already; give another.")
    with store.writing():
        entries = entries_with_photos(store, person)
        if namesake := None if person.removed else name_holder(store, person, name):
            if not has_left(store, namesake):
                raise DoorsightError(f"Someone else is called {name} by now; look again.")
            set_removed(store, namesake, True, "their photos had gone, and their name passed on")
        set_name(store, person, name)
        renamed = replace(person, name=name)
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
