"""What strangers' features are like: a Gaussian for each condition of a face, and how each flaw is undone."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from doorsight.edge.arrays import Flags, Floats, unit_rows

MOST_DIRECTIONS = 128
LONG_FEATURES = 512
RESTORING_RIDGE = 800  # in faces: with fewer than this many to learn from, a flaw is mostly left as it is


class BackgroundModel(NamedTuple):
    """Coordinates are along `basis`, from `mean`. There are r of them, and c conditions."""

    mean: Floats  # (d,) of plain faces
    basis: Floats  # (r, d) orthonormal
    centers: Floats  # (c, r)
    covariances: Floats  # (c, r, r)
    remainders: Floats  # (c,) the variance outside the basis, in all
    restorers: Floats  # (c, r + 1, r) from a spoiled face's coordinates and 1 to what they likely were

    def coordinates(self, features: Floats) -> Floats:
        return (features - self.mean) @ self.basis.T

    def conditions(self, features: Floats, possible: Flags | None = None) -> Floats:
        """(n, c) the chance of each condition, among those that are `possible`, (n, c)."""
        offsets = self.coordinates(features) - self.centers[:, None]
        distances = ((offsets @ np.linalg.inv(self.covariances)) * offsets).sum(axis=2).T
        logits = -(distances + np.linalg.slogdet(self.covariances)[1]) / 2
        chances: Floats = softmax(logits if possible is None else np.where(possible, logits, -np.inf), axis=1)
        return chances

    def gate(self) -> tuple[Floats, Floats | None]:
        """`conditions`, as `ZNorm` takes them: (d + 1, c) weights and (d, c, r) whiteners.

        A real mask shows in what a feature lacks, which takes the whiteners. Long features do without, to save time.
        """
        if len(self.mean) > LONG_FEATURES:
            weights = np.linalg.solve(self.covariances.mean(axis=0), self.centers.T)
            slopes = self.basis.T @ weights
            return np.vstack([slopes, -(self.centers.T * weights).sum(axis=0) / 2 - self.mean @ slopes]), None
        roots = np.linalg.cholesky(np.linalg.inv(self.covariances.astype(np.float64)))
        whiteners = self.basis.T @ roots
        centers = np.einsum("cr,crs->cs", self.centers + self.basis @ self.mean, roots)
        offsets = -((centers**2).sum(axis=1) + np.linalg.slogdet(self.covariances)[1]) / 2
        weights = np.vstack([np.einsum("cdr,cr->dc", whiteners, centers), offsets])
        return weights.astype(np.float32), np.ascontiguousarray(whiteners.transpose(1, 0, 2), np.float32)

    def restore(self, features: Floats, conditions: Floats) -> Floats:
        """What each face's feature likely is without its flaw. A poorer one comes out nearer to the mean."""
        seen = self.coordinates(features)
        restored = np.zeros_like(seen)
        for chance, restorer in zip(conditions.T, self.restorers, strict=True):
            restored += chance[:, None] * (seen @ restorer[:-1] + restorer[-1])
        return features + (restored - seen) @ self.basis

    def sample(self, count: int) -> Floats:
        """(c, count, d) made-up strangers, always the same, with exactly each condition's mean and covariance."""
        rng = np.random.default_rng(0)
        directions, dimensions = self.basis.shape
        draws = rng.standard_normal((len(self.centers), count, directions), np.float32)
        draws = np.linalg.qr(draws - draws.mean(axis=1, keepdims=True))[0] * count**0.5
        features = self.mean + (self.centers[:, None] + draws @ np.linalg.cholesky(self.covariances).mT) @ self.basis
        if directions < dimensions:
            noise = rng.standard_normal(features.shape, np.float32)
            features += unit_rows(noise - noise @ self.basis.T @ self.basis) * np.sqrt(self.remainders)[:, None, None]
        return unit_rows(features)


def fit_background(surveys: Floats) -> BackgroundModel:
    """From generic faces: (n, conditions, 2, d), each as a door sees it and as enrollment does; zero if unseen."""
    from sklearn.utils.extmath import randomized_svd  # a second to import, and a shipped prior needs none

    seen = np.abs(surveys[:, :, 0]).sum(axis=2) > 0
    mean = surveys[:, 0, 0].mean(axis=0)
    offsets = surveys[:, :, 0][seen] - mean
    directions = min(MOST_DIRECTIONS if len(mean) <= LONG_FEATURES else MOST_DIRECTIONS // 2, *offsets.shape)
    basis = randomized_svd(offsets, directions, random_state=0)[2]
    coordinates = (surveys - mean) @ basis.T
    pooled = np.cov(offsets @ basis.T, rowvar=False) + 1e-7 * np.eye(directions)

    parts = []
    for condition, found in enumerate(seen.T):
        rows, condition = (found, condition) if found.sum() > 2 else (seen[:, 0], 0)
        at_door, enrolled = coordinates[rows, condition].transpose(1, 0, 2)
        trust = rows.sum() / (rows.sum() + 2 * directions)  # few faces say little about so many directions
        covariance = trust * np.cov(at_door, rowvar=False) + (1 - trust) * pooled
        remainder = surveys[rows, condition, 0].var(axis=0).sum() - at_door.var(axis=0).sum()
        restorer = _ridge_toward_identity(enrolled, coordinates[rows, 0, 1])
        parts.append((at_door.mean(axis=0), covariance, max(remainder, 0), restorer))
    return BackgroundModel(*(np.array(part, np.float32) for part in (mean, basis, *zip(*parts, strict=True))))


def _ridge_toward_identity(spoiled: Floats, clean: Floats) -> Floats:
    x = spoiled - spoiled.mean(axis=0)
    y = clean - clean.mean(axis=0)
    variance = (x * x).mean() + 1e-12
    ridge = RESTORING_RIDGE * variance * np.eye(x.shape[1])
    slopes = np.linalg.solve(x.T @ x + ridge, x.T @ y + ridge * (x * y).mean() / variance)
    return np.vstack([slopes, clean.mean(axis=0) - spoiled.mean(axis=0) @ slopes])
