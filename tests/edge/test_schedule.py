import os
import time
import zoneinfo
from datetime import date, datetime, timezone

import pytest

from doorsight.edge import schedule
from doorsight.edge.schedule import Schedule, WallClock, time_zone


def at(day, hours_and_minutes):
    monday = 4
    offset = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].index(day)
    return datetime.fromisoformat(f"2027-01-{monday + offset:02}T{hours_and_minutes}")


@pytest.mark.parametrize(
    ("hours", "inside", "outside"),
    [
        ("Mon-Fri 08:00-18:00", ["mon 08:00", "fri 17:59"], ["mon 07:59", "fri 18:00", "sat 12:00"]),
        ("Sun 22:00-06:00", ["sun 22:00", "mon 05:59"], ["sun 05:00", "mon 06:00", "mon 23:00"]),
        ("Fri-Mon", ["fri 00:00", "sun 12:00", "mon 23:59"], ["tue 00:00", "thu 23:59"]),
        (" monday, WED  9:30 \N{EN DASH} 24:00", ["mon 09:30", "wed 23:59"], ["tue 10:00", "thu 00:00"]),
        ("07:00-08:00", ["tue 07:30", "sun 07:30"], ["tue 08:30"]),
        ("Sat 00:00-24:00", ["sat 00:00", "sat 23:59"], ["sun 00:00"]),
    ],
)
def test_weekly_hours(hours, inside, outside):
    objection = Schedule((hours,)).objection
    assert {objection(at(*moment.split())) for moment in inside} == {None}
    assert {objection(at(*moment.split())) for moment in outside} == {"outside the allowed hours"}


@pytest.mark.parametrize("hours", ["", "Mo-Fr", "Mon 8-18", "Mon 08:00-08:00", "08:00-24:30", "24:00-01:00", "Mon,"])
def test_hours_that_are_unclear_are_refused(hours):
    with pytest.raises(ValueError, match="not a span of hours"):
        Schedule((hours,))


@pytest.mark.parametrize(
    "hours",
    [
        "Mon-Fri 9:00-5:00",
        "09:00-05:00",
        "12:30-1:30",
        "13:00-5:00",
        "Sat 1:00-5:00",
        "Mon-Fri|08:00-18:00",
        "08:00-18:00|Mon-Fri",
        "Mon-Fri 08:00-12:00|13:00-18:00",
        "Mon|Wed 08:00-18:00",
    ],
)
def test_hours_that_would_open_at_night_by_a_misreading_are_refused(hours):
    with pytest.raises(ValueError, match=r'ambiguous.* like "'):
        Schedule(tuple(hours.split("|")))


@pytest.mark.parametrize(
    "hours",
    ["9:00-12:00", "22:00-6:00", "08:00-00:00", "01:00-05:00", "6:00-14:00", "Mon-Fri 08:00-18:00|Sat", "Sat|Sun"],
)
def test_hours_with_one_reading_are_taken(hours):
    assert Schedule(tuple(hours.split("|"))).needs_clock


def test_the_first_and_the_last_day_are_included():
    stay = Schedule(first_day=date(2027, 1, 5), last_day=date(2027, 1, 6))
    said = [stay.objection(at(*moment.split())) for moment in ("mon 23:59", "tue 00:00", "wed 23:59", "thu 00:00")]
    assert said == ["access starts on 2027-01-05", None, None, "access ended on 2027-01-06"]
    assert "not synchronized" in stay.objection(None) and Schedule().objection(None) is None
    with pytest.raises(ValueError, match="before it starts"):
        Schedule(first_day=stay.last_day, last_day=stay.first_day)


@pytest.fixture
def mark(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "SYNC_MARK", tmp_path / "synchronized")
    return schedule.SYNC_MARK


def test_the_clock_is_believed_from_a_sync_until_it_jumps(mark, monkeypatch):
    wall = WallClock(trusted=False)
    assert wall.now(None) is None
    mark.touch()
    assert wall.now(None)

    last_year = time.time() - 365 * 86400
    monkeypatch.setattr(time, "time", lambda: last_year)
    assert wall.now(None) is None
    assert WallClock(trusted=False).now(None) is None  # nor does a restart help

    os.utime(mark, (last_year, last_year))
    assert wall.now(timezone.utc).timestamp() == pytest.approx(last_year)


def test_a_trusted_clock_needs_no_sync_but_must_not_jump(mark, monkeypatch):
    wall = WallClock(trusted=True)
    assert wall.now(None)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert wall.now(None) is None


def test_hours_follow_the_time_zone_and_its_summer_time(mark, monkeypatch):
    zone = time_zone("Europe/Berlin")
    for month, hour in ((1, 8), (7, 9)):
        monkeypatch.setattr(time, "time", datetime(2027, month, 1, 7, tzinfo=timezone.utc).timestamp)
        assert WallClock(trusted=True).now(zone).hour == hour
    with pytest.raises(ValueError, match="not a time zone"):
        time_zone("Berlin")


@pytest.mark.parametrize("name", ["Europe/Kiev", "Asia/Calcutta"])
def test_an_older_name_of_a_zone_works_on_a_system_that_lacks_it(name):
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        assert str(time_zone(name)) == name
    finally:
        zoneinfo.reset_tzpath()
