"""Merging two names, and reinstating someone. Both may give a face a key, so both go by the gate."""

import time
from dataclasses import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import did_you_mean
from doorsight.site.access.facts import set_removed, set_rules, set_suspended
from doorsight.site.access.rules import describe as describe_rules
from doorsight.site.access.table import pending_edits, take_up_table
from doorsight.site.bundle import bundle_names, current_policy, issue
from doorsight.site.changes import log_change
from doorsight.site.faces.gate import KnownFaces, run_gate
from doorsight.site.faces.intake import describe_known_photos, read_folder
from doorsight.site.faces.reading import FaceReading, reading_faces
from doorsight.site.faces.stored import StoredPhoto
from doorsight.site.folder import entries_with_photos, has_photos, move_entries
from doorsight.site.learning import relearn
from doorsight.site.people import Person, add_former_name, called, member_called, person_with_id
from doorsight.site.store import Store
from doorsight.site.undo import ChangeResult
from doorsight.trainer.data.subject import SAME, Candidate, candidates_in, mean_feature, mutual

NOT_DESCRIBED = """SELECT 1 FROM photos
WHERE file IS NOT NULL AND content NOT IN (SELECT content FROM photo_features WHERE space = ?)"""


class Unlike(DoorsightError):
    """Two names are to be merged, and their faces are not clearly one."""


def are_one_face(reading: FaceReading, first: Person, second: Person) -> bool:
    describe(reading)
    known = KnownFaces(reading)
    faces = [known.faces.get(each.id) or _waiting_faces(known.photos.get(each.id, [])) for each in (first, second)]
    if not all(faces):
        return False
    return bool(mutual(mean_feature(faces[0]), mean_feature(faces[1]), reading.prior.likeness).item() >= SAME)


def merge(reading: FaceReading, old: Person, new: Person) -> ChangeResult:
    """`old` becomes part of `new`. A suspension or a lapse of either holds for both."""
    store = reading.store
    if old.number and new.number and not (old.lapsed or new.lapsed):
        raise DoorsightError(f"The roster has {old.name} and {new.name} under two numbers; merge them there first.")
    describe(reading)
    with store.writing():
        entries = entries_with_photos(store, old)
        known = KnownFaces(reading)
        for person in (old, new):
            for face in _waiting_faces(known.photos.get(person.id, []), taken_by=(old.id, new.id)):
                statement = "UPDATE photos SET face = ?, vouched = 1 WHERE (person, content) = (?, ?)"
                store.execute(statement, face.id, person.id, face.digest)
        lines = _join_facts(store, old, new)
        _join_rows(store, old, new)
        log_change(store, "merged", new, was=old.name)
        run_gate(reading, only=new.id)
    lines += move_entries(store, entries, new)
    _relearn_all(store, reading)
    return ChangeResult("\n".join([f"Merged {old.name} into {new.name}.", *lines]))


def reinstate(reading: FaceReading, typed: str) -> ChangeResult:
    store = reading.store
    person = _removed_person(store, typed)
    describe(reading)
    namesake = _check_reinstatement(reading, person)
    pending_edits(store)  # A mistake in the table may hide limits for them, so it stops this before any file moves.
    # The photos move first. In former/, they would have the next training remove the person again.
    lines = move_entries(store, entries_with_photos(store, person), replace(person, removed=False))
    with store.writing():
        if namesake:
            _join_facts(store, namesake, person)
            _join_rows(store, namesake, person)
        set_removed(store, person, False)
        run_gate(reading, only=person.id)
        lines += take_up_table(store, only=person).changes
    if person.id not in current_policy(store).keyholders and has_photos(store, person):
        _relearn_all(store, reading, also=person.id)
    issue(store)
    policy = current_policy(store)
    keyholder = policy.keyholders.get(person.id)
    if keyholder is None:
        lines.append("They have no key until `doorsight train` finds a photo of them.")
    elif keyholder.suspended or keyholder.lapsed:
        lines.append(f"They can't enter yet: {policy.objection(person.id, '', None)}.")
    return ChangeResult("\n".join([f"Reinstated {person.name}.", *lines]))


def _check_reinstatement(reading: FaceReading, person: Person) -> Person | None:
    """Returns the namesake who is only new photos of this person, which were held back, if there is one."""
    store = reading.store
    known = KnownFaces(reading)
    double_id = known.doubles([person.id])[0] if person.id in known.faces else None
    double = person_with_id(store, double_id or "")
    if double and not double.removed:
        raise DoorsightError(
            f"{person.name} is not reinstated, as their face is now enrolled as {double.name}. "
            f"If they are two people, `doorsight pick` a photo of {double.name} first."
        )
    namesake = member_called(store, person.name)
    if namesake is None:
        return None
    photos = known.photos.get(namesake.id, [])
    if not photos or not all(photo.doubt and photo.doubt.other == person.id for photo in photos):
        raise DoorsightError(f"Someone else is called {person.name} now; rename them first.")
    return namesake


def _removed_person(store: Store, typed: str) -> Person:
    by_id = person_with_id(store, typed)
    removed = [person for person in ([by_id] if by_id else called(store, typed)) if person.removed]
    if not removed:
        known = {row["folded"]: row["name"] for row in store.rows("SELECT folded, name FROM people WHERE removed")}
        raise DoorsightError(f"{typed!r} is not among those who were removed; {did_you_mean(typed, known)}")
    if len(removed) > 1:
        ids = " or ".join(person.id for person in removed)
        raise DoorsightError(f"Several who were removed are called {typed!r}: give the id, {ids}, the latest first.")
    if store.value("SELECT 1 FROM erased WHERE id = ?", removed[0].id):
        raise DoorsightError("The erasure of that person is unfinished; erase them again.")
    return removed[0]


def describe(reading: FaceReading) -> None:
    """A site that was migrated has no features until its photos are read once."""
    if reading.store.value(NOT_DESCRIBED, reading.space):
        describe_known_photos(reading, read_folder(reading))


def _relearn_all(store: Store, reading: FaceReading, also: str | None = None) -> None:
    for bundle in bundle_names(store):
        with reading_faces(store, bundle, progress=reading.progress) as own:
            describe(own)
            relearn(own, also=also)
    issue(store)


def _waiting_faces(photos: list[StoredPhoto], taken_by: tuple[str, ...] = ()) -> list[Candidate]:
    """The faces that wait only because someone else has them."""
    return [
        face
        for photo in photos
        if photo.doubt and photo.doubt.kind == "taken" and (not taken_by or photo.doubt.other in taken_by)
        for face in candidates_in(photo.reading)
        if face.id in photo.doubt.faces
    ]


def _join_facts(store: Store, old: Person, new: Person) -> list[str]:
    lines = []
    if old.suspended and not new.suspended:
        set_suspended(store, new, True, f"as {old.name} was")
        lines.append(f"{new.name} is suspended, as {old.name} was.")
    rules = tuple(dict.fromkeys(new.rules + old.rules))
    if rules != new.rules:
        set_rules(store, new, rules)
    if rules and set(old.rules) != set(new.rules):
        lines.append(
            f"{new.name} now has the rows of both names, and no other access: {describe_rules(rules)}. Check them."
        )
    if old.number and (not new.number or (new.lapsed and not old.lapsed)):
        store.execute("UPDATE people SET number = NULL WHERE id = ?", old.id)
        statement = "UPDATE people SET number = ?, card = coalesce(?, card), paid_until = ?, lapsed = ? WHERE id = ?"
        store.execute(statement, old.number, old.card, old.paid_until and str(old.paid_until), old.lapsed, new.id)
    store.execute("UPDATE people SET had_key = had_key OR ? WHERE id = ?", old.had_key, new.id)
    store.execute("UPDATE people SET card = coalesce(card, ?) WHERE id = ?", old.card, new.id)
    return lines


def _join_rows(store: Store, old: Person, new: Person) -> None:
    """What both have stays as `new` has it, but for a yes, which overrules "not Ada, but Ada (2)"."""
    store.execute(
        "DELETE FROM answers WHERE verdict = 'no' AND person IN (?, ?) "
        "AND face IN (SELECT face FROM answers WHERE verdict = 'yes' AND person IN (?, ?))",
        *(old.id, new.id) * 2,
    )
    tables = ("photos", "photo_features", "answers", "trained", "former_names", "merged_ids", "changes", "table_rows")
    for table in (*tables, "table_entries"):
        store.execute(f"UPDATE OR IGNORE {table} SET person = ? WHERE person = ?", new.id, old.id)
    for pair in store.rows("SELECT first, second FROM told_apart WHERE ? IN (first, second)", old.id):
        moved = sorted(new.id if each == old.id else each for each in pair)
        store.execute("INSERT OR IGNORE INTO told_apart VALUES (?, ?)", *moved)
    store.execute("DELETE FROM people WHERE id = ?", old.id)
    store.execute("INSERT INTO merged_ids VALUES (?, ?)", old.id, new.id)
    if old.name != new.name:
        add_former_name(store, new.id, old.name, time.time())
