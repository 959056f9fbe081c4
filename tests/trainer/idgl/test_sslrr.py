import numpy as np
from scipy.optimize import minimize

from doorsight.edge.arrays import unit_rows
from doorsight.trainer.idgl.sslrr import RIDGE, sslrr


def planted(people, each, noise):
    """Each person's faces lie near a cone in a plane of their own. The first face of each is labelled."""
    rng = np.random.default_rng(0)
    faces = np.vstack([rng.random((each, 2)) @ rng.normal(size=(2, 60)) for _ in range(people)])
    faces = unit_rows(unit_rows(faces) + noise * rng.normal(size=faces.shape))
    Y = np.zeros((len(faces), people))
    Y[::each] = np.eye(people)
    return faces, Y, 15 * Y.sum(axis=1)


def solve(faces, Y, U, **options):
    """The paper's problem: one neighborhood of all the faces."""
    return sslrr((faces @ faces.T)[None], np.arange(len(faces))[None], Y, U, alpha=1, beta=0.8, **options)


def test_one_label_each_spreads_over_planted_subspaces():
    faces, Y, U = planted(4, 15, 0.005)
    solution = solve(faces, Y, U, tol=1e-3, max_iter=1000)
    truth = np.arange(60) // 15
    Z = solution.Z[0]
    assert solution.converged and Z.min() >= 0
    assert solution.F.argmax(axis=1).tolist() == truth.tolist()
    assert Z[truth[:, None] != truth].sum() < 0.01 * Z.sum()
    assert np.linalg.matrix_rank(Z, tol=0.2) == 8
    assert not solve(faces, Y, U, max_iter=3).converged


def test_labels_and_representation_are_each_optimal_given_the_other():
    faces, Y, U = planted(2, 3, 0.1)
    faces = unit_rows(faces + faces.mean(axis=0))  # so that the two people's faces help to rebuild each other
    solution = solve(faces, Y, U, tol=1e-7, max_iter=5000)

    def objective(Z, F, smoothing=0.0):
        Z = Z.reshape(6, 6)
        F = F.reshape(6, 2)
        graph = (Z * ((F[:, None] - F) ** 2).sum(axis=2)).sum() / 2
        fit = (U[:, None] * (F - Y) ** 2).sum() + RIDGE * (F**2).sum()
        nuclear = np.sqrt(np.linalg.svd(Z, compute_uv=False) ** 2 + smoothing).sum()
        return graph + fit + nuclear + 0.8 * np.sqrt(((faces - Z.T @ faces) ** 2).sum(axis=1) + smoothing).sum()

    Z = solution.Z[0]
    F = solution.F
    best_Z = minimize(objective, np.full(36, 0.1), args=(F, 1e-8), method="SLSQP", bounds=[(0, None)] * 36, tol=1e-10).x
    best_F = minimize(lambda F: objective(Z, F), np.zeros(12)).x
    assert solution.converged and Z.max() > 0.1
    assert objective(best_Z, F) - 5e-3 < objective(Z, F) < objective(best_Z, F) + 1e-5
    np.testing.assert_allclose(F.ravel(), best_F, atol=1e-3)
