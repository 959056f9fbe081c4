"""What each tab and each common change costs the page's server, on a large site.

Run as `python -m benchmarks.page`. Each person is a crop of AR, known by its pixels. The doors are stand-ins that
speak the real protocol, and the year of events is made up. It fails if a tab takes over half a second of CPU time.
"""

import io
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import click
from werkzeug.test import Client, TestResponse

import doorsight as api
from benchmarks.common import KEPT, data_option, print_table
from benchmarks.history import fill
from doorsight.web.app import create_app
from doorsight.web.session import Session
from tests.support.programs import Program, require, wait_for

PEOPLE, SIGHTINGS, EVENTS_PER_DAY = 1000, 300, 20
DOORS = [f"door-{number}" for number in range(50)]
TARGET_SECONDS, ROUNDS, WATCH_SECONDS = 0.5, 3, 10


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


def measure(site: Path, new_photo: Path) -> tuple[dict[str, float], dict[str, float]]:
    """CPU seconds of the tabs, and of the changes together with the tab that is shown after them."""
    session = Session(site / "door.bundle")
    require(len(session.record.people) == PEOPLE, "everyone is enrolled")
    client, who = Client(create_app(session)), session.record.people[7].id

    def cpu(*steps: Callable[[], TestResponse]) -> float:
        start = time.process_time()
        for step in steps:
            require((response := step()).status_code == 200, f"{response.request.path} worked: {response.text[-300:]}")
        return time.process_time() - start

    def get(path: str) -> Callable[[], TestResponse]:
        return lambda: client.get(path)

    def post(path: str, **fields: object) -> Callable[[], TestResponse]:
        return lambda: client.post(path, data=fields)

    paths = {
        "Doors": "doors",
        "History": "history",
        "History of one person": f"history?who={who}",
        "People": "people",
        "A search": "people?search=member+99",
        "One person": f"person?who={who}",
        "Questions": "questions",
    }
    require(session.doors.sync(fetch=True).ok, "every door is up to date")
    changes = {"Doors, just after the start": cpu(get("doors"))}
    changes["People, just after the start"] = cpu(get("people"))
    tabs = {title: median(cpu(get(path)) for _ in range(ROUNDS)) for title, path in paths.items()}

    sighting = next(iter(session.record.sightings))
    deny = post("deny", person=who, one=sighting, seen=session.site.answers_mark())
    changes["An answer"] = cpu(deny, get("questions"))
    photo = (io.BytesIO(new_photo.read_bytes()), new_photo.name)
    changes["A new person"] = cpu(post("add-photo", name="Newcomer", photo=photo), get("people"))
    shutil.rmtree(site / "people" / "Newcomer")
    cpu(get("people"))
    for action in ("suspend", "resume"):
        changes[f"{action.title()}, at every door"] = cpu(post(action, who=who), get(f"person?who={who}"))
    require(not session.doors.standing().unfinished, "every door is up to date")
    with session.doors.running():
        time.sleep(WATCH_SECONDS / 2)
        start = time.process_time()
        time.sleep(WATCH_SECONDS)
        changes["Each second, with an event at every door"] = (time.process_time() - start) / WATCH_SECONDS
    return tabs, changes


@click.command(help=__doc__)
@data_option
@click.option("--site", "kept", type=KEPT, help="Keep the made-up site here, for another run.")
def main(data: Path, kept: Path | None) -> None:
    photos = sorted((data / "ar").glob("*/*"))
    with tempfile.TemporaryDirectory() as scratch:
        if not (site := kept or Path(scratch) / "site").exists():
            lay_out(site, photos)
        with Program([sys.executable, "-m", "tests.support.stand_in_doors", str(site), *DOORS]) as doors:
            wait_for(lambda: doors.out, "the stand-ins started")
            tabs, changes = measure(site, photos[-1])
    print_table("The page", ["", "CPU ms"], [[title, round(1000 * cost)] for title, cost in (tabs | changes).items()])
    if max(tabs.values()) > TARGET_SECONDS:
        sys.exit(f"A tab took more than {TARGET_SECONDS:g} s.")


if __name__ == "__main__":
    main()
