"""The gate that every new face passes, wherever it comes from.

The face is compared with its person's earlier faces, and with everyone else's, also with those of the removed and the
suspended. It is then accepted for good, or it waits with a question.
"""

import msgspec

from doorsight.edge.recognition.likeness import SAME_FACE
from doorsight.site.faces.known import KnownFaces, Probe
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.stored import DoubtKind, StoredDoubt, StoredPhoto, keep_shots
from doorsight.site.store import Store
from doorsight.trainer.data.spot import content_of
from doorsight.trainer.data.subject import Candidate, Choice, choose, mean_feature, people_shown

# An erasure leaves no features to compare with. So it marks, as ignored, the faces that may be the erased person's.
MAYBE_ERASED = "SELECT face FROM answers WHERE verdict = 'ignored' EXCEPT SELECT face FROM photos WHERE vouched"


def run_gate(reading: FaceReading, only: str | None = None) -> list[str]:
    """Judge every photo that waits, or those of one person. Returns notes on faces that were accepted all the same."""
    store = reading.store
    with store.writing():
        known = KnownFaces(reading)
        people = [person for person, photos in known.photos.items() if only in (None, person) and _waiting(photos)]
        choices = {person: _choose_faces(reading, known, person) for person in people}
        batches = _batches(known, choices)
        rivals = known.rivals([Probe.of(person, faces) for person, faces in batches])
        maybe_erased = set(store.column(MAYBE_ERASED))

        for (person, faces), rival in zip(batches, rivals, strict=True):
            for face in faces:
                if rival:
                    _hold(store, person, "taken", [face], rival)
                elif face.id in maybe_erased:
                    _hold(store, person, "erased", [face])
                else:
                    _accept(reading, known, person, face)
        for person, choice in choices.items():
            for faces in choice.groups:
                _hold(store, person, "several", faces)
            for face in choice.unlike:
                _hold(store, person, "unlike", [face])
    return [note for choice in choices.values() for note in choice.notes]


def _waiting(photos: list[StoredPhoto]) -> list[StoredPhoto]:
    return [photo for photo in photos if not photo.is_accepted and photo.shots]


def _choose_faces(reading: FaceReading, known: KnownFaces, person: str) -> Choice:
    """Which face in each of a person's waiting photos is theirs, judging by their own photos alone."""
    likeness = reading.prior.likeness
    waiting = _waiting(known.photos[person])
    vouched_faces = [photo.face for photo in waiting if photo.vouched and photo.face]
    faces_by_photo = [people_shown(photo.reading, likeness) for photo in waiting if not photo.vouched]
    earlier_faces = known.faces.get(person, [])
    accepted = [photo for photo in known.photos[person] if photo.is_accepted]
    has_photo = any(photo.file for photo in accepted)

    if accepted and not earlier_faces and not vouched_faces:
        # The person has had a face, and its features are lost. With nothing to compare with, every new face waits.
        groups = [faces for faces in faces_by_photo if len(faces) > 1]
        singles = [faces[0] for faces in faces_by_photo if len(faces) == 1]
        return Choice(groups=groups, unlike=singles)

    # Once all of a person's photos are gone, a face that the operator has vouched for overrules them.
    references = vouched_faces if vouched_faces and not has_photo else earlier_faces + vouched_faces
    # A face that would take the place of all the earlier ones must resemble them, even by pixel features.
    would_take_over = bool(accepted) and not has_photo and not vouched_faces
    choice = choose(faces_by_photo, references, likeness, trust_likeness=reading.trusts_likeness or would_take_over)
    choice.chosen = vouched_faces + choice.chosen
    return choice


def _batches(known: KnownFaces, choices: dict[str, Choice]) -> list[tuple[str, list[Candidate]]]:
    """The faces that are judged together, each batch with its person.

    A member's new faces are judged one by one. A newcomer's are judged as one, or a second photo of a banned person
    might be accepted while the first is held.
    """
    batches = []
    for person, choice in choices.items():
        if person in known.faces:
            batches += [(person, [face]) for face in choice.chosen]
        elif choice.chosen:
            batches.append((person, choice.chosen))
    return batches


def _hold(store: Store, person: str, kind: DoubtKind, faces: list[Candidate], rival: str | None = None) -> None:
    doubt = StoredDoubt(kind, [face.id for face in faces], rival)
    statement = "UPDATE photos SET doubt = ? WHERE (person, content) = (?, ?)"
    store.execute(statement, msgspec.json.encode(doubt).decode(), person, content_of(faces[0].digest))


def _accept(reading: FaceReading, known: KnownFaces, person: str, face: Candidate) -> None:
    store = reading.store
    if _replaces_another_face(known, person, face):
        # Nothing that was learned of the face before may go on opening the door under this name.
        store.execute("DELETE FROM photos WHERE person = ? AND file IS NULL", person)
        store.execute("DELETE FROM answers WHERE person = ?", person)
    content = content_of(face.digest)
    statement = "UPDATE photos SET state = 'accepted', face = ?, doubt = NULL WHERE (person, content) = (?, ?)"
    store.execute(statement, face.id, person, content)
    keep_shots(store, person, content, reading.space, face.shots)  # A bystander's features are not kept.


def _replaces_another_face(known: KnownFaces, person: str, face: Candidate) -> bool:
    """Whether all of the person's earlier photos are gone, and this face is not clearly the one that they showed."""
    earlier_photos = [photo for photo in known.photos[person] if photo.is_accepted]
    if not earlier_photos or any(photo.file for photo in earlier_photos):
        return False
    is_same_face = person in known.faces and known.likeness(person, mean_feature([face])) >= SAME_FACE
    return not is_same_face
