"""The doors that release 0.2.0 ran, and the programs that its manual showed, still work."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import doorsight
from tests.release.test_migration import admissions
from tests.release.test_release import HERE, PATIENCE, assert_same_events, contents, first_line
from tests.support.doors import NO_CAMERA
from tests.support.programs import free_port, wait_for


@contextmanager
def stored_door(name):
    """It runs on a free port, which the site is told. Yields its folder."""
    folder = Path(f"../site-{name}")
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    doorsight.Doors().set_address(name, endpoint)
    stop = threading.Event()
    statuses = []
    settings = {"config": folder / "doorsight.toml", "bind": endpoint, "stop": stop, "on_status": statuses.append}
    with ThreadPoolExecutor(1) as thread:
        door = thread.submit(doorsight.run, folder / "door.bundle", NO_CAMERA, **settings)
        try:
            wait_for(lambda: statuses or door.done(), "the door started")
            yield folder
        finally:
            stop.set()
            door.result()


def test_the_site_still_knows_who_can_enter_at_the_door_that_is_offline(expected):
    back, front = doorsight.Doors().known()
    assert (back.admitted, front.admitted) == (["Ivy can still enter at back"], [])
    assert {"back": back.pending, "front": front.pending} == expected["pending"]
    assert back.endpoint == json.loads(Path("before-0.3/doors/back/address.json").read_bytes())["endpoint"]


def test_a_stored_door_admits_whom_it_did(expected):
    assert admissions(expected, "../site-back/door.bundle") == expected["admissions at back"]
    events = []
    settings = {"config": "../site-front/doorsight.toml", "bind": "tcp://127.0.0.1:*", "on_event": events.append}
    doorsight.run("../site-front/door.bundle", "clip.mkv", **settings)
    *old, new = doorsight.read_journal("../site-front/state")
    assert_same_events(old, expected["journals"]["front"])
    assert (new.seq, new.person) == (old[-1].seq + 1, "Ada")


def test_the_stored_doors_take_a_sync_with_the_erasure_that_had_not_reached_one(expected):
    assert any(b"Gustav" in data for data in contents("../site-back/state").values())
    with stored_door("front"), stored_door("back") as back:
        result = doorsight.Doors(timeout=PATIENCE).sync()
    assert [(door.state, door.pending) for door in result.doors] == [("current", [])] * 2
    for folder in (".", back / "state"):
        assert [file for file, data in contents(folder).items() if b"Gustav" in data] == []

    kept = {expected["approaches"][f"{name} at back"] for name in ("Dan", "Ivy")}
    for sightings in (Path("sightings/back"), back / "state/sightings"):
        assert {folder.name for folder in sightings.iterdir()} == kept

    statuses = []
    settings = {"config": back / "doorsight.toml", "bind": "tcp://127.0.0.1:*", "on_status": statuses.append}
    doorsight.run(back / "door.bundle", "photo.jpg", **settings)
    assert statuses[-1].bundle == doorsight.inspect("door.bundle").id

    fetched_before = [(each["door"], each["person"]) for each in expected["history"] if each["door"]]
    fetched = [(entry.door, entry.person) for entry in doorsight.history() if entry.door]
    assert fetched[: len(fetched_before)] == fetched_before
    assert [entry for entry in fetched[len(fetched_before) :] if entry[1]] == [("back", "Ivy")]


def program(name, endpoint):
    return (HERE / "v0.2.0-docs" / f"{name}.txt").read_text("utf-8").replace("tcp://127.0.0.1:5556", endpoint)


def test_the_manuals_training_program(expected, endpoint, capsys):
    exec(program("python-train", endpoint), {})
    training, changes = capsys.readouterr().out.splitlines()
    assert training.startswith(f"{expected['inspect']['people']} [] {doorsight.inspect('door.bundle').threshold}")
    assert changes == "[] []"


def test_the_manuals_identifying_program(expected, endpoint, capsys):
    exec(program("python-identify", endpoint), {})
    photo, *visitors = capsys.readouterr().out.splitlines()
    assert photo.startswith("Ada Ada ")
    named_by_the_release = {"Ada": "Ada", "Grace": None, "Zoë Ng": None}
    assert visitors == [f"{Path('visitors', name, '1.jpg')} {[found]}" for name, found in named_by_the_release.items()]


def test_the_manuals_evaluating_program(expected, endpoint, capsys):
    exec(program("python-evaluate", endpoint), {})
    people, rates = capsys.readouterr().out.splitlines()
    misses, most_admitted = map(float, rates.split())
    assert (people, misses) == (str(expected["inspect"]["people"]), 2 / 3)
    assert 0 < most_admitted < 1


def test_the_manuals_watching_program(expected, endpoint, capsys):
    exec(program("python-watch", endpoint), {})
    assert capsys.readouterr().out == "Ada\n"


def test_the_manuals_program_that_changes_a_site(expected, endpoint, capsys):
    exec(program("python-site", endpoint), {})
    output = capsys.readouterr().out
    assert "('Ada Byrne', 'enrolled')" in output and "('Eve', 'removed')" in output
    after = admissions(expected)
    assert after["Ada Byrne"] == expected["admissions"]["Ada"]
    assert after["Grace"]["front"] == expected["admissions"]["Grace"]["front"]
    assert "1" not in after["Grace"]["back"]


@pytest.mark.parametrize(
    ("name", "line"), [("subscriber", r"Ada unchecked False (None|[\d.e-]+)"), ("pyzmq", r"\{'.*'door': 'front'.*\}")]
)
def test_the_manuals_listening_programs(expected, endpoint, name, line):
    def visit():
        doorsight.run("door.bundle", "clip.mkv", bind=endpoint, door="front")

    assert re.fullmatch(line, first_line(["-c", program(f"events-{name}", endpoint)], visit))
