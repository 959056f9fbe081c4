"""The networks and the prior with which a site's faces are read and compared. Each is loaded when first needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress, thread_count
from doorsight.edge.vision.models import Extractor, Models
from doorsight.site.bundle import models_in_use, read_gallery
from doorsight.site.listing import people_in
from doorsight.site.recipe import BUILT_IN_FEATURES, Recipe, read_recipe
from doorsight.site.store import Store
from doorsight.trainer.calibration.prior import Prior, prior_for
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.subject import Candidate, candidates_in
from doorsight.trainer.types import Enrolled

_shipped_prior = lru_cache(prior_for)


class FaceReading:
    """For one bundle. Without `models`, those of its last training are used."""

    def __init__(
        self, store: Store, bundle: str, recipe: Recipe, models: Models | None, threads: int, progress: Progress | None
    ) -> None:
        self.store = store
        self.bundle = bundle
        self.recipe = recipe
        self.progress = progress
        self.cache: Cache | None = None
        self._given_models = models
        self._threads = threads

    @cached_property
    def models(self) -> Models:
        return self._given_models or models_in_use(self.store, self.bundle) or models_for(self.recipe)

    @cached_property
    def extractor(self) -> Extractor:
        gallery = None if self._given_models else read_gallery(self.store, self.bundle)
        return gallery.extractor if gallery else self.models.extractor

    @cached_property
    def space(self) -> str:
        """Equal for features that can be compared."""
        if self.extractor.name in BUILT_IN_FEATURES:
            return self.extractor.name
        return sha256(self.models.graphs["embedder"])[:16]

    @property
    def trusts_likeness(self) -> bool:
        """In pixels, the light changes more than the person does."""
        return self.extractor.name != "pixels"

    @cached_property
    def prior(self) -> Prior:
        if self.recipe.generic:
            return prior_for(self.extractor, read_generic(self._reader, self.recipe.generic))
        return _shipped_prior(self.extractor)

    @property
    def reader(self) -> FeatureReader:
        self._reader.centered = self.prior.centered
        return self._reader

    @cached_property
    def _reader(self) -> FeatureReader:
        self.cache = Cache()
        return FeatureReader(self.models, self.cache, self._threads, self.progress)


@contextmanager
def reading_faces(
    store: Store,
    bundle: str | None = None,
    *,
    recipe: Recipe | None = None,
    models: Models | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[FaceReading]:
    bundle = bundle or store.bundle.name
    recipe = recipe or read_recipe(store, bundle) or Recipe(store.people_folder)
    reading = FaceReading(store, bundle, recipe, models, thread_count(threads), progress)
    try:
        # BLAS threads gain little on these small matrices, and on a busy machine their spinning is costly.
        with threadpool_limits(1), store.kept_open():
            yield reading
    finally:
        if reading.cache:
            reading.cache.close()


def models_for(recipe: Recipe) -> Models:
    from doorsight.export.models import prepare_models  # onnx is slow to import.

    return prepare_models(recipe.features, cropped=recipe.cropped, liveness=recipe.liveness, folder=recipe.models)


def read_generic(reader: FeatureReader, folder: Path) -> Enrolled:
    """People to take statistics from. A wrong face among them harms no one, so each file gives its subject."""
    owners = {file: name for name, files in people_in(folder).people.items() for file in files}
    readings = reader.surveys(list(owners), "Generic people")
    distinct = {(owners[reading.file], reading.digest): reading for reading in readings}
    faces: dict[str, list[Candidate]] = {}
    for (name, _), reading in distinct.items():
        if reading.shots:
            faces.setdefault(name, []).append(candidates_in(reading)[0])
    if not faces:
        raise DoorsightError(f"No photo in {folder} shows a face; check the path, or leave out --generic.")
    return enrolled_of(list(faces), list(faces.values()))


def enrolled_of(names: list[str], faces: list[list[Candidate]]) -> Enrolled:
    labels = []
    descriptions = []
    for label, own_faces in enumerate(faces):
        shots = [shot for face in own_faces for shot in face.shots]
        labels += [label] * len(shots)
        descriptions += [shot.rows for shot in shots]
    return Enrolled(names, np.array(labels), np.stack(descriptions))
