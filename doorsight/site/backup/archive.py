"""`backup` and `restore`. Inside the encryption is a tar archive of plain files and folders, with no links."""

import os
import shutil
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

from msgspec.structs import replace

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath, check_target, private_file, private_folder, replacing
from doorsight.edge.system.parallel import Progress
from doorsight.site.backup.cipher import CHUNK_BYTES, MAGIC, Decrypting, Encrypting
from doorsight.site.backup.contents import Contents
from doorsight.site.bundle import issue
from doorsight.site.opening import OLDER_RECORDS, is_site, records_in
from doorsight.site.recipe import read_recipe, write_recipe
from doorsight.site.store import FILE_NAME, SCRATCH, Store

MIN_PASSPHRASE = 8


@dataclass(frozen=True)
class Backup:
    """What was written or restored."""

    path: Path
    files: int
    notes: list[str] = field(default_factory=list)


def backup(file: AnyPath, passphrase: str, site: AnyPath = ".", progress: Progress | None = None) -> Backup:
    """Write the site's folder, and the photos and keys elsewhere that it uses, into one file."""
    target = Path(file)
    folder = Path(site).resolve()
    check_backup(target, folder)
    if len(passphrase) < MIN_PASSPHRASE:
        raise DoorsightError(f"A backup holds faces and keys: use a passphrase of {MIN_PASSPHRASE} characters or more.")
    stores = records_in(folder)
    with stores[0].locked(), tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch:
        contents = Contents(folder)
        for store in stores:
            contents.add_record(store, Path(scratch))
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
    if not is_site(site):
        raise DoorsightError(f"{site.absolute()} is not a site: go to the folder in which `doorsight train` has run.")
    check_target(target, (MAGIC,))


def restore(file: AnyPath, passphrase: str, site: AnyPath = ".") -> Backup:
    """Unpack a backup into a folder, whole or not at all. It replaces nothing that is there."""
    folder = Path(site).resolve()
    check_restore(folder)
    with Path(file).open("rb") as source:
        decrypting = Decrypting(source, passphrase)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=private_folder(folder)) as scratch:
            count = _unpack(decrypting, Path(scratch))
            # A backup leaves its bundles out. They are written first, so that the check below covers them too.
            if (Path(scratch) / FILE_NAME).exists():
                for store in records_in(Path(scratch)):
                    issue(store)
            # The record is moved last, so that a restore which is cut off does not look like a site.
            entries = sorted(Path(scratch).iterdir(), key=_makes_a_site)
            for entry in entries:
                if os.path.lexists(folder / entry.name):
                    raise DoorsightError(f"{folder} already holds {entry.name}: restore into an empty folder.")
            for entry in entries:
                entry.rename(folder / entry.name)
    for store in records_in(folder):  # The backup of an earlier release is migrated here.
        _make_at_home(store)
    return Backup(folder, count)


def check_restore(site: Path) -> None:
    if is_site(site):
        raise DoorsightError(f"{site.absolute()} is a site already, and stays as it is: restore into an empty folder.")


def _makes_a_site(entry: Path) -> bool:
    return entry.name == FILE_NAME or entry.match(OLDER_RECORDS)


def _make_at_home(store: Store) -> None:
    """Drop what held only on the other computer. Models that were in a folder there are downloaded instead."""
    store.set_setting("origin", str(store.folder))
    store.execute("DELETE FROM sessions")  # One of them may have been ended since.
    for bundle in store.column("SELECT name FROM bundles"):
        recipe = read_recipe(store, bundle)
        if recipe and recipe.models and not recipe.models.is_dir():
            write_recipe(store, bundle, replace(recipe, models=None))


def _add(archive: tarfile.TarFile, name: PurePath, source: Path) -> None:
    member = tarfile.TarInfo(name.as_posix())
    if source.is_dir():
        member.type = tarfile.DIRTYPE
        member.mode = 0o700
        return archive.addfile(member)
    with source.open("rb") as file:  # A sync may replace it meanwhile, so its size is taken from the open file.
        status = os.fstat(file.fileno())
        member.size = status.st_size
        member.mtime = status.st_mtime
        member.mode = 0o600 | status.st_mode & 0o100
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
                content = archive.extractfile(member)
                if content:
                    with private_file(path).open("wb") as file:
                        shutil.copyfileobj(content, file)
                    path.chmod(0o600 | member.mode & 0o100)
                    os.utime(path, (member.mtime, member.mtime))
                    count += 1
                else:
                    private_folder(path)
    except tarfile.TarError as error:
        raise DoorsightError(f"The backup is damaged ({error}); nothing was restored.") from error
    while source.read(CHUNK_BYTES):  # Only the last chunk shows that the backup is whole.
        pass
    return count
