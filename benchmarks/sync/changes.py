"""What a change of access costs: the CPU time of its command, and the bytes that a door is sent and writes."""

import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import doorsight as api
from benchmarks.common import children_seconds
from benchmarks.sync.club import VISITORS, Club, working
from doorsight.edge.bundle.format import read_manifest, read_sealed
from tests.support.doors import Board
from tests.support.programs import Program, bytes_written, doorsight, require

MAX_SECONDS = 1.0
MAX_BYTES = 100_000
DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def changes(club: Club, rounds: int) -> Iterator[str]:
    site = club.site("changes", ["front"])
    board = Board(site, "front")
    members = [name for name in club.enrolled if name not in VISITORS]
    unchanged = iter(members)
    chance = random.Random(0)
    hours: dict[str, str] = {}

    def write_table() -> None:
        rows = "".join(f"{name},{spans}\n" for name, spans in hours.items())
        (site / "people/access.csv").write_text(f"name,hours\n{rows}")

    def change_hours(name: str) -> float:
        hours[name] = _random_hours(chance)
        write_table()
        return _cpu_seconds(site, "sync", "--yes")

    commands: dict[str, Callable[[str], float]] = {
        "`suspend`": lambda name: _cpu_seconds(site, "suspend", name),
        "`remove`": lambda name: _cpu_seconds(site, "remove", name),
        "`rename`": lambda name: _cpu_seconds(site, "rename", name, f"{name} II"),
        "`sync` of new hours": change_hours,
    }
    worst_seconds = 0.0
    worst_bytes = 0
    with working(board) as (door, _):
        for case in ("no rules", "their own hours"):
            if case == "their own hours":
                hours.update({name: _random_hours(chance) for name in api.inspect(site / "door.bundle").people})
                write_table()
            require(api.Doors(site).sync(yes=True).ok, "the door is current")
            yield f"{len(club.enrolled):,} people with {case}:"
            for label, command in commands.items():
                costs = [_cost(site, door, command, next(unchanged)) for _ in range(rounds)]
                seconds, sent, written = zip(*costs, strict=True)
                worst_seconds = max(worst_seconds, median(seconds))
                worst_bytes = max(worst_bytes, *sent, *written)
                yield (
                    f"  {label}: median {median(seconds):.2f} s of CPU, worst {max(seconds):.2f} s; "
                    f"{max(sent) / 1e3:.0f} kB sent, {max(written) / 1e3:.0f} kB written at the door"
                )
    yield f"The whole bundle has {(site / 'door.bundle').stat().st_size / 1e6:.1f} MB"
    require(worst_seconds < MAX_SECONDS, f"each command takes under {MAX_SECONDS:g} s of CPU")
    require(worst_bytes < MAX_BYTES, f"each change sends and writes under {MAX_BYTES // 1000} kB")


def _cost(site: Path, door: Program, command: Callable[[str], float], name: str) -> tuple[float, int, int]:
    """CPU seconds, bytes sent and bytes written."""
    bundle = site / "door.bundle"
    files = read_manifest(bundle)[1].files
    before = bytes_written(door.process.pid)
    seconds = command(name)
    require(api.Doors(site).sync(fetch=False).ok, "the door has the change")  # `rename` sends nothing itself.
    require(read_manifest(bundle)[1].files == files, "only the policy file has to be sent")
    return seconds, len(read_sealed(bundle).packed()), bytes_written(door.process.pid) - before


def _cpu_seconds(site: Path, *words: str) -> float:
    before = children_seconds()
    done = subprocess.run(doorsight(*words), cwd=site, capture_output=True, text=True)
    require(done.returncode == 0, f"{words} succeeds; it said {done.stderr}")
    return children_seconds() - before


def _random_hours(chance: random.Random) -> str:
    """Two days, each with times of its own, so that hardly two people have the same."""
    spans = []
    for day in chance.sample(DAYS, 2):
        start = f"{chance.randrange(6, 13):02}:{chance.randrange(0, 60, 15):02}"
        end = f"{chance.randrange(14, 23):02}:{chance.randrange(0, 60, 15):02}"
        spans.append(f"{day} {start}-{end}")
    return "; ".join(spans)
