"""A long run with everything switched on: encryption, a subscriber, collecting, metrics and new bundles."""

import time
from collections.abc import Iterator
from contextlib import suppress
from statistics import median

from tqdm import tqdm

from benchmarks.endurance.rig import Rig, Site
from tests.support.clients import scrape
from tests.support.programs import Usage, decisions, require

WARM_UP = 0.1  # the share of the frames
RELOADS = 50
MAX_GROWTH = 0.05


def soak(rig: Rig, frames: int) -> Iterator[str]:
    site = Site(rig)
    samples: list[tuple[float, Usage]] = []
    reloads = 0
    video = rig.visits(gap=120, frames=frames)
    with (
        site.listener() as listener,
        site.daemon(video, "--collect") as daemon,
        tqdm(total=frames, desc="soak", disable=None) as progress,
    ):
        daemon.expect(type="status")
        done = 0
        while daemon.process.poll() is None:
            time.sleep(min(1.0, frames / 100_000))
            with suppress(OSError, KeyError):  # it has just ended
                usage = daemon.usage()
                now = int(scrape(site.metrics_port)["doorsight_frames_total"])
                progress.update(now - done)
                done = now
                samples.append((done / frames, usage))
            if done / frames * RELOADS > reloads:
                rig.export()
                reloads += 1
        require(daemon.wait() == 0, f"the daemon ends cleanly: {daemon.err[-3:]}")
        events = decisions(daemon.messages())
        listener.expect(seq=events[-1]["seq"], type=events[-1]["type"])
        require(decisions(listener.messages()) == events, "the subscriber got every decision")

    # Medians, because a reload holds a second copy of the models for a moment.
    early = _typical([usage for share, usage in samples if WARM_UP <= share < 2 * WARM_UP])
    late = _typical([usage for share, usage in samples if 1 - WARM_UP <= share < 1])
    growth = late[0] / early[0] - 1
    require(growth < MAX_GROWTH and late[1] <= early[1] and late[2] <= early[2], f"{late} is level with {early}")
    yield (
        f"{frames:,} frames, {len(events):,} decisions, {len(daemon.said('Now running'))} reloads: "
        f"from the second tenth to the last, memory went from {early[0]:.1f} to {late[0]:.1f} MB ({growth:+.1%}), "
        f"threads from {early[1]:.0f} to {late[1]:.0f}, and open files from {early[2]:.0f} to {late[2]:.0f}."
    )


def _typical(samples: list[Usage]) -> list[float]:
    require(samples, "the run was long enough to be sampled")
    return [median(getattr(usage, name) for usage in samples) for name in ("megabytes", "threads", "files")]
