"""An erasure as the operator sees it before saying yes. It also runs on a board."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.remote.erasing import DoorErasure
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import printable

Steps = dict[str, list[Path]]  # a phrase, and the files that it is about


@dataclass(frozen=True)
class Erasure:
    """What will go from one place."""

    place: Path
    steps: Steps
    carry_out: Callable[[Progress | None], str]  # returns what the operator has to know afterwards
    unreached: list[str] = field(default_factory=list)  # the doors that `carry_out` tried, and that lack the erasure

    def preview(self) -> str:
        lines = [f"{self.place}:"]
        for phrase, paths in self.steps.items():
            lines.append(f"  {phrase}")
            lines += [f"    {path}{_link_note(path)}" for path in paths]
        return "\n".join(map(printable, lines))


def steps_at_door(erasure: DoorErasure) -> Steps:
    """Empty if the door has nothing on the person."""
    steps: Steps = {}
    events = erasure.count_events()
    if events:
        steps[f"Erase their events from the journal ({events})"] = []
    copy = erasure.state / COPY_FILE
    files = {
        "Delete their collected approaches": list(erasure.approaches),
        "Delete half-written files and damaged journals, as they may hold them": erasure.leftovers(),
        "Keep the bundle, without which the door would not start": [copy] if erasure.is_in_bundle(copy) else [],
    }
    return steps | {f"{phrase} ({len(paths)})": paths for phrase, paths in files.items() if paths}


def _link_note(path: Path) -> str:
    return f" (only the link; {path.readlink()} stays)" if path.is_symlink() else ""
