"""Working through many files on several threads, and saying how far that has got."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

import cv2

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.host import cores

log = logging.getLogger(__name__)

Progress: TypeAlias = Callable[[str, int, int], None]  # the stage, how many of its items are done, and of how many
Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_DEFAULT_THREADS = 8  # each may hold a 50-megapixel photo
LOG_SECONDS = 10


def thread_count(threads: int | None) -> int:
    if threads is None:
        return min(cores(), MOST_DEFAULT_THREADS)
    if threads < 1:
        raise DoorsightError(f"{threads} threads can do no work; ask for 1 or more.")
    return threads


def work_through(
    job: Callable[[Item], Result], items: Sequence[Item], threads: int, stage: str, progress: Progress | None
) -> Iterator[Result]:
    return counted(in_threads(job, items, threads), len(items), stage, progress)


def counted(results: Iterable[Result], total: int, stage: str, progress: Progress | None) -> Iterator[Result]:
    if progress and total:
        progress(stage, 0, total)
    for done, result in enumerate(results, 1):
        if progress:
            progress(stage, done, total)
        yield result


def in_threads(job: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map(job, items)`, `threads` items at once."""
    if threads == 1:
        yield from map(job, items)
        return
    # Executor.map would queue every item, and hold every result until its turn.
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def batch_job() -> Iterator[Progress]:
    """Set up a command that works through files. Progress is a bar in a terminal, and a line now and then in a log."""
    cv2.setNumThreads(1)  # --threads is all the parallelism there is
    if not sys.stderr.isatty():
        logged = time.monotonic()

        def write(stage: str, done: int, total: int) -> None:
            nonlocal logged
            if (done == total > 1) or time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                log.info("%s: %d/%d", stage, done, total)

        yield write
        return

    from tqdm import tqdm

    with tqdm(leave=False, unit="file") as bar:

        def draw(stage: str, done: int, total: int) -> None:
            if done == 0:
                bar.set_description(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        yield draw
