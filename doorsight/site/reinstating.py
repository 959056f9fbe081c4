"""Giving someone who was removed their key back. Their face goes by the gate again."""

from dataclasses import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import did_you_mean
from doorsight.site.access.facts import set_removed
from doorsight.site.access.table import pending_edits, take_up_table
from doorsight.site.bundle import current_policy, issue
from doorsight.site.faces.gate import run_gate
from doorsight.site.faces.intake import add_missing_features
from doorsight.site.faces.known import KnownFaces
from doorsight.site.faces.reading import FaceReading
from doorsight.site.folder import entries_with_photos, has_photos, move_entries
from doorsight.site.merging import join_records, relearn_all
from doorsight.site.people import Person, called, member_called, person_with_id
from doorsight.site.store import Store
from doorsight.site.undo import ChangeResult


def reinstate(reading: FaceReading, typed: str) -> ChangeResult:
    store = reading.store
    person = _removed_person(store, typed)
    add_missing_features(reading)
    known = KnownFaces(reading)
    _refuse_if_enrolled_again(store, known, person)
    namesake = member_called(store, person.name)
    if namesake and not _has_only_photos_of(known, namesake, person):
        raise DoorsightError(f"Someone else is called {person.name} now; rename them first.")
    pending_edits(store)  # This raises if access.csv has a mistake, which might hide limits for the person.

    # The photos move first. Left in former/, they would make the next training remove the person again.
    notes = move_entries(store, entries_with_photos(store, person), replace(person, removed=False))
    with store.writing():
        if namesake:
            join_records(store, namesake, person)
        set_removed(store, person, False)
        run_gate(reading, only=person.id)
        notes += take_up_table(store, only=person).changes
    if person.id not in current_policy(store).keyholders and has_photos(store, person):
        relearn_all(reading, also=person.id)
    issue(store)

    policy = current_policy(store)
    keyholder = policy.keyholders.get(person.id)
    if keyholder is None:
        notes.append("They have no key until `doorsight train` finds a photo of them.")
    elif keyholder.suspended or keyholder.lapsed:
        notes.append(f"They can't enter yet: {policy.objection(person.id, '', None)}.")
    return ChangeResult("\n".join([f"Reinstated {person.name}.", *notes]))


def _removed_person(store: Store, typed: str) -> Person:
    by_id = person_with_id(store, typed)
    candidates = [by_id] if by_id else called(store, typed)
    removed = [person for person in candidates if person.removed]
    if not removed:
        names = {row["folded"]: row["name"] for row in store.rows("SELECT folded, name FROM people WHERE removed")}
        raise DoorsightError(f"{typed!r} is not among those who were removed; {did_you_mean(typed, names)}")
    if len(removed) > 1:
        ids = " or ".join(person.id for person in removed)
        raise DoorsightError(f"Several who were removed are called {typed!r}: give the id, {ids}, the latest first.")
    if store.value("SELECT 1 FROM erased WHERE id = ?", removed[0].id):
        raise DoorsightError("The erasure of that person is unfinished; erase them again.")
    return removed[0]


def _refuse_if_enrolled_again(store: Store, known: KnownFaces, person: Person) -> None:
    if person.id not in known.faces:
        return
    double = person_with_id(store, known.doubles([person.id])[0])
    if double and not double.removed:
        raise DoorsightError(
            f"{person.name} is not reinstated, as their face is now enrolled as {double.name}. "
            f"If they are two people, `doorsight pick` a photo of {double.name} first."
        )


def _has_only_photos_of(known: KnownFaces, namesake: Person, person: Person) -> bool:
    """New photos under a removed person's name start a namesake, who is held at the gate if the face is the same."""
    photos = known.photos.get(namesake.id, [])
    return bool(photos) and all(photo.doubt and photo.doubt.other == person.id for photo in photos)
