import signal
import time

import pytest

import doorsight as api
from doorsight.edge.remote import opening
from tests.support.bus import wait_for
from tests.support.doors import WiredLock
from tests.support.photographs import doorsight


@pytest.fixture(autouse=True)
def patient_tickets(monkeypatch):
    monkeypatch.setattr(opening, "TICKET_SECONDS", 10)


def verdicts(board):
    return [(event.type, event.reason) for event in board.events if event.person]


def test_a_lockdown_denies_every_member_also_after_a_restart_until_it_is_ended(site, only_front, camera):
    with only_front.running():
        result = doorsight("lockdown")
    assert result.exit_code == 0 and "LOCKDOWN" in result.stdout
    with only_front.running(camera):
        wait_for(lambda: len(verdicts(only_front)) >= 2)
        assert set(verdicts(only_front)) == {("denied", "lockdown")}
        assert doorsight("lockdown", "--end").exit_code == 0
        wait_for(lambda: ("recognized", None) in verdicts(only_front))


def test_a_lockdown_that_misses_a_door_fails_and_arrives_at_the_next_sync(site, front, back):
    doors = api.Doors(site, timeout=3)
    with front.running():
        doors.lockdown()
        result = doors.sync()
    assert not result.ok and "back" in result.failure
    assert {report.name: report.lockdown for report in doors.known()} == {"front": True, "back": False}
    with front.running(), back.running():
        assert api.Doors(site, timeout=30).sync().ok
    assert front.admitted() == back.admitted() == set()


def test_one_door_is_locked_down_or_let_off_alone(site, front, back, doors):
    with front.running(), back.running():
        doors.lockdown(["back"])
        doors.sync()
        assert (len(front.admitted()), len(back.admitted())) == (3, 0)
        doors.lockdown()
        doors.lockdown(["back"], end=True)
        doors.sync()
        assert (len(front.admitted()), len(back.admitted())) == (0, 3)
    assert doors.locked_down() == ["front"]


def test_a_hold_outlasts_its_lease_and_ends_on_time_on_request_and_on_a_lockdown(site, only_front, doors):
    wired = WiredLock(only_front)
    with only_front.running(), wired.running(doors) as lock:
        began = time.monotonic()
        assert "held open until" in doorsight("open", "front", "--for", "4s").stdout
        wait_for(lambda: not lock.is_open)
        assert time.monotonic() - began > 3.5

        doors.open("front", hold_for=3600)
        assert lock.is_open and doors.sync().doors[0].held_until
        assert doorsight("open", "front", "--end").exit_code == 0
        assert not lock.is_open and not doors.sync().doors[0].held_until

        doors.open("front", hold_for=3600)
        assert doorsight("lockdown").exit_code == 0
        wait_for(lambda: not lock.is_open)
        with pytest.raises(api.DoorsightError, match="in lockdown"):
            doors.open("front", hold_for=60)
        assert lock.moves.count("open") == 3
        assert doors.open("front").opened


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_held_door_locks_when_its_process_dies_or_freezes_and_stays_locked(site, only_front, doors, fate):
    wired = WiredLock(only_front)
    with only_front.daemon() as door, wired.running(doors) as lock:
        doors.open("front", hold_for=3600)
        assert lock.is_open
        door.process.send_signal(fate)
        wait_for(lambda: not lock.is_open)
        if fate == signal.SIGSTOP:
            door.process.send_signal(signal.SIGCONT)
            wait_for(lambda: not doors.sync().doors[0].held_until)
        assert lock.moves.count("open") == 1 and not lock.is_open


def test_a_hold_that_nothing_could_end_is_refused(site, only_front, doors):
    with only_front.running():
        with pytest.raises(api.DoorsightError, match="Only a relay can hold"):
            doors.open("front", hold_for=60)
        with only_front.relay():
            wait_for(lambda: doors.sync().doors[0].relays)
            with pytest.raises(api.DoorsightError, match="no lock_command"):
                doors.open("front", hold_for=60)
    assert not only_front.times_opened


def test_a_time_that_is_unclear_or_too_long_holds_nothing(site, only_front):
    with only_front.running():
        for typed in ("2", "25h", "0s", "-1h", "soon"):
            assert doorsight("open", "front", f"--for={typed}").exit_code
    assert not only_front.events
