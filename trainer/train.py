"""`train`: from folders of photos to a bundle."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from doorsight.edge.arrays import Floats
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import MEDIA_SUFFIXES
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.system.files import optional_path
from doorsight.edge.system.parallel import Progress, thread_count
from doorsight.export.bundle import write_bundle
from doorsight.export.models import prepare_models
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.calibration.threshold import check_fpir
from doorsight.trainer.data.answers import apply_answers, fingerprint, read_answers
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.enrollment import enroll, people_in, read_generic
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.sightings import read_sightings
from doorsight.trainer.fit import learn
from doorsight.trainer.record import Recipe, Training, make_record, write_record
from doorsight.trainer.types import LearningSettings

AnyPath: TypeAlias = str | os.PathLike[str]


def train(
    people: AnyPath,
    output: AnyPath,
    *,
    sightings: AnyPath | Sequence[AnyPath] = (),
    closed_set: bool = False,
    generic: AnyPath | None = None,
    strangers: AnyPath | None = None,
    fpir: float = 0.001,
    features: AnyPath = "sface",
    cropped: bool = False,
    liveness: bool = True,
    kernel: Kernel | Literal["linear", "hellinger", "polynomial", "rbf"] = "linear",
    models: AnyPath | None = None,
    report: AnyPath | None = None,
    sign: AnyPath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Training:
    """Learn the people in a folder and write a bundle. The arguments are the flags of `doorsight train`.

    A file that can't be used is skipped and listed in the result. If training fails, `output` stays as it was.
    """
    sources = [sightings] if isinstance(sightings, str | os.PathLike) else sightings
    recipe = Recipe(
        people=Path(people),
        sightings=[Path(source) for source in sources],
        generic=optional_path(generic),
        strangers=optional_path(strangers),
        fpir=fpir,
        features=features if features in ("sface", "pixels") else str(Path(features).absolute()),
        cropped=cropped,
        liveness=liveness,
        kernel=kernel if isinstance(kernel, Kernel) else _kernel_named(kernel),
        models=optional_path(models or os.environ.get("DOORSIGHT_MODELS") or None),
        report=optional_path(report),
        sign=optional_path(sign),
    )
    # The recipe omits `closed_set`: it vouches for today's sightings, not for those that a retraining will find.
    settings = LearningSettings(fpir, recipe.kernel, cropped=cropped, closed_set=closed_set)
    return _follow(recipe, settings, Path(output), thread_count(threads), progress)


def retrain(bundle: Path, recipe: Recipe, progress: Progress | None = None) -> None:
    train(output=bundle, progress=progress, **msgspec.structs.asdict(recipe))


def _follow(
    recipe: Recipe, settings: LearningSettings, output: Path, threads: int, progress: Progress | None
) -> Training:
    listing = people_in(recipe.people)
    answers = read_answers(recipe.people)
    _check(recipe, output)
    models = prepare_models(recipe.features, cropped=recipe.cropped, liveness=recipe.liveness, folder=recipe.models)

    # BLAS threads gain little on these small matrices, and on a busy machine their spinning costs several times over.
    with Cache() as cache, threadpool_limits(1):
        reader = FeatureReader(models, cache, threads, progress)
        prior = prior_for(models.extractor, read_generic(reader, recipe.generic) if recipe.generic else None)
        reader.centered = prior.centered
        enrollment = enroll(reader, listing, prior.likeness)
        seen = read_sightings(reader, recipe.sightings)
        strangers, skipped = _read_strangers(reader, recipe.strangers) if recipe.strangers else (None, [])
        sighted = apply_answers(answers, enrollment.enrolled.names, seen.ids, seen.features, seen.tracks)
        if progress:
            progress("Learning", 0, 1)
        learned = learn(enrollment.enrolled, sighted if seen.ids else None, prior, settings, strangers)

    record = make_record(
        write_bundle(output, models, learned.classifier, sign_key=recipe.sign),
        recipe,
        learned,
        photos=enrollment.photos,
        sightings=list(zip(seen.ids, seen.spots, seen.tracks.tolist(), strict=True)),
        answers=fingerprint(answers),
        problems=enrollment.problems + seen.problems + skipped,
    )
    write_record(output, record)
    if recipe.report:
        from doorsight.trainer.report.html import write_report

        write_report(recipe.report, record)
    return Training(output, learned.classifier.threshold, enrollment.left_out, record)


def _read_strangers(reader: FeatureReader, folder: Path) -> tuple[Floats, list[str]]:
    seen = read_sightings(reader, [folder], "Strangers")
    if not seen.ids:
        raise DoorsightError(f"Nothing in {folder} shows a face; check the path, or leave out --strangers.")
    # More frames of one approach would pass for more strangers.
    return seen.features[np.unique(seen.tracks, return_index=True)[1]], seen.problems


def _check(recipe: Recipe, output: Path) -> None:
    """Find the mistakes that would otherwise show only after all the work."""
    check_fpir(recipe.fpir)
    for source in (*recipe.sightings, recipe.generic, recipe.strangers):
        if source and not source.exists():
            raise DoorsightError(f"{source} does not exist; check the path.")
    if recipe.sign:
        from doorsight.edge.bundle.signing import sign

        sign(b"", recipe.sign)
    if recipe.report and recipe.report.resolve() == output.resolve():
        raise DoorsightError(f"The report would overwrite the bundle {output}; name another file.")
    for path in filter(None, (output, recipe.report)):
        if path.is_dir() or path.suffix.lower() in MEDIA_SUFFIXES:
            raise DoorsightError(f"{path} names a folder, a photo or a video; name a file to write instead.")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise DoorsightError(f"Can't write {path} ({error.strerror}); choose another place.") from error


def _kernel_named(name: str) -> Kernel:
    try:
        return msgspec.convert({"name": name}, Kernel)
    except msgspec.ValidationError:
        raise DoorsightError(f"There is no kernel {name!r}; use linear, hellinger, polynomial or rbf.") from None
