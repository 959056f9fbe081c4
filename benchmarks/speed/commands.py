"""The workstation's and the board's commands, as whole processes, on a usual site and on one ten times its size.

History, sync and the page have benchmarks of their own.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import doorsight as api
from benchmarks.common import print_table
from benchmarks.history import fill
from benchmarks.speed.arena import ONE_THREAD, PEOPLE, Arena, children_seconds
from tests.support.programs import doorsight

DOORS, EVENTS_PER_DAY = 5, 20
TIMES = (1, 10)


def commands(arena: Arena) -> None:
    columns = [dict(_timed(lay_out(arena, times), arena.model_folder)) for times in TIMES]
    header = ["CPU seconds", *(f"{PEOPLE * times:,} people, {DOORS * times} doors" for times in TIMES)]
    print_table("Commands", header, ([name, *(f"{it[name]:.2f}" for it in columns)] for name in columns[0]))


def lay_out(arena: Arena, times: int) -> Path:
    """One photo and one rule for each person, and a year of events."""
    site = arena.folder / f"site {times}"
    (site / "people").mkdir(parents=True)
    for number, photo in enumerate(sorted(arena.pictures.copies(site.name, PEOPLE * times).iterdir())):
        photo.rename(site / "people" / f"Member {number}{photo.suffix}")
    api.set_up_keys(site / "keys", doors=[f"door-{number}" for number in range(DOORS * times)])
    fill(site, DOORS * times, EVENTS_PER_DAY, PEOPLE * times)
    return site


def _timed(site: Path, models: Path) -> Iterator[tuple[str, float]]:
    def cpu(*arguments: object) -> float:
        before = children_seconds()
        environment = os.environ | ONE_THREAD | {"DOORSIGHT_PASSPHRASE": "four words will do"}
        done = subprocess.run(doorsight(*arguments), cwd=site, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return children_seconds() - before

    yield "`train`, the first time", cpu("train", "--models", models, "--threads", 1)
    people = api.inspect(site / "door.bundle").people
    rows = "".join(f"{name},door-{row % DOORS},Mon-Fri 08:00-18:00\n" for row, name in enumerate(people))
    (site / "people/access.csv").write_text(f"name,doors,hours\n{rows}")
    yield "`access`, with a new file", cpu("access", "--timezone", "Europe/Berlin")
    yield "`train` again", cpu("train")
    yield "`pick`", cpu("pick", site / "people" / f"{people[0]}.jpg", 1)
    yield "`rename`", cpu("rename", people[1], "Ada")
    yield "`remove`", cpu("remove", people[2])
    yield "`forget`", cpu("forget", people[3], "--bundle", "door.bundle", "--yes")
    yield "`inspect`", cpu("inspect", "door.bundle")
    yield "`keys --rotate-all`", cpu("keys", "--rotate-all")
    yield "`backup`", cpu("backup", backup := site.with_suffix(".backup"))
    yield "`restore`", cpu("restore", backup, site.with_suffix(".restored"))
