"""Erasing a person at a door. Its workstation and `forget` on the board both do so through `DoorErasure`."""

import shutil
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from doorsight.edge.bundle.format import pack_bundle, read_manifest, verify_bundle
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.journal.reader import count_person, damaged_copies, erase_person, has_journal, people_in
from doorsight.edge.remote.requests import Done, Erase, PeopleHeld
from doorsight.edge.system.files import remove, replacing
from doorsight.edge.text import folded
from doorsight.edge.watch.collector import NOTE_NAME, OUR_FOLDER, SIGHTINGS, read_note


class Mention(NamedTuple):
    """Someone in a journal or a bundle. A removed person has no name there, and one of release 0.1.0 has no id."""

    name: str | None
    id: str | None


@dataclass(frozen=True)
class DoorErasure:
    """What is to go from a door's state folder. Making one deletes nothing."""

    state: Path
    ids: Collection[str]
    names: Collection[str]  # for what has no id
    approaches: Collection[Path] = ()

    @classmethod
    def find(
        cls, state: Path, ids: Collection[str], names: Collection[str], recognized: Collection[str], bundle: Path
    ) -> "DoorErasure":
        """Add each name that these ids have had, and each approach that has one of the names or was `recognized`.

        An approach has no id. If a namesake's goes too, the door loses a few pictures and nothing else.
        """
        mentions = [*people_in_journal(state), *people_in_bundle(bundle)]
        all_names = {*names, *(mention.name for mention in mentions if mention.name and mention.id in ids)}
        approaches = [
            approach
            for approach, name in named_approaches(state / SIGHTINGS)
            if is_among(name, all_names) or approach.name in recognized
        ]
        return cls(state, ids, all_names, sorted(approaches))

    def count_events(self) -> int:
        return count_person(self.state, self.names, self.ids) if has_journal(self.state) else 0

    def leftovers(self) -> list[Path]:
        """What a crash has left. One person can't be picked out of it, so erasing anyone removes it whole."""
        approaches = sorted(approach for approach, _ in named_approaches(self.state / SIGHTINGS))
        unfinished = [approach for approach in approaches if not (approach / NOTE_NAME).exists()]
        return [*self.state.glob(f"{COPY_FILE}.part*"), *damaged_copies(self.state), *unfinished]

    def is_in_bundle(self, bundle: Path) -> bool:
        mentions = people_in_bundle(bundle)
        return any(mention.id in self.ids if mention.id else is_among(mention.name, self.names) for mention in mentions)

    def carry_out(self) -> None:
        """The journal goes last, as a second try finds the rest by it."""
        for approach in self.approaches:
            with suppress(FileNotFoundError):  # It has expired meanwhile.
                for crop in approach.glob("*.jpg"):  # The note goes last, for the same reason.
                    crop.unlink()
                shutil.rmtree(approach)
        for leftover in self.leftovers():
            remove(leftover)
        if has_journal(self.state):
            erase_person(self.state, self.names, self.ids)


def people_held(state: Path | None, bundles: Reloader) -> PeopleHeld:
    """A synced bundle supersedes the file with which the door was started, but leaves it there."""
    people = set(people_in_bundle(bundles.path))
    if state:
        people.update(people_in_journal(state))
        people.update(Mention(name, None) for _, name in named_approaches(state / SIGHTINGS) if name)
    return PeopleHeld(list(people))


def erase(request: Erase, state: Path | None, bundles: Reloader) -> Done:
    """Answer the workstation. Asked again, it finds nothing more to do."""
    if not state:
        raise DoorsightError("This door has no state folder, so what it knows goes only when it is restarted.")
    if not set(request.ids).isdisjoint(bundles.current.manifest.gallery.people):
        raise DoorsightError("The door's bundle still has the person who is to be erased: run `forget` again.")
    erasure = DoorErasure.find(state, set(request.ids), request.names, set(request.approaches), bundles.path)
    erasure.carry_out()
    if erasure.is_in_bundle(bundles.path):
        _replace_own_file(bundles, state / COPY_FILE)
    return Done()


def is_among(name: str | None, names: Iterable[str]) -> bool:
    return name is not None and folded(name) in map(folded, names)


def named_approaches(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Each collected approach, and the name that the door gave it."""
    for approach in folder.glob("*"):
        if OUR_FOLDER.fullmatch(approach.name) and approach.is_dir():
            person = None
            with suppress(DoorsightError):
                person = read_note(approach).person
            yield approach, person


def people_in_journal(state: Path) -> list[Mention]:
    """In the order in which they last came."""
    return [Mention(name, person_id) for name, person_id in people_in(state)] if has_journal(state) else []


def people_in_bundle(path: Path) -> list[Mention]:
    """Each face of its gallery. A file that is missing or damaged has none."""
    try:
        _, manifest = read_manifest(path)
    except BundleError:
        return []
    faces = zip(manifest.names, manifest.gallery.people, strict=True)
    return [Mention(name or None, None if label == name else label) for name, label in faces]


def _replace_own_file(bundles: Reloader, copy: Path) -> None:
    if verify_bundle(copy) != bundles.current.id:
        raise BundleError("The door's copy of its bundle is out of date: sync again.")
    sealed = bundles.current.sealed
    try:
        with zipfile.ZipFile(copy) as source, replacing(bundles.path.resolve()) as file:
            parts = ((name, source.read(name)) for name in sealed.manifest().files)
            pack_bundle(file, sealed, parts)
    except OSError as error:
        raise BundleError(
            f"{bundles.path} still holds the erased person, and the door can't replace it ({error.strerror}): "
            "copy the current bundle there."
        ) from error
