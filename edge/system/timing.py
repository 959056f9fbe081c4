"""Running totals of the time that each stage takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

STAGES = ("motion", "detect", "follow", "embed", "classify", "liveness", "flatness")


class Stopwatch:
    def __init__(self) -> None:
        # The keys never change, so another thread may read these at any time.
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self.calls = dict.fromkeys(STAGES, 0)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
        self.calls[stage] += 1


def steady_time() -> float:
    """Seconds on a clock that nobody can set, and that on Linux also runs while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()
