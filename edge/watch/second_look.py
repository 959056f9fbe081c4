"""A close call gets a second look. Photos and doors both go by this, so only a few faces pay for exact alignment."""

from collections.abc import Sequence

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.classifier import CLEAR_LEAD, Classifier, Match
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.edge.vision.crops import FaceCrop

SURE_MATCH = 0.5 * SIGMA  # So far above the threshold, a second look hardly changes a verdict.


def is_near(classifier: Classifier, match: Match) -> bool:
    """Whether a face is much like someone who is enrolled, with their name or without."""
    return match.score > classifier.threshold - CLEAR_LEAD


def features_to_judge(classifier: Classifier, crops: Sequence[FaceCrop]) -> list[Floats]:
    """The second look replaces the first, for better or worse, so it is no second try for a stranger."""
    features = [crop.feature for crop in crops]
    for row, match in enumerate(classifier.classify(np.array(features))):
        if is_near(classifier, match) and match.score < classifier.threshold + SURE_MATCH:
            features[row] = crops[row].exact_feature()
    return features
