import os
import time
import unicodedata
from datetime import date, datetime, timezone

import pytest

from doorsight.edge.relay import clock
from doorsight.edge.relay.clock import WallClock
from doorsight.edge.relay.rules import Rule, refusal
from doorsight.edge.relay.settings import RelaySettings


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
    rules = [Rule(("Ada",), hours=(hours,))]
    assert {refusal(rules, "Ada", "front", at(*moment.split())) for moment in inside} == {None}
    assert {refusal(rules, "Ada", "front", at(*moment.split())) for moment in outside} == {"outside the allowed hours"}


@pytest.mark.parametrize("hours", ["", "Mo-Fr", "Mon 8-18", "Mon 08:00-08:00", "08:00-24:30", "24:00-01:00", "Mon,"])
def test_hours_that_are_unclear_are_refused(hours):
    with pytest.raises(ValueError, match="not a span of hours"):
        Rule(("Ada",), hours=(hours,))


def test_people_doors_and_end_dates():
    rules = [
        Rule((unicodedata.normalize("NFD", "Zoë"),), doors=("front",)),
        Rule(("Guest",), until=date(2027, 1, 4)),
        Rule(everyone=True, doors=("gate",)),
    ]
    assert refusal(rules, "Zoë", "front", None) is None
    assert refusal(rules, "Zoë", "front2", None) == "not allowed at this door"
    assert refusal(rules, "Anyone", "gate", None) is None
    assert refusal(rules, "Guest", "front", at("mon", "23:59")) is None
    assert "access ended on 2027-01-04" in refusal(rules, "Guest", "front", at("tue", "00:00"))
    assert "not synchronized" in refusal(rules, "Guest", "front", None)
    assert refusal(rules[:2], "Zo", "front", None) == "no rule names this person"


@pytest.mark.parametrize("rule", [Rule(), Rule(("*",)), Rule(("Ada",), doors=()), Rule(("Ada",), hours=())])
def test_what_is_empty_admits_nobody(rule):
    assert refusal([rule], "Ada", "front", at("mon", "12:00"))


@pytest.fixture
def mark(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "SYNC_MARK", tmp_path / "synchronized")
    return clock.SYNC_MARK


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
    zone = RelaySettings(timezone="Europe/Berlin").zone()
    for month, hour in ((1, 8), (7, 9)):
        monkeypatch.setattr(time, "time", datetime(2027, month, 1, 7, tzinfo=timezone.utc).timestamp)
        assert WallClock(trusted=True).now(zone).hour == hour
    with pytest.raises(ValueError, match="not a time zone"):
        RelaySettings(timezone="Berlin")
