"""Learning a bundle's gallery from the features in the record. It reads no photo and no sighting."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.errors import DoorsightError
from doorsight.export.bundle import assemble
from doorsight.site.bundle import bundle_names, keep_gallery
from doorsight.site.faces.known import KnownFaces
from doorsight.site.faces.reading import FaceReading, enrolled_of
from doorsight.site.faces.sightings import read_sightings
from doorsight.site.faces.verdicts import read_features, read_verdicts
from doorsight.site.findings import Findings, Photo, Trained, stored_findings, write_findings
from doorsight.site.people import Person, everyone
from doorsight.site.recipe import write_recipe
from doorsight.site.store import Store
from doorsight.trainer.data.spot import Spot, content_of
from doorsight.trainer.data.subject import Candidate
from doorsight.trainer.learn import learn
from doorsight.trainer.types import Enrolled, Learned, LearningSettings, LookAlike, Question, Sighted

NO_ONE = "0"  # the label of a made-up face


@dataclass(frozen=True)
class Lesson:
    """What has been learned, and is yet to be kept."""

    learned: Learned
    labels: list[str]
    photos: set[tuple[str, str]]  # each label with the content of each photo that it was learned from
    findings: Findings
    warnings: list[str]


def learn_gallery(
    reading: FaceReading, findings: Findings, *, only: set[str] | None, closed_set: bool = False
) -> Lesson:
    """`findings` say which sightings there are. With `only`, no one but those people gets a key."""
    store = reading.store
    with store.reading():
        known = KnownFaces(reading)
        people = everyone(store)
        members, keyless = _who_is_learned(store, known, people, only)
        labels = members + keyless
        sightings, sighted = _sighted(reading, findings, labels)
    faces = [known.faces[label] for label in labels]
    enrolled = enrolled_of([people[label].name for label in labels], faces) if labels else _made_up(reading)

    recipe = reading.recipe
    strangers, skipped = _read_strangers(reading, recipe.strangers) if recipe.strangers else (None, [])
    if reading.progress:
        reading.progress("Learning", 0, 1)
    settings = LearningSettings(recipe.fpir, recipe.kernel, cropped=recipe.cropped, closed_set=closed_set)
    learned = learn(enrolled, sighted if labels else None, reading.prior, settings, strangers)

    found = _findings(findings, learned, labels, faces, sightings, members=len(members))
    found = msgspec.structs.replace(found, problems=list(dict.fromkeys(findings.problems + skipped)))
    warnings = learned.diagnosis.warnings + _shadowed(found, people, set(keyless)) if members else []
    photos = {(label, content_of(face.digest)) for label in labels for face in known.faces[label]}
    return Lesson(learned, labels or [NO_ONE], photos, found, warnings)


def keep_lesson(reading: FaceReading, lesson: Lesson) -> None:
    store = reading.store
    classifier = lesson.learned.classifier
    classifier = replace(classifier, gallery=msgspec.structs.replace(classifier.gallery, people=lesson.labels))
    gallery, parts = assemble(reading.models, classifier)
    with store.writing():
        write_recipe(store, reading.bundle, reading.recipe)
        write_findings(store, reading.bundle, lesson.findings)
        keep_gallery(store, reading.bundle, gallery, parts)
        store.execute("DELETE FROM trained WHERE bundle = ?", reading.bundle)
        still_there = everyone(store)
        trained = [(reading.bundle, person, content) for person, content in lesson.photos if person in still_there]
        store.execute_many("INSERT INTO trained VALUES (?, ?, ?)", trained)
        store.execute("UPDATE people SET had_key = 1 WHERE NOT had_key AND id IN (SELECT person FROM trained)")
        drop_unused_features(store)


def relearn(reading: FaceReading, *, also: str | None = None) -> Lesson:
    """Learn a gallery anew for those who are in it, and for `also`. No one else gains a key with it."""
    store = reading.store
    people = set(store.column("SELECT person FROM trained WHERE bundle = ?", reading.bundle))
    lesson = learn_gallery(reading, stored_findings(store, reading.bundle), only=people | {also or NO_ONE})
    keep_lesson(reading, lesson)
    return lesson


def drop_unused_features(store: Store) -> None:
    with store.writing():
        store.execute("DELETE FROM photo_features WHERE (person, content) NOT IN (SELECT person, content FROM photos)")
        used = set(store.column("SELECT face FROM answers WHERE verdict = 'no'"))
        used.update(*(stored_findings(store, name).sightings for name in bundle_names(store)))
        unused = set(store.column("SELECT face FROM sighting_features")) - used
        store.execute_many("DELETE FROM sighting_features WHERE face = ?", [(face,) for face in unused])


def _who_is_learned(
    store: Store, known: KnownFaces, people: dict[str, Person], only: set[str] | None
) -> tuple[list[str], list[str]]:
    """Those who get a key, and those who had one. These stay in the gallery, lest they pass for a look-alike."""
    erased = set(store.column("SELECT id FROM erased"))
    members = []
    keyless = []
    for person in people.values():
        if person.id not in known.faces or person.id in erased:
            continue
        has_photo = any(photo.is_accepted and photo.file for photo in known.photos[person.id])
        if has_photo and not person.removed and (only is None or person.id in only):
            members.append(person.id)
        elif person.had_key:
            keyless.append(person.id)
    # An earlier release may have given such a face a key under another name. If it is there twice, it opens as neither.
    doubles = known.doubles(keyless)
    return members, [person for person, double in zip(keyless, doubles, strict=True) if double not in members]


def _sighted(reading: FaceReading, findings: Findings, labels: list[str]) -> tuple[list[str], Sighted | None]:
    """The sightings, and after them each refused face whose picture has gone."""
    features = read_features(reading.store, reading.space)
    verdicts = read_verdicts(reading.store)
    sightings = [sighting for sighting in findings.sightings if sighting in features]
    gone = [face for face in verdicts.rejected if face in features and face not in findings.sightings]
    if not sightings + gone:
        return [], None
    tracks = [str(findings.tracks[sighting]) for sighting in sightings] + [verdicts.tracks[face] for face in gone]
    numbers = {track: number for number, track in enumerate(dict.fromkeys(tracks))}
    rows = np.array([features[face] for face in sightings + gone])
    sighted = Sighted(rows, np.array([numbers[track] for track in tracks]))

    index_of = {label: index for index, label in enumerate(labels)}
    for row, face in enumerate(sightings + gone):
        owner = verdicts.confirmed.get(face)
        has_picture = row < len(sightings)
        if owner in index_of and has_picture:
            sighted.confirmed[row] = index_of[owner]
        elif owner or face in verdicts.ignored or not has_picture:
            sighted.ignored.add(row)
        refused = {index_of[person] for person in verdicts.rejected.get(face, ()) if person in index_of}
        if refused and row not in sighted.confirmed:
            sighted.rejected[row] = refused
    return sightings, sighted


def _made_up(reading: FaceReading) -> Enrolled:
    """A site with no members has a bundle too, and a classifier needs one face. This one gets no name."""
    noise = np.random.default_rng(0).standard_normal((1, 1, reading.extractor.dimensions))
    return Enrolled([NO_ONE], np.zeros(1, int), unit_rows(np.abs(noise).astype(np.float32)).repeat(2, axis=1))


def _read_strangers(reading: FaceReading, folder: Path) -> tuple[Floats, list[str]]:
    seen = read_sightings(reading.reader, [folder], "Strangers")
    if not seen.ids:
        raise DoorsightError(f"Nothing in {folder} shows a face; check the path, or train with --unset strangers.")
    # More frames of one approach would pass for more strangers.
    return seen.features[np.unique(seen.tracks, return_index=True)[1]], seen.problems


def _findings(
    before: Findings,
    learned: Learned,
    labels: list[str],
    faces: list[list[Candidate]],
    sightings: list[str],
    members: int,
) -> Findings:
    """The first `members` of the labels have a key."""
    diagnosis = learned.diagnosis
    flaws = iter(diagnosis.flaws)
    people = []
    for label, own_faces, misses in zip(labels[:members], faces, diagnosis.expected_misses, strict=False):
        photos = [
            Photo(
                Spot.of(face.file, shot.face),
                round(shot.face.box[2]),
                _main_flaw(shot.flaw, next(flaws)),
                content_of(face.digest),
            )
            for face in own_faces
            for shot in face.shots
        ]
        people.append(Trained(label, photos, [], misses))
    for sighting, owner in zip(sightings, learned.assigned, strict=False):
        if owner is not None and owner < members:
            people[owner].learned.append(sighting)
    questions = [
        Question(labels[question.person], [sightings[row] for row in question.sightings], float(question.chance))
        for question in learned.questions
        if question.person < members
    ]
    return Findings(
        created=before.created,
        calibration=learned.calibration,
        people=people,
        questions=questions,
        unknown=[[sightings[row] for row in group] for group in learned.unknown],
        look_alikes=[
            LookAlike(labels[pair.first], labels[pair.second], bool(pair.same_face)) for pair in diagnosis.look_alikes
        ],
        sightings=before.sightings,
        tracks=before.tracks,
        inputs=before.inputs,
    )


def _shadowed(findings: Findings, people: dict[str, Person], keyless: set[str]) -> list[str]:
    warnings = []
    for pair in findings.look_alikes:
        if pair.same_face and (pair.first in keyless) != (pair.second in keyless):
            member, other = (people[label].name for label in (pair.first, pair.second))  # Members come first.
            warnings.append(
                f"{member} is so like {other}, who has no key, that a door may refuse them; "
                f"add more photos of {member}, or erase {other} if it is not another person."
            )
    return warnings


def _main_flaw(in_pixels: str | None, in_features: str | None) -> str | None:
    """A dark face may look blurred too, and holding still would not help it."""
    return in_features if in_features == "dark" and in_pixels == "blurred" else in_pixels or in_features
