"""A subscriber's connection to one door. It never blocks, except in `age`, so a dead door holds up no other."""

import logging
import time

import msgspec
import zmq

from doorsight.edge.bus.keys import Keys
from doorsight.edge.bus.protocol import (
    MAX_MESSAGE_BYTES,
    MAX_REPLY_BYTES,
    SILENCE,
    STATUS_INTERVAL,
    WILL_ASK,
    Age,
    Complaints,
    Context,
    Endpoint,
    Reply,
    Request,
    Socket,
)
from doorsight.edge.bus.sequencer import Sequencer
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event, Message, Runs, Status, from_frames, read_caught_up
from doorsight.edge.system.timing import steady_time
from doorsight.edge.text import checked_name, printable

log = logging.getLogger(__name__)

REPLY_TIME = STATUS_INTERVAL + 0.5  # long enough to hear from a door that is alive
TRIES = 3


class Connection:
    def __init__(self, context: Context, address: str, keys: Keys | None, since: int | None) -> None:
        """`address` is an endpoint, or `DOOR=ENDPOINT` to say which door must be there."""
        self._context = context
        self._keys = keys
        self.door, self.endpoint = parse_address(address, keys)
        self.journal = ""  # of the latest message
        self._order = Sequencer(since)
        self._catchup: Endpoint | None = None
        self._runs: Runs = ()
        self._request: Socket | None = None
        self._asked_at = self._status_at = self._unanswered_at = 0.0
        self._complain = Complaints(log)
        self._failures = 0
        self._is_silent = False
        self._subscribe()

    @property
    def sockets(self) -> list[Socket]:
        return [self._live, self._request] if self._request else [self._live]

    @property
    def is_heard(self) -> bool:
        """Whether the door has said lately that it is there, and where to put questions."""
        return self._catchup is not None and time.monotonic() < self._status_at + SILENCE

    def ask(self, request: Request) -> Socket | None:
        """Send a request, if the door has said where. The caller polls the socket for `read_reply`, and closes it."""
        return self._ask(self._catchup, request) if self._catchup else None

    def advance(self) -> list[Message]:
        """Read what has arrived, ask for what is missing, and return what can be handed on."""
        ready = self._read_live() + self._read_reply()
        if not self._request and self._catchup and (hole := self._order.missing):
            self._request, self._asked_at = self._ask(self._catchup, hole), time.monotonic()
        return ready

    def age(self, event: Event, timeout: float) -> float | None:
        """The door's answer plus the whole round trip. Each part is measured on one machine's steady clock."""
        if not self._catchup or self._unanswered_at > self._status_at:  # or a backlog would wait once per event
            return None
        start = steady_time()
        with self._ask(self._catchup, Age(event.seq)) as socket:
            reply = read_reply(socket) if socket.poll(int(timeout * 1000)) else None
        if not reply:
            self._unanswered_at = time.monotonic()
        elif reply.journal == event.journal and reply.age is not None:
            return reply.age + steady_time() - start
        return None

    def _read_live(self) -> list[Message]:
        try:
            frames = self._live.recv_multipart(zmq.DONTWAIT)
        except zmq.Again:
            self._renew_if_silent()
            return []
        try:
            message = from_frames(frames)
            if self.door not in (None, message.door):
                raise ValueError(f"it speaks for the door {message.door!r}")
        except ValueError as error:
            self._complain("Ignored a message from %s: %s.", self.endpoint, printable(str(error)[:200]))
            return []
        if self._is_silent:
            log.info("%s is answering.", self.endpoint)
        self._heard_at, self._is_silent = time.monotonic(), False
        if isinstance(message, Status) and (message.catchup_port or self.endpoint.path):
            self._status_at = self._heard_at
            catchup = self.endpoint.catchup(message.catchup_port)
            if (catchup, message.journal, message.runs) != (self._catchup, self.journal, self._runs):  # a new start
                self._catchup, self._runs, self._failures = catchup, message.runs, 0
                self._drop_request()
        self.journal = message.journal
        return self._order.take(message)

    def _read_reply(self) -> list[Message]:
        if not self._request:
            return []
        reply = read_reply(self._request) if self._request.poll(0) else None
        if reply and (ready := self._order.fill(reply)) is not None:
            self._failures = 0
            self._drop_request()
            return [message for message in ready if self.door in (None, message.door)]
        if time.monotonic() < self._asked_at + REPLY_TIME:
            return []
        self._drop_request()
        self._failures += self._status_at > self._asked_at  # a door that is down is waited for
        if self._failures < TRIES:
            return []
        log.warning("The catch-up socket %s does not answer: let its port through the firewall.", self._catchup)
        self._failures = 0
        return self._order.give_up()

    def _renew_if_silent(self) -> None:
        """After an oversized frame or a refused key, libzmq gives a connection up for good, and says nothing."""
        if time.monotonic() < self._heard_at + SILENCE:
            return
        if not self._is_silent:
            remedy = "and that it lists this client's key" if self._keys else "and pass --keys if it has keys"
            log.warning("No word from %s: check that `doorsight run` is there, %s.", self.endpoint, remedy)
        self._is_silent = True
        self._live.close()
        self._subscribe()

    def _subscribe(self) -> None:
        self._live = self._connect(zmq.SUB, self.endpoint, MAX_MESSAGE_BYTES)
        self._live.subscribe(WILL_ASK)
        self._live.subscribe(b"")
        self._heard_at = time.monotonic()

    def _ask(self, catchup: Endpoint, request: Request) -> Socket:
        """Each question has a socket of its own, so an answer that comes late can't pass for another's."""
        socket = self._connect(zmq.REQ, catchup, MAX_REPLY_BYTES)
        socket.send(msgspec.json.encode(request))
        return socket

    def _drop_request(self) -> None:
        if self._request:
            self._request.close()
            self._request = None

    def _connect(self, kind: int, endpoint: Endpoint, max_bytes: int) -> Socket:
        socket = client_socket(self._context, kind, max_bytes, self._keys, self.door)
        connect(socket, endpoint)
        return socket


def client_socket(context: Context, kind: int, max_bytes: int, keys: Keys | None, door: str | None) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = max_bytes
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
        socket.close()
        raise DoorsightError(f"Can't connect to {endpoint} ({error.strerror}): check its spelling.") from error


class _RawReply(Reply, kw_only=True):
    """Its events are read one by one, so that one of an unfamiliar type does not spoil the page."""

    events: list[msgspec.Raw] = []  # type: ignore[assignment]  # noqa: RUF012


def read_reply(socket: Socket) -> Reply | None:
    try:
        return decode_reply(socket.recv_multipart(zmq.DONTWAIT)[-1])
    except (zmq.Again, msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def decode_reply(body: bytes) -> Reply:
    reply = msgspec.json.decode(body, type=_RawReply)
    fields = msgspec.structs.asdict(reply)
    fields["events"] = list(filter(None, map(read_caught_up, reply.events)))
    return Reply(**fields)


def parse_address(address: str, keys: Keys | None) -> tuple[str | None, Endpoint]:
    name, _, rest = address.partition("=tcp://") if "=tcp://" in address else address.partition("=ipc://")
    door = checked_name(name) if rest else None
    endpoint = Endpoint.parse(address[len(name) + 1 :] if rest else address)
    if not endpoint.path and (endpoint.host == "*" or not endpoint.port):
        raise DoorsightError(f"{endpoint} is an address to bind: to connect, give the door's host and port.")
    if keys and door is None and len(keys.peers) == 1:
        (door,) = keys.peers
    if keys and door not in keys.peers:
        known = ", ".join(map(repr, keys.peers))
        raise DoorsightError(f"Say which door is at {endpoint} by writing DOOR={endpoint}, with one of {known}.")
    return door, endpoint
