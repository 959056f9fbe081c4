"""The loop of a subscriber that runs until it is told to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from doorsight.edge.bus.subscriber import TICK, Subscriber
from doorsight.edge.events import Message
from doorsight.edge.system.systemd import Notifier

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


@contextmanager
def serving(subscriber: Subscriber) -> Iterator[Iterator[Message | None]]:
    """Give each message, and None several times a second while there is none, until a signal asks to stop.

    Inside the block those signals only end the loop, so none can skip or interrupt the clean-up that follows it.
    """
    stops: list[int] = []
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    previous = {number: signal.signal(number, lambda number, _: stops.append(number)) for number in wanted}

    def messages() -> Iterator[Message | None]:
        notifier = Notifier()
        notifier.ready()
        while not stops:
            notifier.alive()
            yield subscriber.receive(TICK)

    try:
        yield messages()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
