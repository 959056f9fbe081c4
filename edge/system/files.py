"""Writing files that are private to their owner and survive a power cut, and holding a lock file."""

import codecs
import logging
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from doorsight.edge.errors import DoorsightError

log = logging.getLogger(__name__)

DRAFTS = ".????????.part"  # what `replacing` leaves when its process is killed

AnyPath = str | os.PathLike[str]


def private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter, unless it exists."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _give_to_folders_owner(path)
    return path


def private_file(path: Path) -> Path:
    """Create an empty file that only its owner can read, unless it exists."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        _give_to_folders_owner(path)
    return path


def _give_to_folders_owner(path: Path) -> None:
    """What root left in a service's folder would otherwise be closed to that service."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return
    folder = path.parent.stat()
    if folder.st_uid != 0:
        with suppress(OSError):  # Not every file system has owners.
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def guard_secret(path: Path) -> None:
    """Close a file to other users, or refuse it. Only root may share one with a group, as systemd does."""
    status = path.stat()
    forbidden = stat.S_IRWXO if status.st_uid == 0 else stat.S_IRWXO | stat.S_IRWXG
    if sys.platform == "win32" or not status.st_mode & forbidden:
        return
    with suppress(OSError):
        path.chmod(0o600)
    mode = path.stat().st_mode
    if not mode & (stat.S_IRWXO | stat.S_IRWXG):
        log.warning("Other users could read the secret in %s, so it is now private.", path)
    elif mode & stat.S_IRWXO and all(folder.stat().st_mode & stat.S_IXOTH for folder in path.resolve().parents):
        raise DoorsightError(f"Any user can get at the secret in {path}: run chmod 600 on it, or use a private copy.")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a private file that takes the place of `path` once it is whole. On an error, `path` stays as it was."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _give_to_folders_owner(Path(temporary))
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if os.name == "posix":  # Windows can't open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove(path: Path) -> None:
    """Delete a file, a folder or a link, if it is still there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def holding(path: Path, complaint: str) -> Iterator[None]:
    """Hold a lock file, which the system releases however the process ends."""
    descriptor = os.open(private_file(path), os.O_RDWR)
    try:
        try:
            _lock(descriptor)
        except (BlockingIOError, PermissionError) as error:
            raise DoorsightError(complaint) from error
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def stamp_of(path: Path) -> tuple[int, ...] | None:
    """Changes when the file is replaced, rewritten or made readable."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def check_target(path: Path, beginnings: tuple[bytes, ...]) -> None:
    """Only a file of the same kind may be replaced: never a bundle, a key, a link or a device."""
    if not path.parent.is_dir() or ".sqlite-" in path.name:  # SQLite's own, which may be empty
        raise DoorsightError(f"Can't write {path}: name a file in a folder that exists.")
    if not os.path.lexists(path):
        return
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            start = file.read(32).removeprefix(codecs.BOM_UTF8)
        if not start or start.startswith(beginnings):
            return
    raise DoorsightError(f"{path} exists and is not an earlier export, so it stays as it is: name another file.")
