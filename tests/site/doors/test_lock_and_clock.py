"""What `open`, `sync`, History and the page say of a door's lock, keys and clock."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone

import pytest

import doorsight as api
from doorsight.edge import events
from doorsight.edge.bus import reports
from doorsight.edge.journal import writer
from doorsight.edge.remote import service
from tests.support.bus import wait_for
from tests.support.page import Operator
from tests.support.photographs import doorsight

DAY = 86400


def visits(site):
    return [entry for entry in api.history(site, door="front") if entry.event]


def lock_of(doors):
    return doors.sync().doors[0].lock


def test_a_door_whose_relay_is_dead_is_not_fine_even_after_a_restart(site, only_front, doors, monkeypatch):
    only_front.config.write_text(only_front.config.read_text() + 'command = ["true"]')
    with only_front.running():
        assert "BUT its relay has not reported" in doorsight("sync").stdout
        with only_front.relay():
            wait_for(lambda: lock_of(doors) == "ok")
            assert doorsight("sync").exit_code == 0
    monkeypatch.setattr(reports, "RELAY_SILENCE", 0)
    with only_front.running():
        result = doorsight("sync")
        assert result.exit_code == 1 and "its lock is not working" in result.stderr and "start it" in result.stdout
        page = Operator(site / "door.bundle").get("doors").text
        assert "Up to date" not in page and "Its lock is not working" in page
        assert doorsight("suspend", "Bo").exit_code == 0  # the ban itself has arrived


def test_a_relay_that_is_stopped_says_so(only_front, doors):
    with only_front.running():
        with only_front.relay() as relay:
            wait_for(lambda: lock_of(doors) == "ok")
            relay.stop()
        wait_for(lambda: "It has stopped" in str(doors.sync()))
        assert lock_of(doors) == "failed"


def test_with_no_relay_an_opening_needs_a_subscriber_and_history_misses_none(site, only_front, doors):
    only_front.journal("Ada")
    with only_front.running():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("doorsight.site.doors.by_hand.TAKER_PATIENCE", 0.1)
            result = doorsight("open", "front")
        assert result.exit_code == 1 and "no relay or bridge took the request" in result.stderr
        with (
            api.Subscriber(f"front={only_front.endpoint}", keys=site / "keys/mqtt.client") as bridge,
            ThreadPoolExecutor(1) as thread,
        ):
            assert bridge.receive(30)
            thread.submit(lambda: bridge.age(next(bridge.events())))
            assert "passed the request on to mqtt" in doorsight("open", "front").stdout
        assert "BUT" not in doorsight("sync").stdout
    assert [entry.text for entry in visits(site)] == ["recognized", "opening by hand", "opening by hand"]


def test_sync_fails_while_a_door_admits_a_revoked_key(site, only_front):
    api.set_up_keys(site / "keys", revoke=["listen"])
    with only_front.running():
        result = doorsight("sync")
    assert result.exit_code == 1 and "revoked listen.client: run set_up_door.sh" in result.stdout
    only_front.install(site)
    with only_front.running():
        assert doorsight("sync").exit_code == 0


@contextmanager
def door_clock(behind):
    """Sets the wall clock back in the door's modules alone."""

    class Datetime(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) - timedelta(seconds=behind)

    class Time:
        monotonic = time.monotonic

        @staticmethod
        def time():
            return time.time() - behind

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "datetime", Datetime)
        patch.setattr(service, "datetime", Datetime)
        patch.setattr(writer, "time", Time)
        yield


def assert_just_now(entries, words):
    assert len(entries) == len(words)
    for entry, word in zip(entries, words, strict=True):
        assert abs(entry.time - datetime.now(timezone.utc)) < timedelta(seconds=100) and word in entry.text


@pytest.mark.parametrize("behind", [180, 400 * DAY])
def test_visits_at_a_door_whose_clock_is_behind_get_their_real_time(site, only_front, doors, camera, behind):
    with door_clock(behind):
        only_front.journal("Ada")
        with only_front.running(camera):
            wait_for(lambda: only_front.events)
            assert doors.sync().ok
    assert_just_now(visits(site)[:2], ["a guess", "corrected"])


def test_a_clock_that_was_set_before_the_sync_loses_no_visit(site, only_front, doors):
    with door_clock(400 * DAY):
        only_front.journal("Ada")
    with only_front.running():
        assert doors.sync().ok
    (visit,) = visits(site)
    assert "a guess" in visit.text and datetime.now(timezone.utc) - visit.time < timedelta(days=2)
