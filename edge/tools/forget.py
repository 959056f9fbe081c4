"""Erasing a person from a door's state folder. Finding what will go comes first, and changes nothing."""

import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from doorsight.edge.bundle.store import COPY_FILE, copies_with
from doorsight.edge.errors import DoorsightError
from doorsight.edge.journal.reader import Tenure, count_person, damaged_copies, erase_person, has_journal, last_id_of
from doorsight.edge.media.scan import media_under
from doorsight.edge.settings import state_home
from doorsight.edge.system.files import write_private
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import printable
from doorsight.edge.watch.collector import NOTE_NAME, OUR_FOLDER, SIGHTINGS, read_note


@dataclass(frozen=True)
class Erasure:
    """What will go from one place."""

    place: Path
    steps: dict[str, list[Path]]  # a phrase, and the files that it is about
    carry_out: Callable[[Progress | None], str]  # returns what the operator has to know afterwards

    def preview(self) -> str:
        lines = [f"{self.place}:"]
        for phrase, paths in self.steps.items():
            lines += [f"  {phrase}", *(f"    {path}{_link_note(path)}" for path in paths)]
        return "\n".join(map(printable, lines))


def default_states() -> list[Path]:
    """The state folders of doors that ran on this computer without --state."""
    return [folder for folder in sorted(state_home().glob("*")) if has_journal(folder)]


def door_erasure(
    state: Path, names: Sequence[Tenure], ids: Collection[str] = (), *, approaches: bool = True
) -> Erasure | None:
    """None if the door has nothing on the person with these names and ids.

    Without `approaches`, the caller sees to the collected ones: a workstation also knows the operator's answers.
    """
    journal, collected = has_journal(state), state / SIGHTINGS
    copies = sorted({copy for each in names if not each.until for copy in copies_with(state, each.name)})
    if not (journal or copies or collected.is_dir()):
        raise DoorsightError(f"{state} is not a door's state folder; name the one that `doorsight run` has as --state.")
    folders = sorted(collected.iterdir()) if collected.is_dir() else []
    notes = {folder: read_note(folder).person for folder in folders if (folder / NOTE_NAME).is_file()}
    unfinished = [folder for folder in folders if folder not in notes and OUR_FOLDER.fullmatch(folder.name)]
    theirs = _approaches_of({each.name for each in names}, notes, state) if approaches else []
    if journal and not ids and (last_id := last_id_of(state, names[0].name)):
        ids = [last_id]  # which leads to their events under earlier names
    events, damaged = count_person(state, names, ids) if journal else 0, damaged_copies(state)

    def carry_out(_: Progress | None) -> str:
        for folder in theirs + unfinished:
            remove(folder)
        if journal:
            erase_person(state, names, ids)
        for copy in copies:  # last, as a second run knows the face by it
            remove(copy)
        return (
            f"Erased {names[0].name} from {state}. The door lets them in until it has a bundle without them: "
            "run `doorsight forget` on the workstation too, and copy the new bundle over."
        )

    steps: dict[str, list[Path]] = {f"Erase their events from the journal ({events})": []} if events else {}
    for phrase, paths in (
        ("Delete their collected approaches", theirs),
        ("Delete half-written approaches, as they may be theirs", unfinished),
        ("Delete damaged journals, as they may hold their events", damaged),
        ("Delete the door's copy of a bundle that holds them", copies),
    ):
        steps |= {f"{phrase} ({len(paths)})": paths} if paths else {}
    return Erasure(state, steps, carry_out) if steps else None


def _approaches_of(names: set[str], notes: dict[Path, str | None], state: Path) -> list[Path]:
    """Those that the door gave one of these names, and those in which its bundle knows the face now."""
    theirs = {folder for folder, person in notes.items() if person in names}
    if any(state / COPY_FILE in copies_with(state, name) for name in names) and notes.keys() - theirs:
        from doorsight.edge.tools.identify import Recognizer

        with suppress(DoorsightError):  # a damaged copy knows no one
            crops = [crop for folder in notes.keys() - theirs for crop in media_under(folder)]
            for result in Recognizer(state / COPY_FILE).identify_all(crops):
                if result.faces and result.faces[0].person in names:
                    theirs.add(Path(result.file).parent)
    return sorted(theirs)


def without_name(approach: Path) -> None:
    """Take the name that a door gave it off an approach that is someone else's."""
    write_private(approach / NOTE_NAME, msgspec.json.encode(msgspec.structs.replace(read_note(approach), person=None)))


def remove(path: Path) -> None:
    """Delete a file, a folder or a link, if it is still there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _link_note(path: Path) -> str:
    return f" (only the link; {path.readlink()} stays)" if path.is_symlink() else ""
