"""Time the way from a decision to a subscriber, and the journal's bulk jobs: python -m benchmarks.bus"""

import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click
import msgspec

from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.bus.settings import BusSettings
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.events import Decision, Event, to_json
from doorsight.edge.journal.reader import erase_person, read_journal, save_csv
from doorsight.edge.journal.writer import FILE_NAME, connect

DECISION = Decision("recognized", "Ada", 0.71, "live", 7, (212, 88, 61, 74))
ROUNDS = 200


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def greeted(door: Publisher, subscriber: Subscriber) -> Subscriber:
    while not subscriber.receive(0.01):
        door.status(camera="ok", fps=30, bundle="3f2a9c1e")
    return subscriber


def pad_journal(state: Path, last: Event, count: int) -> None:
    """Add events in one transaction, as syncing each would take minutes."""
    events = (msgspec.structs.replace(last, seq=seq, person=f"P{seq % 100}") for seq in range(last.seq + 1, count + 1))
    with closing(connect(state / FILE_NAME)) as db, db:
        db.executemany("INSERT INTO events VALUES (?, 0, ?, ?)", ((e.seq, e.person, to_json(e)) for e in events))
        db.execute("UPDATE journal SET seq = ?", (count,))


@click.command()
@click.option("--events", default=100_000, type=click.IntRange(ROUNDS + 1), help="In the journal, for the bulk jobs.")
def main(events: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        set_up_keys(folder)
        state, keys = folder / "state", folder / "relay.client"

        def open_door() -> Publisher:
            return Publisher("tcp://127.0.0.1:*", state=state, settings=BusSettings(keys=folder / "front.door"))

        deliveries, checks = [], []
        with open_door() as door, Subscriber(door.endpoint, keys=keys) as subscriber:
            stream = greeted(door, subscriber).events()
            for _ in range(ROUNDS):
                start = time.perf_counter()
                door.publish(DECISION, "3f2a9c1e")
                event = next(stream)
                received = time.perf_counter()
                if subscriber.age(event) is None:
                    raise click.ClickException("The door did not vouch for an event.")
                deliveries.append(received - start)
                checks.append(time.perf_counter() - received)
        click.echo(f"decision to subscriber, median  {statistics.median(deliveries) * 1000:.2f} ms")
        click.echo(f"asking an event's age, median   {statistics.median(checks) * 1000:.2f} ms")

        pad_journal(state, event, events)
        with open_door() as door, Subscriber(door.endpoint, keys=keys, since=0) as subscriber:
            stream = greeted(door, subscriber).events()
            jobs = {"catch up": seconds(lambda: next(event for event in stream if event.seq == events))}
        jobs["start the door"] = seconds(lambda: open_door().close())
        jobs["export as CSV"] = seconds(lambda: save_csv(read_journal(state), folder / "journal.csv"))
        jobs["erase a person"] = seconds(lambda: erase_person(state, ["P7"]))
        for job, cost in jobs.items():
            click.echo(f"{job + f', {events:,} events':<32}{cost:.2f} CPU-s")


if __name__ == "__main__":
    main()
