"""After any sequence of changes, an erased person has left no trace, and everyone else has their key and files."""

import hashlib
import itertools
import os
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from doorsight.trainer.data.cache import cache_path
from tests.support.photographs import portrait
from tests.support.sites import contents, png

FACES = [1, 5, 9, 30, 31, 20]
STEPS = 12


@dataclass(eq=False)
class Person:
    face: int
    names: list = field(default_factory=list)  # the present one last
    files: set = field(default_factory=set)  # the contents of their photos and sightings
    id: str | None = None  # once they have a key

    @property
    def name(self):
        return self.names[-1]


class Operator:
    """Changes a site at random, and knows what must then be true of it."""

    def __init__(self, seed, model_folder):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.unknown, self.people, self.erased = self.random.sample(FACES, len(FACES)), [], []
        for folder in ("people", "sightings"):
            Path(folder).mkdir()
        for _ in range(3):
            self.add_person()
            self.be_seen(self.people[-1])
        api.train(models=model_folder, liveness=False, report="report.html")
        self.site = api.Site()
        self.note_keys(self.people)

    def step(self):
        changes = [self.add_photo, self.be_seen, self.answer, self.rename, self.merge, self.train]
        changes += [lambda _: self.add_person()] * 2 * bool(self.unknown)
        changes += [self.erase] * (sum(bool(person.id) for person in self.people) > 1)
        self.random.choice(changes)(self.random.choice(self.people))

    def new_name(self):
        return f"Name{next(self.numbers):03}"

    def picture(self, person):
        image = portrait(person.face, self.random.randrange(3))
        image[0, 0] = next(self.numbers)  # no two files are the same
        person.files.add(data := png(image))
        return data

    def note_keys(self, people):
        for person in people:
            person.id = person.id or read_manifest(self.site.bundle)[1].identities[person.name]

    def add_person(self):
        self.people.append(person := Person(self.unknown.pop(), [self.new_name()]))
        Path(f"people/{person.name}.png").write_bytes(self.picture(person))

    def add_photo(self, person):
        assert not self.site.add_photo(person.name, self.picture(person)).doubt

    def be_seen(self, person):
        Path(f"sightings/{next(self.numbers)}.png").write_bytes(self.picture(person))

    def answer(self, person):
        sightings = self.site.record.sightings
        if person.id and sightings:
            sighting = self.random.choice(sorted(sightings))
            is_theirs = sightings[sighting].file.read_bytes() in person.files
            self.site.answer(person.name, **{"yes" if is_theirs else "no": [sighting]})

    def rename(self, person):
        person.names.append(self.new_name())
        self.site.rename(*person.names[-2:])
        self.note_keys([person])

    def merge(self, person):
        person.names.insert(0, second := self.new_name())
        assert self.site.add_photo(second, self.picture(person)).doubt.kind == "taken"
        self.site.rename(second, person.name)
        self.note_keys([person])

    def train(self, _):
        self.site.train()
        self.note_keys(self.people)

    def erase(self, person):
        second = Path(f"people/{self.new_name()}.png")
        if self.random.random() < 0.5:  # a photo under a second name, which no one has merged
            person.names.insert(0, second.stem)
            second.write_bytes(self.picture(person))
        said = self.site.forget(person.name).text
        if second.exists():  # it could be a relative's, so it is the operator's to delete
            assert str(second.absolute()) in said and not said.startswith("Erased")
            second.unlink()
            self.site.train()
            self.note_keys(each for each in self.people if each is not person)
        self.people.remove(person)
        self.erased.append(person)

    def check(self):
        files, door = contents(Path()), api.Recognizer(self.site.bundle)
        holders = [person for person in self.people if person.id]
        assert read_manifest(self.site.bundle)[1].identities == {person.name: person.id for person in holders}
        for person in self.people:
            assert person.files <= set(files.values())
        for person in holders:
            assert door.identify(portrait(person.face, 1))[0].person == person.name
        with closing(sqlite3.connect(cache_path())) as cache:
            cached = {digest for (digest,) in cache.execute("SELECT digest FROM entries")}
        stored = b"".join(str(path).encode() + data for path, data in files.items())
        for person in self.erased:
            digests = {hashlib.sha256(data).hexdigest() for data in person.files}
            assert person.files.isdisjoint(files.values()) and digests.isdisjoint(cached)
            assert not [
                trace for trace in (*person.names, *(each[:20] for each in digests)) if trace.encode() in stored
            ]
            assert door.identify(portrait(person.face, 1))[0].person is None


@pytest.mark.parametrize("seed", range(int(os.environ.get("DOORSIGHT_TEST_SEEDS", 2))))
def test_the_erased_leave_no_trace_and_the_others_keep_keys_and_files(seed, model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    operator = Operator(seed, model_folder)
    for _ in range(STEPS):
        erased = len(operator.erased)
        operator.step()
        if len(operator.erased) > erased:
            operator.check()
    operator.train(None)
    if len(operator.people) > 1:
        operator.erase(operator.random.choice(operator.people))
    operator.check()
    assert operator.erased
