"""Erasing a person from a door's state folder. Finding what will go comes first, and changes nothing."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.journal.reader import count_person, has_journal, people_in
from doorsight.edge.media.scan import media_under
from doorsight.edge.remote.erasing import erase_from_state, leftovers_in, named_approaches, people_in_bundle
from doorsight.edge.settings import state_home
from doorsight.edge.system.files import write_private
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import folded, printable
from doorsight.edge.watch.collector import NOTE_NAME, SIGHTINGS, read_note

People = Sequence[tuple[str | None, str | None]]  # a name, an id, or both


@dataclass(frozen=True)
class Erasure:
    """What will go from one place."""

    place: Path
    steps: dict[str, list[Path]]  # a phrase, and the files that it is about
    carry_out: Callable[[Progress | None], str]  # returns what the operator has to know afterwards
    unreached: list[str] = field(default_factory=list)  # the doors that `carry_out` tried, and that lack the erasure

    def preview(self) -> str:
        lines = [f"{self.place}:"]
        for phrase, paths in self.steps.items():
            lines += [f"  {phrase}", *(f"    {path}{_link_note(path)}" for path in paths)]
        return "\n".join(map(printable, lines))


def default_states() -> list[Path]:
    """The state folders of doors that ran on this computer without --state."""
    return [folder for folder in sorted(state_home().glob("*")) if has_journal(folder)]


def door_erasure(state: Path, names: Sequence[str], ids: Collection[str] | None = None) -> Erasure | None:
    """None if the door has nothing on the person with these names.

    A workstation gives their `ids`, and sees to the collected approaches itself, as it knows the operator's answers.
    """
    copy = state / COPY_FILE
    if not (has_journal(state) or copy.exists() or (state / SIGHTINGS).is_dir()):
        raise DoorsightError(f"{state} is not a door's state folder; name the one that `doorsight run` has as --state.")
    in_bundle = people_in_bundle(copy)
    in_journal = people_in(state) if has_journal(state) else []
    approaches = []
    if ids is None:
        ids = _ids_of(names, in_journal, in_bundle)
        names = [*names, *(name for name, person_id in in_journal if person_id in ids)]
        approaches = _approaches_of(names, state)
    is_in_bundle = any(person_id in ids if person_id else _is_among(name, names) for name, person_id in in_bundle)
    events = count_person(state, names, ids) if has_journal(state) else 0

    def carry_out(_: Progress | None) -> str:
        erase_from_state(state, names, ids, approaches)
        if not is_in_bundle:
            return f"Erased {names[0]} from {state}."
        return (
            f"The visits of {names[0]} are erased from {state}, but {copy} still holds their face, "
            "and may let them in. Run `doorsight forget` on the workstation too, and then sync, "
            "or copy the new bundle over."
        )

    steps: dict[str, list[Path]] = {f"Erase their events from the journal ({events})": []} if events else {}
    for phrase, paths in (
        ("Delete their collected approaches", approaches),
        ("Delete half-written files and damaged journals, as they may hold them", leftovers_in(state)),
        ("Keep the bundle, without which the door would not start", [copy] if is_in_bundle else []),
    ):
        if paths:
            steps[f"{phrase} ({len(paths)})"] = paths
    return Erasure(state, steps, carry_out) if steps else None


def _is_among(name: str | None, names: Sequence[str]) -> bool:
    return name is not None and folded(name) in map(folded, names)


def _ids_of(names: Sequence[str], in_journal: People, in_bundle: People) -> list[str]:
    """Whoever has the name in the bundle, and whoever had it last in the journal, unless that is a namesake."""
    holders = [person_id for name, person_id in in_bundle if person_id and _is_among(name, names)]
    namesakes = {person_id for _, person_id in in_bundle} if holders else set()
    latest = [person_id for name, person_id in dict(in_journal).items() if person_id and _is_among(name, names)]
    return holders + [person_id for person_id in latest if person_id not in namesakes]


def _approaches_of(names: Sequence[str], state: Path) -> list[Path]:
    """Those that the door gave one of these names, and those in which its bundle knows the face now."""
    folders = [folder for folder, _ in named_approaches(state / SIGHTINGS) if (folder / NOTE_NAME).exists()]
    notes = {folder: read_note(folder).person for folder in folders}  # One that can't be read may be theirs.
    theirs = {folder for folder, person in notes.items() if _is_among(person, names)}
    crops = [crop for folder in notes.keys() - theirs for crop in media_under(folder)]
    if crops and any(_is_among(name, names) for name, _ in people_in_bundle(state / COPY_FILE)):
        from doorsight.edge.tools.identify import Recognizer

        with suppress(DoorsightError):  # A damaged copy knows no one.
            for result in Recognizer(state / COPY_FILE).identify_all(crops):
                if result.faces and _is_among(result.faces[0].person, names):
                    theirs.add(Path(result.file).parent)
    return sorted(theirs)


def without_name(approach: Path) -> None:
    """Take the name that a door gave it off an approach that is someone else's."""
    write_private(approach / NOTE_NAME, msgspec.json.encode(msgspec.structs.replace(read_note(approach), person=None)))


def _link_note(path: Path) -> str:
    return f" (only the link; {path.readlink()} stays)" if path.is_symlink() else ""
