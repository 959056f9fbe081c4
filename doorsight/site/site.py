"""`Site`: every change to a site, for the commands, the Python API and the page alike."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import normalized
from doorsight.edge.tools.forget import Erasure
from doorsight.site.access.site import SiteAccess
from doorsight.trainer.site import answering, members, names, photos
from doorsight.site.erase import site_erasure
from doorsight.site.folder import ChangeResult, SiteFolder, suggestion
from doorsight.site.members import Member
from doorsight.trainer.state.changes import Change, read_log
from doorsight.trainer.state.lock import PATIENCE
from doorsight.trainer.state.record import Record, Training
from doorsight.trainer.state.settings import bundle_at
from doorsight.site.training import retrain


class Site:
    """A folder in which `train` has run, or one bundle in it. It may be used from several threads and programs.

    A change waits up to `patience` seconds for another to finish. Photos and answers count from the next `train`.
    A change of name, a removal and an erasure write a new bundle at once, and let no other newcomer in with it.
    """

    def __init__(self, path: AnyPath = ".", *, patience: float = PATIENCE) -> None:
        self.bundle = bundle_at(path)
        self.folder = self.bundle.parent
        self._site = SiteFolder(self.bundle, patience)
        self.access = SiteAccess(self.bundle, patience=patience)
        self.record  # noqa: B018 (a folder that is no site is refused at once)

    def __repr__(self) -> str:
        return f"Site({str(self.bundle)!r})"

    @property
    def record(self) -> Record:
        """What the last training was given, and what it learned."""
        return self._site.record

    def locked(self) -> AbstractContextManager[None]:
        """Keep other writers out, for a change that takes several steps."""
        return self._site.locked()

    def people(self) -> list[Member]:
        return members.list_members(self._site)

    def needs_training(self) -> bool:
        return members.needs_training(self._site)

    def changes(self) -> list[Change]:
        """Who gained a key, lost one, was renamed or was erased, and when. The oldest first."""
        return read_log(self.folder).changes

    def train(self, progress: Progress | None = None) -> Training:
        """Train as the last time."""
        with self.locked():
            return retrain(self.bundle, progress)

    def add_photo(self, name: str, photo: bytes | AnyPath, suffix: str = ".jpg") -> ChangeResult:
        """If the outcome has a `doubt`, the photo gives no key until `pick`; its `undo` cancels."""
        with self.locked():
            return photos.add_photo(self._site, name, *_content(photo, suffix))

    def replace_photo(self, file: AnyPath, photo: bytes | AnyPath, suffix: str = ".jpg") -> ChangeResult:
        """As `add_photo`. `file` is deleted unless there is a doubt."""
        with self.locked():
            name, old = photos.owner_of(self._site, self.folder / file)
            return photos.add_photo(self._site, name, *_content(photo, suffix), instead_of=old)

    def delete_photo(self, file: AnyPath) -> ChangeResult:
        with self.locked():
            return photos.delete_photo(self._site, self.folder / file)

    def pick(self, file: AnyPath, face: int | str | None = None, *, replace: bool = False) -> ChangeResult:
        """Vouch that a face is the person under whose name the file lies. `replace` deletes their other photos.

        `face` counts from 1, or is an id from a `Doubt`. It is needed only if the file shows several.
        """
        with self.locked():
            return photos.pick(self._site, self.folder / file, face, replace=replace)

    def same_person(self, file: AnyPath) -> ChangeResult:
        """Vouch for a photo that is unlike the person's others, and for the one that its doubt shows it beside."""
        with self.locked():
            return photos.pick(self._site, self.folder / file, None, replace=False, both=True)

    def answers_mark(self) -> str:
        """Take it with what you show, and pass it as `seen`: an answer then overrules none that came in between."""
        return answering.answers_mark(self._site)

    def answer(
        self,
        person: str | None,
        yes: Sequence[str] = (),
        no: Sequence[str] = (),
        *,
        ignore: Sequence[str] = (),
        seen: str | None = None,
    ) -> ChangeResult:
        """Sightings that are and are not `person`. With None, those in `no` are nobody who is enrolled.

        Nothing at all is learned from those in `ignore`.
        """
        with self.locked():
            return answering.answer(self._site, person, yes, no, ignore, seen)

    def name_sightings(self, name: str, sightings: Sequence[str], *, seen: str | None = None) -> ChangeResult:
        """Say who these sightings are. For a new person, the first that will do becomes their photo."""
        with self.locked():
            return photos.name_sightings(self._site, name, sightings, seen)

    def rename(
        self, old: str, new: str, *, same_person: bool = False, progress: Progress | None = None
    ) -> ChangeResult:
        """If `new` exists, the two are merged. Unless their faces clearly match, that needs `same_person`."""
        with self.locked():
            return names.rename(self._site, old, new, same_person, progress)

    def remove(self, name: str, progress: Progress | None = None) -> ChangeResult:
        """Take someone's key, and keep their photos and answers."""
        with self.locked():
            return names.remove(self._site, name, progress)

    def reinstate(self, name: str, progress: Progress | None = None) -> ChangeResult:
        with self.locked():
            return names.reinstate(self._site, name, progress)

    def erasure(self, name: str, *, states: Sequence[AnyPath] = (), progress: Progress | None = None) -> Erasure:
        """What `forget` would do, here and in these doors' state folders. Nothing changes until it is carried out."""
        if erasure := site_erasure(self._site, normalized(name), list(map(Path, states)), progress):
            return erasure
        raise DoorsightError(f"Nothing is kept about {name!r} in {self.folder}; {suggestion(name, [self.record], [])}")

    def forget(self, name: str, *, states: Sequence[AnyPath] = (), progress: Progress | None = None) -> ChangeResult:
        with self.locked():
            return ChangeResult(self.erasure(name, states=states, progress=progress).carry_out(progress))


def _content(photo: bytes | AnyPath, suffix: str) -> tuple[bytes, str]:
    return (photo, suffix) if isinstance(photo, bytes) else (Path(photo).read_bytes(), Path(photo).suffix)
