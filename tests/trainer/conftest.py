"""Small sites of ORL faces, trained for real: `site` on pixels, which need no model file, and `club` on the models."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import pytest

import doorsight as api
from doorsight.trainer.state.record import read_record, write_record
from doorsight.tools.demo import orl_faces
from doorsight.site.training import train
from doorsight.trainer.types import Question
from tests.support.sites import lay_out

PEOPLE = {"Ada": "s01", "Zoë": "s02", 'O\'Neil, "<b>Bo" & co': "s03"}


@dataclass
class Site:
    folder: Path
    faces: dict

    odd_name = list(PEOPLE)[2]

    def __post_init__(self):
        self.people, self.sightings = self.folder / "people", self.folder / "sightings"
        self.bundle, self.report = self.folder / "door.bundle", self.folder / "report.html"

    def save(self, path, subject, number):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.png(subject, number))

    def png(self, subject, number):
        return cv2.imencode(".png", self.faces[subject][number])[1].tobytes()

    def train(self, **more):
        settings = {"features": "pixels", "cropped": True, "liveness": False, "threads": 1, "report": self.report}
        return train(self.people, self.bundle, sightings=self.sightings, **settings | more).record

    @property
    def record(self):
        return read_record(self.bundle)

    def ids(self, pattern):
        return [sighting for sighting, spot in self.record.sightings.items() if spot.file.match(pattern)]

    def learned(self, name):
        return next(set(person.learned) for person in self.record.people if person.name == name)

    def set_agenda(self):
        """Fix what is asked, so that tests of the page don't depend on what learning happens to be unsure of."""
        record = self.record
        people = [
            msgspec.structs.replace(person, learned=self.ids("s03-*") if person.name == self.odd_name else [])
            for person in record.people
        ]
        questions = [Question("Ada", self.ids("s01-*"), 0.7), Question("Zoë", self.ids("s05-*"), 0.3)]
        unknown = [self.ids("s01-*"), self.ids("s04-*"), self.ids("s06-*")]
        write_record(self.bundle, msgspec.structs.replace(record, people=people, questions=questions, unknown=unknown))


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
def original(tmp_path_factory, model_folder):
    return lay_out(tmp_path_factory.mktemp("club") / "site", model_folder)


@pytest.fixture
def club(original, tmp_path, monkeypatch):
    """A trained site, as the working folder."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "site"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return api.Site()
