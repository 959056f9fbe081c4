"""Rebuild a shipped prior: `python -m doorsight.trainer.calibration ../shared/data/lfw/generic --features sface`."""

from pathlib import Path

import click

from doorsight.export.models import prepare_models
from doorsight.trainer.calibration.prior import SHIPPED, prior_for
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.enrollment import read_generic
from doorsight.trainer.data.features import FeatureReader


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
    prior_for(models.extractor, people).save(SHIPPED / f"{features}.npz")


main()
