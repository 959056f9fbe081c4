"""Adding up rows by their label."""

import numpy as np
from scipy import sparse

from edge.arrays import Floats, Ints


def sums_by(labels: Ints, rows: Floats) -> Floats:
    """(highest label + 1, d) the sum of the rows that have each label."""
    shape = (labels.max(initial=-1) + 1, len(labels))
    sums: Floats = sparse.csr_array((np.ones(len(labels), rows.dtype), (labels, np.arange(len(labels)))), shape) @ rows
    return sums
