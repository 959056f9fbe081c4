"""The P+V model: code a face over [people's atoms | V], and see how much of it each person explains."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, Ints, largest, rowwise_product, transposed, unit_rows
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.lasso import extend_inverse, lasso, ridge_inverse

BATCH_VALUES = 2_000_000  # bounds the scratch arrays of one batch of queries


class CodingSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The code x of a face y minimizes |y - x [atoms | V]|^2 + lam |x|_1 (IDGL, Eq. 19)."""

    kernel: Kernel = Kernel()
    lam: Annotated[float, msgspec.Meta(gt=0)] = 0.3
    iterations: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 10
    shortlist: Annotated[int, msgspec.Meta(ge=1)] = 6  # in a larger gallery, code over this many people only

    @property
    def rho(self) -> float:
        """ADMM's penalty. It sets the speed of convergence, not the solution."""
        return float(self.lam**0.5)


class Coding(NamedTuple):
    """n queries, each coded over k people with a atoms each, and v variations. `y - phi V` is the query's rest."""

    people: Ints  # (n, k) who was considered, in no order
    drop: Floats  # (n, k) the fall in squared residual that a person's atoms give to the rest (IDGL, Eq. 20)
    theta: Floats  # (n, k, a) the code over people's atoms
    phi: Floats  # (n, v) the code over V
    products: Floats  # (n, k, a) inner products of the rest with the atoms
    rest: Floats  # (n,) the rest's squared length

    @property
    def closest(self) -> Ints:
        """(n,) the person with the smallest residual (IDGL, Eq. 21). Where no one is used, the best correlated."""
        merit = np.where(self.drop.any(axis=1, keepdims=True), self.drop, self.products.max(axis=2))
        people: Ints = self.people[np.arange(len(merit)), merit.argmax(axis=1)]
        return people

    def cosines(self, products: Floats) -> Floats:
        """(n, m) from the inner products of each query's rest with m unit vectors."""
        cosines: Floats = products / np.sqrt(np.maximum(self.rest, 1e-6))[:, None]
        return cosines


@dataclass(frozen=True, eq=False)
class Atoms:
    """Everyone's atoms. People who have fewer than others are padded with zeros.

    With an explicit kernel the atoms are `vectors`. Otherwise they are `weights` over the images of `vectors`
    in the kernel's space. Each person's first vector is their prototype, by which they are shortlisted.
    """

    vectors: Floats  # (people, s, d), lifted
    weights: Floats | None = None  # (people, a, s)

    def __getitem__(self, people: Ints) -> "Atoms":
        return Atoms(self.vectors[people], None if self.weights is None else self.weights[people])

    @property
    def rows(self) -> Floats:
        """(..., people * s, d)"""
        *batch, people, vectors, dimensions = self.vectors.shape
        return self.vectors.reshape(*batch, people * vectors, dimensions)

    def weigh(self, values: Floats) -> Floats:
        """Turn inner products with the vectors, (..., people * s, m), into those with the atoms."""
        if self.weights is None:
            return values
        *batch, people, atoms, vectors = self.weights.shape
        columns = values.shape[-1]
        weighed = self.weights @ values.reshape(*batch, people, vectors, columns)
        return weighed.reshape(*batch, people * atoms, columns)

    def gram(self, kernel: Kernel) -> Floats:
        return self.weigh(transposed(self.weigh(kernel(self.rows @ transposed(self.rows)))))

    def products(self, queries: Floats, kernel: Kernel) -> Floats:
        """(..., queries, people * a) the inner products of lifted queries with the atoms."""
        return transposed(self.weigh(kernel(self.rows @ transposed(queries))))

    def cross(self, variation: Floats, kernel: Kernel) -> Floats:
        return self.weigh(kernel.odd(self.rows @ variation.T))


@dataclass(frozen=True, eq=False)
class Dictionary:
    """It may be used from several threads at once."""

    settings: CodingSettings
    atoms: Atoms
    variation: Floats  # (v, d); a longer row is cheaper to use
    inverse: Floats  # the ridge inverse of the Gram matrix of [atoms | V], or of V alone if people are shortlisted

    @classmethod
    def build(cls, atoms: Atoms | Floats, variation: Floats, settings: CodingSettings) -> "Dictionary":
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
        return cls(settings, atoms, variation, ridge_inverse(gram, settings.rho))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats], settings: CodingSettings) -> "Dictionary":
        return cls(settings, Atoms(arrays["vectors"], arrays.get("weights")), arrays["variation"], arrays["inverse"])

    def to_arrays(self) -> dict[str, Floats]:
        arrays = {"vectors": self.atoms.vectors, "variation": self.variation, "inverse": self.inverse}
        return arrays if self.atoms.weights is None else {**arrays, "weights": self.atoms.weights}

    def __len__(self) -> int:
        return len(self.atoms.vectors)

    @property
    def prototypes(self) -> Floats:
        return self.atoms.vectors[:, 0]

    def code(self, features: Floats) -> Coding:
        """Code the rows of `features`, (n, d). The time taken does not depend on their values."""
        queries = self.settings.kernel.lift(features)
        if len(self) <= self.settings.shortlist:
            return self._code_over_everyone(queries)
        vectors = self.settings.shortlist * self.atoms.vectors.shape[1]
        per_query = len(self) + vectors * queries.shape[1] + (vectors + len(self.variation)) ** 2
        size = max(1, BATCH_VALUES // per_query)
        if len(queries) <= size:
            return self._code_over_shortlists(queries)
        batches = [self._code_over_shortlists(queries[at : at + size]) for at in range(0, len(queries), size)]
        return Coding(*(np.concatenate(parts) for parts in zip(*batches, strict=True)))

    def _code_over_everyone(self, queries: Floats) -> Coding:
        people = np.broadcast_to(np.arange(len(self)), (len(queries), len(self)))
        return self._solve(queries, people, self.atoms, *self._grams, self.inverse)

    def _code_over_shortlists(self, queries: Floats) -> Coding:
        """Each query has a small problem of its own, so all arrays gain a leading axis."""
        kernel = self.settings.kernel
        length = self.settings.shortlist
        people = largest(rowwise_product(queries, self._keys), length)
        atoms = self.atoms[people]
        gram = atoms.gram(kernel)
        cross = atoms.cross(self.variation, kernel)
        inverse = extend_inverse(gram, cross, self.inverse, self.settings.rho)
        return self._solve(queries[:, None], people, atoms, _own_blocks(gram, length), cross, inverse)

    def _solve(
        self, queries: Floats, people: Ints, atoms: Atoms, blocks: Floats, cross: Floats, inverse: Floats
    ) -> Coding:
        settings = self.settings
        kernel = self.settings.kernel
        with_atoms = atoms.products(queries, kernel)
        with_variation = kernel.odd(queries @ self.variation.T)
        both = np.concatenate([with_atoms, with_variation], axis=-1)
        code = lasso(both, inverse, lam=settings.lam, rho=settings.rho, iterations=settings.iterations)

        split = with_atoms.shape[-1]
        shape = (*people.shape, blocks.shape[-1])
        theta = code[..., :split].reshape(shape)
        phi = code[..., split:]
        products = (with_atoms - phi @ transposed(cross)).reshape(shape)
        drop = (theta * (2 * products - (blocks @ theta[..., None])[..., 0])).sum(axis=-1)
        rest = 1 + (phi * (phi @ self._variation_gram - 2 * with_variation)).sum(axis=-1)
        return Coding(people, drop, theta, phi.reshape(len(people), len(self.variation)), products, rest.ravel())

    @cached_property
    def _variation_gram(self) -> Floats:
        return self.settings.kernel.odd(self.variation @ self.variation.T)

    @cached_property
    def _grams(self) -> tuple[Floats, Floats]:
        kernel = self.settings.kernel
        return _own_blocks(self.atoms.gram(kernel), len(self)), self.atoms.cross(self.variation, kernel)

    @cached_property
    def _keys(self) -> Floats:
        """(d, people) a query times this ranks people by its cosine with their prototype, discounting V's span."""
        prototypes = unit_rows(self.prototypes)
        variation = self.variation
        scale = self.settings.kernel.odd(np.ones(1, np.float32))  # of V's Gram matrix in the kernel's space
        keys = prototypes - scale * (prototypes @ variation.T) @ self.inverse @ variation
        lengths = np.sqrt(np.maximum((keys * prototypes).sum(axis=1, keepdims=True), 1e-12))
        return np.ascontiguousarray((keys / lengths).T)


def _own_blocks(gram: Floats, people: int) -> Floats:
    """(..., people, a, a) the inner products among each person's own atoms."""
    atoms = gram.shape[-1] // people
    blocks: Floats = np.einsum("...iaib->...iab", gram.reshape(*gram.shape[:-2], people, atoms, people, atoms))
    return blocks.copy()
