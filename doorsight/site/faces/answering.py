"""Answers about sightings. A yes gives a face a key, so it passes the gate like a photo."""

from collections.abc import Sequence

import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.pixels import jpeg
from doorsight.site.faces.doubts import Doubt, portrait_among
from doorsight.site.faces.gate import KnownFaces, Probe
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
from doorsight.trainer.data.subject import PLAINLY_OTHER, SAME, mutual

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
    store = reading.store
    with undoable(store) as undo:
        person = find(store, typed) if typed else None
        if (typed or yes) and (person is None or person.removed or not person.had_key):
            raise Outdated("That person is no longer enrolled; reload the page.")
        _check_current(store, findings, [*yes, *no, *ignore], seen)
        if person and yes and not sure and (doubt := doubt_about_yes(reading, findings, person, yes)):
            return ChangeResult(f"Nothing is confirmed. {doubt.question}", doubt=doubt)
        person_id = person.id if person else None
        give_verdict(store, _tracks(findings, ignore), "ignored")
        give_verdict(store, _tracks(findings, yes), "yes", person_id)
        give_verdict(store, _tracks(findings, no), "no" if person else "dismissed", person_id)
    if person and yes:
        return ChangeResult(f"Confirmed {_counted(findings, yes)} of {person.name}.", undo)
    if not (person and no):
        return ChangeResult(f"Dismissed {_counted(findings, [*no, *ignore])}.", undo)
    if doubt := _doubt_about_no(reading, findings, person, no):
        others = count(len(doubt.faces), "other visit")
        text = f"Noted: not {person.name}. The same face was learned as theirs from {others}, and may now be refused."
        return ChangeResult(f"{text} If it is {person.name}, undo this.", undo, doubt)
    return ChangeResult(f"Noted: not {person.name}.", undo)


def name_sightings(
    reading: FaceReading, findings: Findings, typed: str, sightings: Sequence[str], *, seen: str | None, sure: bool
) -> ChangeResult:
    store = reading.store
    person = find(store, typed)
    if person and person.had_key and has_photos(store, person) and not person.removed:
        return answer(reading, findings, person.id, sightings, (), (), seen=seen, sure=sure)
    _check_current(store, findings, sightings, seen)
    problem = DoorsightError("These files have moved or changed; retrain to find them again.")
    spots = [findings.sightings[each] for each in sightings if still_in(each, findings.sightings[each].file)]
    for _, face in cut_out(spots):
        try:
            with undoable(store) as undo:
                person = known_or_new(store, typed)
                file = put_photo(reading, person, jpeg(face, max_side=ENROLLED_SIZE), ".jpg", undo)
                doubt = doubt_of(reading, file)
                if doubt and doubt.kind == "several":
                    raise DoorsightError(f"These pictures show several people; add a photo of {person.name} alone.")
                if doubt is None:  # A face that waits at the gate must not get in as a sighting.
                    give_verdict(store, _tracks(findings, sightings), "yes", person.id)
        except DoorsightError as error:
            problem = error
            continue
        return ChangeResult(doubt.question if doubt else f"Enrolled {person.name}.", undo, doubt, file)
    raise problem


def doubt_about_yes(
    reading: FaceReading, findings: Findings, person: Person, sightings: Sequence[str], known: KnownFaces | None = None
) -> Doubt | None:
    """A face that the trainer has offered as this person's was seen beside their photo, so it may be unlike them."""
    feature = _mean_feature(reading, sightings)
    if feature is None or not reading.trusts_likeness:
        return None
    known = known or KnownFaces(reading)
    faces = {sighting: findings.sightings[sighting] for sighting in sightings}
    if rival := person_with_id(reading.store, known.rivals([Probe(person.id, feature)])[0] or ""):
        return Doubt("taken", person, faces, portrait_among(known.photos[rival.id]), rival)
    offered = {each for question in findings.questions if question.person == person.name for each in question.sightings}
    if offered.isdisjoint(sightings) and known.likeness(person.id, feature) < PLAINLY_OTHER:
        return Doubt("unlike", person, faces, portrait_among(known.photos[person.id]))
    return None


def _doubt_about_no(reading: FaceReading, findings: Findings, person: Person, refused: Sequence[str]) -> Doubt | None:
    """A "no" reaches every visit like it. If most of those were taken for the person, it may well be a slip."""
    answered = set(findings.whole_tracks(refused))
    learned = [each for trained in findings.people if trained.id == person.id for each in trained.learned]
    features = read_features(reading.store, reading.space, findings.one_per_track(set(learned) - answered))
    feature = _mean_feature(reading, refused)
    if feature is None or not features:
        return None
    scores = mutual(np.array(list(features.values())), feature, reading.prior.likeness)[:, 0]
    alike = [sighting for sighting, score in zip(features, scores, strict=True) if score >= SAME]
    if len(alike) <= len(findings.one_per_track(refused)):
        return None
    faces = {sighting: findings.sightings[sighting] for sighting in alike}
    return Doubt("refuses", person, faces, findings.sightings[refused[0]])


def _check_current(store: Store, findings: Findings, sightings: Sequence[str], seen: str | None) -> None:
    """An answer overrules none that was given after the mark `seen`."""
    if not sightings or not findings.sightings.keys() >= set(sightings):
        raise Outdated("Those sightings are no longer in the record of training; reload the page.")
    if seen is not None:
        unseen = store.column("SELECT face FROM answers WHERE time > CAST(? AS REAL) + 1e-6", seen)
        if not set(unseen).isdisjoint(findings.whole_tracks(sightings)):
            raise Outdated("That was answered elsewhere in the meantime; look again before you change it.")


def _mean_feature(reading: FaceReading, sightings: Sequence[str]) -> Floats | None:
    features = list(read_features(reading.store, reading.space, sightings).values())
    return unit_rows(np.mean(features, axis=0, keepdims=True)) if features else None


def _tracks(findings: Findings, sightings: Sequence[str]) -> dict[str, int]:
    return {sighting: findings.tracks[sighting] for sighting in findings.whole_tracks(sightings)}


def _counted(findings: Findings, sightings: Sequence[str]) -> str:
    return count(len(findings.one_per_track(sightings)), "sighting")
