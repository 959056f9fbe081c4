"""Low-rank representation (IDGL, Eq. 5 and 17)."""

from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.trainer.proximal import shrink_columns, shrink_singular_values


@dataclass(frozen=True)
class LowRank:
    L: Floats  # (..., T, T)
    iterations: int
    converged: bool


def svd_factors(gram: Floats) -> tuple[Floats, Floats]:
    """For A = W diag(sigma) H', from A'A: sigma (..., T, 1) in falling order, and H' (..., T, T) (IDGL, Eq. 7)."""
    squares, H = np.linalg.eigh(gram)
    return np.sqrt(np.maximum(squares[..., ::-1, None], 0)), np.ascontiguousarray(H.mT[..., ::-1, :])


def lrr(gram: Floats, lam: float | Floats, *, tol: float = 1e-4, max_iter: int = 1000) -> LowRank:
    """Minimize |L|_* + lam |V|_2,1 subject to A = A L + V, for a stack of problems.

    gram: (..., T, T), A'A. lam: a number, or (..., 1, 1). With L = H Q the constraint is
    sigma H' = sigma Q + E. ADMM splits J = Q, and each of its steps is exact.
    """
    sigma, Ht = svd_factors(gram)
    X = sigma * Ht
    mu_J = 1.0
    mu_E = 2 * lam
    Q, dual_E, dual_J = (np.zeros_like(X) for _ in range(3))
    J: Floats = Q
    iteration = 0
    converged = False
    while iteration < max_iter and not converged:
        J = shrink_singular_values(Q + dual_J, 1 / mu_J)
        E = shrink_columns(X - sigma * Q + dual_E, lam / mu_E)
        previous = Q
        Q = (mu_E * sigma * (X - E + dual_E) + mu_J * (J - dual_J)) / (mu_E * sigma**2 + mu_J)
        gap_E = X - sigma * Q - E
        gap_J = Q - J
        dual_E += gap_E
        dual_J += gap_J
        iteration += 1
        converged = bool(max(np.abs(change).max() for change in (gap_E, gap_J, Q - previous)) < tol)
    return LowRank(Ht.mT @ J, iteration, converged)
