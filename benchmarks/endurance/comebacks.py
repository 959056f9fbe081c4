"""How soon a camera that went away is in use again."""

import random
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.endurance.rig import Rig, Site
from tests.support.cameras import BoardCamera, make_camera
from tests.support.programs import require

LIMIT_SECONDS = 5


def comebacks(rig: Rig, rounds: int) -> Iterator[str]:
    video, chance = rig.visits(gap=15, frames=180), random.Random(0)  # a key frame every second
    for kind in ("rtsp", "mjpeg", "picamera", "jetson"):
        site = Site(rig)
        camera = make_camera(kind, site.folder)
        environment = {"PATH": camera.path} if isinstance(camera, BoardCamera) else {}
        with ExitStack() as stack:
            stack.callback(camera.unplug)
            camera.plug(video)
            daemon = stack.enter_context(site.daemon(camera.source, environment=environment))
            daemon.expect(type="recognized")
            before, waits = daemon.usage(), []
            for stalls in (False, True) * rounds:
                start = len(daemon.out)
                camera.stall(True) if stalls else camera.unplug()
                daemon.expect(start, camera="lost")
                time.sleep(chance.uniform(0.5, 4))
                start = len(daemon.out)
                camera.stall(False) if stalls else camera.plug(video)
                back = time.monotonic()
                daemon.expect(start, camera="ok")
                waits.append(time.monotonic() - back)
                daemon.expect(len(daemon.out), type="recognized")
            after = daemon.usage()
            require(daemon.stop() == 0, "the daemon stops cleanly")
        require(not daemon.said("hunter"), "no password is printed")
        require(after.threads <= before.threads and after.files <= before.files, f"{after} is level with {before}")
        require(max(waits) < LIMIT_SECONDS, f"{kind} came back in time, each of {waits}")
        yield (
            f"{kind}: after {rounds} unplugs and {rounds} stalls, frames came again in a median of "
            f"{statistics.median(waits):.1f} s, and at most {max(waits):.1f} s. Threads and open files stayed level."
        )
