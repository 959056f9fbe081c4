"""What release 0.1.0 stored, and the programs that its manual showed, still work.

make_archive.py describes the stored site. Only the public surface is used here, and nothing is pinned that may improve.
"""

import csv
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

import doorsight
from doorsight.cli import main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMMIT = "a9a5719"
PEOPLE = ["Ada", "Grace", "Zoë Ng"]
RECIPE = {"features": "tiny.onnx", "generic": "generic", "cropped": True}
PATIENCE = 30  # seconds


def unpack(archive, folder):
    with archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            for parent in reversed(Path(member.name).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            (folder / member.name).touch(mode=0o600)
            (folder / member.name).write_bytes(archive.extractfile(member).read())


def substitute(path, old, new):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@pytest.fixture
def stored(tmp_path, monkeypatch, endpoint):
    """Work in the stored site, on free ports. Returns what the release read from it."""
    site = tmp_path / "site"
    unpack(tarfile.open(HERE / "v0.1.0.tar.xz"), site)  # noqa: SIM115
    monkeypatch.chdir(site)
    substitute(site / "door.bundle.record.json", "@SITE@", site.as_posix())
    port = int(endpoint.rpartition(":")[2])
    with ExitStack() as stack:
        spare = {stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)}
    ports = dict(zip(("5556", "5557", "9464"), (port, *spare - {port}), strict=False))
    settings = site / "doorsight.toml"
    settings.write_text(re.sub("|".join(ports), lambda old: str(ports[old[0]]), settings.read_text("utf-8")), "utf-8")
    return json.loads((site / "expected.json").read_bytes())


def command(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def python(*words, source=ROOT):
    """Arguments for `subprocess`, to run Python with the doorsight in `source`."""
    return {"args": [sys.executable, "-u", *words], "env": os.environ | {"PYTHONPATH": str(source), "PYTHONUTF8": "1"}}


def first_line(words, meanwhile):
    """The first line of a program that never ends. `meanwhile` is repeated until it comes."""
    output, deadline = Path("output.txt"), time.monotonic() + PATIENCE
    with output.open("wb") as file, subprocess.Popen(**python(*words), stdout=file) as process:
        try:
            while b"\n" not in output.read_bytes():
                assert process.poll() is None and time.monotonic() < deadline
                meanwhile()
            assert process.poll() is None
        finally:
            process.kill()
    return output.read_text("utf-8").splitlines()[0]


@contextmanager
def open_door():
    """The stored door, running for as long as it is needed, with Ada in front of it."""
    Path("frames").mkdir()
    for number in range(10 * PATIENCE):
        shutil.copy("visitors/Ada/1.jpg" if number % 2 else "photo.jpg", f"frames/{number:03}.jpg")
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        door = pool.submit(doorsight.run, "door.bundle", "frames", config="doorsight.toml", realtime=True, stop=stop)
        try:
            yield
        finally:
            stop.set()
            door.result()


def assert_same_events(events, recorded):
    for event, fields in zip(events, recorded, strict=True):
        assert {name: getattr(event, name) for name in fields} | {"box": list(event.box)} == fields


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("bundle", ["door.bundle", "older.bundle"])
def test_a_bundle_is_trusted_and_holds_what_it_did(stored, bundle):
    shown = json.loads(command("inspect", bundle, "--trusted-key", "keys/signing.pub", "--json"))
    assert (shown["people"], shown["signature"]) == (PEOPLE, "trusted")
    for field in ("id", "created", "threshold", "fpir", "cropped", "liveness", "models"):
        assert shown[field] == stored[bundle]["inspect"][field], field


@pytest.mark.parametrize("bundle", ["door.bundle", "older.bundle"])
def test_a_bundle_names_whom_it_did(stored, bundle):
    recorded = stored[bundle]["faces"]
    results = [json.loads(line) for line in command("identify", bundle, *recorded, "--json").splitlines()]
    for result, (before,) in zip(results, recorded.values(), strict=True):
        (face,) = result["faces"]
        assert (face["person"], face["closest"]) == (before["person"], before["closest"])
        assert face["score"] == pytest.approx(before["score"], abs=0.03)


def test_a_bundles_liveness_networks_still_judge(stored, endpoint):
    events = []
    doorsight.run("older.bundle", "print.mkv", bind=endpoint, on_event=events.append)
    assert [(event.type, event.person) for event in events] == [("spoof", "Grace")]


def test_the_journal_gives_every_event(stored):
    assert_same_events(doorsight.read_journal("state"), stored["events"])
    rows = csv.DictReader(io.StringIO(command("journal", "state")))
    for row, event in zip(rows, stored["events"], strict=True):
        for column in ("seq", "time", "door", "type", "person", "liveness"):
            assert row[column] == str(event[column] or "")


def test_the_door_goes_on_with_its_journal_and_sightings(stored):
    collected, last = contents("state/sightings"), stored["events"][-1]
    subprocess.run(**python("-m", "doorsight", "run", "door.bundle", "--config", "doorsight.toml"), check=True)
    *old, new = doorsight.read_journal("state")
    assert_same_events(old, stored["events"])
    assert (new.journal, new.seq, new.type, new.person) == (last["journal"], last["seq"] + 1, "recognized", "Ada")
    assert collected.items() < contents("state/sightings").items()


def test_a_stored_client_catches_up(stored, endpoint):
    events, deadline = [], time.monotonic() + PATIENCE
    with doorsight.Subscriber(endpoint, keys="keys/listen.client", since=0) as doors, open_door():
        while len(events) <= len(stored["events"]) and time.monotonic() < deadline:
            if isinstance(message := doors.receive(0.5), doorsight.Event):
                events.append(message)
    *old, new = events
    assert_same_events(old, stored["events"])
    assert all(event.caught_up for event in old)
    assert (new.seq, new.person) == (old[-1].seq + 1, "Ada")


def test_the_door_still_refuses_a_bundle_older_than_it_has_run(stored):
    with pytest.raises(doorsight.DoorsightError):
        doorsight.run("older.bundle", "print.mkv", config="doorsight.toml")
    Path("state/newest-bundle.json").unlink()  # the documented way back, which shows that the date was the cause
    doorsight.run("older.bundle", "print.mkv", config="doorsight.toml")


def test_training_obeys_the_answers_and_the_door_takes_the_result(stored):
    training = doorsight.train("people", "door.bundle", sightings="sightings", sign="keys/signing.key", **RECIPE)
    assert training.people == PEOPLE
    owners = {sighting: person.name for person in training.record.people for sighting in person.learned}
    assert {owners.get(sighting) for sighting in stored["answers"]["Grace"]} == {"Grace"}
    assert set(stored["answers"]["no one"]) <= training.record.sightings.keys() - owners.keys()
    statuses = []
    # With another state folder, as this computer's clock may be behind the stored bundle's date.
    doorsight.run("door.bundle", config="doorsight.toml", state="fresh", on_status=statuses.append)
    assert statuses[-1].bundle == doorsight.inspect("door.bundle").id != stored["door.bundle"]["inspect"]["id"]


@pytest.mark.parametrize("place", [("--bundle", "door.bundle"), ("--state", "state")], ids=["record", "state"])
def test_forget_finds_a_persons_sightings(stored, place):
    preview = command("forget", "Ada", *place, "--dry-run")
    assert [name for name, folder in stored["approaches"].items() if folder in preview] == ["Ada"]


def test_the_relay_follows_the_door_with_the_settings(stored):
    relay = ["-m", "doorsight", "relay", "--dry-run", "--config", "doorsight.toml"]
    assert "access.csv" in CliRunner().invoke(main, relay[2:]).stderr  # its hours are never passed over
    settings = Path("doorsight.toml")
    settings.write_bytes(re.sub(rb"(?m)^(hours|until) = .*", b"", settings.read_bytes()))
    assert "Ada" in first_line(relay, lambda: doorsight.run("door.bundle", config="doorsight.toml"))


def test_keys_replaces_no_key(stored):
    before = contents("keys")
    command("keys", "keys")
    command("keys", "keys", "--client", "phone")
    assert Path("keys/phone.client").exists()
    for file, content in before.items():
        if file.stem == "signing":
            assert file.read_bytes() == content
        else:
            old, new = json.loads(content), json.loads(file.read_bytes())
            assert (new["public"], new["secret"]) == (old["public"], old["secret"])
            assert old["peers"].items() <= new["peers"].items()


def program(name, endpoint):
    """A program from the release's manual. The copies are verbatim, and not .py, so that no formatter touches them."""
    return (HERE / "v0.1.0-docs" / f"{name}.txt").read_text("utf-8").replace("tcp://127.0.0.1:5556", endpoint)


def test_the_manuals_training_program_without_model_files(stored, endpoint, capsys):
    exec(program("python-train", endpoint).replace("fpir=0.001", "fpir=0.001, **RECIPE"), {"RECIPE": RECIPE})
    assert capsys.readouterr().out.startswith(f"{PEOPLE} [] {doorsight.inspect('door.bundle').threshold}")


def test_the_manuals_identifying_program(stored, endpoint, capsys):
    exec(program("python-identify", endpoint), {})
    photo, *visitors = capsys.readouterr().out.splitlines()
    assert photo.startswith("Ada ")
    assert visitors == [f"{Path('visitors', name, '1.jpg')} {[name]}" for name in PEOPLE]


def test_the_manuals_evaluating_program(stored, endpoint, capsys):
    exec(program("python-evaluate", endpoint), {})
    people, rates = capsys.readouterr().out.splitlines()
    misses, most_admitted = map(float, rates.split())
    assert (people, misses) == (str(PEOPLE), 0)
    assert 0 < most_admitted < 1


def test_the_manuals_watching_program(stored, endpoint, capsys):
    exec(program("python-watch", endpoint), {})
    assert capsys.readouterr().out == "Ada\n"


@pytest.mark.parametrize(("name", "line"), [("subscriber", r"Ada unchecked (None|[\d.e-]+)"), ("pyzmq", r"\d+ Ada")])
def test_the_manuals_listening_programs(stored, endpoint, name, line):
    listener = ["-c", program(f"events-{name}", endpoint)]
    assert re.fullmatch(line, first_line(listener, lambda: doorsight.run("door.bundle", "clip.mkv", bind=endpoint)))


@pytest.fixture
def real_people(data, model_folder, tmp_path, monkeypatch):
    """Work in a site with real photos and the real models. Returns the names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOORSIGHT_MODELS", str(model_folder))
    people = sorted(filter(Path.is_dir, (data / "color/gatech").iterdir()))[:3]
    for index, folder in enumerate(("people", "sightings", "visitors")):
        Path(folder).mkdir()
        for person in people:
            shutil.copy(sorted(person.glob("*.jpg"))[index], f"{folder}/{person.name}.jpg")
    return [person.name for person in people]


def test_the_manuals_training_program(real_people, endpoint, capsys):
    exec(program("python-train", endpoint), {})
    assert capsys.readouterr().out.startswith(f"{real_people} [] {doorsight.inspect('door.bundle').threshold}")


def test_a_real_bundle_from_the_releases_code(real_people, tmp_path):
    git = shutil.which("git") and subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True)
    if not git or git.returncode:
        pytest.skip(f"git or the release's commit {COMMIT} is absent")
    release = tmp_path / "release"
    unpack(tarfile.open(fileobj=io.BytesIO(git.stdout)), release)  # noqa: SIM115
    script = "import doorsight; print(doorsight.train('people', 'door.bundle').threshold, doorsight.__file__)"
    threshold, source = subprocess.check_output(**python("-c", script, source=release), text=True).split(maxsplit=1)
    assert Path(source.strip()).is_relative_to(release)

    shown = json.loads(command("inspect", "door.bundle", "--json"))
    assert (shown["people"], shown["threshold"], shown["liveness"]) == (real_people, float(threshold), True)
    results = command("identify", "door.bundle", "visitors", "--json").splitlines()
    assert [json.loads(line)["faces"][0]["person"] for line in results] == real_people
