"""`backup` and `restore`. Inside the encryption is a tar archive of plain files and folders, with no links."""

import itertools
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

import msgspec
from msgspec.structs import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import DRAFTS, AnyPath, check_target, private_file, private_folder, replacing
from doorsight.edge.system.parallel import Progress
from doorsight.export.revisions import history_file
from doorsight.site.access.sheet import sheet_path
from doorsight.site.backup.cipher import CHUNK_BYTES, MAGIC, Decrypting, Encrypting
from doorsight.site.history import store
from doorsight.trainer.state import changes, lock, settings
from doorsight.trainer.state.record import (
    BUILT_IN_FEATURES,
    Record,
    check_is_site,
    read_record,
    record_path,
    trained_in,
    write_record,
)
from doorsight.trainer.state.settings import SCRATCH

MIN_PASSPHRASE = 8
OUTSIDE = "outside"  # the folder for what a site was trained from, and did not hold
LEFT_OUT = (lock.TURN_FILE, lock.WRITING_FILE, f"{store.FILE_NAME}*", f"{SCRATCH}*", DRAFTS, "__pycache__")


@dataclass(frozen=True)
class Backup:
    """What was written or restored."""

    path: Path
    files: int
    notes: list[str] = field(default_factory=list)


def backup(file: AnyPath, passphrase: str, site: AnyPath = ".", progress: Progress | None = None) -> Backup:
    """Write the site's folder, and the photos and keys elsewhere that it was trained with, into one file."""
    target, folder = Path(file), Path(site).resolve()
    check_backup(target, folder)
    if len(passphrase) < MIN_PASSPHRASE:
        raise DoorsightError(f"A backup holds faces and keys: use a passphrase of {MIN_PASSPHRASE} characters or more.")
    with ExitStack() as stack:
        stack.enter_context(lock.locked(folder))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder)))
        contents = _Contents(folder, scratch)
        stack.enter_context(lock.making_way(folder))
        contents.add_history(scratch)
        with replacing(target) as output:
            encrypting = Encrypting(output, passphrase)
            with tarfile.open(fileobj=encrypting, mode="w|", dereference=True, bufsize=1 << 16) as archive:
                for done, (name, source) in enumerate(contents.sources.items()):
                    if progress:
                        progress("Backing up", done, len(contents.sources))
                    _add(archive, name, source)
            encrypting.finish()
    return Backup(target, sum(not source.is_dir() for source in contents.sources.values()), contents.notes)


def check_backup(target: Path, site: Path) -> None:
    check_is_site(site)
    check_target(target, (MAGIC,))


def restore(file: AnyPath, passphrase: str, site: AnyPath = ".") -> Backup:
    """Unpack a backup into a folder, whole or not at all. It replaces nothing that is there."""
    folder = Path(site).resolve()
    check_restore(folder)
    with Path(file).open("rb") as source:
        decrypting = Decrypting(source, passphrase)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=private_folder(folder)) as scratch:
            count = _unpack(decrypting, Path(scratch))
            for bundle in trained_in(Path(scratch)):
                recipe = (record := read_record(bundle)).recipe
                if recipe.models and not recipe.models.is_dir():  # they are downloaded, then
                    write_record(bundle, replace(record, recipe=replace(recipe, models=None)))
            records = list(map(record_path, trained_in(Path(scratch))))
            entries = sorted(Path(scratch).iterdir(), key=lambda entry: entry in records)  # these make it a site
            if taken := [entry.name for entry in entries if os.path.lexists(folder / entry.name)]:
                raise DoorsightError(f"{folder} already holds {taken[0]}: restore into an empty folder.")
            for entry in entries:
                entry.rename(folder / entry.name)
    return Backup(folder, count)


def check_restore(site: Path) -> None:
    if trained_in(site):
        raise DoorsightError(f"{site.absolute()} is a site already, and stays as it is: restore into an empty folder.")


class _Contents:
    """The file or folder for each name in the archive."""

    def __init__(self, site: Path, scratch: Path) -> None:
        self.notes: list[str] = []
        self._site = site
        self._outside: dict[Path, PurePath] = {}
        self.sources = dict(self._walk(site, PurePath(), ()))
        changing = [site / changes.FILE_NAME, site / settings.FILE_NAME]
        for bundle in trained_in(site):
            write_record(scratch / bundle.name, self._gathered(record := read_record(bundle), scratch))
            self.sources[PurePath(record_path(bundle).name)] = record_path(scratch / bundle.name)
            changing += [bundle, sheet_path(record.recipe.people)]
            changing += [history_file(record.recipe.sign)] if record.recipe.sign else []
        # Someone may be suspended while the archive is written, and these files must agree with the records.
        copies = {path: scratch / f"{number}.copy" for number, path in enumerate(changing) if path.exists()}
        for path, copy in copies.items():
            shutil.copy2(path, copy)
        self.sources = {name: copies.get(source, source) for name, source in self.sources.items()}

    def add_history(self, scratch: Path) -> None:
        if (self._site / store.FILE_NAME).exists():  # a sync may be writing to it
            with store.HistoryStore(self._site) as history:
                history.copy_to(scratch / store.FILE_NAME)
            self.sources[PurePath(store.FILE_NAME)] = scratch / store.FILE_NAME

    def _gathered(self, record: Record, home: Path) -> Record:
        """The record of a site at `home` that holds all of its inputs."""
        recipe = record.recipe
        model = None if recipe.features in BUILT_IN_FEATURES else Path(recipe.features)
        for source in (recipe.people, *recipe.sightings, recipe.generic, recipe.strangers, model):
            self._take_in(source)
        if recipe.sign and not recipe.sign.is_relative_to(self._site):
            is_key_folder = recipe.sign.parent.name == "keys"
            self._take_in(recipe.sign.parent if is_key_folder else recipe.sign)
            if not is_key_folder and (revisions := history_file(recipe.sign)).exists():
                self.sources[self._outside[recipe.sign].with_name(revisions.name)] = revisions

        def moved(path: Path) -> str:
            if path.is_relative_to(self._site):
                return str(home / path.relative_to(self._site))
            source = next((source for source in self._outside if path.is_relative_to(source)), None)
            return str(home / self._outside[source] / path.relative_to(source) if source else path)

        report = recipe.report and not recipe.report.is_relative_to(self._site)
        recipe = replace(recipe, features=moved(model) if model else recipe.features)
        recipe = replace(recipe, report=None) if report else recipe
        earlier = [source for source in record.earlier_sightings if source.is_relative_to(self._site)]
        plain = msgspec.to_builtins(replace(record, recipe=recipe, earlier_sightings=earlier), enc_hook=moved)
        return msgspec.convert(plain, Record, dec_hook=lambda _, text: Path(text))

    def _take_in(self, source: Path | None) -> None:
        if not source or any(map(source.is_relative_to, (self._site, *self._outside))):
            return
        if not source.exists():
            raise DoorsightError(f"{source} is out of reach: connect its disk, or train without it.")
        places = (PurePath(OUTSIDE, str(number), source.name) for number in itertools.count(1))
        self._outside[source] = place = next(each for each in places if each not in self.sources)
        self.sources |= self._walk(source, place, ())
        self.notes.append(f"{source} is in it too, and will be restored as {place}.")

    def _walk(self, path: Path, name: PurePath, above: tuple[Path, ...]) -> Iterator[tuple[PurePath, Path]]:
        """Links are followed, as what they lead to won't be on another computer."""
        if not path.exists():
            self.notes.append(f"{path} leads nowhere, and is left out.")
        elif path.is_file() and not _is_backup(path):
            yield name, path
        elif path.is_dir() and path.resolve() not in above and not (above and (path / "pyvenv.cfg").exists()):
            if name.parts:
                yield name, path
            for entry in sorted(path.iterdir()):
                if not any(map(entry.match, LEFT_OUT)):
                    yield from self._walk(entry, name / entry.name, (*above, path.resolve()))


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _add(archive: tarfile.TarFile, name: PurePath, source: Path) -> None:
    member = tarfile.TarInfo(name.as_posix())
    if source.is_dir():
        member.type, member.mode = tarfile.DIRTYPE, 0o700
        return archive.addfile(member)
    with source.open("rb") as file:  # a sync may replace it meanwhile
        status = os.fstat(file.fileno())
        member.size, member.mtime, member.mode = status.st_size, status.st_mtime, 0o600 | status.st_mode & 0o100
        return archive.addfile(member, file)


def _unpack(source: Decrypting, folder: Path) -> int:
    count = 0
    try:
        with tarfile.open(fileobj=source, mode="r|", bufsize=1 << 16) as archive:
            for member in archive:
                path = folder.joinpath(*PurePosixPath(member.name).parts)
                if not path.resolve().is_relative_to(folder) or not (member.isfile() or member.isdir()):
                    raise tarfile.TarError(f"{member.name!r} does not belong in it")
                for parent in reversed(path.relative_to(folder).parents):
                    private_folder(folder / parent)
                if content := archive.extractfile(member):
                    with private_file(path).open("wb") as file:
                        shutil.copyfileobj(content, file)
                    path.chmod(0o600 | member.mode & 0o100)
                    os.utime(path, (member.mtime, member.mtime))  # so that an old access.csv is not taken for an edit
                    count += 1
                else:
                    private_folder(path)
    except tarfile.TarError as error:
        raise DoorsightError(f"The backup is damaged ({error}); nothing was restored.") from error
    while source.read(CHUNK_BYTES):
        pass
    return count
