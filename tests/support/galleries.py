"""Made-up people, drawn from the shipped prior, for tests of learning that need no photos."""

from functools import cache

import numpy as np

from doorsight.edge.vision.models import Extractor
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.learn import learn
from doorsight.trainer.types import Enrolled, LearningSettings, Sighted
from tests.support.made_up import made_up_faces

SFACE = Extractor("sface", 112, 112, 128)


@cache
def prior():
    return prior_for(SFACE)


def faces(people, each, seed=0, camera=0.0):
    return made_up_faces(prior(), people, each, own=0.7, seed=seed, camera=camera)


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
