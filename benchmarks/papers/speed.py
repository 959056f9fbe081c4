"""Our solvers beside the ones that the IDGL paper uses, in CPU time on one thread."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from sklearn.linear_model import lars_path_gram

from benchmarks.common import print_table
from benchmarks.papers.faces import Crops
from benchmarks.papers.idgl import PAPERS_LAMBDA3, Study
from benchmarks.papers.scoring import percent
from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.dictionary import CodingSettings, Dictionary
from doorsight.trainer.idgl.algorithm import DEFAULTS
from doorsight.trainer.idgl.knn import find_blocks
from doorsight.trainer.idgl.lrr import svd_factors
from doorsight.trainer.idgl.sslrr import half_squared_distances, propagate, sslrr
from doorsight.trainer.proximal import shrink_columns, shrink_singular_values

Result = TypeVar("Result")
PEOPLE = 100
RESIDUAL = 0.01


def query_table(ar: Crops, others: list[Crops]) -> None:
    """100 people and 700 variation atoms. The queries and V are AR's, and other sets fill the gallery."""
    study = Study.of(ar, normalize=False)
    gallery = np.flatnonzero((ar.subsets == 0) & ~study.faces.generic)
    fillers = [crops.pixels(normalize=False).features[crops.subsets == 0] for crops in others]
    P = np.concatenate([study.faces.features[gallery], *fillers])[:PEOPLE]
    V = study.whole
    dictionary = Dictionary.build(P, V, CodingSettings(lam=PAPERS_LAMBDA3, shortlist=PEOPLE))
    atoms = np.concatenate([P, V]).astype(np.float64)
    gram = atoms @ atoms.T

    def homotopy(query: Floats) -> int:
        products = atoms @ query
        code = lars_path_gram(
            products,
            gram,
            n_samples=1,
            alpha_min=PAPERS_LAMBDA3 / 2,
            method="lasso",
            max_iter=10_000,
            return_path=False,
        )[2]
        theta = code[:PEOPLE]
        rest = products[:PEOPLE] - gram[:PEOPLE, PEOPLE:] @ code[PEOPLE:]
        return int((theta * (2 * rest - theta)).argmax())

    def ours(query: Floats) -> int:
        return int(dictionary.code(query[None]).closest[0])

    queries = study.queries(gallery)
    runs = np.array([[_timed(solve, study.faces.features[row]) for solve in (homotopy, ours)] for row in queries])
    seconds = runs[:, :, 1].mean(axis=0)
    print_table(
        f"One query at a time, over {len(P)} people and {len(V)} variation atoms ({len(queries)} queries)",
        ["Solver", "Accuracy", "ms", "Speed-up"],
        (
            [name, percent(runs[:, at, 0] == ar.labels[queries]), f"{1000 * seconds[at]:.2f}", seconds[0] / seconds[at]]
            for at, name in enumerate(["Homotopy (LARS), on a ready Gram matrix", "ADMM, 10 iterations"])
        ),
    )


def training_table(yale: Crops) -> None:
    """One SSLRR at the size of the inductive protocol, from features to the same relative residual."""
    study = Study.of(yale, normalize=False)
    gallery = np.flatnonzero((yale.subsets == 0) & ~study.faces.generic)
    rows = np.concatenate([gallery, study.queries(gallery)[::2]])
    features = study.faces.features[rows]
    variation = study.learned
    truth = yale.labels[rows]
    Y = np.eye(len(rows), len(gallery), dtype=np.float32)
    U = DEFAULTS.lam1 * Y.sum(axis=1)

    rho = CodingSettings(lam=study.lam3).rho

    def exact(size: int) -> tuple[int, float]:
        (block,) = find_blocks(features, np.zeros_like(truth), variation, rho=rho, size=size)
        found = sslrr(block.gram, block.members, Y, U, alpha=DEFAULTS.alpha, beta=DEFAULTS.beta, tol=RESIDUAL)
        return found.iterations, found.residual

    def dense(rows: Floats) -> tuple[int, float]:
        return _linearized(rows @ rows.T, Y, U)

    runs = {"Dense linearized steps": _timed(dense, features), "Ours": _timed(exact, DEFAULTS.neighborhood)}
    slowest = runs["Dense linearized steps"][1]
    print_table(
        f"SSLRR on {len(rows)} faces",
        ["Solver", "Iterations", "Residual", "Seconds", "Speed-up"],
        ([name, str(n), f"{gap:.4f}", f"{took:.2f}", slowest / took] for name, ((n, gap), took) in runs.items()),
    )


def _linearized(gram: Floats, Y: Floats, U: Floats) -> tuple[int, float]:
    """Algorithm 1 with only the repairs that it needs to converge: S >= 0, a ridge, a growing mu, a spectral eta."""
    sigma, Ht = svd_factors(gram)
    X = sigma * Ht
    everyone = np.arange(len(gram))[None]
    zeros: list[Floats] = [np.zeros_like(X) for _ in range(5)]
    Z, S, E, dual_E, dual_S = zeros
    mu = 0.11
    eta = 1.02 * (float(sigma.max()) ** 2 + 1)
    iteration = 0
    residual = np.inf
    while residual >= RESIDUAL and iteration < 1000:
        gradient = Z - S + dual_S / mu - X.T @ (X - X @ Z - E + dual_E / mu)
        previous = Z
        Z = shrink_singular_values(Z - gradient / eta, DEFAULTS.alpha / (eta * mu))
        H = half_squared_distances(propagate(S[None], everyone, Y, U).astype(np.float32))
        rest = X - X @ Z
        E = shrink_columns(rest + dual_E / mu, DEFAULTS.beta / mu)
        S = np.maximum(Z + (dual_S - H) / mu, 0)
        dual_E += mu * (rest - E)
        dual_S += mu * (Z - S)
        residual = max(float(np.linalg.norm(gap)) for gap in (rest - E, Z - S, Z - previous)) / float(np.linalg.norm(X))
        mu = 1.1 * mu
        iteration = iteration + 1
    return iteration, residual


def _timed(job: Callable[..., Result], argument: object) -> tuple[Result, float]:
    start = time.process_time()
    result = job(argument)
    return result, time.process_time() - start
