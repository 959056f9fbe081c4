"""Each part yields its results, and raises `Failed` for a promise that was not kept."""

import resource
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

import doorsight as api
from benchmarks import history as year
from benchmarks.sync.club import VISITORS, Club, working
from tests.support.doors import Board, pixel_site, visitors_camera
from tests.support.programs import Program, doorsight, require, wait_for
from tests.support.sync_kills import kill_during_syncs

REAL_DOORS = ("front", "back", "shop")
MANY = 50
SUSPENSION_SECONDS, MANY_SECONDS = 2.0, 5.0


class Timing(NamedTuple):
    seconds: float  # from the command's start until it has said so of all the doors that answer
    whole: float
    cpu: float


def _timed(site: Path, *words: str, current: int, code: int = 0) -> Timing:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, before = time.monotonic(), spent()
    with Program(doorsight(*words, "--bundle", site / "door.bundle")) as command:
        wait_for(lambda: len(command.said(": current")) == current or command.process.poll() is not None, "it ended")
        said = time.monotonic() - start
        require(command.wait() == code and len(command.said(": current")) == current, f"{words} did as expected")
    return Timing(said, time.monotonic() - start, spent() - before)


def _summary(timings: Sequence[Timing]) -> str:
    seconds = [timing.seconds for timing in timings]
    cpu = median(timing.cpu for timing in timings)
    return f"median {median(seconds):.2f} s, worst {max(seconds):.2f} s of {len(seconds)} ({cpu:.2f} s of CPU)"


def suspension(club: Club, rounds: int) -> Iterator[str]:
    site, person, timings = club.site("suspension", REAL_DOORS), VISITORS[0], []
    with ExitStack() as stack:
        video = club.visits(20 * rounds)
        programs = [stack.enter_context(working(Board(site, name), video)) for name in REAL_DOORS]
        require(api.Doors(site).sync().ok, "the doors are current")
        for _ in range(rounds):
            for door, _ in programs:
                door.expect(len(door.out), type="recognized", person=person, liveness="live")
            timings.append(_timed(site, "suspend", person, current=len(programs)))
            marks = [len(door.out) for door, _ in programs]
            for (door, relay), mark in zip(programs, marks, strict=True):
                seq = door.expect(mark, type="denied", person=person)["seq"]
                require(not door.messages(mark, type="recognized", person=person), "the suspension is in force")
                require("Refused" in wait_for(lambda: relay.said(f"seq {seq}:"), "the relay spoke")[0], "it is shut")  # noqa: B023
            _timed(site, "resume", person, current=len(programs))
        api.SiteAccess(site).suspend(person)
        sent = api.Doors(site).sync().doors[0].sent
    size = (site / "door.bundle").stat().st_size
    yield f"`suspend` at {len(programs)} busy doors, with {len(club.enrolled):,} enrolled: {_summary(timings)}"
    yield f"A change of access sends {sent / 1e3:.0f} kB of a bundle of {size / 1e6:.1f} MB"
    require(max(timing.seconds for timing in timings) < SUSPENSION_SECONDS, f"it takes under {SUSPENSION_SECONDS:g} s")


def many_doors(club: Club, rounds: int) -> Iterator[str]:
    others = [f"door-{number}" for number in range(MANY - len(REAL_DOORS))]
    site, timings = club.site("many", [*REAL_DOORS, *others]), {}
    access = api.SiteAccess(site)
    with ExitStack() as stack:
        programs = [stack.enter_context(working(Board(site, name))) for name in REAL_DOORS]
        stand_ins = stack.enter_context(
            Program([sys.executable, "-m", "tests.support.stand_in_doors", str(site), *others])
        )
        wait_for(lambda: stand_ins.out, "the stand-ins started")
        _timed(site, "sync", current=MANY)
        timings["new events only"] = [_timed(site, "sync", current=MANY) for _ in range(rounds)]

        def after_a_change(current: int, code: int) -> Timing:
            (access.resume if access.suspended() else access.suspend)(club.bystander)
            return _timed(site, "sync", current=current, code=code)

        timings["a change of access"] = [after_a_change(MANY, 0) for _ in range(rounds)]
        programs[1][0].process.send_signal(signal.SIGSTOP)  # worse than off: its port still takes connections
        timings["the same, at the 49 beside a hung door"] = dead = [after_a_change(MANY - 1, 1) for _ in range(rounds)]
    for case, found in timings.items():
        yield f"`sync` of {MANY} doors ({len(REAL_DOORS)} real), {case}: {_summary(found)}"
    yield f"With the hung door, the command ends after {median(timing.whole for timing in dead):.2f} s"
    require(all(each.whole < MANY_SECONDS for found in timings.values() for each in found), "it takes under 5 s")


def kills(scratch: Path, count: int) -> Iterator[str]:
    site = pixel_site(scratch / "kills", ["front"])
    with visitors_camera(scratch) as camera:
        tally = kill_during_syncs(site, Board(site, "front"), camera, count)
    yield f"Nothing was lost, doubled or wrongly reported: {', '.join(f'{n} {what}' for what, n in tally.items())}"


def decisions(club: Club, rounds: int) -> Iterator[str]:
    """The same video, undisturbed and then with a live view and one new bundle after another."""
    admitted = []
    for case in ("undisturbed", "disturbed"):
        site, stop = club.site(case, ["front"]), threading.Event()
        board = Board(site, "front", max_age=2, away=2.5)
        with working(board, club.visits(rounds + 1)) as (door, relay), ThreadPoolExecutor(2) as threads:
            jobs = [
                threads.submit(job, site, club, stop) for job in (_keep_syncing, _keep_looking) if case == "disturbed"
            ]
            usage = door.usage()
            try:
                while not door.messages(max(len(door.out) - 3, 0), camera="ended") and door.process.poll() is None:
                    with suppress(OSError, KeyError):  # it has just ended
                        usage = door.usage()
                    time.sleep(0.2)
            finally:
                stop.set()
            door.wait()
            live = door.messages(type="recognized", liveness="live")
            wait_for(lambda: relay.said(f"seq {live[-1]['seq']}:"), "the relay spoke")  # noqa: B023
            opened = [event["person"] for event in live if "Granted" in "".join(relay.said(f"seq {event['seq']}:"))]
        memory = f"{usage.megabytes:.0f} MB at the end, {usage.peak_megabytes:.0f} MB at most"
        admitted.append(len(opened))
        load = " with {} new bundles and {} pictures".format(*(job.result() for job in jobs)) if jobs else ""
        visits = len(VISITORS) * (rounds + 1)
        yield f"{case.capitalize()}{load}: of {visits} visits, {len(live)} were live and {len(opened)} opened"
        yield f"That door had {memory}"
    require(admitted[1] >= admitted[0], "a sync or a live view drops no decision")


def _keep_syncing(site: Path, club: Club, stop: threading.Event) -> int:
    access, doors, count = api.SiteAccess(site), api.Doors(site), 0
    for change in cycle([access.suspend, access.resume]):
        if stop.is_set():
            break
        change(club.bystander)
        count += doors.sync().ok
    return count


def _keep_looking(site: Path, _: Club, stop: threading.Event) -> int:
    count = 0
    with api.Doors(site).live_view("front") as view, suppress(api.DoorsightError):  # the door ends with its video
        while not stop.is_set():
            count += bool(view.picture())
    return count


def history(scratch: Path) -> Iterator[str]:
    (site := scratch / "year").mkdir()
    year.fill(site, MANY, per_day := 100, 1000)
    worst = max(year.ask(site, flags)[1] for flags in year.QUESTIONS)
    yield f"`history` on a year of {MANY} doors with {per_day} events a day each: at worst {worst:.2f} s of CPU time"
    require(worst < year.TARGET_SECONDS, "it answers within a second")
