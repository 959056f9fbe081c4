"""Whether the right face gets each key: second photos, one face under two names, and photos that lie on their side.

Run as `python -m benchmarks.enrollment`. `SAME_FACE` is the highest that 1 in 1,000 wrong pairs reach in the first
table, whose people are in no other. It fails if a target is missed.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.common import data_option, models_option, print_table
from doorsight.edge.arrays import Floats
from doorsight.edge.media.images import read_image
from doorsight.edge.recognition.likeness import SAME_FACE
from doorsight.edge.tools.identify import Recognizer
from doorsight.edge.vision.search import upright
from doorsight.export.models import prepare_models
from doorsight.site.training import train
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.subject import Likeness, choose, mutual, one_face_from, people_shown

TUNING, TUNING_PEOPLE = {"cfp": "frontal-*", "rmfd": "*"}, 80
REPORTED = {"gatech": "*", "london": "*"}
MOST_WRONG, LEAST_RIGHT = 0.001, 0.95
TURNS = {"upright": 0, "counter-clockwise": 1, "upside down": 2, "clockwise": 3}
PHONE = (2016, 1512)


@dataclass(frozen=True)
class Pairs:
    """The likeness of each pair of photos, as enrollment compares a second photo with a first."""

    right: Floats
    wrong: Floats
    one_face: float  # the usual bar for one face under two names, with these people enrolled


def pairs_in(reader: FeatureReader, likeness: Likeness, folders: list[Path], pattern: str) -> Pairs:
    readings = reader.portraits([file for folder in folders for file in sorted(folder.glob(pattern))], "Photos")
    faces = [
        face for each in readings if each.shots for face in choose([people_shown(each, likeness)], [], likeness).chosen
    ]
    features, owners = np.stack([face.feature for face in faces]), np.array([face.file.parent.name for face in faces])
    table, same = mutual(features, features, likeness), owners[:, None] == owners
    firsts = np.unique(owners, return_index=True)[1]
    bars = one_face_from(table[np.ix_(firsts, firsts)])
    return Pairs(table[np.triu(same, 1)], table[np.triu(~same, 1)], float(np.median(bars)))


def turned(people: list[Path], turns: int, size: tuple[int, int] | None, model_folder: Path) -> tuple[int, int, int]:
    """With each first photo turned, and no EXIF tag: those enrolled upright, other photos recognized, and all those."""
    with tempfile.TemporaryDirectory() as scratch:
        site, visits = Path(scratch), {person.name: sorted(person.iterdir()) for person in people}
        (site / "people").mkdir()
        for name, files in visits.items():
            photo = read_image(files.pop(0))
            cv2.imwrite(
                str(site / "people" / f"{name}.jpg"), upright(cv2.resize(photo, size) if size else photo, turns)
            )
        training = train(output=site / "door.bundle", models=model_folder, liveness=False, threads=1)
        level = sum((person.photos[0].spot.turns + turns) % 4 == 0 for person in training.record.people)
        door = Recognizer(training.bundle)
        named = [any(face.person == name for face in door.identify(file)) for name in visits for file in visits[name]]
    return level, sum(named), len(named)


def _people(data: Path, name: str) -> list[Path]:
    return sorted(filter(Path.is_dir, (data / "color" / name).iterdir()))


def _share(passed: Floats, bar: float) -> str:
    return f"{(passed >= bar).sum():,} of {len(passed):,} ({(passed >= bar).mean():.2%})"


def _second_photos(data: Path, model_folder: Path) -> bool:
    models = prepare_models("sface", cropped=False, liveness=False, folder=model_folder)
    prior = prior_for(models.extractor)
    with Cache() as cache:
        reader = FeatureReader(models, cache)
        tuning, reported = (
            {name: pairs_in(reader, prior.likeness, _people(data, name)[:TUNING_PEOPLE], sets[name]) for name in sets}
            for sets in (TUNING, REPORTED)
        )
    print_table(
        f"Choosing the bar, which is {SAME_FACE}",
        ["People", "1 in 1,000 wrong pairs reach", "1 in 10,000", "95% of right pairs reach"],
        (
            [name, *np.quantile(pairs.wrong, [0.999, 0.9999]).tolist(), float(np.quantile(pairs.right, 0.05))]
            for name, pairs in tuning.items()
        ),
    )
    print_table(
        "Pairs of photos",
        [
            "People",
            "Under one name: wrong ones share a key",
            "right ones pass unasked",
            "Under two names: one face is noticed",
            "two faces are asked about",
        ],
        (
            [name, *(_share(scores, SAME_FACE) for scores in (pairs.wrong, pairs.right))]
            + [_share(scores, pairs.one_face) for scores in (pairs.right, pairs.wrong)]
            for name, pairs in reported.items()
        ),
    )
    keeps_out = all((pairs.wrong >= SAME_FACE).mean() <= MOST_WRONG for pairs in reported.values())
    lets_pass = all((pairs.right >= SAME_FACE).mean() >= LEAST_RIGHT for pairs in reported.values())
    return keeps_out and lets_pass


def _turned_photos(data: Path, model_folder: Path) -> bool:
    rows, is_met = [], True
    for name, size in (("gatech", None), ("gatech", PHONE), ("london", None)):
        people = _people(data, name)
        results = [turned(people, turns, size, model_folder) for turns in TURNS.values()]
        is_met &= all(level == len(people) and named >= results[0][1] - 0.01 * total for level, named, total in results)
        label = f"{name}, {size[0]}x{size[1]}" if size else name
        rows.append([label, *(f"{level} of {len(people)}; {named} of {total}" for level, named, total in results)])
    print_table("Enrolled upright; other photos recognized", ["People", *TURNS], rows)
    return is_met


@click.command()
@data_option
@models_option
@click.option("--only", type=click.Choice(["pairs", "turns"]))
def main(data: Path, model_folder: Path, only: str | None) -> None:
    parts = {"pairs": _second_photos, "turns": _turned_photos}
    missed = [name for name, part in parts.items() if only in (None, name) and not part(data, model_folder)]
    sys.exit(f"Missed: {', '.join(missed)}." if missed else 0)


if __name__ == "__main__":
    main()
