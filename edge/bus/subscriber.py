"""Following doors from Python."""

import math
import os
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq

from doorsight.edge.bus.connection import Connection, parse_address
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import Context
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_ENDPOINT, Event, Message, Status
from doorsight.edge.system.systemd import Notifier

TICK = 0.25  # how often the connections look at their deadlines
READ_AHEAD = 2000
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


class Subscriber:
    """The events of one door or many: each door's in order and once each, with those that were missed caught up.

    An endpoint may be written `DOOR=ENDPOINT`, which is needed when the client's file of `keys` knows several doors.
    With `since`, the events after that number are replayed first. Use a subscriber from one thread.
    """

    def __init__(
        self,
        endpoints: str | Iterable[str] = DEFAULT_ENDPOINT,
        *,
        keys: str | os.PathLike[str] | None = None,
        since: int | None = None,
    ) -> None:
        addresses = [endpoints] if isinstance(endpoints, str) else list(dict.fromkeys(endpoints))
        if not addresses:
            raise DoorsightError(f"There is no door to follow: give an endpoint such as {DEFAULT_ENDPOINT}.")
        client = None if keys is None else load_keys(Path(keys), "client")
        self._ready: deque[Event | Status] = deque()
        self._contexts: list[Context] = [zmq.Context()]
        self.connections: list[Connection] = []
        try:
            for address in addresses:
                self.connections.append(Connection(self._context_for(address), address, client, since))
        except BaseException:
            self.close()
            raise

    def receive(self, timeout: float | None = None) -> Event | Status | None:
        """The next message, or None if `timeout` seconds pass without one."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._ready:
            self._wait(min(TICK, deadline - time.monotonic()))
            # Reading ahead finds each door's newest status, which says where to put questions.
            for _ in range(READ_AHEAD):
                for connection in self.connections:
                    self._ready += connection.advance()
                if len(self._ready) >= READ_AHEAD or not self._wait(0):
                    break
            if time.monotonic() >= deadline:
                break
        return self._ready.popleft() if self._ready else None

    def __iter__(self) -> Iterator[Event | Status]:
        while message := self.receive():
            yield message

    def events(self) -> Iterator[Event]:
        """The decisions alone, without the statuses."""
        return (message for message in self if isinstance(message, Event))

    def age(self, event: Event, timeout: float = 2.0) -> float | None:
        """Ask the door how many seconds ago it saw this face. Check this before acting on an event.

        The result is never too small, whatever the clocks say and wherever the event was held up. It is None for an
        event that was caught up, or that the door does not vouch for within `timeout` seconds.
        """
        for connection in self.connections:
            if not event.caught_up and connection.journal == event.journal and connection.door in (None, event.door):
                return connection.age(event, timeout)
        return None

    def close(self) -> None:
        for connection in self.connections:
            connection.close()
        for context in self._contexts:
            context.destroy(linger=0)

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _context_for(self, address: str) -> Context:
        """libzmq looks a name up on its context's one thread, where a slow answer would hold up all other doors."""
        _, endpoint = parse_address(address, None)
        if not endpoint.has_host_name:
            return self._contexts[0]
        self._contexts.append(zmq.Context())
        return self._contexts[-1]

    def _wait(self, seconds: float) -> bool:
        poller = zmq.Poller()
        for connection in self.connections:
            for socket in connection.sockets:
                poller.register(socket, zmq.POLLIN)
        return bool(poller.poll(math.ceil(max(seconds, 0) * 1000)))


@contextmanager
def serving(subscriber: Subscriber, *, is_ready: bool = True) -> Iterator[Iterator[Message | None]]:
    """Give each message, and None several times a second while there is none, until a signal asks to stop.

    Inside the block those signals only end the loop, so none can skip or interrupt the clean-up that follows it.
    Unless it `is_ready` already, the caller tells systemd when it is.
    """
    stops: list[int] = []
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    previous = {number: signal.signal(number, lambda number, _: stops.append(number)) for number in wanted}

    def messages() -> Iterator[Message | None]:
        notifier = Notifier()
        if is_ready:
            notifier.ready()
        while not stops:
            notifier.alive()
            yield subscriber.receive(TICK)

    try:
        yield messages()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
