import json
import os
import random
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import zmq

from doorsight.edge.bus import server
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.bus.server import JOINING_TIME
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Status, to_json
from doorsight.edge.journal.reader import read_journal
from tests.support.bus import ANY_PORT, PATIENCE, Door, beat, decision, door_process, joined, plain, take, wait_for
from tests.support.disks import full_disk


def test_a_plain_socket_that_connected_first_misses_nothing_of_a_short_run(endpoint, monkeypatch):
    monkeypatch.setattr(server, "JOINING_TIME", 1)  # room for a loaded machine
    with plain(zmq.SUB) as early:
        early.connect(endpoint)
        time.sleep(0.05)  # its first attempt fails
        with Publisher(endpoint) as publisher:
            publisher.publish(decision(), "3f2a9c1e")
        topic, body = early.recv_multipart()
    assert (topic, json.loads(body)["person"]) == (b"front/recognized", "Ada")


def test_the_wait_for_slow_joiners_outlasts_their_retries():
    with plain(zmq.SUB) as default:
        assert 2 * default.reconnect_ivl / 1000 < JOINING_TIME  # libzmq adds up to as much again, at random


def test_a_door_takes_no_neighboring_port_and_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def three_in_a_row():
        with ExitStack() as stack:
            first = stack.enter_context(Publisher(ANY_PORT))
            port = int(first.endpoint.rpartition(":")[2])
            try:
                return [stack.enter_context(Publisher(f"tcp://127.0.0.1:{port + step}")) for step in (1, -1)]
            except DoorsightError:  # another program has it
                return None

    assert wait_for(three_in_a_row)
    assert list(tmp_path.iterdir()) == []


def test_a_busy_port_gets_a_sentence_and_leaves_the_state_free(tmp_path):
    with Publisher(ANY_PORT) as first, pytest.raises(DoorsightError, match=r"is in use.*--bind"):
        Publisher(first.endpoint, state=tmp_path)
    Publisher(ANY_PORT, state=tmp_path).close()


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "127.0.0.1.example", "192.0.2.1"])
def test_binding_beyond_loopback_needs_keys(host):
    with pytest.raises(DoorsightError, match="doorsight keys"):
        Publisher(f"tcp://{host}:*")


@pytest.mark.parametrize("text", ["5556", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "udp://127.0.0.1:1", "ipc://@a"])
def test_a_misspelt_endpoint_gets_a_sentence(text):
    with pytest.raises(DoorsightError, match="not an endpoint"):
        Publisher(text)


def test_an_ipc_path_is_private_and_cannot_be_taken_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Door("ipc://run/door") as door:
        assert [path for path in (tmp_path / "run").iterdir() if path.stat().st_mode & 0o077] == []
        with pytest.raises(DoorsightError, match="is in use"):
            Publisher("ipc://run/door")
        door.see()
        with Subscriber("ipc://run/door", since=0) as subscriber:
            assert take(subscriber, 1)[0].person == "Ada"


def test_unsafe_ipc_paths_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("keep me")
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    for path, sentence in [("notes", "not a socket"), ("open/door", "Anyone could"), ("x" * 100, "too long")]:
        with pytest.raises(DoorsightError, match=sentence):
            Publisher(f"ipc://{path}")
    assert (tmp_path / "notes").read_text() == "keep me"


def test_status_goes_out_when_due_or_changed_and_only_from_the_loop(monkeypatch):
    with Publisher(ANY_PORT) as publisher:
        now = time.monotonic()
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: now)
            assert beat(publisher).seq == 0
            publisher.publish(decision(), "3f2a9c1e")
            assert publisher.status(camera="ok", fps=12, bundle="3f2a9c1e") is None
            assert publisher.status(camera="lost", fps=0, bundle="3f2a9c1e").seq == 1
            assert beat(publisher)
            now += 2.1
            assert beat(publisher)


def test_a_stalled_subscriber_holds_up_neither_publishing_nor_closing():
    with plain(zmq.SUB, rcvhwm=1, rcvbuf=1024) as stalled, Door() as door:
        stalled.connect(door.endpoint)
        stalled.recv_multipart()
        assert [door.see("x" * 10_000).seq for _ in range(1500)][-1] == 1500


def test_junk_and_oversized_requests_harm_nobody_else(caplog):
    with Door() as door:
        door.see()
        with plain(zmq.REQ) as asker:
            asker.connect(door.catchup)
            for junk in (b"", b"\xff", b"[" * 4000, b'{"ask":"replay","since":-1}', b'{"ask":"age","seq":1e99}'):
                asker.send(junk)
                assert "not a valid request" in asker.recv_json()["error"]
        for kind, address in ((zmq.DEALER, door.catchup), (zmq.XSUB, door.endpoint)):
            with plain(kind) as rude, rude.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
                rude.connect(address)
                rude.send_multipart([b"a", b"", b"b", b"c"])
                assert wait_for(lambda rude=rude, monitor=monitor: rude.send(b"x" * 100_000) or monitor.poll(100))
            with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as raw:
                raw.sendall(random.Random(0).randbytes(3000))
        with Subscriber(door.endpoint, since=0) as subscriber:
            assert take(subscriber, 1)[0].seq == 1
    assert "Ignored a request" in caplog.text


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit another process's files")
def test_on_a_full_disk_nothing_is_published_and_nothing_is_lost(endpoint, tmp_path):
    with door_process(endpoint, tmp_path) as door, Subscriber(endpoint) as subscriber:
        joined(subscriber)
        limits = resource.prlimit(door.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(door.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        door.tell("Ada")
        door.expect("withheld")
        status = wait_for(lambda: (message := subscriber.receive(0.1)) and message.problems and message)
        assert status.seq == 0
        assert "free space" in status.problems[0]

        resource.prlimit(door.process.pid, resource.RLIMIT_FSIZE, limits)
        door.tell("Bo")
        ada, bo = take(subscriber, 2)
        assert (ada.person, ada.caught_up, bo.person, bo.caught_up) == ("Ada", True, "Bo", False)
        wait_for(lambda: not take(subscriber, 1, Status)[0].problems)


def test_decisions_that_never_reach_the_disk_are_counted(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("doorsight.edge.journal.backlog.MAX_WAITING", 2)
    feed = Publisher(ANY_PORT, state=tmp_path)
    with full_disk(), feed:
        assert [feed.publish(decision(), "b") for _ in range(3)] == [None] * 3
        assert "1 decisions were lost" in beat(feed).problems[-1]
    assert "2 decisions were lost" in caplog.text
    with Door(state=tmp_path) as door:
        assert "3 decisions were lost" in door.status.problems[0]
        assert door.see().seq == 4
    with Door(state=tmp_path) as door:
        assert door.status.problems == ()


def test_a_journal_damaged_in_use_is_replaced_and_the_decision_still_goes_out(tmp_path):
    with Door(state=tmp_path) as door, Subscriber(door.endpoint) as subscriber:
        joined(subscriber)
        first = door.see()
        with door.turn:
            for path in tmp_path.glob("journal.sqlite*"):
                with path.open("r+b") as file:
                    file.write(b"junk" * (path.stat().st_size // 4))
        second = door.see("Bo")
        assert second.journal != first.journal
        assert [found.person for found in take(subscriber, 2)] == ["Ada", "Bo"]
        assert "was damaged" in door.publisher.problems[0]
    assert [found.person for found in read_journal(tmp_path)] == ["Bo"]


def test_through_kills_a_subscriber_gets_exactly_the_journal(endpoint, tmp_path):
    rng, seen = random.Random(0), []
    with Subscriber(endpoint, since=0) as subscriber:
        for _ in range(3):
            with door_process(endpoint, tmp_path) as door:
                door.tell("busy")
                deadline = time.monotonic() + rng.uniform(0.1, 0.5)
                while time.monotonic() < deadline:
                    seen.append(subscriber.receive(0.01))
                door.stop(signal.SIGKILL)
        with door_process(endpoint, tmp_path) as door:
            door.tell("Last")
            while not any(getattr(message, "person", "") == "Last" for message in seen[-1:]):
                seen += take(subscriber, 1)
    events = [to_json(message) for message in seen if message and message.type != "status"]
    assert events == [to_json(found) for found in read_journal(tmp_path)]
    assert len(events) > 5


AS_NOBODY = """
import os, sys, zmq
os.setuid(65534)
for kind, endpoint in ((zmq.SUB, sys.argv[1]), (zmq.DEALER, sys.argv[2])):
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger = 0
        events = socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH)
        socket.connect(endpoint)
        print(zmq.Event(int.from_bytes(events.recv_multipart()[0][:2], sys.byteorder)).name)
        socket.disable_monitor()
        events.close()
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root on Linux can act as another user")
def test_a_door_without_keys_serves_no_other_user_of_the_machine():
    with Door() as door:
        command = [sys.executable, "-c", AS_NOBODY, door.endpoint, door.catchup]
        heard = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True).stdout
        assert heard.split() == ["HANDSHAKE_FAILED_AUTH"] * 2
        with Subscriber(door.endpoint) as own:
            assert take(own, 1, Status)
