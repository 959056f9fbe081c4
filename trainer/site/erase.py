"""Erasing a person from a site: check, write bundles without them, and only then delete.

The record marks the person from the first change to the last. So an erasure that was cut off can be run again, and no
training in between brings them back.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from doorsight.edge.bundle.format import load_bundle, read_manifest
from doorsight.edge.bus.register import file_stem, key_files, read_register
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.journal.reader import Tenure
from doorsight.edge.media.scan import media_under
from doorsight.edge.system.files import DRAFTS, write_private
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import folded
from doorsight.edge.tools.forget import Erasure, door_erasure, remove, without_name
from doorsight.edge.watch.collector import SIGHTINGS as COLLECTED
from doorsight.trainer.access.policy import follow_names
from doorsight.trainer.access.sheet import ENCODINGS, sheet_path
from doorsight.trainer.data import cache
from doorsight.trainer.data.answers import FILE_NAME, Answer, read_answers, write_answers
from doorsight.trainer.data.identities import identities_in
from doorsight.trainer.data.people import entries_of, former_folder, list_people
from doorsight.trainer.history import store
from doorsight.trainer.recipe import check, is_bundle
from doorsight.trainer.report.html import reports_on
from doorsight.trainer.site.answering import Outdated
from doorsight.trainer.site.folder import SiteFolder
from doorsight.trainer.site.names import reissue_for_holders, what_to_do
from doorsight.trainer.site.traces import FileKind, Traces, find_traces
from doorsight.trainer.state.changes import Change, PendingErasure, add_to_log, read_log, write_log
from doorsight.trainer.state.lock import making_way
from doorsight.trainer.state.record import (
    Identity,
    content_of,
    note_bundle,
    read_record,
    record_path,
    trained_in,
    write_record,
)
from doorsight.trainer.state.settings import SCRATCH, SIGHTINGS

KEYS = "keys"


def site_erasure(site: SiteFolder, name: str, states: Sequence[Path], progress: Progress | None) -> Erasure | None:
    """What would go, from the site and from these doors' state folders. None if the site knows no such name."""
    if not (shown := _Plan.of(site, name, states, progress)):
        return None

    def carry_out(progress: Progress | None) -> str:
        with site.locked():
            with making_way(site.folder):
                plan = _Plan.of(site, name, states, progress)
            if not plan or plan.names != shown.names or not set(plan.photos) <= set(shown.photos):
                raise Outdated(f"The photos of {name} have changed in the meantime; look again at what would go.")
            return plan.carry_out(progress)

    return Erasure(site.bundle, shown.steps(), carry_out)


@dataclass(frozen=True)
class _Plan:
    site: SiteFolder
    name: str
    found: dict[SiteFolder, Traces]  # for each bundle
    sources: list[Path]  # of sightings
    states: Sequence[Path]

    @classmethod
    def of(cls, site: SiteFolder, name: str, states: Sequence[Path], progress: Progress | None) -> "_Plan | None":
        siblings = site.siblings()
        sources = [source for each in siblings for source in each.record.recipe.sightings]
        sources += [source for each in siblings for source in each.record.earlier_sightings]
        sources += [site.folder / SIGHTINGS, *(state / COLLECTED for state in states)]
        sources = list({source.resolve(): source for source in sources[::-1] if source.exists()}.values())
        found = {each: traces for each in siblings if (traces := find_traces(each, name, sources, progress))}
        if not found:
            return None
        plan = cls(site, name, found, sources, states)
        for each in siblings:
            _check_reach(each)
        site.refuse_to_reach_the_original(plan.photos + plan.paths("sightings", "shared"))
        read_log(site.folder), _doors_of(site.folder)  # if damaged, they would stop the erasure halfway
        return plan

    @property
    def names(self) -> set[str]:
        return {name for traces in self.found.values() for name in traces.names}

    @property
    def identities(self) -> list[Identity]:
        return [identity for traces in self.found.values() for identity in traces.identities]

    @property
    def marks(self) -> set[str]:
        return {mark for traces in self.found.values() for mark in traces.marks}

    @property
    def photos(self) -> list[Path]:
        return self.entries(self.names) + self.paths("misplaced")

    def entries(self, names: Iterable[str]) -> list[Path]:
        folders = (self.site.people, former_folder(self.site.people))
        return sorted({entry for name in names for folder in folders for entry in entries_of(folder, name)})

    def paths(self, *kinds: FileKind) -> list[Path]:
        return sorted({path for traces in self.found.values() for kind in kinds for path in getattr(traces, kind)})

    def tenures(self) -> list[Tenure]:
        """Each name that they have had, and when. Someone else may have had it before, or have it now."""
        ids = {identity.id for identity in self.identities}
        others = [each for each in identities_in(self.site.record) if each.id not in ids]
        ends: dict[str, datetime | None] = {}
        for identity in self.identities:
            ends |= identity.former_names
        ends |= dict.fromkeys(self.names)
        tenures = []
        for name, until in ends.items():
            earlier = [end for each in others for old, end in each.former_names.items() if folded(old) == folded(name)]
            is_shared = any(folded(name) in map(folded, each.names) for each in others)
            since = max((end for end in earlier if until is None or end < until), default=None)
            tenures.append(Tenure(name, since, until if is_shared else None))
        return tenures

    def doors(self) -> list[Erasure]:
        tenures, ids = self.tenures(), {each for identity in self.identities for each in identity.ids}
        return list(filter(None, (door_erasure(state, tenures, ids, approaches=False) for state in self.states)))

    def fetched_events(self) -> int:
        if not (self.site.folder / store.FILE_NAME).exists():
            return 0
        with store.HistoryStore(self.site.folder) as history:
            return history.count([each for identity in self.identities for each in identity.ids], self.tenures())

    def leftovers(self) -> list[Path]:
        """Other copies of bundles and reports, and what a killed program left half written."""
        bundles = [bundle.resolve() for bundle in trained_in(self.site.folder)]
        reports = [report.resolve() for each in self.found if (report := each.record.recipe.report)]
        folders = {self.site.folder.resolve(), *(report.parent for report in reports)}
        written_to = folders | {each.bundle.resolve().parent for each in self.found}
        names = {tenure.name for tenure in self.tenures()}
        paths = [draft for folder in written_to for draft in folder.glob(DRAFTS)] + [*self.site.people.rglob(DRAFTS)]
        paths += self.site.folder.glob(f"{SCRATCH}*")
        paths += [page for folder in folders for name in names for page in reports_on(name, folder)]
        paths += [file for file in self.site.folder.resolve().iterdir() if self._is_stray_bundle(file, names)]
        return sorted({path for path in paths if path.resolve() not in bundles + reports})

    def tables(self) -> list[Path]:
        """Exports and copies of access.csv that name them. They are the operator's, and may have been added to."""
        names = "|".join(re.escape(tenure.name) for tenure in self.tenures())
        cell = re.compile(rf"(?:^|[,;\t])[\"']*(?:{names})\"?(?:[,;\t]|\r?$)", re.MULTILINE | re.IGNORECASE)
        files = {file for folder in (self.site.folder, self.site.people) for file in folder.glob("*.[cC][sS][vV]")}
        files = set(filter(Path.is_file, files)) - {sheet_path(self.site.people)}
        texts = ((file, file.read_bytes().decode(encoding, "replace")) for file in files for encoding in ENCODINGS)
        return sorted({file for file, text in texts if cell.search(text)})

    def steps(self) -> dict[str, list[Path]]:
        other_names, said = sorted(self.names - {self.name}), self._answers_about_them()
        events = self.fetched_events()
        losing = sorted({name for traces in self.found.values() for name in traces.losing})
        steps = {
            "Delete their photos, and the features cached from them": self.entries([self.name]),
            f"Delete the same face under another name: {', '.join(other_names)}": self.entries(other_names),
            "Delete photos of them that lie among other people's": self.paths("misplaced"),
            "Delete their sightings, and the features cached from them": self.paths("sightings"),
            "Delete sightings that show them with other people": self.paths("shared"),
            "Delete older bundles and reports that show them, and half-written files": self.leftovers(),
            f"Erase the answers about them ({said})": [self.site.people / FILE_NAME] * bool(said),
            f"Erase their events from the history ({events})": [self.site.folder / store.FILE_NAME] * bool(events),
            "Train these again without them": [each.bundle for each in self.found],
            f"Take the key from {', '.join(losing)}, whose photos are gone": [self.site.people] * bool(losing),
            "Keep these, which show them but are someone else's or lie behind a link": self.paths("spared"),
            "Keep these, which may show them; to have them deleted, first confirm them": self.paths("unsure"),
            "Keep these tables, which name them": self.tables(),
        }
        at_doors = {
            f"{phrase}, at {door.place}": paths for door in self.doors() for phrase, paths in door.steps.items()
        }
        return {phrase: paths for phrase, paths in steps.items() if paths} | at_doors

    def carry_out(self, progress: Progress | None) -> str:
        leftovers, doors, tenures, tables = self.leftovers(), self.doors(), self.tenures(), self.tables()
        lines = [line for each in self.found for line in self._write_bundle(each, progress)]
        for door in doors:
            door.carry_out(progress)
        self._delete_files(leftovers)
        self._erase_names(tenures)
        for each, traces in self.found.items():
            ids = {identity.id for identity in traces.identities}
            others = [identity for identity in each.record.identities if identity.id not in ids]
            write_record(each.bundle, replace(each.record, identities=others))
        if kept := self.paths("spared", "unsure"):
            lines.append(f"Kept, though they may show them: {', '.join(map(str, kept))}")
        if withheld := {str(file) for traces in self.found.values() for file in traces.withheld.values()}:
            lines.append(f"These give no key, unless you `pick` them as someone else's: {', '.join(sorted(withheld))}")
        if tables:
            lines.append(f"Kept, though they name them: {', '.join(map(str, tables))}")
        for bundle in (unrelated := self._unrelated_bundles()):
            lines.append(
                f"{bundle} was trained on other photos, and has this name too; erase them there if it is them."
            )
        if opens_as := self._opens_as():
            raise DoorsightError(
                f"The files of {self.name} are deleted, but their face still opens the door as {opens_as}: erase that "
                f"name too if it is them, or else check its photos and sightings; then run `doorsight sync`."
            )
        verdict = f"Erased {self.name}."
        if kept or tables or unrelated:
            verdict = f"The key and the own files of {self.name} are deleted. To finish, look at what is kept."
        return "\n".join([verdict, *lines])

    def _write_bundle(self, site: SiteFolder, progress: Progress | None) -> list[str]:
        record, stored, theirs = site.record, record_path(site.bundle).read_bytes(), self.found[site].identities
        others = [identity for identity in identities_in(record) if identity not in theirs]
        marked = [replace(identity, erasing=sorted(self.marks)) for identity in theirs]
        write_record(site.bundle, replace(record, identities=others + marked))
        try:
            training = reissue_for_holders(site, {}, progress)
        except (DoorsightError, OSError) as error:
            if (now := site.record).created == record.created:
                write_private(record_path(site.bundle), stored)
                if now.bundle != record.bundle:  # someone was suspended meanwhile
                    note_bundle(site.bundle, now.bundle)
            raise DoorsightError(f"{self.name} is not erased, and nothing is deleted. {error}") from error
        files = set(self.found[site].withheld.values())
        withheld = [name for name, own in list_people(site.people).people.items() if files.issuperset(own)]
        return what_to_do(site.bundle, training, but=self.names, withheld=withheld)

    def _delete_files(self, leftovers: list[Path]) -> None:
        """Their photos go last, as a second run finds the rest by them."""
        sightings, photos = self.paths("sightings", "shared"), self.photos
        inside = [file for entry in photos for file in (media_under(entry) if entry.is_dir() else [entry])]
        cache.forget([*sightings, *inside, *self.paths("spared")], map(content_of, self.marks))
        for folder in self.paths("misnamed"):
            without_name(folder)
        for path in (*leftovers, *self.paths("approaches"), *sightings, *photos):
            remove(path)
            remove(path.with_name(f"._{path.name}"))  # macOS keeps a preview there
        for path in (*sightings, *self.paths("misplaced")):  # a folder may bear their name
            root = next(root for root in (*self.sources, self.site.people) if path.is_relative_to(root))
            for folder in path.relative_to(root).parents[:-1]:
                with suppress(OSError):
                    (root / folder).rmdir()

    def _erase_names(self, tenures: list[Tenure]) -> None:
        site, names, marks = self.site, set(map(folded, self.names)), self.marks
        ignore = tuple(sorted({face for traces in self.found.values() for face in (*traces.ignore, *traces.withheld)}))
        answers = read_answers(site.people)
        kept = [
            answer.without(lambda face: content_of(face) in marks or face in marks)
            for answer in answers
            if folded(answer.person or "") not in names
        ]
        if (kept := [answer for answer in (*kept, Answer(None, ignore=ignore)) if answer.faces]) != answers:
            write_answers(site.people, kept)
        follow_names(
            site.folder,
            site.people,
            dict.fromkeys(each.name for each in tenures if each.name in self.names or not each.until),
        )
        ids = list(dict.fromkeys(each for identity in self.identities for each in identity.ids))
        write_log(site.folder, read_log(site.folder).without(ids))
        doors = _doors_of(site.folder)
        pending = PendingErasure.of(ids, tenures, sorted(set(map(content_of, marks))), doors)
        add_to_log(site.folder, [Change("erased", None, ids[0])], [pending] * bool(doors))
        if (site.folder / store.FILE_NAME).exists():  # after the log, which keeps a sync from bringing more of them
            with store.HistoryStore(site.folder) as history:
                history.erase(ids, tenures)

    def _answers_about_them(self) -> int:
        return sum(answer.person in self.names for answer in read_answers(self.site.people))

    def _unrelated_bundles(self) -> list[Path]:
        others = set(trained_in(self.site.folder)) - {each.bundle for each in self.found}
        return sorted(bundle for bundle in others if any(p.name in self.names for p in read_record(bundle).people))

    def _is_stray_bundle(self, file: Path, names: set[str]) -> bool:
        if file.is_symlink() or not file.is_file() or file in map(Path.resolve, trained_in(self.site.folder)):
            return False
        try:
            if not is_bundle(file):
                return False
            manifest = read_manifest(file)[1]
        except OSError:
            return False
        except BundleError:  # it was cut short, and starts with its names
            return any(name.encode() in file.read_bytes() for name in names)
        ids = {each for identity in self.identities for each in identity.ids}
        return not names.isdisjoint(manifest.gallery.people) or not ids.isdisjoint(manifest.identities.values())

    def _opens_as(self) -> str | None:
        for site, traces in self.found.items():
            if traces.tried and site.bundle.exists():
                matches = load_bundle(site.bundle).classifier.classify(np.stack(traces.tried))
                if names := {match.person for match in matches if match.person} - traces.apart:
                    return min(names)
        return None


def _doors_of(site: Path) -> list[str]:
    return sorted(map(file_stem, read_register(site / KEYS, key_files(site / KEYS).values()).publics("door")))


def _check_reach(site: SiteFolder) -> None:
    """A disk that is not mounted looks like an empty folder, or like a link that leads nowhere."""
    record = site.record
    check(record.recipe, site.bundle)
    photos = [photo.spot.file for person in record.people for photo in person.photos]
    folders = {spot.file.parent for spot in record.sightings.values()} | ({site.people} if len(photos) > 1 else set())
    for folder in folders:
        nearest = next(path for path in (folder, *folder.parents) if path.exists() or path.is_symlink())
        if not nearest.is_dir() or not any(nearest.iterdir()):
            raise DoorsightError(
                f"{nearest} held faces at the last training, and is empty or out of reach now; connect its disk, "
                "or run `doorsight train` first if they are gone for good."
            )
