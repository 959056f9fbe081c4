"""Erasing a person at a door: for its workstation, and for `forget` on the board alike."""

import shutil
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from doorsight.edge.bundle.format import pack_bundle, read_manifest, verify_bundle
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.journal.reader import damaged_copies, erase_person, has_journal, people_in
from doorsight.edge.remote.requests import Done, Erase, PeopleHeld
from doorsight.edge.system.files import remove, replacing
from doorsight.edge.watch.collector import NOTE_NAME, OUR_FOLDER, SIGHTINGS, read_note


def people_held(state: Path | None, bundles: Reloader) -> PeopleHeld:
    """A synced bundle supersedes the file with which the door was started, but leaves it there."""
    people: set[tuple[str | None, str | None]] = set(people_in_bundle(bundles.path))
    if state:
        people.update(people_in(state))
        people.update((name, None) for _, name in named_approaches(state / SIGHTINGS) if name)
    return PeopleHeld(list(people))


def erase(request: Erase, state: Path | None, bundles: Reloader) -> Done:
    """Asked again, it finds nothing more to do."""
    if not state:
        raise DoorsightError("This door has no state folder, so what it knows goes only when it is restarted.")
    if not set(request.ids).isdisjoint(bundles.current.manifest.gallery.people):
        raise DoorsightError("The door's bundle still has the person who is to be erased: run `forget` again.")
    in_own_file = people_in_bundle(bundles.path)
    # An approach has only a name. If a namesake's go too, the door loses a few pictures and nothing else.
    names = {name for name, person_id in [*people_in(state), *in_own_file] if name and person_id in request.ids}
    names.update(request.names)
    approaches = [
        approach
        for approach, name in named_approaches(state / SIGHTINGS)
        if name in names or approach.name in request.approaches
    ]
    erase_from_state(state, names, request.ids, approaches)
    if any(person_id in request.ids if person_id else name in names for name, person_id in in_own_file):
        _replace_own_file(bundles, state / COPY_FILE)
    return Done()


def erase_from_state(state: Path, names: Collection[str], ids: Collection[str], approaches: list[Path]) -> None:
    """The journal goes last, as a second try finds the rest by it."""
    for approach in approaches:
        with suppress(FileNotFoundError):  # It has expired meanwhile.
            for crop in approach.glob("*.jpg"):  # The note goes last, for the same reason.
                crop.unlink()
            shutil.rmtree(approach)
    for leftover in leftovers_in(state):
        remove(leftover)
    if has_journal(state):
        erase_person(state, names, ids)


def leftovers_in(state: Path) -> list[Path]:
    """What a crash has left. One person can't be picked out of it, so erasing anyone removes it whole."""
    collected = sorted((state / SIGHTINGS).glob("*"))
    unfinished = [each for each in collected if OUR_FOLDER.fullmatch(each.name) and not (each / NOTE_NAME).exists()]
    return [*state.glob(f"{COPY_FILE}.part*"), *damaged_copies(state), *unfinished]


def named_approaches(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Each collected approach, and the name that the door gave it."""
    for approach in folder.glob("*"):
        if OUR_FOLDER.fullmatch(approach.name) and approach.is_dir():
            person = None
            with suppress(DoorsightError):
                person = read_note(approach).person
            yield approach, person


def people_in_bundle(path: Path) -> list[tuple[str | None, str | None]]:
    """The name and the id of each face in a bundle's gallery, as far as it has them."""
    try:
        manifest = read_manifest(path)[1]
    except BundleError:
        return []
    labelled = zip(manifest.names, manifest.gallery.people, strict=True)
    return [(name or None, None if label == name else label) for name, label in labelled]


def _replace_own_file(bundles: Reloader, copy: Path) -> None:
    if verify_bundle(copy) != bundles.current.id:
        raise BundleError("The door's copy of its bundle is out of date: sync again.")
    sealed = bundles.current.sealed
    try:
        with zipfile.ZipFile(copy) as source, replacing(bundles.path.resolve()) as file:
            pack_bundle(file, sealed, ((name, source.read(name)) for name in sealed.manifest().files))
    except OSError as error:
        raise BundleError(
            f"{bundles.path} still holds the erased person, and the door can't replace it ({error.strerror}): "
            "copy the current bundle there."
        ) from error
