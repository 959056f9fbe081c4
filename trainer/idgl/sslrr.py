"""Semi-supervised low-rank representation (IDGL, Eq. 6-16 and Algorithm 1), over neighborhoods of faces."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from doorsight.edge.arrays import Floats, Ints
from doorsight.trainer.idgl.lrr import svd_factors
from doorsight.trainer.proximal import shrink_columns, shrink_singular_values

RIDGE = 1e-3  # keeps L + U invertible where no label reaches
LABEL_PERIOD = 5  # steps of Z for each step of F


@dataclass(frozen=True)
class Representation:
    F: Floats  # (n, c) how strongly each face belongs to each person
    Z: Floats  # (b, m, m) in each neighborhood, column j rebuilds face j
    residual: float  # the largest of the constraints' gaps and the last step, relative to |X|
    iterations: int
    converged: bool


def sslrr(
    gram: Floats,
    members: Ints,
    Y: Floats,
    U: Floats,
    *,
    alpha: float,
    beta: float,
    tol: float = 1e-2,
    max_iter: int = 100,
) -> Representation:
    """Minimize, over F and over the Z >= 0 and E of each neighborhood X, subject to X = X Z + E,

        sum_i (U_i |F_i - Y_i|^2 + RIDGE |F_i|^2)
        + sum over neighborhoods of (sum_ij H_ij Z_ij + alpha |Z|_* + beta |E|_2,1),  H_ij = |F_i - F_j|^2 / 2.

    members: (b, m), the faces in each neighborhood. gram: (b, m, m), their inner products. Y: (n, c). U: (n,).
    One neighborhood that holds every face is the paper's problem. It is convex in F, and in (Z, E), but
    not in both. ADMM splits J = Z for the nuclear norm and S = Z for the graph, and each step is exact.
    """
    sigma, Ht = svd_factors(gram)
    X = sigma * Ht  # Eq. 7-8: the same inner products as the faces, in m dimensions
    mu = 2 * alpha
    mu_E = 2 * beta
    inverse = Ht.mT @ (Ht / (mu_E * sigma**2 + 2 * mu))
    from_data = mu_E * inverse @ X.mT
    from_copies = mu * inverse
    size = max(float(np.linalg.norm(X)), 1e-12)

    Z, XZ, dual_J, dual_S, dual_E = (np.zeros_like(X) for _ in range(5))
    H: Floats = np.zeros_like(X)
    iteration = 0
    while True:
        J = shrink_singular_values(Z + dual_J, alpha / mu)  # Eq. 11
        E = shrink_columns(X - XZ + dual_E, beta / mu_E)  # Eq. 13
        S = np.maximum(Z + dual_S - H / mu, 0)  # Eq. 16
        previous = Z
        Z = from_data @ (X - E + dual_E) + from_copies @ (J - dual_J + S - dual_S)
        XZ = X @ Z
        gap_J = Z - J
        gap_S = Z - S
        gap_E = X - XZ - E
        dual_J += gap_J
        dual_S += gap_S
        dual_E += gap_E
        iteration += 1
        if iteration % LABEL_PERIOD == 0 or iteration >= max_iter:
            F = propagate(S, members, Y, U).astype(X.dtype)
            residual = max(float(np.linalg.norm(gap)) for gap in (gap_J, gap_S, gap_E, Z - previous)) / size
            converged = residual < tol and iteration > LABEL_PERIOD
            if converged or iteration >= max_iter:
                return Representation(F, S, residual, iteration, converged)
            H = half_squared_distances(F[members])


def propagate(S: Floats, members: Ints, Y: Floats, U: Floats) -> Floats:
    """Eq. 12, F = (L + U)^-1 U Y, where L is the Laplacian of all the neighborhoods' graphs, made symmetric."""
    rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
    edges = (S > 0) & (rows != columns)
    graph = sparse.csc_array((S[edges].astype(np.float64), (rows[edges], columns[edges])), shape=(len(Y), len(Y)))
    graph = (graph + graph.T) / 2
    system = sparse.diags_array(graph.sum(axis=1) + U + RIDGE) - graph
    factors = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True})
    F: Floats = factors.solve((U[:, None] * Y).astype(np.float64))
    return F


def half_squared_distances(F: Floats) -> Floats:
    """H of Eq. 15, for rows (..., m, c)."""
    products = F @ F.mT
    squares = np.einsum("...ii->...i", products)
    H: Floats = (squares[..., :, None] + squares[..., None, :]) / 2 - products
    return H
