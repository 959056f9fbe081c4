"""Renaming, merging, removing and reinstating people. Each function expects the site's lock to be held."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import private_folder
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import folded
from doorsight.trainer.data.answers import Answer
from doorsight.site.folder import entries_of, former_folder, known_as, list_former, usable_name, written_name
from doorsight.trainer.data.subject import SAME, mean_feature, mutual
from doorsight.site.recipe import check
from doorsight.site.report.summary import key_changes
from doorsight.site.answering import keep
from doorsight.site.folder import ChangeResult, SiteFolder, suggestion
from doorsight.site.photos import name_for
from doorsight.trainer.state.changes import Change, add_to_log
from doorsight.trainer.state.record import Training, blank_record, write_record
from doorsight.site.training import NoOneLeft, retrain_holders


class Unlike(DoorsightError):
    """Two names are to be merged, and their faces are not clearly one."""


SYNC_NOW = "Run `doorsight sync` now, or copy it to each door."


def rename(
    site: SiteFolder, typed_old: str, typed_new: str, same_person: bool, progress: Progress | None
) -> ChangeResult:
    old, roster = _present(site, typed_old), site.roster()
    new = usable_name(typed_new) if folded(typed_new) == folded(old) else name_for(site, typed_new)
    if new == old:
        raise DoorsightError(f"{old} has that name already; give another.")
    is_merge = new in roster.listing.people
    if roster.renamed.keys() & {old, new} or (not is_merge and any(new == each.name for each in site.record.people)):
        raise DoorsightError("One of these names has changed hands since the last training; train first.")
    faces = [roster.enrollment.subjects.get(name, []) for name in (old, new)]
    if is_merge and not same_person:
        with site.reading() as (_, prior):
            if not all(faces) or mutual(mean_feature(faces[0]), mean_feature(faces[1]), prior.likeness).item() < SAME:
                raise Unlike(f"{new} exists, and does not clearly have the face of {old}; add --same-person to merge.")
    with ExitStack() as undo:
        _move_person(site, old, site.people, site.people, new, undo)
        if is_merge:
            undo.callback(keep(site, Answer(new, photos=tuple(face.id for own in faces for face in own))))
        text = f"Merged {old} into {new}." if is_merge else f"Renamed {old} to {new}."
        return _issue(site, text, {old: new}, undo, progress)


def remove(site: SiteFolder, typed: str, progress: Progress | None) -> ChangeResult:
    name, former = _present(site, typed), former_folder(site.people)
    with ExitStack() as undo:
        _make_folder(former, undo)
        _move_person(site, name, site.people, former, name, undo)
        return _issue(site, f"Removed {name}, whose photos are kept in {former}.", {}, undo, progress)


def reinstate(site: SiteFolder, typed: str, progress: Progress | None) -> ChangeResult:
    former = list_former(site.people)
    if not (name := known_as(typed, former)):
        raise DoorsightError(f"{typed!r} is not among those who were removed; {suggestion(typed, [], list(former))}")
    if entries_of(site.people, name):
        raise DoorsightError(f"Someone else is called {name} now; rename them first.")
    with ExitStack() as undo:
        _move_person(site, name, former_folder(site.people), site.people, name, undo)
        return _issue(site, f"Reinstated {name}.", {name: name}, undo, progress)


def reissue_for_holders(site: SiteFolder, renames: Mapping[str, str], progress: Progress | None) -> Training | None:
    """With no one left there can be no bundle. The record stays, for the flags and identities in it."""
    with suppress(NoOneLeft):
        return retrain_holders(site.bundle, progress, renames)
    record = site.record
    for path in filter(None, (site.bundle, record.recipe.report)):
        path.resolve().unlink(missing_ok=True)
    ids = {identity.name: identity.id for identity in record.identities}
    add_to_log(site.folder, [Change("lost key", person.name, ids.get(person.name)) for person in record.people])
    blank = replace(
        blank_record(record.recipe), identities=record.identities, earlier_sightings=record.earlier_sightings
    )
    write_record(site.bundle, blank)
    return None


def what_to_do(
    bundle: Path, training: Training | None, *, but: Collection[str] = (), withheld: Collection[str] = ()
) -> list[str]:
    """`but` are the people whose loss or new name goes without saying. The `withheld` wait for more than a training."""
    if training is None:
        return [f"No one else is enrolled, so {bundle} is deleted: stop each door, or give it a new bundle."]
    lost = [name for name in training.changes.lost if name not in but]
    renamed = {old: new for old, new in training.changes.renamed.items() if old not in but}
    waiting = [name for name in training.changes.waiting if name not in withheld]
    changes = dataclasses.replace(training.changes, lost=lost, renamed=renamed, waiting=waiting)
    return [
        *key_changes(changes),
        *training.warnings,
        f"Wrote {bundle}. {SYNC_NOW}",
    ]


def _issue(
    site: SiteFolder, text: str, renames: Mapping[str, str], undo: ExitStack, progress: Progress | None
) -> ChangeResult:
    """Put the change into each bundle. It is undone if not even the first can be written."""
    siblings, trainings, lines = site.siblings(), [], [text]
    for each in siblings:
        check(each.record.recipe, each.bundle)
    for each in siblings:
        before = each.record.created
        try:
            trainings.append(reissue_for_holders(each, renames, progress))
        finally:
            if trainings or each.record.created != before:
                undo.pop_all()
        lines += what_to_do(each.bundle, trainings[-1], but=renames)
    return ChangeResult("\n".join(lines), training=trainings[0])


def _present(site: SiteFolder, typed: str) -> str:
    names = list(site.roster().listing.people)
    if not (name := known_as(typed, names)):
        raise DoorsightError(f"{site.people} holds no one called {typed!r}; {suggestion(typed, [site.record], names)}")
    return name


def _move_person(site: SiteFolder, old: str, source: Path, target: Path, new: str, undo: ExitStack) -> None:
    """Each of their files and folders takes the new name, or else goes into the folder that has it."""
    entries = entries_of(source, old)
    site.refuse_to_reach_the_original(entries)
    for entry in sorted(entries, key=Path.is_file):
        place = target / (new + entry.name.removeprefix(written_name(entry)))
        if place == entry:
            continue
        is_free = not _exists(place) or (folded(old) == folded(new) and place.samefile(entry))
        if not is_free or (not entry.is_dir() and not entry.suffix):
            if (target / new).is_symlink():
                raise DoorsightError(f"{target / new} is a link, and doorsight puts nothing there; merge them by hand.")
            _make_folder(target / usable_name(new), undo)
            place = next(path for path in _numbered(target / new / entry.name) if not _exists(path))
        undo.callback(_move(entry, place))


def _move(path: Path, place: Path) -> Callable[[], object]:
    """Links keep leading where they did. Returns what moves it back."""
    inside = [path] if path.is_symlink() or path.is_file() else list(path.rglob("*"))
    links = {link.relative_to(path): link.resolve() for link in inside if link.is_symlink()}
    moving = path.parent.resolve() / path.name
    path.rename(place)
    for within, target in links.items():
        if (place / within).resolve() != target and not target.is_relative_to(moving):
            (place / within).unlink()
            (place / within).symlink_to(target)
    return lambda: _move(place, path)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        undo.callback(private_folder(folder).rmdir)


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{number} {path.name}") for number in count(2))


def _exists(path: Path) -> bool:
    return path.exists() or path.is_symlink()
