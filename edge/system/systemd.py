"""Telling systemd that a service is ready and that its loop still turns (sd_notify). Elsewhere this does nothing."""

import os
import socket
import threading
import time
from contextlib import suppress

from doorsight.edge.text import printable

PINGS_PER_PERIOD = 4
PING_CHECK_SECONDS = 0.25


def logs_output() -> bool:
    """Whether standard output goes to the system's log, which no erasure reaches."""
    with suppress(OSError):
        output = os.fstat(1)
        return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
    return False


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / PINGS_PER_PERIOD
        self._due = 0.0
        self._status = ""

    def ready(self) -> None:
        self._send(b"READY=1")

    def status(self, text: str) -> None:
        """The line that `systemctl status` shows, to every user."""
        if text != self._status:
            self._status = text
            self._send(f"STATUS={printable(text)}".encode())

    def alive(self) -> None:
        """Call on each turn of the working loop, or from a thread that stops when that hangs."""
        if self._interval and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._interval
            self._send(b"WATCHDOG=1")

    def _send(self, message: bytes) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
                connection.sendto(message, socket.MSG_DONTWAIT, self._address)


class PatientWatchdog:
    """Lets systemd end a frozen process within seconds, while one turn of its loop may still take much longer."""

    def __init__(self, max_turn_seconds: float) -> None:
        self._max_turn_seconds = max_turn_seconds
        self._turned_at = time.monotonic()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._ping, name="watchdog", daemon=True)
        self._thread.start()

    def note_turn(self) -> None:
        self._turned_at = time.monotonic()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _ping(self) -> None:
        notifier = Notifier()
        while not self._closed.wait(PING_CHECK_SECONDS):
            if time.monotonic() < self._turned_at + self._max_turn_seconds:
                notifier.alive()
