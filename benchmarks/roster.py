"""How long `doorsight roster` takes, as a whole command, on a large club's export.

Run as `python -m benchmarks.roster`. The members are made up, and the site has three photos and no door. It fails if a
run takes more than two seconds of CPU time for 5,000 rows.
"""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import click
import openpyxl

import doorsight
from benchmarks.common import children_seconds, print_table
from tests.support.doors import pixel_site

TARGET_SECONDS = 2.0
TITLES = ["Number", "First name", "Last name", "Status", "Paid until", "Card"]
OTHER_TITLES = [f"Other {number}" for number in range(14)]
FLAGS = ["--number", "Number", "--name", "First name", "--name", "Last name", "--status", "Status", "--good", "Active"]
FLAGS += ["--until", "Paid until", "--card", "Card"]


def export(members: int, week: int) -> Iterator[list[object]]:
    """Each week, another fiftieth of the members are lapsed."""
    yield [*TITLES, *OTHER_TITLES]
    for number in range(1, members + 1):
        status = "Lapsed" if number % 50 == week else "Active"
        paid_until = date.today() + timedelta(1 + number % 365)
        others = [f"{title} of {number}" for title in OTHER_TITLES]
        yield [number, "Jiří", f"Dvořák {number}", status, paid_until, 100_000 + number, *others]


def save(path: Path, rows: Iterator[list[object]]) -> None:
    if path.suffix == ".csv":
        with path.open("w", encoding="cp1250", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
        return
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet()
    for row in rows:
        worksheet.append(row)
    workbook.save(path)


def run(site: Path, file: Path) -> float:
    before = children_seconds()
    subprocess.run(
        [sys.executable, "-m", "doorsight", "roster", file, *FLAGS], cwd=site, check=True, capture_output=True
    )
    return children_seconds() - before


@click.command()
@click.option("--members", default=5000)
def main(members: int) -> None:
    seconds: dict[str, list[float]] = {"csv": [], "xlsx": []}
    with tempfile.TemporaryDirectory() as scratch:
        for kind, runs in seconds.items():
            site = pixel_site(Path(scratch) / kind, doors=["gone"])
            doorsight.set_up_keys(site / "keys", revoke=["gone"])
            for week in (1, 2):
                file = site / f"members.{kind}"
                save(file, export(members, week))
                runs.append(run(site, file))
    rows = [[kind, *(f"{each:.2f}" for each in runs)] for kind, runs in seconds.items()]
    title = f"A roster of {members:,} rows and {len(TITLES) + len(OTHER_TITLES)} columns, in CPU seconds"
    print_table(title, ["File", "The first time", "A week later"], rows)
    if max(map(max, seconds.values())) > TARGET_SECONDS * max(1, members / 5000):
        sys.exit(f"A run took more than {TARGET_SECONDS:g} s for 5,000 rows.")


if __name__ == "__main__":
    main()
