"""A subscriber's connection to one door. Only `ask` and `age` block, so a dead door holds up no other."""

import logging
import time
from contextlib import closing, suppress
from weakref import WeakSet

import zmq

from doorsight.edge.bus.client import Answer, Client, Unreachable, client_socket, connect
from doorsight.edge.bus.keys import Keys
from doorsight.edge.bus.protocol import (
    MAX_MESSAGE_BYTES,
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
from doorsight.edge.events import Event, Message, Runs, Status, from_frames
from doorsight.edge.system.timing import steady_time
from doorsight.edge.text import checked_name, printable

log = logging.getLogger(__name__)

REPLY_TIME = STATUS_INTERVAL + 0.5  # long enough to hear from a door that is alive
TRIES = 3  # to fetch events that were missed


class Connection:
    def __init__(self, context: Context, address: str, keys: Keys | None, since: int | None) -> None:
        """`address` is an endpoint, or `DOOR=ENDPOINT` to say which door must be there."""
        self.door, self.endpoint = parse_address(address, keys)
        self.journal = ""  # of the latest message
        self._context = context
        self._keys = keys
        self._order = Sequencer(since)
        self._catchup: Endpoint | None = None
        self._runs: Runs = ()
        self._clients: WeakSet[Client] = WeakSet()
        self._replay: Client | None = None  # It awaits the events that were missed.
        self._replay_failures = 0
        self._replay_asked_at = 0.0
        self._status_at = 0.0
        self._unanswered_at = 0.0
        self._is_silent = False
        self._complain = Complaints(log)
        self._subscribe()

    @property
    def sockets(self) -> list[Socket]:
        return [self._live, self._replay.socket] if self._replay else [self._live]

    @property
    def is_heard(self) -> bool:
        """Whether the door has said lately that it is there, and where to put questions."""
        return self._catchup is not None and time.monotonic() < self._status_at + SILENCE

    def send(self, request: Request) -> Client:
        """Each question has a client of its own, which awaits the answer. The caller closes it."""
        if not self._catchup:
            raise Unreachable(f"{self.endpoint} has not said where to put questions.")
        client = Client(self._context, self._catchup, self._keys, self.door)
        self._clients.add(client)
        client.send(request)
        return client

    def ask(self, request: Request, kind: type[Answer], patience: float) -> Answer:
        if self._unanswered_at > self._status_at:  # Otherwise a backlog would wait once for each event.
            raise Unreachable(f"{self.endpoint} has been silent since it left a question unanswered.")
        try:
            with closing(self.send(request)) as client:
                return client.answer(kind, patience)
        except Unreachable:
            self._unanswered_at = time.monotonic()
            raise

    def advance(self) -> list[Message]:
        """Read what has arrived, ask for what is missing, and return what can be handed on."""
        ready = self._read_live() + self._read_replay()
        hole = self._order.missing
        if hole and self._catchup and not self._replay:
            self._replay = self.send(hole)
            self._replay_asked_at = time.monotonic()
        return ready

    def age(self, event: Event, timeout: float) -> float | None:
        """The door's answer plus the whole round trip. Each part is measured on one machine's steady clock."""
        start = steady_time()
        try:
            reply = self.ask(Age(event.seq), Reply, timeout)
        except DoorsightError:
            return None
        if reply.journal != event.journal or reply.age is None:
            return None
        return reply.age + steady_time() - start

    def close(self) -> None:
        for client in self._clients:
            client.close()
        self._live.close()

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
        self._is_silent = False
        self._heard_at = time.monotonic()
        if isinstance(message, Status) and (message.catchup_port or self.endpoint.path):
            self._note_status(message)
        self.journal = message.journal
        return self._order.take(message)

    def _note_status(self, status: Status) -> None:
        self._status_at = self._heard_at
        catchup = self.endpoint.catchup(status.catchup_port)
        has_restarted = (catchup, status.journal, status.runs) != (self._catchup, self.journal, self._runs)
        if has_restarted:
            self._catchup = catchup
            self._runs = status.runs
            self._replay_failures = 0
            self._drop_replay()

    def _read_replay(self) -> list[Message]:
        if not self._replay:
            return []
        ready = None
        if self._replay.has_answer:
            with suppress(DoorsightError):  # It counts as no answer.
                ready = self._order.fill(self._replay.answer(Reply))
        if ready is not None:
            self._replay_failures = 0
            self._drop_replay()
            return [message for message in ready if self.door in (None, message.door)]
        if time.monotonic() < self._replay_asked_at + REPLY_TIME:
            return []
        self._drop_replay()
        if self._status_at > self._replay_asked_at:  # A door that is down is waited for.
            self._replay_failures += 1
        if self._replay_failures < TRIES:
            return []
        log.warning("The catch-up socket %s does not answer: let its port through the firewall.", self._catchup)
        self._replay_failures = 0
        return self._order.give_up()

    def _drop_replay(self) -> None:
        if self._replay:
            self._replay.close()
            self._replay = None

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
        self._live = client_socket(self._context, zmq.SUB, MAX_MESSAGE_BYTES, self._keys, self.door)
        self._live.subscribe(WILL_ASK)
        connect(self._live, self.endpoint)
        self._heard_at = time.monotonic()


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
