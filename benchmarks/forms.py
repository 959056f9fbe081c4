"""Whether 8-bit arithmetic changes who is admitted: the door protocol, trained in each form and run in each.

Run as `python -m benchmarks.forms`. Forms that differ only in how they spell PRelu give the same features.
"""

import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import click
import numpy as np

from benchmarks.common import data_option, models_option, protocol_option
from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.vision.autotune import remember
from doorsight.edge.vision.models import Models, Networks
from doorsight.edge.watch.video import file_crops
from doorsight.export.models import prepare_models
from doorsight.site.training import train

FLOAT, INTEGER = FORMS = ("split", "split-int8")


def adopt(models: Models, form: str, folder: Path) -> Networks:
    """From now on, be a machine that has chosen `form` and has seen no photo in another."""
    os.environ["XDG_CACHE_HOME"] = str(folder / form)
    remember(models.graphs, "embedder", form)
    return Networks(models)


def embed(visions: dict[str, Networks], photos: list[Path]) -> tuple[list[Path], dict[str, Floats]]:
    """The photos that show a face, and its feature in each form."""
    kept, rows = [], []
    for photo in photos:
        for crop in file_crops(visions[FLOAT], photo)[:1]:
            kept.append(photo)
            rows.append([visions[form].embedder.embed([crop.aligned])[0] for form in FORMS])
    return kept, dict(zip(FORMS, np.swapaxes(rows, 0, 1), strict=True))


def outcome(classifier: Classifier, names: list[str], visits: Floats, strangers: Floats) -> list[str]:
    matches, others = classifier.classify(visits), np.array([match.score for match in classifier.classify(strangers)])
    right = np.array([m.score if m.closest == name else -np.inf for m, name in zip(matches, names, strict=True)])
    missed = [(right <= np.quantile(others, 1 - rate)).sum() for rate in (0.01, 0.001)]
    counts = [(right < classifier.threshold).sum(), (others >= classifier.threshold).sum(), *missed]
    return [*map(str, counts), f"{np.quantile(others, 0.99):.3f}"]


@click.command()
@data_option
@models_option
@protocol_option
@click.option("--contamination", default=0.5)
@click.option("--seed", default=0)
def main(data: Path, model_folder: Path, protocol: Path, contamination: float, seed: int) -> None:
    models = prepare_models("sface", cropped=False, liveness=False, folder=model_folder)
    with tempfile.TemporaryDirectory() as scratch:
        door, visions, classifiers = Path(scratch, "door"), {}, {}
        options = [f"--lfw={data / 'lfw'}", f"--contamination={contamination}", f"--seed={seed}"]
        quiet = os.environ | {"OPENCV_LOG_LEVEL": "ERROR"}
        subprocess.run([sys.executable, str(protocol), str(door), *options], env=quiet, check=True)
        for form in FORMS:
            visions[form], bundle = adopt(models, form, Path(scratch)), Path(scratch, f"{form}.bundle")
            train(door / "people", bundle, sightings=[door / "sightings"], models=model_folder, threads=1)
            classifiers[form] = load_bundle(bundle).classifier
        seen, visits = embed(visions, sorted(door.glob("visitors/*/*")))
        _, strangers = embed(visions, sorted([*door.glob("strangers/*"), *door.glob("regulars/*")]))

    cosines = np.concatenate([(rows[FLOAT] * rows[INTEGER]).sum(axis=1) for rows in (visits, strangers)])
    print(f"{len(seen)} visits and {len(strangers[FLOAT])} photos of strangers and regulars.")
    print(f"Cosine of 8-bit to float: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}.")
    print("| Trained in | Run in | Missed | Admitted | Missed at 1% | at 0.1% | Strangers' 99th percentile |")
    print("|---" * 7 + "|")
    for trained, run in product(FORMS, FORMS):
        cells = outcome(classifiers[trained], [photo.parent.name for photo in seen], visits[run], strangers[run])
        print(f"| {' | '.join([trained, run, *cells])} |")


if __name__ == "__main__":
    main()
