"""One writer at a time for a site, among all programs and threads.

A change holds two files: its turn, from start to end, and the right to write. It gives up the second while it only
reads or computes. A change of access takes no turn, so a suspension never waits for a training or a backup.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import holding

log = logging.getLogger(__name__)

TURN_FILE, WRITING_FILE = ".doorsight.lock", ".doorsight-writing.lock"
PATIENCE = 3600.0  # seconds; a first training on much video takes long
POLL = 0.05

_held: dict[tuple[int, Path], ExitStack] = {}  # by thread and file


@contextmanager
def locked(site: Path, patience: float = PATIENCE) -> Iterator[None]:
    """Wait for the lock of a site's folder. A thread that holds it may take it again."""
    with taking(site / TURN_FILE, patience), out_of_turn(site, patience):
        yield


def out_of_turn(site: Path, patience: float = PATIENCE) -> AbstractContextManager[None]:
    """For a quick change that leaves people, answers and faces as they are. It must not go on to take a turn."""
    return taking(site / WRITING_FILE, patience)


@contextmanager
def making_way(site: Path) -> Iterator[None]:
    """Let changes of access by. The bundle, its id in the record, the log and access.csv may be others afterwards."""
    if not (stack := _held.get(_key(site / WRITING_FILE))):
        yield
        return
    stack.close()
    try:
        yield
    finally:
        _wait_for(site / WRITING_FILE, stack, PATIENCE, None)


@contextmanager
def taking(file: Path, patience: float, busy: str | None = None) -> Iterator[None]:
    """Hold a lock file. `busy` is the complaint about one that is not a site's."""
    with ExitStack() as stack:
        if (key := _key(file)) not in _held:
            _wait_for(file, stack, patience, busy)
            _held[key] = stack
        try:
            yield
        finally:
            if _held[key] is stack:
                del _held[key]


def _key(file: Path) -> tuple[int, Path]:
    return threading.get_ident(), file.resolve()


def _wait_for(file: Path, stack: ExitStack, patience: float, busy: str | None) -> None:
    deadline, has_said, site = time.monotonic() + patience, busy is not None, file.parent.absolute()
    busy = busy or f"A training or another change is under way in {site}; try again when it has finished."
    while True:
        try:
            return stack.enter_context(holding(file, busy))
        except DoorsightError:
            if time.monotonic() >= deadline:
                raise
        if not has_said:
            log.info("Waiting for another change to this site to finish.")
            has_said = True
        time.sleep(POLL)
