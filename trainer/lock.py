"""One writer at a time for a site, among all programs and threads."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import holding

log = logging.getLogger(__name__)

FILE_NAME = ".doorsight.lock"
PATIENCE = 3600.0  # seconds; a first training on much video takes long
POLL = 0.05

_held: set[tuple[int, Path]] = set()  # by thread


@contextmanager
def locked(site: Path, patience: float = PATIENCE, busy: str | None = None) -> Iterator[None]:
    """Wait for the lock of a site's folder. A thread that holds it may take it again.

    `busy` is the complaint about some other folder than a site's.
    """
    key = (threading.get_ident(), site.resolve())
    with ExitStack() as stack:
        if key not in _held:
            _wait_for(site, stack, patience, busy)
            _held.add(key)
            stack.callback(_held.remove, key)
        yield


def _wait_for(site: Path, stack: ExitStack, patience: float, busy: str | None) -> None:
    deadline, has_said = time.monotonic() + patience, busy is not None
    busy = busy or f"A training or another change is under way in {site.absolute()}; try again when it has finished."
    while True:
        try:
            return stack.enter_context(holding(site / FILE_NAME, busy))
        except DoorsightError:
            if time.monotonic() >= deadline:
                raise
        if not has_said:
            log.info("Waiting for another change to this site to finish.")
            has_said = True
        time.sleep(POLL)
