"""How long `doorsight history` takes, as a whole command, on a year of many doors.

Run as `python -m benchmarks.history`. The events are made up, and go in as a sync would store them. It fails if a
question takes more than a second of CPU time.
"""

import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import click

from benchmarks.common import children_seconds, print_table
from doorsight.edge.bus.protocol import Reply
from doorsight.edge.events import CaughtUp, Outcome
from doorsight.site.history.store import append, read_cursor
from doorsight.site.opening import start_record
from doorsight.site.people import add_person
from doorsight.site.recipe import Recipe, write_recipe
from doorsight.site.store import BUNDLE, FILE_NAME, PEOPLE, Store

DAYS, DAYS_PER_SYNC = 364, 4
TARGET_SECONDS = 1.0
QUESTIONS = (
    (),
    ("--since", "yesterday"),
    ("--since", "yesterday", "--json"),
    ("--person", "Member 7"),
    ("--person", "Member 7", "--door", "door-3"),
    ("--person", "Member 7", "--since", "365d"),
    ("--door", "door-3", "--since", "30d"),
    ("--door", "door-3", "--since", "365d"),
    ("--since", "200d", "--until", "199d"),
)


def fill(site: Path, doors: int, per_day: int, people: int) -> None:
    """Starts a site's record, with these members and their visits."""
    bundle = site.absolute() / BUNDLE
    store = Store(bundle, start_record(bundle, lambda draft: write_recipe(draft, BUNDLE, Recipe(site / PEOPLE))))
    with store.writing():
        members = [add_person(store, f"Member {number}") for number in range(people)]
    now = datetime.now(timezone.utc)
    chance = random.Random(0)

    def event(door: str, seq: int) -> CaughtUp:
        when = now - timedelta(DAYS - (seq - chance.random()) / per_day)
        who = chance.choice(members) if chance.random() < 0.9 else None
        return CaughtUp(
            door=door,
            seq=seq,
            time=when.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            type="recognized" if who else "unknown",
            person=who.name if who else None,
            person_id=who.id if who else None,
            score=0.7,
            liveness="live",
            track=seq,
            box=(212, 88, 61, 74),
            bundle="3f2a9c1e",
            journal="24294b42cf47",
        )

    batch = DAYS_PER_SYNC * per_day
    for first in range(0, DAYS * per_day, batch):
        with store.writing():
            for door in (f"door-{number}" for number in range(doors)):
                events = [event(door, first + 1 + index) for index in range(batch)]
                outcomes = [
                    Outcome(seq=each.seq, time=each.time, opened=True, reason="fresh", relay="relay", number=each.seq)
                    for each in events
                    if each.person
                ]
                reply = Reply(journal="24294b42cf47", events=events, outcomes=outcomes, until=first + batch)
                append(store, door, read_cursor(store, door), reply)


def ask(site: Path, flags: tuple[str, ...]) -> tuple[int, float]:
    """The lines that it prints, and its CPU seconds."""
    before = children_seconds()
    command = [sys.executable, "-m", "doorsight", "history", *flags]
    printed = subprocess.run(command, cwd=site, check=True, capture_output=True).stdout
    return printed.count(b"\n"), children_seconds() - before


@click.command()
@click.option("--doors", default=50)
@click.option("--per-day", default=100, help="Events at each door.")
@click.option("--people", default=1000)
@click.option("--site", "kept", type=click.Path(path_type=Path), help="Keep the made-up site here, for another run.")
def main(doors: int, per_day: int, people: int, kept: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if not ((site := kept or Path(scratch)) / FILE_NAME).exists():
            site.mkdir(exist_ok=True)
            start = time.process_time()
            fill(site, doors, per_day, people)
            print(f"Stored {doors * per_day * DAYS:,} events in {time.process_time() - start:.0f} s of CPU time.")
        print(f"{FILE_NAME} has {(site / FILE_NAME).stat().st_size / 1e6:,.0f} MB.")
        answers = {" ".join(flags) or "(no flags)": ask(site, flags) for flags in QUESTIONS}
    print_table(
        "History", ["Flags", "Lines", "CPU s"], [[flags, f"{n:,}", f"{s:.2f}"] for flags, (n, s) in answers.items()]
    )
    if max(seconds for _, seconds in answers.values()) > TARGET_SECONDS:
        sys.exit(f"A question took more than {TARGET_SECONDS:g} s.")


if __name__ == "__main__":
    main()
