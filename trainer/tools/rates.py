"""A measured share, with its uncertainty."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

Z = 1.959964  # for 95%


class Rate(msgspec.Struct, frozen=True):
    count: int
    total: int
    rate: float
    low: float  # of the 95% confidence interval
    high: float

    def __str__(self) -> str:
        return f"{self.rate:7.2%}  ({self.count} of {self.total}; 95% interval {self.low:.2%} to {self.high:.2%})"


def rate_of(outcomes: Sequence[Sequence[bool]]) -> Rate:
    """The share of true outcomes, given as one list for each person.

    One person's photos tend to fare alike, so they count for fewer trials than there are: Wilson's interval is taken
    at the number of independent trials that would give the variance seen between people.
    """
    counts, totals = np.array([(sum(own), len(own)) for own in outcomes if own]).T
    count, total, people = int(counts.sum()), int(totals.sum()), len(totals)
    rate, trials = count / total, float(total)
    if people > 1 and (variance := people / (people - 1) * float(((counts - rate * totals) ** 2).sum()) / total**2):
        trials = min(trials, rate * (1 - rate) / variance)
    center = (rate + Z**2 / (2 * trials)) / (1 + Z**2 / trials)
    reach = Z * math.sqrt(rate * (1 - rate) / trials + (Z / (2 * trials)) ** 2) / (1 + Z**2 / trials)
    return Rate(count, total, rate, center - reach if count else 0.0, center + reach if count < total else 1.0)
