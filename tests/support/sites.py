"""A site of ORL portraits with the real models, used as its operator would."""

import json
from pathlib import Path

import cv2

import doorsight as api
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.events import Decision
from tests.support.photographs import portrait, save

ADA, BOB, CY, DAN, EVE = 1, 5, 9, 30, 31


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
