import numpy as np
from scipy.optimize import minimize

from doorsight.edge.arrays import unit_rows
from doorsight.trainer.idgl.lrr import lrr


def test_planted_subspace_and_outliers_are_recovered():
    rng = np.random.default_rng(0)
    A = unit_rows(np.vstack([rng.normal(size=(37, 2)) @ rng.normal(size=(2, 100)), rng.normal(size=(3, 100))])).T
    solution = lrr(A.T @ A, 0.5)
    errors = np.linalg.norm(A - A @ solution.L, axis=0)
    assert solution.converged
    assert np.linalg.matrix_rank(solution.L, tol=1e-2) == 2
    assert errors[:37].max() < 0.01 and errors[37:].min() > 0.9


def test_a_general_optimizer_finds_the_same_minimum():
    rng = np.random.default_rng(0)
    A = unit_rows(1 + rng.normal(size=(5, 12))).T

    def objective(L, smoothing=0.0):
        L = L.reshape(5, 5)
        squares = np.linalg.svd(L, compute_uv=False) ** 2
        return np.sqrt(squares + smoothing).sum() + 0.7 * np.sqrt(((A - A @ L) ** 2).sum(axis=0) + smoothing).sum()

    expected = minimize(objective, np.full(25, 0.1), args=(1e-8,)).x
    solution = lrr(A.T @ A, 0.7, tol=1e-7)
    assert solution.converged and np.abs(solution.L).max() > 0.1
    assert objective(solution.L) <= objective(expected) + 1e-6
    np.testing.assert_allclose(solution.L.ravel(), expected, atol=5e-3)
    assert not lrr(A.T @ A, 0.7, max_iter=2).converged
