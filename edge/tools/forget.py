"""Erasing a person from a door's state folder. Finding what will go comes first, and changes nothing."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.daemon import SIGHTINGS
from doorsight.edge.errors import DoorsightError
from doorsight.edge.journal.reader import count_person, damaged_copies, erase_person, has_journal
from doorsight.edge.settings import state_home
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import printable
from doorsight.edge.watch.collector import NOTE_NAME, OUR_FOLDER, read_note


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


def door_erasure(state: Path, name: str) -> Erasure | None:
    """None if the door has nothing on `name`."""
    journal, collected = has_journal(state), state / SIGHTINGS
    if not journal and not collected.is_dir():
        raise DoorsightError(f"{state} is not a door's state folder; name the one that `doorsight run` has as --state.")
    theirs, unnamed = [], []
    for folder in sorted(collected.iterdir()) if collected.is_dir() else []:
        if (folder / NOTE_NAME).is_file():
            if read_note(folder).person == name:
                theirs.append(folder)
        elif OUR_FOLDER.fullmatch(folder.name):
            unnamed.append(folder)
    events, damaged = count_person(state, name) if journal else 0, damaged_copies(state)

    def carry_out(_: Progress | None) -> str:
        for folder in theirs + unnamed:
            remove(folder)
        if journal:
            erase_person(state, name)
        return (
            f"Erased {name} from {state}. The door lets them in until it has a bundle without them: "
            "run `doorsight forget` on the workstation too, and copy the new bundle over."
        )

    steps: dict[str, list[Path]] = {f"Erase their events from the journal ({events})": []} if events else {}
    for phrase, paths in (
        ("Delete their collected approaches", theirs),
        ("Delete half-written approaches, as they may be theirs", unnamed),
        ("Delete damaged journals, as they may hold their events", damaged),
    ):
        steps |= {f"{phrase} ({len(paths)})": paths} if paths else {}
    return Erasure(state, steps, carry_out) if steps else None


def remove(path: Path) -> None:
    """Delete a file, a folder or a link, if it is still there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _link_note(path: Path) -> str:
    return f" (only the link; {path.readlink()} stays)" if path.is_symlink() else ""
