"""Accuracy, as the papers print it."""

from collections.abc import Sequence

import numpy as np

from doorsight.edge.arrays import Flags


def percent(right: Flags) -> float:
    return 100 * float(np.mean(right))


def spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values):.1f}"
