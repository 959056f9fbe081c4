"""Keeping two daemons from sharing a journal or an ipc socket."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import DoorsightError


@contextmanager
def holding(path: Path, complaint: str) -> Iterator[None]:
    """Hold a lock file, which the system releases however the process ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise DoorsightError(complaint) from error
    try:
        yield
    finally:
        lock.release()
