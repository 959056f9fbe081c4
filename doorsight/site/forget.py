"""`forget`: where to look for a person. It also runs on a board, so the workstation's part is imported lazily."""

import os
from collections.abc import Sequence
from pathlib import Path

from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import checked_name, normalized
from doorsight.edge.tools.forget import check_state_folder, default_states, find_by_name
from doorsight.site.erasing.preview import Erasure, steps_at_door
from doorsight.site.opening import open_site, records_in
from doorsight.site.people import unknown_name
from doorsight.site.store import Outdated, Store

STILL_OPENS = (
    "The files of {} are deleted, but their face still opens the door as {}: erase that name too if it is them, "
    "or else check its photos and sightings; then run `doorsight sync`."
)


def plan_forgetting(
    name: str, *, bundles: Sequence[Path] = (), states: Sequence[Path] = (), progress: Progress | None = None
) -> list[Erasure]:
    """What would go, place by place. With no place given: the site in this folder, and default state folders."""
    spellings = list(dict.fromkeys([checked_name(normalized(name)), name.strip()]))  # 0.1.0 kept doubled spaces.
    stores = list({store.path: store for store in map(open_site, bundles)}.values())
    if not bundles and not states:
        stores = records_in(Path.cwd())
        states = default_states()
    if not stores and not states:
        raise DoorsightError("No bundle was trained in this folder; name one with --bundle, or a door with --state.")

    erasures = list(filter(None, (site_erasure(store, spellings[0], states, progress) for store in stores)))
    if not erasures:  # A site's erasure covers the state folders too.
        erasures = list(filter(None, (_erasure_at_door(state, spellings) for state in states)))
    if not erasures:
        places = ", ".join(map(str, [*states, *(store.folder for store in stores)]))
        remedy = unknown_name(stores[0], name) if stores else "Check the spelling."
        raise DoorsightError(f"Nothing is kept about {name!r} in {places}. {remedy}")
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


def site_erasure(store: Store, name: str, states: Sequence[Path], progress: Progress | None) -> Erasure | None:
    """What would go from the site, from its doors and from these state folders. None if it knows no such name."""
    from doorsight.site.doors.doors import Doors
    from doorsight.site.erasing.erase import Plan, person_to_erase
    from doorsight.site.erasing.traces import opens_as

    person = person_to_erase(store, name)
    if person is None:
        return None
    for state in states:
        check_state_folder(state)
    states = [state.absolute() for state in states]
    shown = Plan.of(store, person, states, progress)
    unreached: list[str] = []

    def carry_out(progress: Progress | None) -> str:
        doors = Doors(store)
        can_sync = doors.have_addresses() and bool(store.value("SELECT 1 FROM bundles WHERE manifest IS NOT NULL"))
        with store.locked():
            if can_sync:  # What the doors have of them can be recognized only here, and only until the face is gone.
                doors.sync(publish=False, finish_erasures=False)
            plan = Plan.of(store, person, states, progress)
            if plan.traces.ids != shown.traces.ids or not set(plan.photos) <= set(shown.photos):
                raise Outdated(f"The photos of {name} have changed in the meantime; look again at what would go.")
            mentions = plan.mentions
            kept = plan.carry_out(progress)
        reports = doors.sync(publish=False).doors if can_sync else []
        unreached.extend(report.name for report in reports if report.state != "current")
        copies = [state / COPY_FILE for state in states]  # Only a new bundle takes them out of these.
        kept += filter(mentions.in_file, copies)
        left = _what_is_left(kept, unreached if can_sync else doors.names())
        members = opens_as(store, plan.traces)
        if members:
            raise DoorsightError(" ".join([STILL_OPENS.format(person.name, " or ".join(members)), *left]))
        return _verdict(person.name, store, left, has_doors=bool(doors.names()))

    return Erasure(store.bundle, shown.steps(), carry_out, unreached)


def _erasure_at_door(state: Path, spellings: Sequence[str]) -> Erasure | None:
    """None if the door has nothing on the person."""
    check_state_folder(state)
    erasure = find_by_name(state, spellings)
    copy = state / COPY_FILE

    def carry_out(_: Progress | None) -> str:
        erasure.carry_out()
        if not erasure.is_in_bundle(copy):
            return f"Erased {spellings[0]} from {state}."
        return (
            f"The visits of {spellings[0]} are erased from {state}, but {copy} still holds their face, "
            "and may let them in. Run `doorsight forget` on the workstation too, and then sync, "
            "or copy the new bundle over."
        )

    steps = steps_at_door(erasure)
    return Erasure(state, steps, carry_out) if steps else None


def _what_is_left(kept: list[Path], behind: list[str]) -> list[str]:
    lines = []
    if kept:
        lines.append(f"Kept, though they may show or name them: {', '.join(map(str, kept))}")
    if behind:
        risk = "Until `doorsight sync` calls a door current, it holds them and may let them in."
        lines.append(f"Not reached: {', '.join(behind)}. {risk}")
    return lines


def _verdict(name: str, store: Store, left: list[str], *, has_doors: bool) -> str:
    """It says "Erased" only if nothing was found that is left."""
    lines = [f"The key and the own files of {name} are deleted. This is left:", *left] if left else [f"Erased {name}."]
    if not has_doors:
        lines.append(f"Wrote {store.bundle}. Copy it to each door, and run `doorsight forget --state` there.")
    return "\n".join(lines)
