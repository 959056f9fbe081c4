"""`forget`: where to look for a person. It also runs on a board, so the workstation's part is imported lazily."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import checked_name, folded, normalized
from doorsight.edge.tools.forget import Erasure, default_states, door_erasure
from doorsight.trainer.record import SUFFIX, read_record


def plan_forgetting(
    name: str, *, bundles: Sequence[Path] = (), states: Sequence[Path] = (), progress: Progress | None = None
) -> list[Erasure]:
    """What would go, place by place. With no place given: the bundles trained here, and default state folders."""
    name = checked_name(normalized(name))
    if not bundles and not states:
        bundles = [Path(record.name.removesuffix(SUFFIX)) for record in sorted(Path().glob(f"*{SUFFIX}"))]
        states = default_states()
    if not bundles and not states:
        raise DoorsightError("No bundle was trained in this folder; name one with --bundle, or a door with --state.")

    erasures = [door_erasure(state, name) for state in states]
    if bundles:
        from doorsight.trainer.tools.erase import workstation_erasure

        erasures += [workstation_erasure(bundle, name, progress) for bundle in bundles]
    if not any(erasures):
        known = {folded(person.name): person.name for bundle in bundles for person in read_record(bundle).people}
        close = get_close_matches(folded(name), known, 1)
        remedy = f"did you mean {known[close[0]]!r}?" if close else "check the spelling."
        raise DoorsightError(f"Nothing is kept about {name!r} in {', '.join(map(str, [*states, *bundles]))}; {remedy}")
    return [erasure for erasure in erasures if erasure]
