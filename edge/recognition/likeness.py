"""When two views are of one face. The door, the trainer and the site all go by these cut-offs.

A likeness counts standard deviations above that of two strangers.
"""

from doorsight.edge.arrays import Floats

OTHER_FACE = 2.5  # Below this, two views are of two people.
SAME_FACE = 4.5  # Two views of one person seldom fall below this. `benchmarks.enrollment` shows how it is chosen.
SURELY_SAME_FACE = 5.5  # Even relatives seldom reach this.

COSINE_SPREAD = 0.085  # The standard deviation of the cosine between two strangers' centered features, with SFace.


def likeness_of(first: Floats, second: Floats) -> float:
    """The likeness of two centered features. If `first` has several rows, the best one counts.

    This is for the door, which has no prior. The trainer measures the spread of its own embedder.
    """
    return float((first @ second).max()) / COSINE_SPREAD
