"""Small sites of ORL faces, trained for real: `site` on pixels, which need no model file, and `club` on the models."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import cv2
import pytest
from msgspec.structs import replace

import doorsight as api
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.events import Decision
from doorsight.site.findings import stored_findings, write_findings
from doorsight.tools.orl import orl_faces
from doorsight.trainer.types import Question
from tests.support.photographs import portrait, save

ADA, BOB, CY, DAN, EVE = 1, 5, 9, 30, 31
PEOPLE = {"Ada": "s01", "Zoë": "s02", 'O\'Neil, "<b>Bo" & co': "s03"}


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def collect(sightings, number, person, picture=b"face"):
    """An approach, as a door keeps it."""
    folder = sightings / f"20270101T080000Z-{number:08x}"
    folder.mkdir(parents=True)
    (folder / "1.jpg").write_bytes(picture)
    (folder / "approach.json").write_text(json.dumps({"v": 1, "person": person, "liveness": "live"}))
    return folder


def journal(state, *people, ids=None):
    with Publisher("tcp://127.0.0.1:*", state=state) as publisher:
        publisher.status(camera="ok", fps=1.0, bundle="b")
        for track, person in enumerate(people):
            publisher.publish(
                Decision("recognized", person, 1.0, "live", track, (0, 0, 9, 9)), "b", person_id=(ids or {}).get(person)
            )


def lay_out(folder, model_folder):
    for name, person in {"Ada Byrne": ADA, "Bob Berg": BOB, "Cy Young": CY}.items():
        save(folder / "people" / f"{name}.png", portrait(person))
    for person in (ADA, BOB, DAN):
        for shot in (1, 2):
            save(folder / "sightings" / f"{person}-{shot}.png", portrait(person, shot))
    api.train(output=folder / "door.bundle", models=model_folder, liveness=False, threads=1)
    return folder


def sighting_ids(site, pattern):
    return [sighting for sighting, spot in site.record.sightings.items() if spot.file.match(pattern)]


def named(image, bundle=Path("door.bundle")):
    return api.Recognizer(bundle).identify(image)[0].person


def holders(bundle=Path("door.bundle")):
    return api.inspect(bundle).people


@dataclass
class Site:
    folder: Path
    faces: dict

    odd_name = list(PEOPLE)[2]

    def __post_init__(self):
        self.people = self.folder / "people"
        self.sightings = self.folder / "sightings"
        self.bundle = self.folder / "door.bundle"
        self.report = self.folder / "report.html"

    def save(self, path, subject, number):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.png(subject, number))

    def png(self, subject, number):
        return cv2.imencode(".png", self.faces[subject][number])[1].tobytes()

    def train(self, **more):
        settings = {"features": "pixels", "cropped": True, "liveness": False, "threads": 1, "report": self.report}
        return api.train(self.people, self.bundle, sightings=self.sightings, **settings | more).record

    @property
    def store(self):
        return api.Site(self.bundle).store

    @property
    def record(self):
        return api.Site(self.bundle).record

    def ids(self, pattern):
        return [sighting for sighting, spot in self.record.sightings.items() if spot.file.match(pattern)]

    def learned(self, name):
        return next(set(person.learned) for person in self.record.people if person.name == name)

    def set_agenda(self):
        """Fix what is asked, so that tests of the page don't depend on what learning happens to be unsure of."""
        store = self.store
        findings = stored_findings(store, self.bundle.name)
        ids = {person.name: person.id for person in self.record.people}
        people = [
            replace(person, learned=self.ids("s03-*") if person.id == ids[self.odd_name] else [])
            for person in findings.people
        ]
        questions = [Question(ids["Ada"], self.ids("s01-*"), 0.7), Question(ids["Zoë"], self.ids("s05-*"), 0.3)]
        unknown = [self.ids("s01-*"), self.ids("s04-*"), self.ids("s06-*")]
        write_findings(store, self.bundle.name, replace(findings, people=people, questions=questions, unknown=unknown))


@pytest.fixture(scope="session")
def orl():
    return orl_faces()


@pytest.fixture(scope="session")
def original_site(tmp_path_factory, orl):
    site = Site(tmp_path_factory.mktemp("site"), orl)
    for name, subject in PEOPLE.items():
        site.save(site.people / name / "1.png", subject, 0)
    for subject in ("s01", "s03", "s04", "s05", "s06"):
        for number in (1, 2, 3):
            site.save(site.sightings / f"{subject}-{number}.png", subject, number)
    site.train()
    site.set_agenda()
    return site.folder


@pytest.fixture
def site(original_site, tmp_path, orl, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Site(shutil.copytree(original_site, tmp_path / "site"), orl)


@pytest.fixture(scope="session")
def original_club(tmp_path_factory, model_folder):
    return lay_out(tmp_path_factory.mktemp("club") / "site", model_folder)


@pytest.fixture
def club(original_club, tmp_path, monkeypatch):
    """A trained site, as the working folder."""
    monkeypatch.chdir(shutil.copytree(original_club, tmp_path / "site"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return api.Site()


def write_answers(people, *answers):
    (people / "answers.json").write_text(json.dumps({"v": 2, "answers": answers}))
