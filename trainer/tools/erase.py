"""Erasing a person from the workstation: photos, sightings, cache and answers, then bundle, record and report."""

from pathlib import Path

from doorsight.edge.bundle.format import Bundle, load_bundle
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import is_clutter, is_media, media_under
from doorsight.edge.system.parallel import Progress, thread_count
from doorsight.edge.tools.forget import Erasure, remove
from doorsight.edge.watch.collector import NOTE_NAME, read_note
from doorsight.trainer.data import cache
from doorsight.trainer.data.answers import FILE_NAME, Answer, Verdicts, read_answers, write_answers
from doorsight.trainer.data.enrollment import list_people, name_of
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.sightings import read_sightings
from doorsight.trainer.record import Record, read_record, record_path
from doorsight.trainer.report.html import reports_on
from doorsight.trainer.train import retrain

LIKELY = 0.95  # the chance from which the faces in an open question count as theirs


def workstation_erasure(bundle: Path, name: str, progress: Progress | None = None) -> Erasure | None:
    """None if nothing that `bundle` was trained from is about `name`."""
    record, loaded = read_record(bundle), load_bundle(bundle)
    people, report = record.recipe.people, record.recipe.report
    listing, answers = list_people(people).people, read_answers(people)
    entries = [entry for entry in sorted(people.iterdir()) if _stands_for(entry, name)]
    enrolled = [photo.spot.file for person in record.people if person.name == name for photo in person.photos]
    others = {file.resolve() for person, files in listing.items() if person != name for file in files}
    alone, shared = _sighting_files(record, loaded, Verdicts.of(answers), name, listing.get(name, []), progress)
    alone, shared = ([file for file in files if file.resolve() not in others] for files in (alone, shared))
    said = len(answers) - len(_without(answers, name))
    named = name in loaded.classifier.people or any(person.name == name for person in record.people)
    stale = [page for page in reports_on(name, record_path(bundle).resolve().parent) if page != report]
    if not (entries or alone or shared or said or named or stale):
        return None
    outputs = [bundle, record_path(bundle), *([report] if report else [])]

    def carry_out(progress: Progress | None) -> str:
        # Until the record is replaced, at the end, an interrupted erasure can be run again.
        cache.forget([*listing.get(name, []), *enrolled, *alone, *shared])
        for path in (*entries, *alone, *shared, *stale):
            remove(path)
            remove(path.with_name(f"._{path.name}"))  # macOS keeps a preview there
        for folder in {path.parent for path in alone + shared if path.name == NOTE_NAME}:
            if folder.is_dir() and folder not in record.recipe.sightings and not any(folder.iterdir()):
                folder.rmdir()
        if said:
            write_answers(people, _without(read_answers(people), name))
        try:
            if others:
                retrain(bundle, record.recipe, progress)
                return f"Erased {name}, and trained {bundle} again without them. Copy it to each door now."
        except (DoorsightError, OSError) as error:
            raise DoorsightError(f"{_discard(outputs, name)} Training again failed: {error}") from error
        return f"{_discard(outputs, name)} No one else is enrolled."

    steps: dict[str, list[Path]] = {}
    for phrase, paths in (
        ("Delete their photos, and the features cached from them", entries),
        ("Delete their sightings, and the features cached from them", alone),
        ("Delete sightings that show them with other people", shared),
        ("Delete older reports that show them", stale),
    ):
        steps |= {phrase: paths} if paths else {}
    steps |= {f"Erase the answers about them ({said})": [people / FILE_NAME]} if said else {}
    again = "Train these again without them, or delete them if that fails"
    steps[again if others else "Delete these, as no one else is enrolled"] = outputs
    return Erasure(bundle, steps, carry_out)


def _discard(outputs: list[Path], name: str) -> str:
    for path in outputs:
        remove(path)
    return f"Erased {name}, and deleted {outputs[0]}, which held their face: stop each door, or give it a new bundle."


def _stands_for(entry: Path, name: str) -> bool:
    return not is_clutter(entry.name) and name_of(entry) == name and (entry.is_dir() or is_media(entry))


def _without(answers: list[Answer], name: str) -> list[Answer]:
    return [answer for answer in answers if answer.person != name]


def _sighting_files(
    record: Record, bundle: Bundle, verdicts: Verdicts, name: str, photos: list[Path], progress: Progress | None
) -> tuple[list[Path], list[Path]]:
    """The files that show `name` alone, and those that show others too. They may have come or moved since training."""
    sources = [source for source in record.recipe.sightings if source.exists()]
    files = [file for source in sources for file in ([source] if source.is_file() else media_under(source))]
    with cache.Cache() as features:
        reader = FeatureReader(bundle.models, features, thread_count(None), progress)
        reader.centered = bundle.classifier.comparable
        seen = read_sightings(reader, sources)
        digests = {reading.file: reading.digest for reading in reader.faces(files, "Copies") if reading.digest}

    matches = bundle.classifier.classify(seen.features)
    ids = {sighting for sighting, match in zip(seen.ids, matches, strict=True) if match.person == name}
    ids.update(sighting for person in record.people if person.name == name for sighting in person.learned)
    ids.update(
        s for asked in record.questions if asked.person == name and asked.chance >= LIKELY for s in asked.sightings
    )
    ids = {sighting for sighting in ids if not verdicts.rule_out(sighting, name)}
    ids.update(sighting for sighting, person in verdicts.confirmed.items() if person == name)

    faces = list(zip(seen.ids, seen.tracks.tolist(), (digests.get(spot.file) for spot in seen.spots), strict=True))
    copies = {cache.file_digest(photo) for photo in photos if photo.is_file()}
    tracks = {track for sighting, track, _ in faces if sighting in ids}
    theirs = copies | {digest for _, track, digest in faces if track in tracks}
    mixed = (theirs - copies) & {digest for _, track, digest in faces if track not in tracks}
    found = {file for file, digest in digests.items() if digest in theirs}
    # A collected approach goes whole, with any frame in which no face was found.
    noted = {folder for folder in {file.parent for file in files} if (folder / NOTE_NAME).exists()}
    approaches = noted & {file.parent for file in found} | {f for f in noted if read_note(f).person == name}
    found |= {file for file in files if file.parent in approaches} | {folder / NOTE_NAME for folder in approaches}
    doomed = sorted(found)
    return [f for f in doomed if digests.get(f) not in mixed], [f for f in doomed if digests.get(f) in mixed]
