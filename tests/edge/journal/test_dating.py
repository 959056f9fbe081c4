import pytest

from doorsight.edge.journal.dating import Timing, date_event

DAY = 86400
NOW = 20_000 * DAY


@pytest.mark.parametrize(
    ("stated", "timing", "offset", "expected"),
    [
        pytest.param(-70, Timing(1, 60), 0, (-70, "stated"), id="a clock that is nearly right"),
        pytest.param(-21 * DAY, Timing(1, 60), 0, (-60, "corrected"), id="set since, in the same run"),
        pytest.param(
            -22 * DAY,
            Timing(1, DAY, NOW - 22 * DAY, True),
            -21 * DAY,
            (-22 * DAY, "stated"),
            id="right until a long power cut",
        ),
        pytest.param(-22 * DAY, Timing(1, DAY, NOW - DAY, True), 0, (-DAY, "corrected"), id="set in an earlier run"),
        pytest.param(-DAY, Timing(1, DAY, NOW - DAY), 0, (-DAY, "stated"), id="right with no time server"),
        pytest.param(-9 * DAY, Timing(1, DAY, NOW - 9 * DAY), 0, (-9 * DAY, "guessed"), id="off for days, or set"),
        pytest.param(-400 * DAY, None, -399 * DAY, (-DAY, "guessed"), id="a door of 0.2.0"),
    ],
)
def test_the_time_of_an_event(stated, timing, offset, expected):
    time, certainty = date_event(NOW + stated, timing, offset=offset, now=NOW, oldest=NOW - 365 * DAY)
    assert (time - NOW, certainty) == expected
