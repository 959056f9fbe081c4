"""Building classifiers whose scores count standard deviations above strangers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import Classifier, Gallery
from doorsight.edge.recognition.dictionary import Atoms, Coding, CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import SIGMA, ZNorm, centered
from doorsight.trainer.calibration.background import BackgroundModel
from doorsight.trainer.kcsdl.atoms import learn_dictionary

STRANGERS = 600  # made up, in each condition
LEAST_SPREAD = 0.9  # of strangers' scores with a person, as a share of the usual
BATCH = 2000  # people


@dataclass(frozen=True, eq=False)
class Scorer:
    """`features` are as the embedder gives them. `faces` and `prototypes` are `centered`."""

    population: BackgroundModel
    variation: Floats  # V, learned on features
    pixels: bool  # pixel features want a dense code, and embeddings a sparse one
    kernel: Kernel
    widening: float = 1.0  # the spread of real strangers' scores over that of made-up ones

    @cached_property
    def strangers(self) -> Floats:
        """(conditions * STRANGERS, d) features."""
        features = np.concatenate(self.population.sample(STRANGERS))
        return np.maximum(features, 0) if self.kernel.name == "hellinger" else features

    def faces(self, features: Floats) -> Floats:
        return centered(self.kernel.lift(features), self._center)

    def prototypes(self, features: Floats) -> Floats:
        """Faces as they are, ready to be compared with."""
        return self.without_variation(self.faces(features)) if self.pixels else self.faces(features)

    def restored(self, features: Floats, conditions: Floats) -> Floats:
        """Faces without their flaws. Each is as long as the share of it that survived the flaw."""
        restored = self.population.restore(features, conditions)
        mean = self.population.mean
        share = np.linalg.norm(restored - mean, axis=1) / np.maximum(np.linalg.norm(features - mean, axis=1), 1e-6)
        faces = self.faces(np.maximum(restored, 0)) if self.kernel.name == "hellinger" else unit_rows(restored - mean)
        if self.pixels:  # or a dense code would trade V's share against the V in people's atoms
            faces = self.without_variation(faces)
        weighted: Floats = faces * np.minimum(share, 1)[:, None]
        return weighted

    def classifier(
        self, names: list[str], prototypes: Floats, faces: Floats | None = None, labels: Ints | None = None
    ) -> Classifier:
        """Over the prototypes, and the atoms that KCSDL-LDA learns from any labelled `faces`. It admits no one yet."""
        coding = self.coding(len(names))
        if faces is None or labels is None:
            dictionary = Dictionary.build(prototypes, self.atoms, coding)
        else:
            dictionary = learn_dictionary(faces, labels, prototypes, self.atoms, coding)
        return Classifier(Gallery(names, self.kernel, coding), dictionary, self.scale(prototypes))

    def scale(self, prototypes: Floats) -> ZNorm:
        means, spreads = [], []
        for start in range(0, len(prototypes), BATCH):
            batch = prototypes[start : start + BATCH]
            likeness = self._likeness(*self._coded_strangers, batch).reshape(-1, STRANGERS, len(batch))
            means.append(likeness.mean(axis=1))
            spreads.append(likeness.std(axis=1))
        spread = np.maximum(np.hstack(spreads).T, self._least_spreads)
        gains = SIGMA / (self.widening * spread)
        return ZNorm(self._center, self.population.gate(), gains, -gains * np.hstack(means).T)

    def table(self, features: Floats, prototypes: Floats, scale: ZNorm | None = None) -> Floats:
        """(n, people) everyone's score by their prototype alone, with no shortlist."""
        scale = scale or self.scale(prototypes)
        return scale.scores(features, self._likeness(*self._coded(features), prototypes))

    def paired(self, features: Floats, prototypes: Floats, scale: ZNorm, people: Ints) -> Floats:
        """(n,) each face's score with the prototype in the same row, on the scale of the person in that row."""
        return scale.scores(features, self._likeness(*self._coded(features), prototypes[:, None]), people[:, None])[
            :, 0
        ]

    def without_variation(self, faces: Floats) -> Floats:
        return unit_rows(unit_rows(faces) - self._variation_alone.code(faces).phi @ self.atoms)

    def coding(self, people: int) -> CodingSettings:
        kernel = Kernel() if self.kernel.explicit else self.kernel
        if self.pixels:
            return CodingSettings(kernel, lam=0.001, shortlist=people if people <= 64 else 12)
        return CodingSettings(kernel)

    @cached_property
    def atoms(self) -> Floats:
        """V in the kernel's space. For the Hellinger kernel that is to first order, about the mean face."""
        if self.kernel.name != "hellinger":
            return self.variation
        lengths = np.linalg.norm(self.variation, axis=1, keepdims=True)
        atoms: Floats = lengths * unit_rows(self.variation / (self.kernel.lift(self.population.mean[None]) + 1e-4))
        return atoms

    @cached_property
    def _center(self) -> Floats:
        center: Floats = self.kernel.lift(self.strangers[:STRANGERS]).mean(axis=0)
        return center

    @cached_property
    def _variation_alone(self) -> Dictionary:
        return Dictionary.build(np.zeros_like(self.population.mean)[None], self.atoms, self.coding(1))

    @cached_property
    def _least_spreads(self) -> Floats:
        """(conditions,) A prototype unlike any generic face scores about 0 with all of them, but not with its like."""
        usual = self._likeness(*self._coded_strangers, self.prototypes(self.strangers[STRANGERS - 50 : STRANGERS]))
        lower, upper = np.percentile(usual.reshape(-1, STRANGERS * 50), (16, 84), axis=1)
        least: Floats = np.maximum(LEAST_SPREAD * (upper - lower) / 2, 1e-3).astype(np.float32)
        return least

    @cached_property
    def _coded_strangers(self) -> tuple[Floats, Coding]:
        return self._coded(self.strangers)

    def _coded(self, features: Floats) -> tuple[Floats, Coding]:
        faces = self.faces(features)
        return faces, self._variation_alone.code(faces)

    def _likeness(self, faces: Floats, coding: Coding, prototypes: Floats) -> Floats:
        """(n, k) with the same k prototypes for every face, (k, d), or with k for each, (n, k, d)."""
        atoms, kernel = Atoms(prototypes[..., None, :]), self.coding(1).kernel
        queries, phi = (faces, coding.phi) if prototypes.ndim == 2 else (faces[:, None], coding.phi[:, None])
        products = atoms.products(queries, kernel) - phi @ atoms.cross(self.atoms, kernel).mT
        return coding.cosines(products.reshape(len(faces), prototypes.shape[-2]))
