"""Keeping two daemons from sharing a journal or an ipc socket."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doorsight.edge.errors import DoorsightError


@contextmanager
def holding(path: Path, complaint: str) -> Iterator[None]:
    """Hold a lock file, which the system releases however the process ends."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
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
