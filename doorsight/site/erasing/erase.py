"""Erasing a person from a site.

A tombstone comes first, which takes their key. Their row in the record goes last. So an erasure that was cut off shows,
and can be run again.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from doorsight.edge.bus.register import file_stem
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import media_under
from doorsight.edge.remote.erasing import DoorErasure
from doorsight.edge.system.files import remove, write_private
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import folded
from doorsight.edge.watch.collector import NOTE_NAME, read_note
from doorsight.site.bundle import bundle_names, issue
from doorsight.site.erasing.preview import Steps, steps_at_door
from doorsight.site.erasing.remains import Mentions, leftovers, remains
from doorsight.site.erasing.tombstones import bury
from doorsight.site.erasing.traces import Search, Traces
from doorsight.site.faces.intake import add_features_from, read_folder
from doorsight.site.faces.reading import reading_faces
from doorsight.site.faces.verdicts import give_verdict
from doorsight.site.findings import photo_files, read_findings, stored_findings, write_findings
from doorsight.site.folder import PeopleFolder, entries_with_photos
from doorsight.site.history.names import Names
from doorsight.site.learning import drop_unused_features, relearn
from doorsight.site.listing import list_former
from doorsight.site.people import (
    Person,
    add_person,
    called,
    drop_empty_people,
    everyone,
    ids_of,
    names_of,
    new_id,
    person_with_id,
)
from doorsight.site.recipe import check, read_recipe
from doorsight.site.report.html import write_report
from doorsight.site.store import SIGHTINGS, Store
from doorsight.trainer.data import cache
from doorsight.trainer.data.spot import content_of

JSON_LIST = "(SELECT value FROM json_each(?))"
THEIR_EVENTS = f"person_id IN {JSON_LIST} OR (person IN {JSON_LIST} AND person_id IS NULL)"


def person_to_erase(store: Store, typed: str) -> Person | None:
    """Also someone whom only the folder or the history knows, as after a restore. The record then lacks their id."""
    namesakes = called(store, typed)
    if len(namesakes) > 1:
        choices = " or ".join(f"{person.id} ({'removed' if person.removed else 'a member'})" for person in namesakes)
        raise DoorsightError(f"Several people are called {typed!r}, so give the id of the one to erase: {choices}.")
    folder = PeopleFolder(store)
    person = person_with_id(store, typed) or next(iter(namesakes), None) or folder.owner(typed)
    if person:
        return person
    is_former = store.people_folder.is_dir() and folded(typed) in map(folded, list_former(store.people_folder))
    if folder.has(typed) or is_former or any(Names(store).strays(typed)):
        return Person(new_id(), typed, removed=True)
    return None


@dataclass(frozen=True)
class Plan:
    """What would go. Making one deletes nothing."""

    store: Store
    traces: Traces
    names: list[str]  # that they have had
    own_names: list[str]  # those of them that no one else has had
    ids: list[str]
    sources: list[Path]  # of sightings
    states: Sequence[Path]

    @classmethod
    def of(cls, store: Store, person: Person, states: Sequence[Path] = (), progress: Progress | None = None) -> "Plan":
        sources = _sources(store, states)
        traces = Traces([person])
        for bundle in store.column("SELECT name FROM bundles"):
            with reading_faces(store, bundle, progress=progress) as reading:
                _check_reach(store, bundle)
                folder = read_folder(reading)
                add_features_from(reading, folder)
                search = Search(reading, traces)
                search.among_people(folder)
                search.among_sightings(sources, set(map(folded, _unshared_names(store, traces))))
        names = _all_names(store, traces)
        ids = [person_id for enrollment in traces.people for person_id in ids_of(store, enrollment)]
        for name in names:  # The history may have ids for them that the record lacks.
            stray_ids, _ = Names(store).strays(name)
            ids += stray_ids
        plan = cls(store, traces, names, _unshared_names(store, traces), ids, sources, states)
        in_states = [path for path in traces.sightings if any(map(path.is_relative_to, states))]
        store.refuse_to_reach_the_original([*plan.photos, *traces.sightings.difference(in_states)])
        return plan

    @property
    def person(self) -> Person:
        return self.traces.people[0]

    @property
    def photos(self) -> list[Path]:
        entries = {entry for person in self.traces.people for entry in entries_with_photos(self.store, person)}
        return sorted(entries.union(self.traces.misplaced, *self.traces.renamed.values()))

    @property
    def mentions(self) -> Mentions:
        return Mentions(self.names, self.ids, [person.name for person in everyone(self.store).values()])

    def steps(self) -> Steps:
        store = self.store
        traces = self.traces
        other_names = ", ".join([*(person.name for person in traces.people[1:]), *traces.renamed])
        other_entries = [entry for person in traces.people[1:] for entry in entries_with_photos(store, person)]
        other_entries += [entry for entries in traces.renamed.values() for entry in entries]
        events = store.value(f"SELECT count(*) FROM events WHERE {THEIR_EVENTS}", *self._event_keys())
        outdated = leftovers(store, self.mentions)
        operators_files = [file for file in self._remains() if file.resolve() not in outdated and file not in outdated]
        steps = {
            "Delete their photos, and the features cached from them": entries_with_photos(store, self.person),
            f"Delete the same face under another name: {other_names}": other_entries,
            "Delete photos of them that lie among other people's": sorted(traces.misplaced),
            "Delete their sightings, also those that show other people too": sorted(traces.sightings),
            "Delete older bundles, records and reports that hold them, and half-written files": outdated,
            f"Erase their face, access, answers and events ({events})": [store.path],
            "Train these again without them": [store.folder / name for name in bundle_names(store)],
            "Keep these, which show them but are someone else's or lie behind a link": sorted(traces.spared),
            "Keep these, which may show them; to have them deleted, first confirm them": sorted(traces.unsure),
            "Keep these, which are yours and may name them": operators_files,
        }
        steps = {phrase: paths for phrase, paths in steps.items() if paths}
        for door in self._doors():
            for phrase, paths in steps_at_door(door).items():
                steps[f"{phrase}, at {door.state}"] = paths
        return steps

    def carry_out(self, progress: Progress | None = None) -> list[Path]:
        """Returns the files that are kept, though they may show or name the person."""
        store = self.store
        mentions = self.mentions
        photos = self.photos
        with store.writing():
            if person_with_id(store, self.person.id) is None:
                add_person(store, self.person.name, person_id=self.person.id, removed=True)
        bury(store, self.ids)
        for door in self._doors():
            door.carry_out()
        self._mark_at_doors()
        self._delete_files([*leftovers(store, mentions), *self.traces.sightings, *photos])
        self._delete_faces(mentions)
        for bundle in bundle_names(store):
            with reading_faces(store, bundle, progress=progress) as reading:
                relearn(reading)
        issue(store)
        self._rewrite_reports()
        with store.writing():
            store.execute(f"DELETE FROM events WHERE {THEIR_EVENTS}", *self._event_keys())
            store.execute(f"DELETE FROM people WHERE id IN erased AND id IN {JSON_LIST}", json.dumps(self.ids))
            drop_empty_people(store)
            drop_unused_features(store)
        store.scrub()
        return sorted({*self.traces.spared, *self.traces.unsure, *remains(store, mentions)})

    def _event_keys(self) -> tuple[str, str]:
        """The values for `THEIR_EVENTS`: their ids, and each spelling of their names in events that have no id."""
        spellings: list[str] = []
        for name in self.own_names:
            _, stray_spellings = Names(self.store).strays(name)
            spellings += stray_spellings
        return json.dumps(self.ids), json.dumps(spellings)

    def _remains(self) -> list[Path]:
        """Today's reports are left out, as they are written again."""
        recipes = [read_recipe(self.store, name) for name in bundle_names(self.store)]
        reports = {recipe.report for recipe in recipes if recipe}
        return [file for file in remains(self.store, self.mentions) if file not in reports]

    def _doors(self) -> list[DoorErasure]:
        """Their approaches there are among the `traces`, as only the site knows the operator's answers."""
        return [DoorErasure(state, self.ids, self.own_names) for state in self.states]

    def _mark_at_doors(self) -> None:
        """A door may have given no name to an approach in which they were recognized here."""
        fetched = self.store.folder / SIGHTINGS
        doors = {fetched / file_stem(name): name for name in self.store.column("SELECT name FROM doors")}
        rows = [(doors[path.parent], path.name) for path in self.traces.sightings if path.parent in doors]
        self.store.execute_many("INSERT OR REPLACE INTO fetched VALUES (?, ?, 1)", rows)

    def _delete_files(self, paths: list[Path]) -> None:
        """Their photos go last, as a second run may need them to know the face."""
        store = self.store
        files = [file for path in paths for file in (media_under(path) if path.is_dir() else [path])]
        photo_contents = [
            content
            for person_id in self.traces.ids
            for content in store.column("SELECT content FROM photos WHERE person = ?", person_id)
        ]
        cache.forget([*files, *self.traces.spared], [*photo_contents, *map(content_of, self.traces.faces)])
        for folder in self.traces.misnamed:
            nameless = replace(read_note(folder), person=None)
            write_private(folder / NOTE_NAME, msgspec.json.encode(nameless))
        for path in paths:
            remove(path)
            remove(path.with_name(f"._{path.name}"))  # macOS keeps a preview there.
            for root in (*self.sources, store.people_folder):
                if path.is_relative_to(root):
                    _remove_empty_parents(path, root)

    def _delete_faces(self, mentions: Mentions) -> None:
        store = self.store
        traces = self.traces
        with store.writing():
            for (person_id, content), file in photo_files(store).items():
                if file in traces.misplaced and content in traces.contents:
                    store.execute("DELETE FROM photos WHERE (person, content) = (?, ?)", person_id, content)
            store.execute_many("DELETE FROM photos WHERE (person, content) = (?, ?)", list(traces.mistaken))
            faces = store.column("SELECT face FROM sighting_features UNION SELECT face FROM answers")
            gone = traces.faces | {face for face in faces if content_of(face) in traces.contents}
            for table in ("sighting_features", "answers"):
                store.execute_many(f"DELETE FROM {table} WHERE face = ?", [(face,) for face in gone])
            give_verdict(store, {face: face for face in traces.ignore}, "ignored")
            for bundle in bundle_names(store):
                findings = stored_findings(store, bundle)
                gone.update(face for face in findings.sightings if content_of(face) in traces.contents)
                problems = [problem for problem in findings.problems if not mentions.in_text(problem)]
                write_findings(store, bundle, replace(findings.without_sightings(gone), problems=problems))

    def _rewrite_reports(self) -> None:
        for bundle in bundle_names(self.store):
            findings = read_findings(Store(self.store.folder / bundle, self.store.path))
            if findings.recipe.report:
                write_report(findings.recipe.report.resolve(), findings)


def finish_erasures(store: Store) -> list[str]:
    """Erase everyone who has a tombstone and is still in the record. It does not wait for another job."""
    lines = []
    with store.locked(patience=0):
        while person := person_with_id(store, store.value("SELECT id FROM people WHERE id IN erased") or ""):
            kept = Plan.of(store, person).carry_out()
            lines.append(f"Finished the erasure of {person.name}, which was cut off or made after this site's backup.")
            if kept:
                lines.append(f"Kept, though they may show or name them: {', '.join(map(str, kept))}")
    return lines


def _all_names(store: Store, traces: Traces) -> list[str]:
    names = [name for person in traces.people for name in names_of(store, person)]
    return names + list(traces.renamed)


def _unshared_names(store: Store, traces: Traces) -> list[str]:
    """Those of their names that no one else has had."""
    holders = store.rows("SELECT folded, id FROM people UNION SELECT folded, person FROM former_names")
    shared = {name for name, person_id in holders if person_id not in traces.ids}
    return [name for name in _all_names(store, traces) if folded(name) not in shared]


def _remove_empty_parents(path: Path, root: Path) -> None:
    """An empty folder may bear their name. `root` itself stays."""
    for folder in path.relative_to(root).parents[:-1]:
        with suppress(OSError):
            (root / folder).rmdir()


def _sources(store: Store, states: Sequence[Path]) -> list[Path]:
    recipes = filter(None, (read_recipe(store, name) for name in store.column("SELECT name FROM bundles")))
    sources = [source for recipe in recipes for source in (*recipe.sightings, *recipe.earlier_sightings)]
    sources += [folder / SIGHTINGS for folder in (store.folder, *states)]
    return list({source.resolve(): source for source in sources if source.exists()}.values())


def _check_reach(store: Store, bundle: str) -> None:
    """A disk that is not mounted looks like an empty folder, or like a link that leads nowhere."""
    recipe = read_recipe(store, bundle)
    assert recipe
    own_sightings = store.folder / SIGHTINGS
    elsewhere = [source for source in recipe.sightings if source != own_sightings or source.is_symlink()]
    check(replace(recipe, sightings=elsewhere), store.folder / bundle)
    if store.value("SELECT 1 FROM erased JOIN people USING (id)"):  # An erasure that was cut has emptied some.
        return
    folders = {spot.file.parent for spot in stored_findings(store, bundle).sightings.values()}
    for folder in folders:
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir() or not any(nearest.iterdir()):
            raise DoorsightError(
                f"{nearest} held faces at the last training, and is empty or out of reach now; connect its disk, "
                "or run `doorsight train` first if they are gone for good."
            )
