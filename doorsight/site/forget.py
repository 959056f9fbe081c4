"""`forget`: where to look for a person. It also runs on a board, so the workstation's part is imported lazily."""

import os
from collections.abc import Sequence
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.journal.reader import Tenure
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import checked_name, normalized
from doorsight.edge.tools.forget import Erasure, default_states, door_erasure
from doorsight.trainer.state.lock import PATIENCE
from doorsight.trainer.state.record import trained_in


def plan_forgetting(
    name: str, *, bundles: Sequence[Path] = (), states: Sequence[Path] = (), progress: Progress | None = None
) -> list[Erasure]:
    """What would go, place by place. With no place given: the bundles trained here, and default state folders."""
    spellings = [Tenure(each) for each in dict.fromkeys([normalized(name), name.strip()])]  # 0.1.0 kept doubled spaces
    name = checked_name(normalized(name))
    if not bundles and not states:
        bundles, states = trained_in(Path()), default_states()
    if not bundles and not states:
        raise DoorsightError("No bundle was trained in this folder; name one with --bundle, or a door with --state.")

    erasures, remedy = _at_sites(name, bundles, states, progress) if bundles else ([], "check the spelling.")
    erasures = erasures or list(filter(None, (door_erasure(state, spellings) for state in states)))
    if not erasures:
        raise DoorsightError(f"Nothing is kept about {name!r} in {', '.join(map(str, [*states, *bundles]))}; {remedy}")
    return erasures


def forget(
    name: str,
    *,
    bundles: Sequence[str | os.PathLike[str]] = (),
    states: Sequence[str | os.PathLike[str]] = (),
    dry_run: bool = False,
    progress: Progress | None = None,
) -> str:
    """Erase a person without asking, and say what was done. The arguments are the flags of `doorsight forget`."""
    erasures = plan_forgetting(name, bundles=[*map(Path, bundles)], states=[*map(Path, states)], progress=progress)
    return "\n".join(erasure.preview() if dry_run else erasure.carry_out(progress) for erasure in erasures)


def _at_sites(
    name: str, bundles: Sequence[Path], states: Sequence[Path], progress: Progress | None
) -> tuple[list[Erasure], str]:
    """The erasures, and the remedy in case there are none."""
    from doorsight.site.erase import site_erasure
    from doorsight.site.folder import SiteFolder, suggestion

    each = [SiteFolder(Path(os.path.abspath(bundle)), PATIENCE) for bundle in bundles]  # noqa: PTH100
    sites = {(site.folder.resolve(), site.people.resolve()): site for site in each[::-1]}
    erasures = [erasure for site in sites.values() if (erasure := site_erasure(site, name, states, progress))]
    remedy = suggestion(name, [site.record for site in each], [])
    if not erasures and any(name in identity.former_names for site in each for identity in site.record.identities):
        raise DoorsightError(f"No one is called {name!r} any more; {remedy}")
    return erasures, remedy
