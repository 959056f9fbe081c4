"""The workstation's connection to one door. It blocks, so each door gets a thread of its own."""

import secrets
import socket as sockets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
import zmq

from doorsight.edge.bus.connection import client_socket, connect, decode_reply
from doorsight.edge.bus.keys import Keys, load_keys
from doorsight.edge.bus.protocol import MAX_MESSAGE_BYTES, Context, Endpoint, Reply, Request, Socket
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import MAX_REASON, Status, from_frames

MAX_ANSWER_BYTES = 8 << 20
FAILED = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_AUTH

# Seconds
TICK = 0.2
HEARTBEAT = 2.0  # finds a door that has lost its power or its network in the middle of a request
PATIENCE = 15.0  # with a door that is connected
LONG_PATIENCE = 900.0  # for new models, which a Jetson first has to compile

UPDATE_STEP = "firmware_scripts/set_up_door.sh NAME USER@HOST"

Answer = TypeVar("Answer", bound=msgspec.Struct)


class Unreachable(DoorsightError):
    """The door does not answer."""


class NeedsUpdate(DoorsightError):
    """The door runs a release that can't take this site's bundle."""


class Refused(DoorsightError):
    """The door has answered, and gives a reason."""


class _Rejected(DoorsightError):
    """The door and this client could not agree on keys."""


class _Failure(msgspec.Struct):
    error: str | None = None


class Link:
    """Connects at the first request, and again after a failure."""

    def __init__(
        self, door: str, endpoint: Endpoint, key_file: Path, timeout: float, stop: threading.Event | None = None
    ) -> None:
        self.door, self.endpoint = door, endpoint
        self._key_file, self._timeout, self._stop = key_file, timeout, stop or threading.Event()
        self._resources = ExitStack()
        self._requests: _Watched | None = None

    def ask(self, request: Request, kind: type[Answer], patience: float = PATIENCE) -> Answer:
        try:
            self._requests = self._requests or self._connect()
            self._requests.socket.send(msgspec.json.encode(request))
            body = self._requests.receive(time.monotonic() + patience)[-1]
        except BaseException:
            self.close()  # so that a late answer can't pass for another's
            raise
        try:
            if (error := msgspec.json.decode(body, type=_Failure).error) is not None:
                raise Refused(error[:MAX_REASON])
            return decode_reply(body) if kind is Reply else msgspec.json.decode(body, type=kind)  # type: ignore[return-value]
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            cause = str(error)[:200]
            raise DoorsightError(f"The door's answer makes no sense ({cause}): update doorsight on both.") from error

    def close(self) -> None:
        self._requests = None
        self._resources.close()

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _connect(self) -> "_Watched":
        keys, live = load_keys(self._key_file, "workstation"), _resolved(self.endpoint)
        if self.door not in keys.peers:
            raise DoorsightError(
                f"{self._key_file} does not list this door, and may be an older copy: put the latest keys back, "
                f"or give the door new ones with `{UPDATE_STEP}`."
            )
        try:
            status = self._status(live, keys)
        except _Rejected:
            raise self._why_rejected(live) from None
        _refuse_if_old(status)
        port = live.catchup(status.catchup_port)
        try:
            return self._resources.enter_context(self._connected(zmq.REQ, MAX_ANSWER_BYTES, port, keys))
        except (Unreachable, _Rejected):
            raise Unreachable(f"Its request port {port} does not answer: let it through the firewall.") from None

    def _status(self, live: Endpoint, keys: Keys | None) -> Status:
        """A door greets each new subscriber with one, and it names the request port."""
        with self._connected(zmq.SUB, MAX_MESSAGE_BYTES, live, keys) as feed:
            deadline = time.monotonic() + PATIENCE
            while True:
                with suppress(ValueError):
                    if isinstance(message := from_frames(feed.receive(deadline)), Status):
                        return message

    def _why_rejected(self, live: Endpoint) -> DoorsightError:
        """Listen as the site's subscribers do, to tell an old door from one with other keys."""
        for file in [*sorted(self._key_file.parent.glob("[!.]*.client"))[:4], None]:
            keys = load_keys(file, "client") if file else None
            if not keys or self.door in keys.peers:
                with suppress(_Rejected):
                    _refuse_if_old(self._status(live, keys))
                    problem = "does not list this workstation's key" if keys else "has no keys"
                    return DoorsightError(f"It {problem}: give it the latest key files with `{UPDATE_STEP}`.")
        return DoorsightError(
            f"What answers at {self.endpoint} is another door, or has other keys: check the address, "
            f"or give it the latest key files with `{UPDATE_STEP}`."
        )

    @contextmanager
    def _connected(self, kind: int, max_bytes: int, endpoint: Endpoint, keys: Keys | None) -> Iterator["_Watched"]:
        context: Context = zmq.Context.instance()
        with client_socket(context, kind, max_bytes, keys, self.door) as socket:
            socket.heartbeat_ivl, socket.heartbeat_timeout = int(HEARTBEAT * 1000), int(PATIENCE * 1000)
            if kind == zmq.SUB:
                socket.subscribe(b"")
            events = FAILED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(events, f"inproc://monitor-{secrets.token_hex(8)}") as monitor:
                try:
                    connect(socket, endpoint)
                    watched = _Watched(socket, monitor, self.endpoint, self._stop)
                    watched.await_handshake(time.monotonic() + self._timeout)
                    yield watched
                finally:
                    if not socket.closed:
                        socket.disable_monitor()


class _Watched:
    """A socket with its monitor. By itself, libzmq says nothing of a refused key or a lost connection."""

    def __init__(self, socket: Socket, monitor: Socket, endpoint: Endpoint, stop: threading.Event) -> None:
        self.socket, self._monitor, self._endpoint, self._stop = socket, monitor, endpoint, stop

    def await_handshake(self, deadline: float) -> None:
        if not self._wait([self._monitor], deadline):
            raise Unreachable(f"No answer from {self._endpoint}: check the door's power, its network and its `bind`.")
        event = self._monitor.recv_multipart()[0][:2]  # pyzmq's parser would load asyncio, and slow every suspension
        if int.from_bytes(event, sys.byteorder) != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            raise _Rejected

    def receive(self, deadline: float) -> list[bytes]:
        if not (ready := self._wait([self.socket, self._monitor], deadline)):
            raise Unreachable(f"{self._endpoint} is connected, but does not answer: it may be starting, or stuck.")
        if self.socket not in ready and not self.socket.poll(0):
            raise Unreachable(f"The connection to {self._endpoint} was cut: sync again, and it goes on from there.")
        return self.socket.recv_multipart()

    def _wait(self, watched: list[Socket], deadline: float) -> list[Socket]:
        poller = zmq.Poller()
        for socket in watched:
            poller.register(socket, zmq.POLLIN)
        while not self._stop.is_set() and (left := deadline - time.monotonic()) > 0:
            if ready := poller.poll(int(min(left, TICK) * 1000) + 1):
                return [socket for socket, _ in ready]
        return []


def _refuse_if_old(status: Status) -> None:
    if not status.runs:
        raise NeedsUpdate(f"It runs doorsight 0.1.0, and needs its update: run `{UPDATE_STEP}`.")


def _resolved(endpoint: Endpoint) -> Endpoint:
    """libzmq would look a name up on the one thread that serves all doors, and a dead door's name can take long."""
    if endpoint.path or endpoint.is_ipv6:
        return endpoint
    try:
        return replace(endpoint, host=sockets.gethostbyname(endpoint.host))
    except (OSError, UnicodeError) as error:
        raise Unreachable(
            f"Can't find {endpoint.host} on the network: check the name, and the door's power."
        ) from error
