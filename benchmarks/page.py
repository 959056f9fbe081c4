"""What each tab and each common change costs the page's server, on a large site.

Run as `python -m benchmarks.page`. Each person is a crop of AR, known by its pixels. The doors are stand-ins that
speak the real protocol, and the year of events is made up. It fails if a tab takes over 0.3 s of CPU time, or if a
suspension takes over 2 s of it to be in force at every door.
"""

import io
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import click
from werkzeug.test import Client

import doorsight as api
from benchmarks.common import KEPT, data_option, print_table
from benchmarks.history import fill
from doorsight.site.admins import invite, sign_in
from doorsight.web.app import create_app
from doorsight.web.gates import COOKIE, SignInGate
from doorsight.web.session import Session
from tests.support.programs import Program, require, wait_for

PEOPLE = 1000
SIGHTINGS = 300
EVENTS_PER_DAY = 20
DOORS = [f"door-{number}" for number in range(50)]
ORIGIN = "https://localhost"
ROUNDS = 5

# Seconds
TAB_TARGET = 0.3
SUSPENSION_TARGET = 2.0
ASK_EVERY = 0.3  # for news, as the page's script does while a change is on its way
WATCH_SECONDS = 10

Costs = dict[str, list[tuple[float, float]]]  # seconds of CPU time and on the clock, for each round


def lay_out(site: Path, photos: list[Path]) -> None:
    for folder in ("people", "sightings"):
        (site / folder).mkdir(parents=True)
    fill(site, len(DOORS), EVENTS_PER_DAY, PEOPLE)
    for number, photo in enumerate(photos[:PEOPLE]):
        shutil.copy(photo, site / "people" / f"Member {number}{photo.suffix}")
    for number, photo in enumerate(photos[PEOPLE : PEOPLE + SIGHTINGS]):
        shutil.copy(photo, site / "sightings" / f"{number}{photo.suffix}")
    api.set_up_keys(site / "keys", doors=DOORS)
    api.train(output=site / "door.bundle", features="pixels", cropped=True, liveness=False, threads=1)


class Phone:
    def __init__(self, session: Session) -> None:
        store = session.site.store
        self._store = store
        self._client = Client(SignInGate(create_app(session), store, ORIGIN))
        self._client.set_cookie(COOKIE, sign_in(store, invite(store, "Ann"), "phone") or "")

    def ask(self, path: str, **fields: object) -> str:
        method = "POST" if fields else "GET"
        with self._store.kept_open():  # as the server does
            response = self._client.open(path, method=method, data=fields, headers={"Origin": ORIGIN})
        require(response.status_code == 200, f"{path} worked: {response.text[-300:]}")
        return response.text

    def await_every_door(self) -> None:
        while f"In force at all {len(DOORS)} doors" not in self.ask("news"):
            time.sleep(ASK_EVERY)


@contextmanager
def timed(costs: Costs, title: str) -> Iterator[None]:
    cpu = time.process_time()
    clock = time.perf_counter()
    yield
    costs.setdefault(title, []).append((time.process_time() - cpu, time.perf_counter() - clock))


def measure_tabs(session: Session, phone: Phone) -> Costs:
    who = session.record.people[7].id
    paths = {
        "Doors": "doors",
        "History": "history",
        "History of one person": f"history?who={who}",
        "People": "people",
        "A search": "people?search=member+99",
        "One person": f"person?who={who}",
        "Questions": "questions",
        "More": "more",
    }
    costs: Costs = {}
    for title, path in paths.items():
        for _ in range(ROUNDS):
            session.doors.note_news()  # At so many doors, there always is some.
            with timed(costs, title):
                phone.ask(path)
    return costs


def measure_changes(session: Session, phone: Phone, new_photo: Path) -> Costs:
    who = session.record.people[7].id
    costs: Costs = {}
    with session.doors.running():
        time.sleep(WATCH_SECONDS / 2)
        with timed(costs, f"{WATCH_SECONDS} s with an event each second at every door"):
            time.sleep(WATCH_SECONDS)
        for action in ("suspend", "resume") * ROUNDS:
            with timed(costs, f"{action.title()}, until every door has it"):
                phone.ask(action, who=who)
                phone.ask(f"person?who={who}")
                phone.await_every_door()
    with timed(costs, "A new person, until they are learned"):
        phone.ask("add-photo", name="Newcomer", photo=(io.BytesIO(new_photo.read_bytes()), new_photo.name))
        session.learner.catch_up()
    require(len(session.record.people) == PEOPLE + 1, "the newcomer has a key")
    return costs


def medians(rounds: list[tuple[float, float]]) -> list[float]:
    return [median(seconds) for seconds in zip(*rounds, strict=True)]


@click.command(help=__doc__)
@data_option
@click.option("--site", "kept", type=KEPT, help="Keep the made-up site here, for another run.")
def main(data: Path, kept: Path | None) -> None:
    photos = sorted((data / "ar").glob("*/*"))
    with tempfile.TemporaryDirectory() as scratch:
        original = kept or Path(scratch) / "original"
        if not original.exists():
            lay_out(original, photos)
        site = shutil.copytree(original, Path(scratch) / "site")
        with Program([sys.executable, "-m", "tests.support.stand_in_doors", str(site), *DOORS]) as doors:
            wait_for(lambda: doors.out, "the stand-ins started")
            session = Session(site)
            phone = Phone(session)
            require(session.doors.sync(fetch=True).ok, "every door is up to date")
            tabs = measure_tabs(session, phone)
            changes = measure_changes(session, phone, photos[-1])
    rows = [[title, *(round(1000 * cost) for cost in medians(rounds))] for title, rounds in (tabs | changes).items()]
    print_table("The page", ["", "CPU ms", "Clock ms"], rows)
    if max(medians(rounds)[0] for rounds in tabs.values()) > TAB_TARGET:
        sys.exit(f"A tab took more than {TAB_TARGET:g} s.")
    if medians(changes["Suspend, until every door has it"])[0] > SUSPENSION_TARGET:
        sys.exit(f"A suspension took more than {SUSPENSION_TARGET:g} s.")


if __name__ == "__main__":
    main()
