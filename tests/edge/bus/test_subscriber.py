import json
import logging
import os
import shutil
import signal
import threading
import time
from contextlib import closing

import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

from doorsight.edge.bus import connection, publisher, server
from doorsight.edge.bus.protocol import PAGE, Position, Reply
from doorsight.edge.bus.sequencer import Sequencer
from doorsight.edge.bus.server import JOINING_TIME
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event, Status, to_frames, to_json
from doorsight.edge.journal import writer
from doorsight.edge.journal.mark import JournalMark
from doorsight.edge.journal.reader import back_up_journal, erase_person
from tests.support.bus import ANY_PORT, Door, door_process, doorsight, event, joined, plain, take, wait_for


def status(seq, **fields):
    return Status(door="front", seq=seq, time="", camera="ok", fps=0, bundle="", journal="j", **fields)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.booleans()), max_size=30), st.integers(1, 4))
def test_any_losses_repeats_and_erasures_come_out_in_order_once(fates, page):
    order, out = Sequencer(since=0), []
    kept = [event(seq) for seq, (_, erased, _) in enumerate(fates, 1) if not erased]

    def fetch():
        hole = order.missing
        found = [one for one in kept if hole.since < one.seq <= hole.until][:page]
        return order.fill(Reply(journal="j", events=found, until=found[-1].seq if len(found) == page else hole.until))

    for seq, (copies, _, answered) in enumerate(fates, 1):
        for _ in range(copies):
            out += order.take(event(seq))
        if answered and order.missing:
            out += fetch()
    out += order.take(status(len(fates)))
    while order.missing:
        out += fetch()
    expected = [seq for seq, (copies, erased, _) in enumerate(fates, 1) if copies or not erased]
    assert [message.seq for message in out if isinstance(message, Event)] == expected


def test_since_replays_many_pages_and_then_follows():
    with Door() as door:
        old = [door.see(f"P{number}") for number in range(2 * PAGE + 50)]
        with Subscriber(door.endpoint) as first:  # once it hears, nothing is still on its way out
            wait_for(lambda: take(first, 1, Status)[0].seq == len(old))
        with Subscriber(door.endpoint, since=10) as subscriber:
            joined(subscriber)
            new = door.see()
            events = take(subscriber, len(old) - 9)
            assert list(map(to_json, events)) == list(map(to_json, [*old[10:], new]))
            assert [found.caught_up for found in events[-2:]] == [True, False]
            assert subscriber.age(events[-2]) is None


def test_a_stalled_subscriber_catches_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writer, "MEMORY_EVENTS", 5000)
    with Door("ipc://door") as door, Subscriber(door.endpoint) as subscriber:
        joined(subscriber)
        for _ in range(4000):
            door.see("x" * 500)
        events = take(subscriber, 4000)
    assert [found.seq for found in events] == list(range(1, 4001))
    assert any(found.caught_up for found in events)


def test_erased_events_are_stepped_over(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with Door(state=tmp_path) as door:
        for person in ("Bo", "Ada", "Bo"):
            door.see(person)
    erase_person(tmp_path, ["Bo"])
    with Door(state=tmp_path) as door, Subscriber(door.endpoint, since=0) as subscriber:
        assert take(subscriber, 1)[0].seq == 2
        door.see()
        assert take(subscriber, 1)[0].seq == 4
    assert "2 events of front have expired or were erased" in caplog.text


def test_a_new_journal_is_followed_from_its_start(endpoint):
    with Subscriber(endpoint, since=0) as subscriber:
        for people in (["Ada", "Bo"], ["Cy"]):
            with Door(endpoint) as door:
                for person in people:
                    door.see(person)
                assert [found.person for found in take(subscriber, len(people))] == people


@pytest.mark.parametrize(
    ("is_noticed", "later"),
    [(True, ["Cy", "Di"]), (False, ["Cy"]), (False, ["Cy", "Di"]), (False, ["Cy", "Di", "Ed"])],
    ids=["files", "the whole disk, fewer", "the whole disk, as many", "the whole disk, more"],
)
def test_a_journal_restored_from_a_backup_does_not_swallow_new_events(
    endpoint, tmp_path, monkeypatch, later, is_noticed
):
    if not is_noticed:
        monkeypatch.setattr(JournalMark, "agrees", lambda *_: True)
    with Subscriber(endpoint, since=0) as subscriber:
        with Door(endpoint, state=tmp_path / "state") as door:
            door.see("Backed up")
            back_up_journal(tmp_path / "state", tmp_path / "backup")
            old = [door.see("Ada"), door.see("Bo")]
            take(subscriber, 3)
        shutil.copy(tmp_path / "backup", tmp_path / "state/journal.sqlite")
        with closing(writer.Journal(tmp_path / "state", 30)) as journal:  # while the subscriber hears nothing
            new = [journal.append(event(person=person)) for person in later]
        monkeypatch.setattr(server, "JOINING_TIME", JOINING_TIME)  # The door's first status has to come first.
        with Door(endpoint, state=tmp_path / "state") as door:
            door.see("Last")
            assert [found.person for found in take(subscriber, len(later) + 1)] == [*later, "Last"]
    assert (new[0].seq, new[0].journal != old[0].journal) == (old[0].seq, is_noticed)


def test_an_event_that_comes_before_the_status_of_a_plain_restart_is_no_sign_of_a_restore():
    order = Sequencer(since=None)
    order.take(status(4, runs=(("a", 0),)))
    assert order.take(event(5)) == [event(5)]
    order.take(status(5, runs=(("a", 0), ("b", 4))))
    assert not order.missing


@pytest.mark.parametrize("seq", [2, 3, 4])
def test_a_restore_is_noticed_though_no_status_came_since_the_backup(seq):
    order = Sequencer(since=None)
    for message in (status(1, runs=(("a", 0),)), event(2), event(3)):
        order.take(message)
    order.take(status(seq, runs=(("a", 0), ("b", 1), ("c", seq))))
    assert (order.missing.since, order.missing.until) == (1, seq)


def test_an_event_of_a_new_history_that_comes_before_its_status_stays_live():
    order = Sequencer(since=None)
    order.take(status(5, runs=(("a", 0),)))
    assert order.take(early := event(4)) == []
    assert order.take(status(4, runs=(("a", 0), ("b", 3))))[1:] == [early] and not order.missing


@pytest.mark.parametrize(
    ("journal", "runs", "seq"),
    [
        ("j", [("a", 0), ("b", 4), ("c", 12)], 9),
        ("k", [("a", 0), ("b", 4), ("c", 6)], 6),
        ("k", [("a", 0), ("c", 2)], 2),
        ("k", [("c", 0)], 0),
        ("j", [("y", 50), ("z", 60)], 9),
    ],
)
def test_a_position_falls_back_to_where_two_histories_part(journal, runs, seq):
    assert Position("j", 9, (("a", 0), ("b", 4))).within(journal, tuple(runs)) == Position(journal, seq, tuple(runs))


def test_many_doors_are_followed_and_a_dead_one_holds_up_none(endpoint):
    with (
        Door(door="door1") as one,
        Door(door="door10") as ten,
        Subscriber([endpoint, one.endpoint, ten.endpoint], since=0) as subscriber,
    ):
        one.see("Ada")
        ten.see("Bo")
        assert {(found.door, found.person) for found in take(subscriber, 2)} == {("door1", "Ada"), ("door10", "Bo")}


def test_a_named_door_is_compared_exactly(caplog):
    with Door(door="door10") as door, Subscriber(f"door1={door.endpoint}") as subscriber:
        wait_for(lambda: subscriber.receive(0.05) or "speaks for the door 'door10'" in caplog.text)
        assert subscriber.receive(0) is None
    assert "speaks for" in caplog.text


def test_after_junk_and_an_oversized_frame_the_feed_comes_back(monkeypatch, caplog):
    monkeypatch.setattr(connection, "SILENCE", 1.0)
    with plain(zmq.XPUB) as feed:
        feed.bind(ANY_PORT)
        with Subscriber(feed.last_endpoint.decode()) as subscriber:

            def after_sending(frames):
                feed.send_multipart(frames)
                return subscriber.receive(0.05)

            assert wait_for(lambda: after_sending([b"front/recognized", b"junk"]) or "Ignored" in caplog.text) is True
            assert after_sending([b"front/recognized", b"x" * 1_000_000]) is None
            assert wait_for(lambda: after_sending(to_frames(event()))) == event()
    assert "No word from" in caplog.text


def test_a_catchup_socket_out_of_reach_is_reported_and_live_events_go_on(monkeypatch, caplog):
    monkeypatch.setattr(connection, "REPLY_TIME", 0.1)
    with plain(zmq.XPUB) as feed, plain(zmq.ROUTER) as deaf:
        feed.bind(ANY_PORT)
        port = deaf.bind_to_random_port("tcp://127.0.0.1")
        with Subscriber(feed.last_endpoint.decode(), since=0) as subscriber:

            def next_event():
                feed.send_multipart(to_frames(event(5)))
                feed.send_multipart(to_frames(status(5, catchup_port=port)))
                return next((m for m in iter(lambda: subscriber.receive(0.03), None) if isinstance(m, Event)), None)

            wait_for(lambda: feed.recv() == b"\x01")
            assert wait_for(next_event).seq == 5
    assert "Missed 4 events" in caplog.text
    assert "firewall" in caplog.text


def test_age_counts_from_the_frame_and_ignores_the_wall_clock(monkeypatch):
    with Door() as door, Subscriber(door.endpoint) as subscriber:
        joined(subscriber)
        monkeypatch.setattr(publisher, "timestamp", lambda: "1970-01-01T00:00:00.000Z")
        door.see(seen_at=time.monotonic() - 500)
        door.see()
        slow, prompt = take(subscriber, 2)
        assert subscriber.age(prompt, 30) < 500 <= subscriber.age(slow, 30)


def test_age_includes_the_time_a_frozen_door_took_to_answer(endpoint, tmp_path):
    with door_process(endpoint, tmp_path) as door, Subscriber(endpoint) as subscriber:
        joined(subscriber)
        door.tell("Ada")
        (seen,) = take(subscriber, 1)
        door.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, door.process.pid, os.WSTOPPED | os.WNOWAIT)
        threading.Timer(0.5, door.process.send_signal, [signal.SIGCONT]).start()
        assert subscriber.age(seen, 30) >= 0.5


def test_a_door_that_started_again_vouches_for_no_earlier_event(endpoint, tmp_path):
    with Subscriber(endpoint) as subscriber:
        with Door(endpoint, state=tmp_path) as door:
            joined(subscriber)
            door.see()
            (seen,) = take(subscriber, 1)
        assert subscriber.age(seen, 0.1) is None
        with Door(endpoint, state=tmp_path) as door:
            wait_for(lambda: take(subscriber, 1, Status)[0].catchup_port == door.status.catchup_port)
            assert subscriber.age(seen, 30) is None


@pytest.mark.parametrize("address", ["tcp://*:5556", "front", []])
def test_a_wrong_address_gets_a_sentence(address):
    with pytest.raises(DoorsightError, match=r"endpoint|address to bind"):
        Subscriber(address)


def test_listen_prints_for_programs_and_for_people():
    with Door(door="Tür 1") as door:
        sent = door.see("Zoë")
        with (
            doorsight("listen", door.endpoint, "--since", "0", "--json") as for_programs,
            doorsight("listen", door.endpoint, "--since", "0") as for_people,
        ):
            assert json.loads(for_programs.expect("recognized")) == json.loads(to_json(sent))
            assert "Tür 1  recognized  Zoë (score 0.71, live, seq 1" in for_people.expect("recognized")
            assert (for_programs.stop(signal.SIGINT), for_people.stop(signal.SIGTERM)) == (0, 0)
