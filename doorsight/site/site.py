"""`Site`: every change to a site, for the commands, the Python API and the page alike."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import normalized
from doorsight.site import names, reinstating
from doorsight.site.access.site_access import SiteAccess
from doorsight.site.bundle import issue
from doorsight.site.changes import Change, read_changes
from doorsight.site.erasing.preview import Erasure
from doorsight.site.faces import answering, photos
from doorsight.site.faces.intake import add_missing_features
from doorsight.site.faces.reading import FaceReading, reading_faces
from doorsight.site.findings import Findings, Training, read_findings
from doorsight.site.forget import site_erasure
from doorsight.site.inputs import current_mark
from doorsight.site.lock import PATIENCE
from doorsight.site.members import Member, list_members
from doorsight.site.opening import open_site
from doorsight.site.people import unknown_name
from doorsight.site.store import Store
from doorsight.site.training import retrain
from doorsight.site.undo import ChangeResult

# The result of this query differs after a training, and after any change to people.
FINDINGS_STAMP = """SELECT length(findings), substr(findings, 1, 64),
    (SELECT max(revision) FROM revisions), (SELECT max(time) FROM changes), (SELECT count(*) FROM told_apart)
FROM bundles WHERE name = ?"""


class Site:
    """A folder in which `train` has run, or one bundle in it. It may be used from several threads and programs.

    A person is given by name or by id. A change to photos waits up to `patience` seconds for a training to finish.
    New photos and answers count from the next `train`. All else is in the bundle at once.
    """

    def __init__(self, path: AnyPath | Store = ".", *, patience: float = PATIENCE) -> None:
        self.store = path if isinstance(path, Store) else open_site(path, patience)
        self.bundle = self.store.bundle
        self.folder = self.store.folder
        self.access = SiteAccess(self.store)
        self._findings = Findings()
        self._findings_stamp: object = None

    def __repr__(self) -> str:
        return f"Site({str(self.bundle)!r})"

    @property
    def record(self) -> Findings:
        """What the last training was given, and what it learned."""
        with self.store.reading():
            stamp = list(map(tuple, self.store.rows(FINDINGS_STAMP, self.bundle.name)))
            if stamp != self._findings_stamp:
                self._findings = read_findings(self.store)
                self._findings_stamp = stamp
            return self._findings

    def locked(self) -> AbstractContextManager[None]:
        """Keep other changes to photos and answers out, for one that takes several steps."""
        return self.store.locked()

    def people(self, ids: Sequence[str] | None = None) -> list[Member]:
        """Everyone, or only those with these ids."""
        with reading_faces(self.store) as reading:
            return list_members(reading, self.record, ids)

    def needs_training(self) -> bool:
        """Whether photos or answers have changed since the last training."""
        return current_mark(self.store) != self.record.inputs

    def changes(self) -> list[Change]:
        """Who gained a key, lost one, was suspended, renamed or erased, and when. The oldest first."""
        return read_changes(self.store)

    def train(self, progress: Progress | None = None) -> Training:
        """Train as the last time."""
        return retrain(self.store, progress)

    def add_photo(self, name: str, photo: bytes | AnyPath, suffix: str = ".jpg") -> ChangeResult:
        """If the outcome has a `doubt`, the photo gives no key until `pick`; its `undo` cancels."""
        with self._changing_faces() as reading:
            return photos.add_photo(reading, name, *_content(photo, suffix))

    def replace_photo(self, file: AnyPath, photo: bytes | AnyPath, suffix: str = ".jpg") -> ChangeResult:
        """As `add_photo`. `file` is deleted unless there is a doubt."""
        with self._changing_faces() as reading:
            person, old = photos.owner_of(self.store, self.folder / file)
            return photos.add_photo(reading, person.id, *_content(photo, suffix), instead_of=old)

    def delete_photo(self, file: AnyPath) -> ChangeResult:
        """Delete one of a person's photos. With the last one, they lose their key."""
        with self._changing_faces():
            return photos.delete_photo(self.store, self.folder / file)

    def pick(self, file: AnyPath, face: int | str | None = None, *, replace: bool = False) -> ChangeResult:
        """Vouch that a face is the person under whose name the file lies. `replace` deletes their other photos.

        `face` counts from 1, or is an id from a `Doubt`. It is needed only if the file shows several.
        """
        with self._changing_faces() as reading:
            return photos.pick(reading, self.folder / file, face, replace=replace)

    def same_person(self, file: AnyPath) -> ChangeResult:
        """Vouch for a photo that is unlike the person's others, and for the one that its doubt shows it beside."""
        with self._changing_faces() as reading:
            return photos.pick(reading, self.folder / file, None, replace=False, both=True)

    def answers_mark(self) -> str:
        """Take it with what you show, and pass it as `seen`: an answer then overrules none that came in between."""
        return answering.answers_mark(self.store)

    def answer(
        self,
        person: str | None,
        yes: Sequence[str] = (),
        no: Sequence[str] = (),
        *,
        ignore: Sequence[str] = (),
        seen: str | None = None,
        sure: bool = False,
    ) -> ChangeResult:
        """Sightings that are and are not `person`. With None, those in `no` are dismissed.

        Nothing at all is learned from those in `ignore`. A yes for a face that is plainly another is not kept, and
        gives a `doubt`, unless you are `sure`.
        """
        with self._changing_faces() as reading:
            return answering.answer(reading, self.record, person, yes, no, ignore, seen=seen, sure=sure)

    def name_sightings(
        self, name: str, sightings: Sequence[str], *, seen: str | None = None, sure: bool = False
    ) -> ChangeResult:
        """Say who these sightings are. For a new person, the first that will do becomes their photo."""
        with self._changing_faces() as reading:
            return answering.name_sightings(reading, self.record, name, sightings, seen=seen, sure=sure)

    def rename(
        self, old: str, new: str, *, same_person: bool = False, progress: Progress | None = None
    ) -> ChangeResult:
        """If `new` exists, the two are merged. Unless their faces clearly match, that needs `same_person`."""
        return names.rename(self.store, old, new, same_person=same_person, progress=progress)

    def remove(self, name: str) -> ChangeResult:
        """Take someone's key, and keep their photos and answers."""
        return names.remove(self.store, name)

    def reinstate(self, name: str, progress: Progress | None = None) -> ChangeResult:
        """Give someone who was removed their key back. Their suspension and rules still hold."""
        with self.locked(), reading_faces(self.store, progress=progress) as reading:
            return reinstating.reinstate(reading, name)

    def erasure(self, name: str, *, states: Sequence[AnyPath] = (), progress: Progress | None = None) -> Erasure:
        """What `forget` would do, here and in these doors' state folders. Nothing goes until it is carried out."""
        erasure = site_erasure(self.store, normalized(name), list(map(Path, states)), progress)
        if not erasure:
            raise DoorsightError(f"Nothing is kept about {name!r} in {self.folder}. {unknown_name(self.store, name)}")
        return erasure

    def forget(self, name: str, *, states: Sequence[AnyPath] = (), progress: Progress | None = None) -> ChangeResult:
        """Erase a person for good, here and at the doors, without asking. The text says what is left."""
        return ChangeResult(self.erasure(name, states=states, progress=progress).carry_out(progress))

    @contextmanager
    def _changing_faces(self) -> Iterator[FaceReading]:
        """Whoever loses their last photo, or has their face replaced, loses their key at once."""
        with self.locked(), reading_faces(self.store) as reading:
            add_missing_features(reading)
            yield reading
        issue(self.store)


def _content(photo: bytes | AnyPath, suffix: str) -> tuple[bytes, str]:
    if isinstance(photo, bytes):
        return photo, suffix
    return Path(photo).read_bytes(), Path(photo).suffix
