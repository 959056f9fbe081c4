"""Killing the door or the workstation at random moments in a sync, and checking what each leaves behind."""

import random
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import doorsight as api
from doorsight.edge.bundle.format import read_manifest, verify_bundle
from doorsight.edge.bus.protocol import PAGE
from tests.support.doors import Board
from tests.support.programs import Program, require, wait_for

# The command, once its imports are done, so that no kill is spent on a program that has not begun.
SYNC = """
import sys, doorsight.cli, doorsight.site.doors.doors
print("begun", flush=True)
doorsight.cli.main(["sync", "--bundle", sys.argv[1]])
"""
UNHARMED = 2  # the first rounds, which show how long a sync takes


def kill_during_syncs(site: Path, board: Board, camera: str, kills: int, seed: int = 0) -> Counter[str]:
    """Each round changes who is suspended and adds sightings. Returns how the rounds ended."""
    chance, access, bundle = random.Random(seed), api.SiteAccess(site), site / "door.bundle"
    issued, tally, length, number = {read_manifest(bundle)[0]}, Counter[str](), 0.0, 0
    board.journal(*["Ada"] * (PAGE + 20))
    with ExitStack() as stack:
        door = stack.enter_context(board.daemon(camera))
        door.expect(type="status")
        while tally["door killed"] + tally["workstation killed"] < kills:
            number += 1
            (access.resume if access.suspended() else access.suspend)("Bo")
            issued.add(wanted := read_manifest(bundle)[0])
            for shot in range(3):
                board.collect(3 * number + shot)
            with Program([sys.executable, "-c", SYNC, str(bundle)]) as sync:
                wait_for(lambda: sync.out, "the sync began")
                begun, victim = time.monotonic(), None
                moment = begun + (chance.uniform(0, length) if number > UNHARMED else 600)
                while time.monotonic() < moment and not sync.said("front:"):
                    time.sleep(0.001)
                if sync.said("front:"):
                    length = time.monotonic() - begun
                else:
                    length *= 1.1  # so that the end of a sync stays within reach
                    (victim := chance.choice([door, sync])).kill()
                    tally["door killed" if victim is door else "workstation killed"] += 1
                code = sync.wait()
            require(not sync.said("Traceback"), f"sync ends in plain words, not in {sync.err[-3:]}")
            require(victim or code == 0, f"a sync that is left alone succeeds; it said {sync.out + sync.err}")
            require((kept := verify_bundle(board.state / "last-good.bundle")) in issued, "the door has a whole bundle")
            tally["kills after the door had the bundle"] += bool(victim) and kept == wanted
            if victim is door:
                door = stack.enter_context(board.daemon(camera))
                require(door.expect(type="status")["bundle"] in issued, "the door starts on a bundle of the site's")
            if code == 0 or sync.said("front: current") or api.Doors(site).known()[0].state == "current":
                tally["reported current after a kill"] += bool(victim)
                require(kept == wanted, "what is reported is in force")
                require(victim is not door or door.expect(type="status")["bundle"] == wanted, "a restart keeps it")
        door.stop()
    with board.running():
        require(api.Doors(site, timeout=30).sync().ok, "the last sync succeeds")
    journal = [(event.seq, event.time) for event in api.read_journal(board.state)]
    entries = list(api.history(site, door=board.name))
    fetched = sorted((entry.event.seq, entry.event.time) for entry in entries if entry.event)
    require(fetched == journal and not any(entry.type == "gap" for entry in entries), "each event is here, once")
    here, there = (_files(folder) for folder in (site / "sightings" / board.stem, board.state / "sightings"))
    require(here == there, "each sighting is here, whole")
    return tally + Counter(events=len(journal), sightings=len({file.parent for file in here}))


def _files(folder: Path) -> dict[Path, bytes]:
    return {file.relative_to(folder): file.read_bytes() for file in folder.glob("*/[!.]*")}
