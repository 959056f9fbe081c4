import numpy as np
import pytest
from scipy.stats import binomtest

from doorsight.tools.evaluate import rate_of


@pytest.mark.parametrize(("count", "total"), [(0, 50), (3, 1000), (400, 1000), (20, 20)])
def test_one_photo_each_gives_wilsons_interval(count, total):
    rate = rate_of([[trial < count] for trial in range(total)])
    assert (rate.count, rate.total) == (count, total)
    assert (rate.low, rate.high) == pytest.approx(binomtest(count, total).proportion_ci(method="wilson"), rel=2e-3)


def test_the_interval_holds_when_a_persons_photos_fare_alike():
    rng = np.random.default_rng(0)
    rates = [rate_of((rng.random((60, 8)) < rng.beta(0.2, 0.8, (60, 1))).tolist()) for _ in range(400)]
    assert 0.92 < np.mean([rate.low <= 0.2 <= rate.high for rate in rates]) < 0.98
