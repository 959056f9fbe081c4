import pytest

from doorsight.site.report.wording import forecast


@pytest.mark.parametrize(
    ("rates", "flawed", "said"),
    [
        ([0.01], [False], "under 2%"),
        ([0.03, 0.05, 0.04], [False, False, True], "about 4%"),
        ([0.11], [True], "about 11% (6% to 20%)"),
        ([0.01, 0.01, 0.58], [False] * 3, "about 20% (10% to 40%)"),
        ([0.01], [True], "not known"),
    ],
)
def test_misses_that_come_from_poor_photos_are_given_with_a_range(rates, flawed, said):
    assert forecast(rates, flawed) == said
