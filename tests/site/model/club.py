"""A real site with two real doors, and a look at whom a bundle admits."""

import shutil
from contextlib import ExitStack
from functools import cache

import cv2
import numpy as np

import doorsight as api
from doorsight.edge.bundle.format import load_bundle, read_manifest
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.events import Decision
from doorsight.edge.vision.models import Networks
from tests.site.model.rules import CELLS, DOORS, MOMENTS
from tests.support.doors import Board
from tests.support.photographs import doorsight, face

FACES = (0, 5, 9, 13, 21, 32)  # of ORL people whose pixels are not alike
NAMES = ("Adalbert", "Bonifacia", "Cornelius", "Dagobert", "Eleonora", "Ferdinand", "Gwendolyn")
FIRST_MEMBERS = dict(zip(NAMES[:3], FACES, strict=False))


@cache
def photo(number):
    return cv2.imencode(".png", face(number))[1].tobytes()


def found_club(folder):
    (folder / "people").mkdir(parents=True)
    for name, number in FIRST_MEMBERS.items():
        (folder / "people" / f"{name}.png").write_bytes(photo(number))
    api.set_up_keys(folder / "keys", doors=DOORS)
    api.train(output=folder / "door.bundle", features="pixels", cropped=True, liveness=False, threads=1)
    return folder


_features, _admitted = [], {}


def admitted_by(path, door):
    """The faces that a bundle names and then lets in, at one door, with the moments at which it does."""
    key = read_manifest(path)[0], door
    if key not in _admitted:
        bundle = load_bundle(path)
        if not _features:
            _features.extend(Networks(bundle.models).embedder.embed([face(number) for number in FACES]))
        matches = zip(FACES, bundle.classifier.classify(np.array(_features)), strict=True)
        named = [(number, match.person) for number, match in matches if match.person]
        _admitted[key] = {
            (number, door, moment)
            for number, name in named
            for moment in MOMENTS
            if objection(bundle.manifest, name, door, moment) is None
        }
    return _admitted[key]


def objection(manifest, name, door, moment):
    return manifest.policy.objection(manifest.policy.ids[name], door, moment)


def ids_in(manifest):
    return manifest.policy.ids


class Club:
    def __init__(self, first, folder):
        self.folder = folder
        self.site = shutil.copytree(first, folder / "site")
        self.people = self.site / "people"
        self.boards = {name: Board(self.site, name) for name in DOORS}
        self._running = {name: ExitStack() for name in DOORS}
        for name in DOORS:
            self.start(name)

    def close(self):
        for name in DOORS:
            self.stop(name)

    def run(self, command, *arguments):
        place = ["-o" if command == "train" else "--bundle", self.site / "door.bundle"]
        return doorsight(command, *place, *arguments)

    def start(self, door):
        """Everyone who has a key there has come while it was off."""
        board = self.boards[door]
        bundle = self.bundle_at(door) if board.state.exists() else board.bundle
        with Publisher("tcp://127.0.0.1:*", door=door, state=board.state) as publisher:
            for track, (name, person_id) in enumerate(ids_in(read_manifest(bundle)[1]).items()):
                publisher.publish(
                    Decision("recognized", name, 1, "live", track, (0, 0, 9, 9)), "b", person_id=person_id
                )
        self._running[door].enter_context(board.running())

    def stop(self, door):
        self._running[door].close()

    def bundle_at(self, door):
        return self.boards[door].state / "last-good.bundle"

    def faces_in(self, folder):
        """The face under each name."""
        numbers = {photo(number): number for number in FACES}
        files = [*folder.glob("*.png"), *(file for file in folder.glob("*/*.png") if file.parent.name != "former")]
        return {file.stem if file.parent == folder else file.parent.name: numbers[file.read_bytes()] for file in files}

    def put_photo(self, name, number):
        """In place of all that lies under that name. With None, there is then nothing."""
        shutil.rmtree(self.people / name, ignore_errors=True)
        (self.people / f"{name}.png").unlink(missing_ok=True)
        if number is not None:
            (self.people / f"{name}.png").write_bytes(photo(number))

    def put_table(self, rows, newline="\n"):
        lines = [",".join([name, "suspended" if suspended else "", *CELLS[rule]]) for name, suspended, rule in rows]
        (self.people / "access.csv").write_bytes(newline.join(["name,status,doors,hours,until", *lines, ""]).encode())

    def files_naming(self, name, folder):
        """But for those that the operator has put there."""
        files = [file for file in folder.rglob("*") if file.is_file() and self.people not in file.parents]
        return [file for file in files if name.encode() in file.read_bytes()]
