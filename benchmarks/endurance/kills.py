"""`kill -9` at random moments."""

import random
import time
from collections.abc import Iterator

import msgspec
import zmq
from tqdm import trange

from benchmarks.endurance.rig import Rig, Site
from doorsight.edge.journal.reader import read_journal
from tests.support.cameras import BoardCamera
from tests.support.clients import drain, plain_socket
from tests.support.programs import Json, decisions, require, wait_for

WHILE_STARTING = 0.2  # the share of the kills
WORKING_SECONDS = 1.2


def kills(rig: Rig, count: int) -> Iterator[str]:
    site, chance = Site(rig), random.Random(0)
    video = rig.visits(gap=15, frames=9000)  # read flat out, so that much of the time goes to deciding and journaling
    seen: list[Json] = []
    starting = 0.0
    with site.listener() as listener, plain_socket(zmq.SUB, site.port, rig.keys) as plain:
        for _ in trange(count, desc="kills", disable=None):
            with site.daemon(video) as daemon:
                if starting and chance.random() < WHILE_STARTING:
                    time.sleep(chance.uniform(0, starting))
                else:
                    began = time.monotonic()
                    require(not daemon.expect(type="status")["problems"], "the daemon starts cleanly after a kill")
                    starting = time.monotonic() - began
                    time.sleep(chance.uniform(0, WORKING_SECONDS))
                require(daemon.process.poll() is None, f"the daemon ran until it was killed: {daemon.err}")
            seen += decisions(drain(plain))
        # One more start lets the subscriber catch up. Its camera is unplugged, so that nothing new is decided.
        with site.daemon("picamera", environment={"PATH": BoardCamera(site.folder, "picamera").path}) as daemon:
            last = daemon.expect(type="status")["seq"]
            wait_for(lambda: len(decisions(listener.messages())) >= last, "the subscriber caught up")
            require(daemon.stop() == 0, "the daemon stops cleanly")
        followed = decisions(listener.messages())

    journal = [msgspec.json.decode(msgspec.json.encode(event)) for event in read_journal(site.state)]
    require(journal and seen, "something was decided and seen")
    require([event["seq"] for event in journal] == list(range(1, last + 1)), "the journal has no gap or repeat")
    require(
        all(journal[event["seq"] - 1 : event["seq"]] == [event] for event in seen), "all that was seen is journaled"
    )
    require(followed == journal, "the subscriber has every journaled decision, once and in order")
    yield (
        f"{count} kills: {len(journal):,} decisions journaled. A plain SUB socket saw {len(seen):,}, all of them in "
        f"the journal. `listen` ended with all {len(followed):,}, once each and in order."
    )
