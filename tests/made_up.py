"""Made-up people, drawn from the shipped prior, for tests of learning that need no photos."""

from functools import cache

import numpy as np

from edge.arrays import unit_rows
from edge.models import Extractor
from trainer.learning import learn
from trainer.lessons import Enrolled, LearningSettings, Sighted
from trainer.prior import prior_for

SFACE = Extractor("sface", 112, 112, 128)


@cache
def prior():
    return prior_for(SFACE)


def faces(people, each, seed=0, camera=0.0):
    """(people, each, 128). `camera` is the share of every face that comes from one shared camera."""
    rng, population = np.random.default_rng(seed), prior().population
    draws = 0.7**0.5 * rng.standard_normal((people, 1, 128)) + 0.3**0.5 * rng.standard_normal((people, each, 128))
    draws = (1 - camera) ** 0.5 * draws + camera**0.5 * np.random.default_rng(99).standard_normal(128)
    shape = np.linalg.cholesky(population.covariances[0]).T @ population.basis
    return unit_rows(population.mean + draws @ shape).astype(np.float32)


def enrolled(photos):
    people, each, _ = photos.shape
    rows = np.concatenate(photos)
    return Enrolled([f"p{k}" for k in range(people)], np.repeat(np.arange(people), each), np.stack([rows, rows], 1))


def learned(photos, sightings=None, *, tracks=None, confirmed=None, rejected=None, strangers=None, **settings):
    sighted = None
    if sightings is not None:
        tracks = np.arange(len(sightings)) if tracks is None else np.array(tracks)
        sighted = Sighted(sightings, tracks, confirmed or {}, rejected or {})
    return learn(enrolled(photos), sighted, prior(), LearningSettings(**settings), strangers)


def share_admitted(classifier, features):
    return np.mean([match.person is not None for match in classifier.classify(features)])
