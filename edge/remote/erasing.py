"""Erasing a person from a running door, once it decides by a bundle without them."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from doorsight.edge.bundle.format import Manifest, read_manifest, verify_bundle
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.journal.reader import Tenure, erase_person, people_in
from doorsight.edge.remote.requests import Done, Erase, NameList
from doorsight.edge.system.files import replacing
from doorsight.edge.watch.collector import OUR_FOLDER, SIGHTINGS, STAMP, read_note


def names_in(state: Path | None, bundles: Reloader) -> NameList:
    """The workstation keeps only hashes of an erased person's names, and tries them on these."""
    names = set(bundles.current.manifest.gallery.people)
    if own := _own_manifest(bundles):
        names.update(own.gallery.people)
    if state:
        names.update(people_in(state), filter(None, (person for _, person in named_approaches(state / SIGHTINGS))))
    return NameList(sorted(names))


def erase(request: Erase, state: Path | None, bundles: Reloader) -> Done:
    """Asked again, it finds nothing more to do."""
    if not state:
        raise DoorsightError("This door has no state folder, so what it knows goes only when it is restarted.")
    if _holds(bundles.current.manifest, request):
        raise DoorsightError("The door's bundle still has the person who is to be erased: run `doorsight train`.")
    erase_approaches(state / SIGHTINGS, request.names, request.contents)
    erase_person(state, request.names, request.ids)
    for leftover in state.glob(f"{COPY_FILE}.*"):
        leftover.unlink(missing_ok=True)
    if (own := _own_manifest(bundles)) and _holds(own, request):
        _replace_own_file(bundles, state / COPY_FILE)
    return Done()


def named_approaches(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Each collected approach, and the name that the door gave it."""
    for approach in folder.glob("[!.]*"):
        if OUR_FOLDER.fullmatch(approach.name) and approach.is_dir():
            person = None
            with suppress(DoorsightError):
                person = read_note(approach).person
            yield approach, person


def erase_approaches(folder: Path, names: Sequence[Tenure], contents: Collection[str] = ()) -> None:
    """Those that bear one of the names, and those with a picture whose SHA-256 begins with one of the `contents`."""
    beginnings = tuple(filter(None, contents))
    for approach, person in list(named_approaches(folder)):
        with suppress(FileNotFoundError):  # it has expired meanwhile
            digests = (hashlib.sha256(file.read_bytes()).hexdigest() for file in approach.glob("*.jpg") if beginnings)
            is_named = any(name.name == person and _falls_in(approach, name) for name in names)
            if is_named or any(digest.startswith(beginnings) for digest in digests):
                for file in approach.glob("*.jpg"):  # before the note, by which a second try finds them
                    file.unlink()
                shutil.rmtree(approach)


def _falls_in(approach: Path, tenure: Tenure) -> bool:
    made = datetime.strptime(approach.name.partition("-")[0], STAMP).replace(tzinfo=timezone.utc)
    return (tenure.since or made) <= made <= (tenure.until or made)


def _holds(manifest: Manifest, request: Erase) -> bool:
    if manifest.identities:
        return not set(request.ids).isdisjoint(manifest.identities.values())
    return any(each.name in manifest.gallery.people for each in request.names)


def _own_manifest(bundles: Reloader) -> Manifest | None:
    """Of the file with which the door was started. A synced bundle supersedes it, but leaves it there."""
    with suppress(BundleError):
        return read_manifest(bundles.path)[1]
    return None


def _replace_own_file(bundles: Reloader, copy: Path) -> None:
    if verify_bundle(copy) != bundles.current.id:
        raise BundleError("The door's copy of its bundle is out of date: sync again.")
    try:
        with copy.open("rb") as source, replacing(bundles.path.resolve()) as file:
            shutil.copyfileobj(source, file)
    except OSError as error:
        raise BundleError(
            f"{bundles.path} still holds the erased person, and the door can't replace it ({error.strerror}): "
            "copy the current bundle there."
        ) from error
