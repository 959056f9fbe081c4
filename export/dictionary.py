"""Precomputing what the board's sparse coder needs."""

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.dictionary import Atoms, CodingSettings, Dictionary
from doorsight.edge.recognition.lasso import ridge_inverse


def build_dictionary(atoms: Atoms | Floats, variation: Floats, settings: CodingSettings) -> Dictionary:
    """The dictionary [atoms | V].

    atoms: learned `Atoms`, or features to be used as they are: (people, d), or (people, a, d) padded with zeros.
    variation: (v, d), learned on features lifted by the same kernel. It may have no rows.
    """
    kernel = settings.kernel
    if not isinstance(atoms, Atoms):
        vectors = kernel.lift(atoms.reshape(len(atoms), -1, atoms.shape[-1]))
        identity = np.eye(vectors.shape[1], dtype=np.float32) * np.any(vectors, axis=2, keepdims=True)
        atoms = Atoms(vectors, None if kernel.explicit else identity)
    variation = variation.astype(np.float32)
    gram = kernel.odd(variation @ variation.T)
    if len(atoms.vectors) <= settings.shortlist:
        cross = atoms.cross(variation, kernel)
        gram = np.block([[atoms.gram(kernel), cross], [cross.T, gram]])
    return Dictionary(settings, atoms, variation, ridge_inverse(gram, settings.rho))
