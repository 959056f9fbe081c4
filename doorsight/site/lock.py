"""Waiting for a lock file, among all programs and threads."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import holding

log = logging.getLogger(__name__)

PATIENCE = 3600.0  # seconds; a first training on much video takes long
POLL = 0.05

_held: set[tuple[int, Path]] = set()  # by thread and file


class Busy(DoorsightError):
    """Another job holds the lock."""


@contextmanager
def taking(file: Path, patience: float) -> Iterator[None]:
    """A thread that holds the lock may take it again."""
    key = threading.get_ident(), file.resolve()
    with ExitStack() as stack:
        if key not in _held:
            _wait_for(file, stack, patience)
            _held.add(key)
            stack.callback(_held.remove, key)
        yield


def _wait_for(file: Path, stack: ExitStack, patience: float) -> None:
    busy = f"A training or another change is under way in {file.parent}; try again when it has finished."
    deadline = time.monotonic() + patience
    has_said = False
    while True:
        try:
            return stack.enter_context(holding(file, busy))
        except DoorsightError as error:
            if time.monotonic() >= deadline:
                raise Busy(busy) from error
        if not has_said:
            log.info("Waiting for another change to this site to finish.")
            has_said = True
        time.sleep(POLL)
