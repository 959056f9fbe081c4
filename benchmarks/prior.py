"""Rebuild a shipped prior: `python -m benchmarks.prior ../shared/data/lfw/generic --features sface`."""

from pathlib import Path

import click
import numpy as np

from doorsight.export.models import prepare_models
from doorsight.site.faces.reading import read_generic
from doorsight.trainer.calibration.prior import SHIPPED, Prior, prior_for
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.features import FeatureReader

SHIPPED_VARIATIONS = 32  # more of one set's pixel variations only harm on another


def save(prior: Prior, path: Path) -> None:
    arrays = prior.background._asdict() | prior.genuine._asdict()
    arrays |= {"scores": prior.tails.scores, "variation": prior.variation[:SHIPPED_VARIATIONS]}
    halved = {name: array.astype(np.float16) for name, array in arrays.items() if name in ("basis", "variation")}
    np.savez_compressed(path, allow_pickle=False, people=prior.people, widening=prior.widening, **(arrays | halved))


@click.command()
@click.argument("generic", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--features", type=click.Choice(["sface", "pixels"]), default="sface")
@click.option("--models", "folder", type=click.Path(path_type=Path), envvar="DOORSIGHT_MODELS")
@click.option("--threads", default=2)
def main(generic: Path, features: str, folder: Path | None, threads: int) -> None:
    """Fit the prior on the people in GENERIC, who must be in no test."""
    models = prepare_models(features, cropped=False, liveness=False, folder=folder)
    with Cache() as cache:
        people = read_generic(FeatureReader(models, cache, threads), generic)
    save(prior_for(models.extractor, people), SHIPPED / f"{features}.npz")


if __name__ == "__main__":
    main()
