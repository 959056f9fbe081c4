"""Merging two names of one person. A merger may give a face a key, so it goes by the gate."""

import time

from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.likeness import SAME_FACE
from doorsight.site.access.facts import set_rules, set_suspended
from doorsight.site.access.rules import describe
from doorsight.site.bundle import bundle_names, issue
from doorsight.site.changes import log_change
from doorsight.site.faces.gate import run_gate
from doorsight.site.faces.intake import add_missing_features
from doorsight.site.faces.known import KnownFaces
from doorsight.site.faces.reading import FaceReading, reading_faces
from doorsight.site.folder import entries_with_photos, move_entries
from doorsight.site.learning import relearn
from doorsight.site.people import Person, add_former_name
from doorsight.site.store import Store
from doorsight.site.undo import ChangeResult
from doorsight.trainer.data.subject import Candidate, candidates_in, mean_feature, mutual

TABLES_WITH_A_PERSON = (
    "photos",
    "photo_features",
    "answers",
    "trained",
    "former_names",
    "merged_ids",
    "changes",
    "table_rows",
    "table_entries",
)

# "This is not Ada, but Ada (2)" leaves a no and a yes for one sighting. Once the two are one, only the yes counts.
DROP_OVERRULED_ANSWERS = """DELETE FROM answers WHERE verdict = 'no' AND person IN (?1, ?2)
AND face IN (SELECT face FROM answers WHERE verdict = 'yes' AND person IN (?1, ?2))"""


def are_one_face(reading: FaceReading, first: Person, second: Person) -> bool:
    add_missing_features(reading)
    known = KnownFaces(reading)
    first_faces = known.faces.get(first.id) or _taken_faces(known, first)
    second_faces = known.faces.get(second.id) or _taken_faces(known, second)
    if not first_faces or not second_faces:
        return False
    likeness = mutual(mean_feature(first_faces), mean_feature(second_faces), reading.prior.likeness)
    return bool(likeness.item() >= SAME_FACE)


def merge(reading: FaceReading, old: Person, new: Person) -> ChangeResult:
    """`old` becomes part of `new`."""
    store = reading.store
    if old.number and new.number and not (old.lapsed or new.lapsed):
        raise DoorsightError(f"The roster has {old.name} and {new.name} under two numbers; merge them there first.")
    add_missing_features(reading)
    with store.writing():
        entries = entries_with_photos(store, old)
        known = KnownFaces(reading)
        # A face that waited only because the other of the two has it is now vouched for.
        for person in (old, new):
            for face in _taken_faces(known, person, rivals=(old.id, new.id)):
                statement = "UPDATE photos SET face = ?, vouched = 1 WHERE (person, content) = (?, ?)"
                store.execute(statement, face.id, person.id, face.digest)
        notes = join_records(store, old, new)
        log_change(store, "merged", new, was=old.name)
        run_gate(reading, only=new.id)
    notes += move_entries(store, entries, new)
    relearn_all(reading)
    return ChangeResult("\n".join([f"Merged {old.name} into {new.name}.", *notes]))


def join_records(store: Store, old: Person, new: Person) -> list[str]:
    """Give `new` all that the record has of `old`, and delete `old`. Returns notes on how their access has changed."""
    notes = _join_access(store, old, new)
    _join_membership(store, old, new)
    _join_rows(store, old, new)
    return notes


def relearn_all(reading: FaceReading, also: str | None = None) -> None:
    """Learn each bundle anew for those who are in it, and for the person with the id `also`."""
    store = reading.store
    for bundle in bundle_names(store):
        with reading_faces(store, bundle, progress=reading.progress) as bundle_reading:
            add_missing_features(bundle_reading)
            relearn(bundle_reading, also=also)
    issue(store)


def _taken_faces(known: KnownFaces, person: Person, rivals: tuple[str, ...] | None = None) -> list[Candidate]:
    """The person's faces that wait only because someone else has them: one of `rivals`, or with None anyone."""
    faces = []
    for photo in known.photos.get(person.id, []):
        doubt = photo.doubt
        if doubt and doubt.kind == "taken" and (rivals is None or doubt.other in rivals):
            faces += [face for face in candidates_in(photo.reading) if face.id in doubt.faces]
    return faces


def _join_access(store: Store, old: Person, new: Person) -> list[str]:
    """A suspension of either holds, and so do the rules of both."""
    notes = []
    if old.suspended and not new.suspended:
        set_suspended(store, new, True, f"as {old.name} was")
        notes.append(f"{new.name} is suspended, as {old.name} was.")
    rules = tuple(dict.fromkeys(new.rules + old.rules))
    if rules != new.rules:
        set_rules(store, new, rules)
    if set(old.rules) != set(new.rules):
        notes.append(f"{new.name} now has the rows of both names, and no other access: {describe(rules)}. Check them.")
    store.execute("UPDATE people SET had_key = had_key OR ? WHERE id = ?", old.had_key, new.id)
    return notes


def _join_membership(store: Store, old: Person, new: Person) -> None:
    """The membership of `old` passes on if `new` has none, or if it is in good standing and that of `new` is not."""
    has_membership = old.number or old.lapsed  # Someone whose number has passed to another is lapsed without one.
    is_better = new.lapsed and not old.lapsed
    if has_membership and (not new.number or is_better):
        store.execute("UPDATE people SET number = NULL WHERE id = ?", old.id)
        paid_until = old.paid_until.isoformat() if old.paid_until else None
        statement = "UPDATE people SET number = ?, card = coalesce(?, card), paid_until = ?, lapsed = ? WHERE id = ?"
        store.execute(statement, old.number, old.card, paid_until, old.lapsed, new.id)
    store.execute("UPDATE people SET card = coalesce(card, ?) WHERE id = ?", old.card, new.id)


def _join_rows(store: Store, old: Person, new: Person) -> None:
    """Where both have a row about the same thing, that of `new` stays."""
    store.execute(DROP_OVERRULED_ANSWERS, old.id, new.id)
    for table in TABLES_WITH_A_PERSON:
        store.execute(f"UPDATE OR IGNORE {table} SET person = ? WHERE person = ?", new.id, old.id)
    for first, second in store.rows("SELECT first, second FROM told_apart WHERE ? IN (first, second)", old.id):
        look_alike = second if first == old.id else first
        store.execute("INSERT OR IGNORE INTO told_apart VALUES (?, ?)", *sorted([new.id, look_alike]))
    store.execute("DELETE FROM people WHERE id = ?", old.id)
    store.execute("INSERT INTO merged_ids VALUES (?, ?)", old.id, new.id)
    if old.name != new.name:
        add_former_name(store, new.id, old.name, time.time())
