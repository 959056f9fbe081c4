"""Class-specific dictionary learning with a discriminant term, in a kernel's space (KCSDL-LDA, Eq. 10-17)."""

from dataclasses import dataclass

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.trainer.proximal import shrink_entries


@dataclass(frozen=True)
class Dictionaries:
    W: list[Floats]  # per batch: (C, N, K), atom k of a class is phi(X) W[:, k]
    S: list[Floats]  # per batch: (C, K, N), the codes of the class's own samples
    objective: list[float]  # after each iteration
    converged: bool


def kcsdl(
    grams: list[Floats],
    atoms: list[int],
    *,
    alpha: float,
    beta: float,
    seed: int | None = 0,
    tol: float = 1e-4,
    max_iter: int = 100,
) -> Dictionaries:
    """Minimize, over each class's W and S, with atoms phi(X) W of length 1 and m the mean of S's columns,

        sum over classes of (|phi(X) - phi(X) W S|^2 + 2 alpha |S|_1 + beta (|S - m|^2 + 2 |m|^2)) - beta T / 2,

    where T is the between-class scatter of Eq. 8. The terms in one class's S are exactly Eq. 11.
    Classes come in batches of one size: grams[i] is (C, N, N), and its classes get atoms[i] atoms each.
    Every step lowers the objective, and `converged` says that it fell by less than `tol` of itself.
    """
    random = np.random.default_rng(seed)
    W = [random.random((*gram.shape[:2], K)).astype(gram.dtype) for gram, K in zip(grams, atoms, strict=True)]
    S = [np.zeros_like(w.mT, order="C") for w in W]
    for gram, w in zip(grams, W, strict=True):
        w /= np.sqrt(np.maximum((w * (gram @ w)).sum(axis=1, keepdims=True), 1e-12))
    history: list[float] = []
    converged = False
    while len(history) < max_iter and not converged:
        for gram, w, s, others in zip(grams, W, S, _other_means(S), strict=True):
            _update_codes(gram, w, s, others, alpha, beta)
            _update_atoms(gram, w, s)
        history.append(_objective(grams, W, S, alpha, beta))
        converged = len(history) > 1 and history[-2] - history[-1] <= tol * abs(history[-1])
    return Dictionaries(W, S, history, converged)


def _update_codes(gram: Floats, W: Floats, S: Floats, others: Floats, alpha: float, beta: float) -> None:
    """Eq. 13, for a whole row of S in all the classes at once.

    Samples and classes are coupled only through the means. Those terms are replaced by their tangent, which
    lies above them; only a class of one sample needs `damping` to make that so.
    """
    N = S.shape[2]
    damping = beta if N == 1 else 0.0
    A = W.mT @ gram
    E = A @ W
    A += (beta / N) * ((N - 1) * S.mean(axis=2) - others)[..., None]
    for k in range(S.shape[1]):
        own = E[:, k, k, None] + damping
        pull = A[:, k] - (E[:, k, None] @ S)[:, 0] + own * S[:, k]
        S[:, k] = shrink_entries(pull, alpha) / np.maximum(own + beta, 1e-12)


def _update_atoms(gram: Floats, W: Floats, S: Floats) -> None:
    """Eq. 17, a column at a time. An atom that no code uses keeps its column."""
    F = S @ S.mT
    for k in range(W.shape[2]):
        column = S[:, k, :, None] - W @ F[:, :, k, None] + W[:, :, k, None] * F[:, k, k, None, None]
        squared = (column * (gram @ column)).sum(axis=1)
        np.divide(column[..., 0], np.sqrt(np.abs(squared)), out=W[:, :, k], where=squared > 1e-12)


def _other_means(S: list[Floats]) -> list[Floats]:
    """For each class, the mean of the other classes' mean codes. An atom that a class lacks counts as unused."""
    means = [s.mean(axis=2) for s in S]
    total = np.zeros(max(mean.shape[1] for mean in means), means[0].dtype)
    for mean in means:
        total[: mean.shape[1]] += mean.sum(axis=0)
    others = max(sum(map(len, means)) - 1, 1)
    return [(total[: mean.shape[1]] - mean) / others for mean in means]


def _objective(grams: list[Floats], W: list[Floats], S: list[Floats], alpha: float, beta: float) -> float:
    total = 0.0
    for gram, w, s, others in zip(grams, W, S, _other_means(S), strict=True):
        rest = np.eye(gram.shape[1], dtype=gram.dtype) - w @ s
        mean = s.mean(axis=2)
        discriminant = (s * s).sum() - (s.shape[2] - 1) * (mean * mean).sum() + (mean * others).sum()
        total += float((rest * (gram @ rest)).sum() + 2 * alpha * np.abs(s).sum() + beta * discriminant)
    return total
