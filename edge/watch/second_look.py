"""A close call gets a second look. Photos and doors both go by this, so only a few faces pay for exact alignment."""

from collections.abc import Sequence

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.classifier import Classifier, Match
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.edge.vision.crops import FaceCrop

# A close call is at most so far below or above the threshold. Farther off, a second look hardly changes a verdict.
BELOW = 1.2 * SIGMA
ABOVE = 0.5 * SIGMA


def is_near(classifier: Classifier, match: Match) -> bool:
    """Whether a face is much like someone who is enrolled, with their name or without."""
    return match.score > classifier.threshold - BELOW


def features_to_judge(classifier: Classifier, crops: Sequence[FaceCrop]) -> list[Floats]:
    """The second look replaces the first, for better or worse, so it is no second try for a stranger."""
    features = [crop.feature for crop in crops]
    for row, match in enumerate(classifier.classify(np.array(features))):
        if is_near(classifier, match) and match.score < classifier.threshold + ABOVE:
            features[row] = crops[row].exact_feature()
    return features
