import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.trainer.kcsdl.solver import kcsdl

ALPHA = 0.02
BETA = 0.25


def classes():
    """Batches of classes with 1, 2 and 5 samples."""
    rng = np.random.default_rng(0)
    return [unit_rows(rng.normal(size=(3, 1, 12)) + rng.normal(size=(3, size, 12))) for size in (1, 2, 5)]


def solve(batches, atoms, **options):
    return kcsdl([batch @ batch.mT for batch in batches], atoms, **{"alpha": ALPHA, "beta": BETA, **options})


@pytest.mark.parametrize("beta", [0, BETA, 5])
def test_the_objective_never_rises(beta):
    solution = solve(classes(), [1, 4, 6], beta=beta, tol=1e-9)
    assert np.diff(solution.objective).max() < 1e-9
    assert solution.objective[-1] < solution.objective[0]


def test_the_result_meets_the_optimality_conditions_of_eq_11_and_14():
    batches = classes()
    solution = solve(batches, [3, 3, 3], tol=1e-14, max_iter=5000)
    Xs, Ws, Ss = ([one for batch in parts for one in batch] for parts in (batches, solution.W, solution.S))
    means = np.array([S.mean(axis=1) for S in Ss])
    assert solution.converged
    for c, (X, W, S) in enumerate(zip(Xs, Ws, Ss, strict=True)):
        atoms = X.T @ W

        def smooth_part(S, X=X, atoms=atoms, c=c):
            mean = S.mean(axis=1)
            within = ((S - mean[:, None]) ** 2).sum()
            between = ((mean - np.delete(means, c, axis=0)) ** 2).sum() / (len(means) - 1)
            return ((X.T - atoms @ S) ** 2).sum() + BETA * (within + 2 * mean @ mean - between)

        steps = 1e-5 * np.eye(S.size).reshape(-1, *S.shape)
        slope = np.reshape([(smooth_part(S + step) - smooth_part(S - step)) / 2e-5 for step in steps], S.shape)
        assert S.any() and np.abs(slope).max() < 2 * ALPHA + 1e-4
        np.testing.assert_allclose(slope[S != 0], -2 * ALPHA * np.sign(S[S != 0]), atol=1e-4)

        pull = (X.T - atoms @ S) @ S.T
        np.testing.assert_allclose(np.linalg.norm(atoms, axis=0), 1)
        np.testing.assert_allclose(pull, atoms * (pull * atoms).sum(axis=0), atol=1e-4)


def test_planted_atoms_are_found():
    rng = np.random.default_rng(0)
    planted = unit_rows(rng.normal(size=(2, 30)))
    batch = unit_rows(planted[np.arange(20) % 2] + 0.01 * rng.normal(size=(20, 30)))[None]
    solution = solve([batch], [2], alpha=0.1, beta=0, tol=1e-9, max_iter=500)
    assert (planted @ batch[0].T @ solution.W[0][0]).max(axis=1).min() > 0.99


def test_atoms_that_no_code_uses_stay_as_they_were():
    early, late = (solve(classes(), [1, 4, 6], alpha=10, max_iter=count) for count in (1, 5))
    assert not late.S[2].any() and np.isfinite(late.W[2]).all()
    np.testing.assert_array_equal(early.W[2], late.W[2])
    assert late.converged and not early.converged
