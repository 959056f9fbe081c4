"""KCSDL-LDA: learning each person's atoms from their faces. With `beta` 0 it is CSDL."""

from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Floats, Ints, unit_rows
from doorsight.edge.recognition.dictionary import Atoms, CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.trainer.groupby import same_sized
from doorsight.trainer.kcsdl.solver import kcsdl

MOST_FACES = 48  # a person's faces beyond this many are merged, which bounds their Gram matrix


@dataclass(frozen=True)
class KcsdlSettings:
    """The paper's alpha is half the coder's `lam`: faces are coded alike in training and at the door."""

    beta: float = 2**-5
    atoms: int = 4  # a person, at most. With the prototype, that is 2.5 KB of 128-value features
    iterations: int = 30
    seed: int | None = 0


DEFAULTS = KcsdlSettings()


def learn_dictionary(
    features: Floats,
    labels: Ints,
    prototypes: Floats,
    variation: Floats,
    coding: CodingSettings,
    settings: KcsdlSettings = DEFAULTS,
) -> Dictionary:
    """[each person's prototype and learned atoms | V]. labels: (n,) from 0, with everyone present."""
    atoms, _ = learn_atoms(features, labels, coding.kernel, coding.lam / 2, settings)
    return Dictionary.build(with_prototypes(atoms, labels, prototypes, coding.kernel), variation, coding)


def with_prototypes(learned: Atoms, labels: Ints, prototypes: Floats, kernel: Kernel) -> Atoms:
    """Each person's prototype, and then their learned atoms. Someone with one face keeps no learned atom.

    prototypes: (people, d), or (people, p, d) with further atoms that are taken as they are.
    """
    given = kernel.lift(prototypes.reshape(len(prototypes), -1, prototypes.shape[-1]))
    has_several = (np.bincount(labels) > 1)[:, None, None]
    kept = slice(None) if has_several.any() else slice(0)
    vectors = np.concatenate([given, (learned.vectors * has_several)[:, kept]], axis=1)
    if learned.weights is None:
        return Atoms(vectors)
    count = given.shape[1]
    weights = np.pad((learned.weights * has_several)[:, kept, kept], ((0, 0), (count, 0), (count, 0)))
    weights[:, :count, :count] = np.eye(count)
    return Atoms(vectors, weights)


def learn_single_atoms(faces: Floats, labels: Ints, coding: CodingSettings) -> Floats:
    """(people, d) the one atom that best stands for each person's `faces`, such as their variants in masks."""
    atoms, _ = learn_atoms(faces, labels, Kernel(), coding.lam / 2, KcsdlSettings(atoms=1))
    return atoms.vectors[:, 0]


def learn_atoms(
    features: Floats, labels: Ints, kernel: Kernel, alpha: float, settings: KcsdlSettings
) -> tuple[Atoms, int]:
    """Algorithm 1, with twice as many atoms as faces, up to the limit. It also returns the iterations that it took."""
    # Where atoms are no vectors, the faces themselves go into the bundle, so the limit holds for them too.
    faces, labels = _merged(kernel.lift(features), labels, MOST_FACES if kernel.explicit else settings.atoms)
    groups = list(same_sized(labels))
    batches = [faces[rows] for _, rows in groups]
    counts = [min(2 * batch.shape[1], settings.atoms) if batch.shape[1] > 1 else 1 for batch in batches]
    grams = [kernel(batch @ batch.mT) for batch in batches]
    solution = kcsdl(grams, counts, alpha=alpha, beta=settings.beta, seed=settings.seed, max_iter=settings.iterations)

    total = int(labels.max()) + 1
    most_faces = batches[-1].shape[1]
    vectors = np.zeros((total, max(counts) if kernel.explicit else most_faces, faces.shape[1]), np.float32)
    weights = None if kernel.explicit else np.zeros((total, max(counts), most_faces), np.float32)
    for (people, _), batch, W in zip(groups, batches, solution.W, strict=True):
        _, size, count = W.shape
        if weights is None:
            vectors[people, :count] = W.mT @ batch
        else:
            vectors[people, :size] = batch
            weights[people, :count, :size] = W.mT
    return Atoms(vectors, weights), len(solution.objective)


def _merged(faces: Floats, labels: Ints, limit: int) -> tuple[Floats, Ints]:
    """The faces, with those of anyone who has more than `limit` replaced by that many k-means centers.

    All people are clustered at once. scikit-learn takes one at a time, which for 1,000 of them is 28 times slower.
    """
    parts = []
    owners = []
    for names, rows in same_sized(labels):
        batch = faces[rows]
        centers = batch
        if rows.shape[1] > limit:
            centers = batch[:, np.linspace(0, rows.shape[1] - 1, limit).astype(int)]
            for _ in range(5):
                nearest = (centers @ batch.mT).argmax(axis=1)[:, None] == np.arange(limit)[:, None]
                centers = unit_rows(nearest.astype(np.float32) @ batch + 1e-3 * centers)  # an empty one stays put
        parts.append(centers.reshape(-1, faces.shape[1]))
        owners.append(names.repeat(centers.shape[1]))
    return np.concatenate(parts), np.concatenate(owners)
