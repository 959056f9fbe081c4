"""What answering the trainer's first questions is worth, on the door protocol with half the photos spoiled.

python -m benchmarks.questions
"""

import os
import runpy
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import numpy as np

from benchmarks.common import KEPT, data_option, models_option, protocol_option
from doorsight.edge.bundle.format import load_bundle, sha256
from doorsight.edge.media.scan import media_under
from doorsight.edge.recognition.classifier import Match
from doorsight.edge.system.files import private_folder
from doorsight.site.site import Site
from doorsight.site.training import train
from doorsight.trainer.data.cache import Cache, file_digest
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.spot import Spot
from doorsight.web.queue import FACES_SHOWN, ReviewQueue

CONTAMINATION = 0.5
ADMITTED = 0.01
NO_FACE = Match(None, "", -np.inf)


class Outcome(NamedTuple):
    missed: float  # at the threshold that admits 1% of strangers
    missed_by_default: float  # at the bundle's own
    strangers_by_default: float
    regulars_by_default: float


def subjects(protocol: dict[str, Any], lfw: Path) -> dict[str, str]:
    """Whose each photo of an enrolled person is, by the hash that it has once the protocol has saved it."""
    return {
        sha256(cv2.imencode(".jpg", protocol["portrait"](photo))[1].tobytes()): photo.parent.name
        for photo in (lfw / "frequent").glob("*/*")
    }


def answer(site: Site, subject_of: dict[str, str], count: int) -> tuple[int, int]:
    """Answer as the page allows: take out odd faces, then say yes or no. Returns the yeses, and the faces taken out."""

    def who(spot: Spot) -> str | None:
        x, y, width, height = spot.box
        in_the_middle = x < 0.5 < x + width and y < 0.5 < y + height  # any other face is a bystander's
        return subject_of.get(file_digest(spot.file)) if in_the_middle else None

    yeses = taken_out = 0
    for question, group in ReviewQueue(site.store, site.record).questions()[:count]:
        shown = group.sightings[:FACES_SHOWN]
        right = [sighting for sighting in shown if who(site.record.sightings[sighting]) == question.person]
        if right:
            odd = [sighting for sighting in shown if sighting not in right]
            site.answer(question.person, right, odd, sure=True)
            yeses, taken_out = yeses + 1, taken_out + len(odd)
        else:
            site.answer(question.person, [], group.sightings)
    return yeses, taken_out


def measure(site: Path, bundle_path: Path) -> Outcome:
    bundle = load_bundle(bundle_path)
    files = {kind: media_under(site / kind) for kind in ("visitors", "strangers", "regulars")}
    with Cache() as cache:
        reader = FeatureReader(bundle.models, cache)
        visitors, strangers, regulars = (
            [
                bundle.classifier.classify(reading.shots[0].rows)[0] if reading.shots else NO_FACE
                for reading in reader.faces(photos, kind)
            ]
            for kind, photos in files.items()
        )
    bar = sorted((match.score for match in strangers), reverse=True)[int(ADMITTED * len(strangers))]
    visits = [(match, photo.parent.name) for match, photo in zip(visitors, files["visitors"], strict=True)]
    return Outcome(
        float(np.mean([match.closest != name or match.score <= bar for match, name in visits])),
        float(np.mean([match.person != name for match, name in visits])),
        float(np.mean([match.person is not None for match in strangers])),
        float(np.mean([match.person is not None for match in regulars])),
    )


def row(label: object, figures: Iterable[float]) -> str:
    yeses, taken_out, *shares = figures
    pairs = (f"{before:.2%} -> {after:.2%}" for before, after in np.reshape(shares, (2, -1)).T)
    return f"| {label} | {yeses:g} | {taken_out:g} | {' | '.join(pairs)} |"


@click.command(help=__doc__)
@data_option
@models_option
@protocol_option
@click.option("--work", type=KEPT, default="build/door", help="Keeps features, as for benchmarks.door.")
@click.option("--seed", "seeds", type=int, multiple=True, default=(10, 11, 12, 13, 14))
@click.option("--questions", type=int, default=30)
def main(data: Path, model_folder: Path, protocol: Path, work: Path, seeds: tuple[int, ...], questions: int) -> None:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # the protocol's detector warns at each photo
    os.environ["XDG_CACHE_HOME"] = str(private_folder(work) / "cache")
    layout = runpy.run_path(str(protocol))
    subject_of = subjects(layout, data / "lfw")
    print("| Seed | Yes | Taken out | Missed at 1% | Missed by default | Strangers admitted | Regulars admitted |")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            site = Path(scratch, str(seed))
            layout["lay_out"](data / "lfw", site, CONTAMINATION, seed)
            bundle = site / "door.bundle"
            train(site / "people", bundle, sightings=site / "sightings", models=model_folder, liveness=False)
            before = measure(site, bundle)
            effort = answer(Site(bundle), subject_of, questions)
            Site(bundle).train()
            results.append((*effort, *before, *measure(site, bundle)))
            print(row(seed, results[-1]), flush=True)
    print(row("mean", np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
