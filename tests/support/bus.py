"""Doors without a camera, on real sockets. Run as a program, this file is such a door, told what to do on stdin."""

import contextlib
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import zmq

from doorsight.edge.bus import publisher, server
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.bus.settings import BusSettings
from doorsight.edge.events import Decision, Event, Status
from doorsight.edge.mqtt.pictures import AskPicture, PictureStore
from tests.support import programs

ANY_PORT = "tcp://127.0.0.1:*"
PATIENCE = 30

wait_for = partial(programs.wait_for, what="the condition held", patience=PATIENCE)


def decision(person="Ada", type="recognized", liveness="live"):
    return Decision(type, person, 0.71, liveness, 7, (212, 88, 61, 74))


def event(seq=1, person="Ada", **fields):
    usual = {"door": "front", "time": "2027-01-01T08:00:00.123Z", "type": "recognized", "liveness": "live"}
    usual |= {"score": 0.71, "track": 7, "box": (212, 88, 61, 74), "bundle": "3f2a9c1e", "journal": "j"}
    return Event(seq=seq, person=person, **usual | fields)


def beat(feed):
    return feed.status(camera="ok", fps=30, bundle="3f2a9c1e")


def take(subscriber, count, kind=Event):
    found = []

    def is_enough():
        while len(found) < count and (message := subscriber.receive(0.05)):
            if isinstance(message, kind):
                found.append(message)
        return len(found) == count

    wait_for(is_enough)
    return found


def joined(subscriber):
    take(subscriber, 1, Status)
    return subscriber


@contextlib.contextmanager
def plain(kind, **options):
    with zmq.Context() as context, context.socket(kind) as connection:
        for name, value in ({"linger": 0, "rcvtimeo": PATIENCE * 1000} | options).items():
            setattr(connection, name, value)
        if kind == zmq.SUB:
            connection.subscribe(b"")
        yield connection


class Door(contextlib.AbstractContextManager):
    """A publisher whose frame loop is a thread."""

    def __init__(self, bind=ANY_PORT, *, door=None, state=None, recording=False, **settings):
        self.publisher = Publisher(bind, door=door, state=state, settings=BusSettings(**settings), recording=recording)
        self.endpoint = self.publisher.endpoint
        self.status = beat(self.publisher)
        self.turn = threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self._thread.start()

    @property
    def catchup(self):
        return f"tcp://127.0.0.1:{self.status.catchup_port}"

    def see(self, *details, seen_at=None, **more):
        with self.turn:
            return self.publisher.publish(decision(*details, **more), "3f2a9c1e", seen_at=seen_at)

    def show_face(self):
        """Hand out pictures, and have one of the face that `see` decides on."""
        pictures = PictureStore()
        pictures.keep(decision().track, np.full((480, 640, 3), 128, np.uint8), decision().box)
        self.publisher.serve({AskPicture: pictures.answer})

    def _loop(self):
        while not self._stop.wait(0.01):
            with self.turn:
                beat(self.publisher)

    def __exit__(self, *exception):
        self._stop.set()
        self._thread.join()
        self.publisher.close()


class Program(contextlib.AbstractContextManager):
    """A Python process whose lines of output can be waited for."""

    def __init__(self, *arguments, **options):
        self.process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **options,
        )
        self.lines = []
        self._unread = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line)
            self._unread.put(line)
        self._unread.put(None)

    def expect(self, text):
        deadline = time.monotonic() + PATIENCE
        with contextlib.suppress(queue.Empty):
            while (line := self._unread.get(timeout=max(deadline - time.monotonic(), 0))) is not None:
                if text in line:
                    return line
        raise AssertionError(f"{text!r} is not in {''.join(self.lines)}")

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return code

    def __exit__(self, *exception):
        self.stop(signal.SIGKILL)
        self.process.stdin.close()
        self.process.stdout.close()


def doorsight(*arguments, **options):
    return Program("-m", "doorsight", *arguments, **options)


def door_process(bind, state):
    program = Program("-m", __name__, bind, state, cwd=Path(__file__).parents[2])
    program.expect("ready")
    return program


class Cable(contextlib.AbstractContextManager):
    """A TCP link to an endpoint, which holds everything back while `flowing` is clear."""

    def __init__(self, endpoint):
        self.flowing = threading.Event()
        self.flowing.set()
        self.carried = bytearray()
        self._target = ("127.0.0.1", int(endpoint.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._is_open = True
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self):
        other_end = {}
        while self._is_open:
            for end in select.select([self._listener, *other_end], [], [], 0.02)[0][:1]:
                self.flowing.wait()
                if end is self._listener:
                    near, far = end.accept()[0], socket.create_connection(self._target)
                    other_end |= {near: far, far: near}
                    continue
                with contextlib.suppress(ConnectionError):
                    if data := end.recv(65536):
                        self.carried += data
                        other_end[end].sendall(data)
                        continue
                for gone in (end, other_end[end]):
                    del other_end[gone]
                    gone.close()
        for end in (self._listener, *other_end):
            end.close()

    def __exit__(self, *exception):
        self._is_open = False
        self.flowing.set()
        self._thread.join()


if __name__ == "__main__":
    server.JOINING_TIME = 0
    publisher.STATUS_INTERVAL = 0.2
    with Publisher(sys.argv[1], state=Path(sys.argv[2])) as feed:
        print("ready", flush=True)
        is_busy = False
        while True:
            beat(feed)
            if is_busy:
                feed.publish(decision(), "3f2a9c1e")
            if select.select([sys.stdin], [], [], 0.002)[0]:
                if not (order := sys.stdin.readline().strip()):
                    break
                if not (is_busy := order == "busy"):
                    print("sent" if feed.publish(decision(order), "3f2a9c1e") else "withheld", flush=True)
