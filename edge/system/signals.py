"""Ending a long-running command on Ctrl-C or SIGTERM."""

import signal
import threading
from queue import SimpleQueue


def stop_on_signal() -> threading.Event:
    """An event that either signal sets, for the rest of the process's life."""
    stop = threading.Event()
    received: SimpleQueue[int] = SimpleQueue()

    def set_when_received() -> None:
        received.get()
        stop.set()

    # A handler can interrupt code that holds the event's lock, and would then wait for it for ever.
    # So the handler only calls `SimpleQueue.put`, which is reentrant, and another thread sets the event.
    threading.Thread(target=set_when_received, name="signals", daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.put(number))
    return stop
