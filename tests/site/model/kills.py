"""Cutting a command off at its nth write, as a kill would: that write and all after it never happen."""

import os
import sqlite3
import sys
from contextlib import contextmanager, suppress
from unittest import mock


class Killed(BaseException):
    pass


class Fuse:
    def __init__(self, folder, writes):
        self.folder = str(folder)
        self.writes = writes

    @property
    def has_blown(self):
        return self.writes < 0

    def blows(self, path):
        if not os.path.abspath(path).startswith(f"{self.folder}{os.sep}"):  # noqa: PTH100
            return False
        self.writes -= 1
        return self.has_blown


_fuses = []


def _audit(event, arguments):
    if _fuses and event in ("os.rename", "os.remove", "shutil.rmtree") and _fuses[0].blows(os.fsdecode(arguments[0])):
        raise Killed


sys.addaudithook(_audit)


@contextmanager
def killed_after(writes, folder):
    """A write is a commit that changes something, or moving or deleting a file, within the folder."""
    fuse = Fuse(folder, writes)
    connect = sqlite3.connect

    def connect_with_fuse(path, *arguments, **options):
        database = connect(path, *arguments, **options)
        committed = 0

        def authorize(action, argument, *_):
            nonlocal committed
            if (action, argument) != (sqlite3.SQLITE_TRANSACTION, "COMMIT") or database.total_changes == committed:
                return sqlite3.SQLITE_OK
            committed = database.total_changes
            file = str(path).removeprefix("file://").partition("?")[0]
            return sqlite3.SQLITE_DENY if fuse.blows(file) else sqlite3.SQLITE_OK

        if f"{folder}{os.sep}" in str(path):
            database.set_authorizer(authorize)
        return database

    _fuses.append(fuse)
    try:
        with mock.patch("sqlite3.connect", connect_with_fuse), suppress(Killed):
            yield fuse
    finally:
        _fuses.clear()
