"""What was read from each file, so that an unchanged one is not embedded again.

It holds features and no picture. An entry goes when its file does, and the whole cache may be deleted at any time.
"""

import hashlib
import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import private_folder
from doorsight.edge.system.host import cache_folder

log = logging.getLogger(__name__)

VERSION = 1
SCHEMA = """
PRAGMA secure_delete = ON;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (path BLOB, kind TEXT, stamp TEXT, digest TEXT, data BLOB, UNIQUE (path, kind));
CREATE INDEX IF NOT EXISTS by_content ON entries (digest, kind);
"""
BATCH = 200  # entries to a transaction


def cache_path() -> Path:
    return cache_folder() / f"faces-{VERSION}.sqlite"


class Cache:
    """May be used from several threads. If it can't be read or written, work goes on without it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._new: list[tuple[bytes, str, str, str, bytes]] = []
        self._database: sqlite3.Connection | None = None
        try:
            self._database = _connect()
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def __enter__(self) -> "Cache":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._save()
        paths = self._execute("SELECT DISTINCT path FROM entries")
        gone = [row for row in paths if not os.path.exists(row[0])]  # noqa: PTH110 (it never raises)
        self._execute_many("DELETE FROM entries WHERE path = ?", gone)
        if self._database:
            self._database.close()

    def fetch(self, path: Path, kind: str, compute: Callable[[], bytes]) -> tuple[str, bytes]:
        """A file's SHA-256, and what `compute` gives for it. `kind` must name all else that this depends on."""
        key = _key(path)
        status = path.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        query = "SELECT digest, data FROM entries WHERE kind = ? AND "
        for digest, data in self._execute(query + "path = ? AND stamp = ?", kind, key, stamp):
            return digest, data  # The file is unchanged.
        digest = file_digest(path)
        moved = self._execute(query + "digest = ? LIMIT 1", kind, digest)
        data = moved[0][1] if moved else compute()
        self._new.append((key, kind, stamp, digest, data))
        if len(self._new) >= BATCH:
            self._save()
        return digest, data

    def _save(self) -> None:
        with self._lock:
            rows = [self._new.pop() for _ in range(len(self._new))]
        # A file that was overwritten may have shown someone else, whom other kinds of entry still describe.
        self._execute_many("DELETE FROM entries WHERE path = ? AND digest != ?", [(row[0], row[3]) for row in rows])
        self._execute_many("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)

    def _execute(self, query: str, *values: object) -> list[Any]:
        return self._guarded(lambda database: database.execute(query, values))

    def _execute_many(self, query: str, rows: list[Any]) -> None:
        self._guarded(lambda database: database.executemany(query, rows))

    def _guarded(self, action: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> list[Any]:
        with self._lock:
            try:
                if self._database:
                    with self._database:
                        return action(self._database).fetchall()
            except sqlite3.Error as error:
                self._give_up(error)
            return []

    def _give_up(self, error: Exception) -> None:
        log.warning("Going on without the cache %s (%s), which only costs time.", cache_path(), error)
        if self._database:
            self._database.close()
        self._database = None
        if _is_damage(error):
            cache_path().unlink(missing_ok=True)


def forget(files: Iterable[Path], contents: Iterable[str] = ()) -> int:
    """Erase what is cached of these files and of copies of them, under every model. Returns how many entries went.

    `contents` are the starts of the digests of more files.
    """
    if not cache_path().exists():
        return 0
    query = "DELETE FROM entries WHERE digest IN (SELECT digest FROM entries WHERE path = ? UNION SELECT ?)"
    rows = [(_key(file), file_digest(file) if file.is_file() else "") for file in files]  # it may have been moved
    try:
        with closing(_connect()) as database, database:
            by_content = "DELETE FROM entries WHERE digest BETWEEN ? AND ?"
            erased = database.executemany(by_content, [(start, start + "g") for start in contents if start]).rowcount
            return erased + database.executemany(query, rows).rowcount
    except sqlite3.Error as error:
        if not _is_damage(error):
            raise DoorsightError(f"Can't erase from {cache_path()} ({error}); delete that file.") from error
        cache_path().unlink()
        return 0


def _connect() -> sqlite3.Connection:
    private_folder(cache_folder())
    os.close(os.open(cache_path(), os.O_CREAT | os.O_RDWR, 0o600))
    database = sqlite3.connect(cache_path(), timeout=30, check_same_thread=False)
    try:
        database.executescript(SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database


def _is_damage(error: Exception) -> bool:
    return type(error) is sqlite3.DatabaseError  # a full disk or a lock raises a subclass


def _key(path: Path) -> bytes:
    return os.fsencode(path.parent.resolve() / path.name)


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
