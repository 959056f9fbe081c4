"""Putting a request to a door. Subscribers, relays and the workstation all do so through `Client`."""

import math
import secrets
import sys
import threading
import time
from typing import TypeVar

import msgspec
import zmq

from doorsight.edge.bus.keys import Keys
from doorsight.edge.bus.protocol import MAX_MESSAGE_BYTES, Context, Endpoint, Reply, Request, Socket
from doorsight.edge.errors import DoorsightError, TransferError
from doorsight.edge.events import MAX_REASON, read_caught_up

MAX_ANSWER_BYTES = 8 << 20
CONNECTION_EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_DISCONNECTED
)

# Seconds
TICK = 0.2  # between looks at `stop`
HEARTBEAT = 2.0  # finds a door that has lost its power or its network in the middle of a request
PATIENCE = 15.0  # with a door that is connected

Answer = TypeVar("Answer", bound=msgspec.Struct)


class Unreachable(DoorsightError):
    """The door does not answer."""


class KeysRejected(Unreachable):
    """The door and this client could not agree on keys."""


class Refused(DoorsightError):
    """The door has answered, and gives a reason."""


class Unintelligible(DoorsightError):
    """The door's answer is not what this release expects."""


class MonitoredSocket:
    """A connection to one of a door's ports. By itself, libzmq says nothing of a refused key or a lost connection."""

    kind: int
    max_bytes: int

    def __init__(
        self,
        context: Context,
        endpoint: Endpoint,
        keys: Keys | None,
        door: str | None,
        stop: threading.Event | None = None,
    ) -> None:
        """Setting `stop` ends any wait."""
        self.socket = client_socket(context, self.kind, self.max_bytes, keys, door)
        self.socket.heartbeat_ivl = int(HEARTBEAT * 1000)
        self.socket.heartbeat_timeout = int(PATIENCE * 1000)
        self._endpoint = endpoint
        self._stop = stop or threading.Event()
        self._is_connected = False
        self._monitor = self.socket.get_monitor_socket(CONNECTION_EVENTS, f"inproc://monitor-{secrets.token_hex(8)}")
        try:
            connect(self.socket, endpoint)
        except DoorsightError:
            self.close()
            raise

    def await_connection(self, seconds: float) -> None:
        if not self._wait([self._monitor], time.monotonic() + seconds):
            raise Unreachable(f"No answer from {self._endpoint}: check the door's power, its network and its `bind`.")
        self._read_monitor()

    def receive(self, deadline: float) -> list[bytes]:
        """The next message's frames, if it comes before `time.monotonic()` passes the deadline."""
        while self._wait([self.socket, self._monitor], deadline):
            if self.socket.poll(0):
                return self.socket.recv_multipart()
            self._read_monitor()
        raise Unreachable(f"{self._endpoint} does not answer: it may be starting, or stuck.")

    def close(self) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()  # First, as libzmq would block on a monitor that no one reads.
            self.socket.close()
        self._monitor.close()

    def _read_monitor(self) -> None:
        # pyzmq's own parser would load asyncio, and slow every suspension.
        event = int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder)
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._is_connected = True
        elif self._is_connected:
            raise Unreachable(f"The connection to {self._endpoint} was cut: sync again, and it goes on from there.")
        else:
            raise KeysRejected(f"What answers at {self._endpoint} does not take these keys.")

    def _wait(self, sockets: list[Socket], deadline: float) -> bool:
        poller = zmq.Poller()
        for socket in sockets:
            poller.register(socket, zmq.POLLIN)
        while not self._stop.is_set():
            seconds_left = max(deadline - time.monotonic(), 0)
            if poller.poll(math.ceil(min(seconds_left, TICK) * 1000)):
                return True
            if not seconds_left:
                break
        return False


class Feed(MonitoredSocket):
    """A door's live messages, for a moment."""

    kind = zmq.SUB
    max_bytes = MAX_MESSAGE_BYTES


class Client(MonitoredSocket):
    """One request at a time. Close it after `Unreachable`, so that a late answer can't pass for another's."""

    kind = zmq.REQ
    max_bytes = MAX_ANSWER_BYTES

    def ask(self, request: Request, kind: type[Answer], patience: float = PATIENCE) -> Answer:
        self.send(request)
        return self.answer(kind, patience)

    def send(self, request: Request) -> None:
        """With `has_answer` and `answer`, this serves a caller that must not block."""
        self.socket.send(msgspec.json.encode(request))

    @property
    def has_answer(self) -> bool:
        return bool(self.socket.poll(0))

    def answer(self, kind: type[Answer], patience: float = 0) -> Answer:
        body = self.receive(time.monotonic() + patience)[-1]
        try:
            return _decode(body, kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unintelligible(f"The door's answer makes no sense ({str(error)[:200]}).") from error


def client_socket(context: Context, kind: int, max_bytes: int, keys: Keys | None, door: str | None) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = max_bytes
    if kind == zmq.SUB:
        socket.subscribe(b"")
    if keys and door:
        socket.curve_secretkey = keys.secret.encode()
        socket.curve_publickey = keys.public.encode()
        socket.curve_serverkey = keys.peers[door].encode()
    return socket


def connect(socket: Socket, endpoint: Endpoint) -> None:
    socket.ipv6 = endpoint.is_ipv6
    try:
        socket.connect(str(endpoint))
    except zmq.ZMQError as error:
        raise DoorsightError(f"Can't connect to {endpoint} ({error.strerror}): check its spelling.") from error


class _Failure(msgspec.Struct):
    error: str | None = None
    send_again: bool = False


class _RawReply(Reply, kw_only=True):
    """Its events are read one by one, so that one of an unfamiliar type does not spoil the page."""

    events: list[msgspec.Raw] = []  # type: ignore[assignment]  # noqa: RUF012


def _decode(body: bytes, kind: type[Answer]) -> Answer:
    failure = msgspec.json.decode(body, type=_Failure)
    if failure.error is not None:
        error_type = TransferError if failure.send_again else Refused
        raise error_type(failure.error[:MAX_REASON])
    if kind is not Reply:
        return msgspec.json.decode(body, type=kind)
    reply = msgspec.json.decode(body, type=_RawReply)
    events = [event for event in map(read_caught_up, reply.events) if event]
    return kind(**msgspec.structs.asdict(reply) | {"events": events})
