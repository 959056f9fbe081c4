"""The one sparse coder: ADMM on inner products, for a fixed number of iterations."""

import numpy as np

from doorsight.edge.arrays import Floats, transposed

RELAXATION = 1.8


def ridge_inverse(gram: Floats, rho: float) -> Floats:
    """(gram + rho I)^-1, for one matrix or a stack."""
    return np.linalg.inv(gram + rho * np.eye(gram.shape[-1], dtype=gram.dtype))


def extend_inverse(gram: Floats, cross: Floats, inverse: Floats, rho: float) -> Floats:
    """The ridge inverse of [[gram, cross], [cross', C]] from C's, for stacks of `gram` and `cross`."""
    solved = cross @ inverse
    corner = ridge_inverse(gram - solved @ transposed(cross), rho)
    side = -corner @ solved
    top = np.concatenate([corner, side], axis=-1)
    bottom = np.concatenate([transposed(side), inverse - transposed(solved) @ side], axis=-1)
    return np.concatenate([top, bottom], axis=-2)


def lasso(products: Floats, inverse: Floats, *, lam: float, rho: float, iterations: int) -> Floats:
    """Approach the x that minimizes |y - x D|^2 + lam |x|_1, for each query y.

    products: (..., queries, atoms), the inner products y D'. inverse: (..., atoms, atoms), (D D' + rho I)^-1.
    This is over-relaxed ADMM on the split x = z, kept in the single variable t = x + u: the scaled
    multiplier u is t clipped to the threshold, and the sparse code z is the rest of t.
    """
    high = products.dtype.type(lam / (2 * rho))
    low = -high
    t = products @ inverse
    ridge_code = t.copy()
    for _ in range(iterations):
        u = np.minimum(np.maximum(t, low), high)
        z = t - u
        step = (z - u) @ inverse
        step *= rho
        step += ridge_code
        step -= z
        step *= RELAXATION
        t += step
    code: Floats = t - np.minimum(np.maximum(t, low), high)
    return code
