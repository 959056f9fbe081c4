"""Commands as whole processes, and requests to a door, on a usual site and on one ten times its size.

The site's doors are stand-ins that speak the real protocol. The page's tabs and history's questions have benchmarks of
their own.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from msgspec import Struct

import doorsight as api
from benchmarks import roster
from benchmarks.bus import pad_journal
from benchmarks.common import children_seconds, print_table
from benchmarks.history import DAYS, fill
from benchmarks.speed.arena import ONE_THREAD, PEOPLE, Arena
from benchmarks.speed.footprint import looped
from benchmarks.sync.club import working
from doorsight.edge.bundle.format import Sealed
from doorsight.edge.bus.protocol import Endpoint, Request
from doorsight.edge.remote import requests
from doorsight.site.doors.link import Link
from tests.support.doors import Board
from tests.support.programs import Program, doorsight, wait_for

DOORS = 5
EVENTS_PER_DAY = 20
SIGHTINGS = 500
TIMES = (1, 10)
KEY = "keys/workstation.key"
ASKED = 5  # times for each request

Timings = Iterator[tuple[str, float]]


def commands(arena: Arena) -> None:
    columns = []
    for times in TIMES:
        site = lay_out(arena, times)
        column = {"`train`, the first time": _cpu_seconds(site, "train", "--models", arena.model_folder)}
        column.update(at_site(site))
        column.update(with_doors(site))
        column.update(at_door(arena, site, times))
        columns.append(column)
    header = ["", *(f"{PEOPLE * times:,} people, {DOORS * times} doors" for times in TIMES)]
    rows = ([name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0])
    print_table("Seconds: of CPU for a command, and on the clock for a request", header, rows)


def lay_out(arena: Arena, times: int) -> Path:
    """One photo and one rule for each person, and a year of events."""
    site = arena.folder / f"site {times}"
    (site / "people").mkdir(parents=True)
    for number, photo in enumerate(sorted(arena.pictures.copies(site.name, PEOPLE * times).iterdir())):
        photo.rename(site / "people" / f"Member {number}{photo.suffix}")
    api.set_up_keys(site / "keys", doors=[f"door-{number}" for number in range(DOORS * times)])
    fill(site, DOORS * times, EVENTS_PER_DAY, PEOPLE * times)
    return site


def at_site(site: Path) -> Timings:
    """The commands that reach no door."""
    cpu = partial(_cpu_seconds, site)
    people = api.inspect(site / "door.bundle").people
    rows = "".join(f"{name},door-{row % DOORS},Mon-Fri 08:00-18:00\n" for row, name in enumerate(people))
    (site / "people/access.csv").write_text(f"name,doors,hours\n{rows}")
    backup = site.with_suffix(".backup")
    yield "`--help`", cpu("--help")
    yield "`access`, with a row for everyone", cpu("access", "--timezone", "Europe/Berlin")
    yield "`train` again", cpu("train")
    yield "`pick`", cpu("pick", site / "people" / f"{people[0]}.jpg", 1)
    yield "`rename`", cpu("rename", people[1], "Ada")
    yield "`history`", cpu("history")
    yield "`inspect`", cpu("inspect", "door.bundle")
    yield "`admin add`", cpu("admin", "add", "Ann")
    yield "`keys --rotate`", cpu("keys", "--rotate", "workstation")
    yield "`backup`", cpu("backup", backup)
    yield "`restore`", cpu("restore", backup, site.with_suffix(".restored"))
    with Program(doorsight("review", site / "door.bundle", "--no-browser"), ONE_THREAD) as page:
        wait_for(lambda: page.out, "the page started")
        yield "`review`, until it serves", page.usage().cpu_seconds


def with_doors(site: Path) -> Timings:
    """The commands that take their change to every door."""
    cpu = partial(_cpu_seconds, site)
    people = api.inspect(site / "door.bundle").people
    export = site.with_suffix(".csv")
    roster.save(export, roster.export(len(people), week=1))
    with Program([sys.executable, "-m", "tests.support.stand_in_doors", str(site), *api.Doors(site).names()]) as doors:
        wait_for(lambda: doors.out, "the stand-ins started")
        yield "`sync`", cpu("sync")
        yield "`suspend`", cpu("suspend", people[2])
        yield "`resume`", cpu("resume", people[2])
        yield "`lockdown`", cpu("lockdown")
        yield "`lockdown --end`", cpu("lockdown", "--end")
        yield "`remove`", cpu("remove", people[2])
        yield "`remove --undo`", cpu("remove", "--undo", people[2])
        yield "`roster`", cpu("roster", export, *roster.FLAGS)
        # A stand-in can't erase, so the command ends by saying that the doors lack the erasure.
        yield "`forget`", cpu("forget", people[3], "--bundle", "door.bundle", "--yes", may_fail=True)


def at_door(arena: Arena, site: Path, times: int) -> Timings:
    """A real door and its relay, with a year of events, and sightings."""
    cpu = partial(_cpu_seconds, site)
    board = Board(site, "door-0")
    board.journal("P0")
    pad_journal(board.state, next(iter(api.read_journal(board.state))), DAYS * EVENTS_PER_DAY * times)
    sighting = [board.collect(number, f"P{number % 100}") for number in range(SIGHTINGS * times)][-1].name
    video = looped(arena.door, board.folder / "camera.mkv")
    asks: list[tuple[Request, type[Struct]]] = [
        (requests.Describe(), requests.DoorState),
        (requests.ReadManifest(), Sealed),
        (requests.Look(), requests.Picture),
        (requests.ListPeople(), requests.PeopleHeld),
        (requests.ListSightings(), requests.SightingList),
        (requests.ReadSighting(sighting), requests.Sighting),
    ]
    with working(board, video), Link(board.name, Endpoint.parse(board.endpoint), site / KEY, 30) as link:
        for request, answer in asks:
            yield f"Request {type(request).__name__}", median(_waited(link, request, answer) for _ in range(ASKED))
        erasures = (requests.Erase(["0" * 16], [f"P{number}"], []) for number in range(ASKED))
        yield "Request Erase", median(_waited(link, request, requests.Done) for request in erasures)
        yield "`open`", cpu("open", board.name)
        yield "`doctor`", cpu("doctor", board.bundle, "--config", board.config, "--camera", video, may_fail=True)
        yield "`journal --backup`", cpu("journal", board.state, "--backup", board.folder / "copy.sqlite")


def _cpu_seconds(site: Path, *arguments: object, may_fail: bool = False) -> float:
    before = children_seconds()
    environment = os.environ | ONE_THREAD | {"DOORSIGHT_PASSPHRASE": "four words will do"}
    done = subprocess.run(doorsight(*arguments), cwd=site, env=environment, capture_output=True, text=True)
    if done.returncode and not may_fail:
        raise RuntimeError(done.stderr)
    return children_seconds() - before


def _waited(link: Link, request: Request, answer: type[Struct]) -> float:
    start = time.perf_counter()
    link.ask(request, answer)
    return time.perf_counter() - start
