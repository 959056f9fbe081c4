"""Building classifiers whose scores count standard deviations above strangers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import Classifier, Gallery
from doorsight.edge.recognition.dictionary import Atoms, Coding, CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.znorm import MASKED, SIGMA, ZNorm, centered
from doorsight.trainer.calibration.background import BackgroundModel
from doorsight.trainer.kcsdl.atoms import learn_dictionary

STRANGERS = 600  # made up, in each condition
# The spread of strangers' scores with a person is the larger of their own and the usual one, after a discount on one.
# With embeddings it is on their own: small differences hold only for the generic people, and mislead on others.
SPREAD_DISCOUNT = 0.9
BATCH = 2000  # people


@dataclass(frozen=True, eq=False)
class Scorer:
    """`features` are as the embedder gives them. `faces` and `prototypes` are `centered`."""

    background: BackgroundModel
    variation: Floats  # V, learned on features
    pixels: bool  # pixel features want a dense code, and embeddings a sparse one
    kernel: Kernel
    widening: float = 1.0  # the spread of real strangers' scores over that of made-up ones

    @cached_property
    def strangers(self) -> Floats:
        """(conditions * STRANGERS, d) features."""
        features = np.concatenate(self.background.sample(STRANGERS))
        return np.maximum(features, 0) if self.kernel.name == "hellinger" else features

    def faces(self, features: Floats) -> Floats:
        return centered(self.kernel.lift(features), self._center)

    def prototypes(self, features: Floats) -> Floats:
        """Faces as they are, ready to be compared with."""
        return self.without_variation(self.faces(features))

    def restored(self, features: Floats, conditions: Floats) -> Floats:
        """Faces without their flaws. Each is as long as the share of it that survived the flaw."""
        restored = self.background.restore(features, conditions)
        mean = self.background.mean
        share = np.linalg.norm(restored - mean, axis=1) / np.maximum(np.linalg.norm(features - mean, axis=1), 1e-6)
        faces = self.faces(np.maximum(restored, 0)) if self.kernel.name == "hellinger" else unit_rows(restored - mean)
        # With V's share left in, the code would trade V against the V in people's atoms.
        weighted: Floats = self.without_variation(faces) * np.minimum(share, 1)[:, None]
        return weighted

    def classifier(
        self,
        names: list[str],
        prototypes: Floats,
        faces: Floats | None = None,
        labels: Ints | None = None,
        masked: Floats | None = None,
        photos: Floats | None = None,
    ) -> Classifier:
        """Over the prototypes, and the atoms that KCSDL-LDA learns from any labelled `faces`. It admits no one yet.

        `masked` and `photos` are one more atom for each person: their face in a mask, and by their photos alone.
        """
        coding = self.coding(len(names))
        fixed = np.stack([atoms for atoms in (prototypes, masked, photos) if atoms is not None], axis=1)
        if faces is None or labels is None:
            dictionary = Dictionary.build(fixed, self.atoms, coding)
        else:
            dictionary = learn_dictionary(faces, labels, fixed, self.atoms, coding)
        gallery = Gallery(names, self.kernel, coding, masked_atoms=masked is not None)
        return Classifier(gallery, dictionary, self.scale(prototypes, masked))

    def scale(self, prototypes: Floats, masked: Floats | None = None) -> ZNorm:
        """For generic strangers. Masked ones are compared with the `masked` atoms, if there are any."""
        means, spreads = self._moments(prototypes)
        if masked is not None:
            means[:, MASKED], spreads[:, MASKED] = (part[:, MASKED] for part in self._moments(masked))
        own_share = 1.0 if self.pixels else SPREAD_DISCOUNT
        gains = SIGMA / (self.widening * np.maximum(own_share * spreads, self._least_spreads))
        gate, whiteners = self._gate
        return ZNorm(self._center, gate, gains, -gains * means, whiteners)

    def likeness(self, features: Floats, prototypes: Floats) -> Floats:
        """(n, people) each face's cosine with each prototype in the kernel's space, without V's share."""
        return self._likeness(*self._coded(features), prototypes)

    def table(self, features: Floats, prototypes: Floats, scale: ZNorm | None = None) -> Floats:
        """(n, people) everyone's score by their prototype alone, with no shortlist."""
        faces, coding = self._coded(features)
        return (scale or self.scale(prototypes)).scores(features, faces, self._likeness(faces, coding, prototypes))

    def paired(self, features: Floats, prototypes: Floats, scale: ZNorm, people: Ints) -> Floats:
        """(n,) each face's score with the prototype in the same row, on the scale of the person in that row."""
        faces, coding = self._coded(features)
        return scale.scores(features, faces, self._likeness(faces, coding, prototypes[:, None]), people[:, None])[:, 0]

    @cached_property
    def per_cosine(self) -> float:
        """The score that a cosine of 1 between two faces is worth."""
        strangers = self.prototypes(self.strangers[:400])
        return SIGMA / float((strangers[::2] @ strangers[1::2].T).std())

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
        atoms: Floats = lengths * unit_rows(self.variation / (self.kernel.lift(self.background.mean[None]) + 1e-4))
        return atoms

    @cached_property
    def _center(self) -> Floats:
        center: Floats = self.kernel.lift(self.strangers[:STRANGERS]).mean(axis=0)
        return center

    @cached_property
    def _gate(self) -> tuple[Floats, Floats | None]:
        return self.background.gate()

    @cached_property
    def _variation_alone(self) -> Dictionary:
        return Dictionary.build(np.zeros_like(self.background.mean)[None], self.atoms, self.coding(1))

    @cached_property
    def _least_spreads(self) -> Floats:
        """(conditions,) A prototype unlike any generic face scores about 0 with all of them, but not with its like."""
        usual = self._likeness(*self._coded_strangers, self.prototypes(self.strangers[STRANGERS - 50 : STRANGERS]))
        lower, upper = np.percentile(usual.reshape(-1, STRANGERS * 50), (16, 84), axis=1)
        usual_share = SPREAD_DISCOUNT if self.pixels else 1.0
        least: Floats = np.maximum(usual_share * (upper - lower) / 2, 1e-3).astype(np.float32)
        return least

    @cached_property
    def _coded_strangers(self) -> tuple[Floats, Coding]:
        return self._coded(self.strangers)

    def _moments(self, prototypes: Floats) -> tuple[Floats, Floats]:
        """(people, conditions) the mean and the spread of strangers' likeness."""
        means = []
        spreads = []
        for start in range(0, len(prototypes), BATCH):
            batch = prototypes[start : start + BATCH]
            likeness = self._likeness(*self._coded_strangers, batch).reshape(-1, STRANGERS, len(batch))
            means.append(likeness.mean(axis=1).T)
            spreads.append(likeness.std(axis=1).T)
        return np.vstack(means), np.vstack(spreads)

    def _coded(self, features: Floats) -> tuple[Floats, Coding]:
        faces = self.faces(features)
        return faces, self._variation_alone.code(faces)

    def _likeness(self, faces: Floats, coding: Coding, prototypes: Floats) -> Floats:
        """(n, k) with the same k prototypes for every face, (k, d), or with k for each, (n, k, d)."""
        atoms = Atoms(prototypes[..., None, :])
        kernel = self.coding(1).kernel
        queries, phi = (faces, coding.phi) if prototypes.ndim == 2 else (faces[:, None], coding.phi[:, None])
        products = atoms.products(queries, kernel) - phi @ atoms.cross(self.atoms, kernel).mT
        return coding.cosines(products.reshape(len(faces), prototypes.shape[-2]))
