"""A small site, and what its doors would do with its bundle."""

import shutil
from datetime import datetime

import cv2
import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.doors import pixel_site
from tests.support.photographs import face

NOON = "2099-03-02 12:00"  # a Monday


class Club:
    """Ada, Bo and Cy have keys. The site has no door to sync, so a change ends in its bundle."""

    def __init__(self, folder):
        self.folder = folder
        self.people = folder / "people"
        self.table = self.people / "access.csv"
        self.bundle = folder / "door.bundle"

    @property
    def policy(self):
        return read_manifest(self.bundle)[1].policy

    def admitted(self, when=NOON, door="front"):
        policy = self.policy
        moment = datetime.fromisoformat(when)
        return {name for name, person_id in policy.ids.items() if not policy.objection(person_id, door, moment)}

    def add_photo(self, name, subject=8):
        cv2.imwrite(str(self.people / f"{name}.png"), face(subject))

    def train(self):
        return api.train(output=self.bundle, threads=1)


@pytest.fixture(scope="session")
def trained_club(tmp_path_factory):
    site = pixel_site(tmp_path_factory.mktemp("club") / "site", doors=["gone"])
    api.set_up_keys(site / "keys", revoke=["gone"])
    return site


@pytest.fixture
def club(trained_club, tmp_path, monkeypatch):
    folder = shutil.copytree(trained_club, tmp_path / "site")
    monkeypatch.chdir(folder)
    return Club(folder)
