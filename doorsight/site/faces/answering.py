"""Answers about sightings. A yes gives a face a key, so it passes the gate like a photo."""

from collections.abc import Sequence

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.pixels import jpeg
from doorsight.edge.recognition.likeness import OTHER_FACE, SAME_FACE
from doorsight.site.faces.doubts import Doubt, portrait_among
from doorsight.site.faces.known import KnownFaces, Probe
from doorsight.site.faces.photos import doubt_of, known_or_new, put_photo
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.sightings import still_in
from doorsight.site.faces.verdicts import give_verdict, read_features
from doorsight.site.findings import Findings
from doorsight.site.folder import has_photos
from doorsight.site.people import Person, find, person_with_id
from doorsight.site.report.thumbnails import cut_out
from doorsight.site.report.wording import count
from doorsight.site.store import Outdated, Store
from doorsight.site.undo import ChangeResult, undoable
from doorsight.trainer.data.subject import mutual

ENROLLED_SIZE = 640  # the longest side of a photo that is cut from a sighting


def answers_mark(store: Store) -> str:
    return repr(store.value("SELECT coalesce(max(time), 0) FROM answers"))


def answer(
    reading: FaceReading,
    findings: Findings,
    typed: str | None,
    yes: Sequence[str],
    no: Sequence[str],
    ignore: Sequence[str],
    *,
    seen: str | None,
    sure: bool,
) -> ChangeResult:
    """`yes` and `no` are sightings that are and are not the person. With no person, those in `no` are dismissed."""
    store = reading.store
    with undoable(store) as undo:
        person = find(store, typed) if typed else None
        is_enrolled = person is not None and person.had_key and not person.removed
        if (typed or yes) and not is_enrolled:
            raise Outdated("That person is no longer enrolled; reload the page.")
        _check_current(store, findings, [*yes, *no, *ignore], seen)
        if person and yes and not sure:
            doubt = doubt_about_yes(reading, findings, person, yes)
            if doubt:
                return ChangeResult(f"Nothing is confirmed. {doubt.question}", doubt=doubt)
        give_verdict(store, _tracks(findings, ignore), "ignored")
        if person is None:
            give_verdict(store, _tracks(findings, no), "dismissed")
        else:
            give_verdict(store, _tracks(findings, yes), "yes", person.id)
            give_verdict(store, _tracks(findings, no), "no", person.id)

    if person and yes:
        return ChangeResult(f"Confirmed {_counted(findings, yes)} of {person.name}.", undo)
    if person is None or not no:
        return ChangeResult(f"Dismissed {_counted(findings, [*no, *ignore])}.", undo)
    text = f"Noted: not {person.name}."
    doubt = _doubt_about_no(reading, findings, person, no)
    if doubt:
        visits = count(len(doubt.faces), "other visit")
        text += f" The same face was learned as theirs from {visits}, and may now be refused."
        text += f" If it is {person.name}, undo this."
    return ChangeResult(text, undo, doubt)


def name_sightings(
    reading: FaceReading, findings: Findings, typed: str, sightings: Sequence[str], *, seen: str | None, sure: bool
) -> ChangeResult:
    """For someone who has a key, this is a yes. For anyone else, the first sighting that will do becomes a photo."""
    store = reading.store
    person = find(store, typed)
    if person and person.had_key and has_photos(store, person) and not person.removed:
        return answer(reading, findings, person.id, sightings, (), (), seen=seen, sure=sure)
    _check_current(store, findings, sightings, seen)
    spots = [
        findings.sightings[sighting] for sighting in sightings if still_in(sighting, findings.sightings[sighting].file)
    ]
    problem = DoorsightError("These files have moved or changed; retrain to find them again.")
    for _, face in cut_out(spots):
        try:
            return _enroll(reading, typed, jpeg(face, max_side=ENROLLED_SIZE), _tracks(findings, sightings))
        except DoorsightError as error:
            problem = error
    raise problem


def _enroll(reading: FaceReading, typed: str, photo: bytes, tracks: dict[str, int]) -> ChangeResult:
    """Add a photo that was cut from a sighting, and confirm the sightings in `tracks`."""
    store = reading.store
    with undoable(store) as undo:
        person = known_or_new(store, typed)
        file = put_photo(reading, person, photo, ".jpg", undo)
        doubt = doubt_of(reading, file)
        if doubt and doubt.kind == "several":
            raise DoorsightError(f"These pictures show several people; add a photo of {person.name} alone.")
        if doubt:  # The sightings are not confirmed, or a face that waits at the gate would get in through them.
            return ChangeResult(doubt.question, undo, doubt, file)
        give_verdict(store, tracks, "yes", person.id)
    return ChangeResult(f"Enrolled {person.name}.", undo, file=file)


def doubt_about_yes(
    reading: FaceReading, findings: Findings, person: Person, sightings: Sequence[str], known: KnownFaces | None = None
) -> Doubt | None:
    """A yes is doubted if the face is someone else's, or is plainly unlike this person."""
    feature = _mean_feature(reading, sightings)
    if feature is None or not reading.trusts_likeness:
        return None
    known = known or KnownFaces(reading)
    faces = {sighting: findings.sightings[sighting] for sighting in sightings}
    (rival_id,) = known.rivals([Probe(person.id, feature)])
    rival = person_with_id(reading.store, rival_id)
    if rival:
        return Doubt("taken", person, faces, portrait_among(known.photos[rival.id]), rival)
    # A face that the trainer asked about was shown beside the person's photo, so the operator has compared the two.
    questions = [question for question in findings.questions if question.person == person.name]
    was_asked = any(sighting in faces for question in questions for sighting in question.sightings)
    if not was_asked and known.likeness(person.id, feature) < OTHER_FACE:
        return Doubt("unlike", person, faces, portrait_among(known.photos[person.id]))
    return None


def _doubt_about_no(reading: FaceReading, findings: Findings, person: Person, refused: Sequence[str]) -> Doubt | None:
    """A "no" turns the door against every face like it. It may be a slip if more such visits were the person's."""
    answered = set(findings.whole_tracks(refused))
    learned = [sighting for trained in findings.people if trained.id == person.id for sighting in trained.learned]
    features = read_features(reading.store, reading.space, findings.one_per_track(set(learned) - answered))
    feature = _mean_feature(reading, refused)
    if feature is None or not features:
        return None
    scores = mutual(np.array(list(features.values())), feature, reading.prior.likeness)[:, 0]
    alike = [sighting for sighting, score in zip(features, scores, strict=True) if score >= SAME_FACE]
    if len(alike) <= len(findings.one_per_track(refused)):
        return None
    faces = {sighting: findings.sightings[sighting] for sighting in alike}
    return Doubt("refuses", person, faces, findings.sightings[refused[0]])


def _check_current(store: Store, findings: Findings, sightings: Sequence[str], seen: str | None) -> None:
    """Raises Outdated if the sightings are gone, or were answered for after the mark `seen` was taken."""
    if not sightings or not findings.sightings.keys() >= set(sightings):
        raise Outdated("Those sightings are no longer in the record of training; reload the page.")
    if seen is not None:
        answered_since = store.column("SELECT face FROM answers WHERE time > CAST(? AS REAL) + 1e-6", seen)
        if not set(answered_since).isdisjoint(findings.whole_tracks(sightings)):
            raise Outdated("That was answered elsewhere in the meantime; look again before you change it.")


def _mean_feature(reading: FaceReading, sightings: Sequence[str]) -> Floats | None:
    features = list(read_features(reading.store, reading.space, sightings).values())
    return unit_rows(np.mean(features, axis=0, keepdims=True)) if features else None


def _tracks(findings: Findings, sightings: Sequence[str]) -> dict[str, int]:
    return {sighting: findings.tracks[sighting] for sighting in findings.whole_tracks(sightings)}


def _counted(findings: Findings, sightings: Sequence[str]) -> str:
    return count(len(findings.one_per_track(sightings)), "sighting")
