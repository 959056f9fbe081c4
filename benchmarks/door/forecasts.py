"""Whether the misses that the report expects, and the chances of questions, come true."""

from itertools import compress, pairwise

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.misses import CONTAMINATIONS, Door
from benchmarks.door.rig import FLAWS, REPORTED_SEEDS, Rig, seen
from benchmarks.door.sets import real_sets
from doorsight.edge.arrays import Floats
from doorsight.site.report.wording import forecast
from doorsight.tools.evaluate import rate_of
from doorsight.trainer.data.cache import file_digest

FEWER = 60  # people


def forecasts(rig: Rig) -> None:
    _expected_misses(rig)
    _chances(rig)


def _expected_misses(rig: Rig) -> None:
    def row(label: str, people: list[Floats], visits: list[Floats]) -> list[object]:
        learned = rig.learn(people)
        classify, expected = learned.classifier.classify, np.array(learned.diagnosis.expected_misses, float)
        flaws = np.split(np.array(learned.diagnosis.flaws, bool), np.cumsum([len(own) for own in people])[:-1])
        said = forecast(expected.tolist(), [bool(own.all()) for own in flaws])
        missed = rate_of([[match.person != str(k) for match in classify(own)] for k, own in enumerate(visits)])
        measured = f"{100 * missed.rate:.1f} ({100 * missed.low:.1f}-{100 * missed.high:.1f})"
        return [label, len(people), 100 * float(expected.mean()), said, measured]

    rows, cfp = [], [sorted(person.glob("frontal-*")) for person in sorted((rig.data / "color/cfp").iterdir())]
    for name, files in (("LFW", rig.frequent), ("CFP", cfp[: len(rig.frequent)])):
        visits = [rig.features(rig.portraits(own[3:20]) if name == "LFW" else own[2:]) for own in files]
        cases = [(flaw, count, len(visits)) for flaw in ("plain", *FLAWS) for count in (1, 2)]
        for flaw, count, size in (("plain", 1, FEWER), *cases, ("smeared", 1, FEWER), ("smeared", 2, FEWER)):
            photos = [rig.with_faces(rig.portraits(own[:count], flaw)) for own in files[:size]]
            people, theirs = [rig.descriptions(own) for own in photos if own], compress(visits, photos)
            rows.append(row(f"{name}, {flaw}, {count} each", people, list(theirs)))
    for name, size in (("CFP frontal", 150), ("Georgia Tech", 18), ("RMFD", 30)):
        faces = real_sets(rig)[name]
        (gallery,) = faces.galleries(size, 1, 10)
        rows.append(
            row(name, [*faces.descriptions[gallery, None]], [faces.features[faces.visits[:, k]] for k in gallery])
        )
    print_table("Misses, %", ["Photos", "People", "Expected", "The report says", "Measured"], rows)


def _chances(rig: Rig) -> None:
    portraits = rig.portraits([photo for person in (rig.lfw / "frequent").iterdir() for photo in person.iterdir()])
    subjects, asked = {file_digest(photo): photo.parent.name for photo in portraits}, []
    for contamination in CONTAMINATIONS:
        for seed in REPORTED_SEEDS:
            door = Door(rig, contamination, seed)
            photos, files = rig.with_faces(door.people), door.photos("sightings")
            features = rig.features(files)
            whose = np.array([subjects.get(file_digest(file), "") for file in files])[features.any(axis=1)]
            for question in rig.learn([*rig.descriptions(photos)[:, None]], sightings=seen(features)).questions:
                asked.append((question.chance, whose[question.sightings[0]] == photos[question.person].parent.name))
    chances, yeses = np.array(asked).T
    rows = []
    for low, high in pairwise((0, 0.05, 0.2, 0.5, 0.8, 0.95, 1)):
        some = (low < chances) & (chances <= high)
        rows.append(
            [f"{low:.0%} to {high:.0%}", some.sum(), f"{chances[some].mean():.0%}", f"{yeses[some].mean():.0%}"]
        )
    print_table("Questions on the door protocol", ["Chance", "Questions", "Mean chance", "Truly yes"], rows)
