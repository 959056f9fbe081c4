"""The volunteer's pages, followed line by line from an empty home folder, with real doors and relays on loopback."""

import os
import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.cameras import MjpegCamera
from tests.support.doors import Board
from tests.support.footage import clips_by_person, first_frame
from tests.support.manual import ROOT, blocks, read, sections
from tests.support.photographs import doorsight, film, save
from tests.support.programs import wait_for

RECIPES = {
    title: text
    for page in ("set-up-a-door.md", "every-week.md")
    for title, text in sections(read(page)).items()
    if blocks(text, "sh")
}
TESTED_ELSEWHERE = re.compile(r"python3 -m venv |source |pip install |doorsight review")  # installs, and the page


class Volunteer:
    def __init__(self, running):
        self.running, self.camera = running, MjpegCamera()
        self.boards, self.services, self.followed = {}, {}, set()

    def follow(self, title):
        """Do what a recipe says, and return what was printed."""
        self.followed.add(title)
        for table in blocks(RECIPES[title], "csv"):
            Path("people/access.csv").write_text(table)
        lines = "".join(blocks(RECIPES[title], "sh")).splitlines()
        return "".join(self.type(line) for line in lines if not TESTED_ELSEWHERE.match(line))

    def type(self, line):
        match [os.path.expanduser(word) for word in shlex.split(line)]:  # noqa: PTH111
            case ["doorsight", *arguments]:
                result = doorsight(*arguments, *["--yes"] * (arguments[0] == "forget"))
                assert result.exit_code == 0, f"{line}\n{result.output}"
                return result.output
            case ["mkdir", "-p", folder]:
                Path(folder).mkdir(parents=True, exist_ok=True)
            case ["cd", folder]:
                os.chdir(folder)
            case ["cp", source, target]:
                shutil.copy(source, target)
            case [script, name, *_]:
                assert (ROOT / Path(script).relative_to(Path.home() / "doorsight")).name == "set_up_door.sh"
                for door in list(self.boards) or [name]:  # "once for each door"
                    self.set_up_door(door)
        return ""

    def set_up_door(self, name):
        """What the script leaves behind. tests/installed runs the script itself."""
        self.type(f"doorsight keys --door {name}")
        if board := self.boards.get(name):
            self.services[name].close()
            board.install(Path.cwd())
        else:
            board = self.boards[name] = Board(Path.cwd(), name)
        services = self.services[name] = self.running.enter_context(ExitStack())
        services.enter_context(board.running(self.camera.source) if name == "front" else board.running())
        services.enter_context(board.relay())
        doors = api.Doors(timeout=30)
        wait_for(lambda: any(door.name == name and door.relays for door in doors.sync().doors), "the relay reported")

    def known_at_doors(self):
        (people,) = {tuple(self.bundle_at(name).people) for name in self.boards}
        return set(people)

    def bundle_at(self, name):
        return read_manifest(self.boards[name].state / "last-good.bundle")[1]

    def visit(self, clips, outcome):
        """Someone comes to the front door until it has said `outcome`."""
        events, before = self.boards["front"].events, len(self.boards["front"].events)
        self.camera.plug(*clips)
        try:
            return wait_for(lambda: [event for event in events[before:] if event.type == outcome], outcome)[0]
        finally:
            self.camera.unplug()


@pytest.fixture
def volunteer(tmp_path, monkeypatch, model_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DOORSIGHT_MODELS", str(model_folder))
    monkeypatch.setenv("DOORSIGHT_PASSPHRASE", "the club's own")
    with ExitStack() as running:
        yield Volunteer(running)


def test_the_page_has_each_button_and_tab_that_is_named():
    page = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "doorsight/web/templates").rglob("*.html"))
    text = read("set-up-a-door.md") + read("every-week.md") + read("when-it-doesnt-open.md")
    named = {name for name in re.findall(r"\*\*(.+?)\*\*", text) if re.fullmatch(r"[A-Z]\w*( \w+){0,3}", name)}
    assert "Suspend" in named and not [name for name in named if name not in page]


def test_from_an_empty_folder_through_every_weekly_job(volunteer, data, tmp_path):
    follow, clips = volunteer.follow, clips_by_person(data)
    photos = {person: first_frame(its[0]) for person, its in clips.items()}
    nobody = film(tmp_path / "nobody.avi", [np.full_like(photos["a"], 90)] * 45)
    bo = [clips["a"][1], nobody]
    save(tmp_path / "Downloads/photo.jpg", photos["d"])
    save(tmp_path / "Downloads/guest.jpg", photos["e"])

    follow("3. Install doorsight on your computer")
    members = {"Bo Berg": "a", "Ada Byrne": "b", "Cleo Ruiz": "c"}
    for name, person in members.items():
        save(tmp_path / f"club/people/{name}.jpg", photos[person])
    assert "Gained a key: Ada Byrne, Bo Berg, Cleo Ruiz" in follow("4. Enroll people")
    said = follow("5. Install the door")
    front = volunteer.boards["front"]
    assert "front: current" in said and "Opened front." in said and front.times_opened == 1
    follow("6. Aim the camera")
    assert volunteer.visit(bo, "recognized").person == "Bo Berg"
    wait_for(lambda: front.times_opened > 1, "the first opening")
    volunteer.set_up_door("back")

    assert "Gained a key: Dan Okoye" in follow("Someone joins")
    assert volunteer.known_at_doors() == {*members, "Dan Okoye"}
    assert follow("Someone leaves").count(": current") == 2
    assert volunteer.known_at_doors() == {*members}
    follow("Someone asks to be erased")
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"Dan Okoye" in file.read_bytes()]

    follow("Someone is suspended")
    openings = front.times_opened
    assert volunteer.visit(bo, "denied").reason == "suspended" and front.times_opened == openings
    follow("A suspension ends")
    volunteer.visit(bo, "recognized")
    wait_for(lambda: front.times_opened > openings, "Bo got in again")

    follow("Someone changes their name")
    assert volunteer.known_at_doors() == {"Ada Novak", "Bo Berg", "Cleo Ruiz"}
    assert "Eve Marsh: from 2027-03-01, until 2027-03-07" in follow("A guest comes, or someone has set hours")
    assert "Eve Marsh" in volunteer.known_at_doors() and volunteer.bundle_at("back").policy.needs_clock
    openings = front.times_opened
    follow("Let someone in by hand")
    assert (front.times_opened, volunteer.boards["back"].times_opened) == (openings + 1, 0)
    history = follow("Who came last night")
    assert re.search("front +Bo Berg +opened\n", history) and re.search("Bo Berg +denied: suspended", history)

    follow("Back up")
    lost = Path.cwd().rename(tmp_path / "old laptop")
    assert follow("Hand over to the next person").count(": current") == 2

    assert follow("Your computer is lost or stolen").count(": current") == 2
    assert "Opened front." in volunteer.type("doorsight open front")
    with pytest.raises(api.DoorsightError, match="was not opened"):
        api.Doors(lost, timeout=30).open("front")
    assert volunteer.followed == RECIPES.keys()
