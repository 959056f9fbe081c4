"""libosdp's own control panel, at the far end of a pseudo-terminal."""

import os
import pty
import tty
from contextlib import contextmanager, suppress

import pytest

from tests.support.programs import wait_for

osdp = pytest.importorskip("osdp", reason="libosdp needs Python 3.11")

KEY = bytes.fromhex("8f3a51c07e92d4b61b05ac6d39e8f247")
ADDRESS = 1


class Cable(osdp.Channel):
    """The panel's end. The reader opens `port`."""

    def __init__(self):
        self.end, self._far_end = pty.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self.end, False)
        self.port = os.ttyname(self._far_end)
        self.heard = bytearray()

    def read(self, max_bytes):
        with suppress(BlockingIOError):
            data = os.read(self.end, max_bytes)
            self.heard += data
            return data
        return b""

    def write(self, buf):
        return os.write(self.end, buf)

    def flush(self):
        self.read(4096)

    def unplug(self):
        for descriptor in (self.end, self._far_end):
            os.close(descriptor)


@contextmanager
def control_panel(cable, key=KEY, flags=(osdp.LibFlag.EnforceSecure,)):
    """Its `cards` are the bits of those that it was sent. While its `lock` is held, it does not poll."""
    cards = []

    def note(_address, event):
        if isinstance(event, osdp.events.CardRead):
            cards.append("".join(f"{byte:08b}" for byte in event.data)[: event.bits])
        return 0

    panel = osdp.ControlPanel([osdp.PDInfo(ADDRESS, cable, key, flags=list(flags))], event_handler=note)
    panel.cards = cards
    cable.flush()  # An answer to an earlier panel may be waiting.
    panel.start()
    try:
        yield panel
    finally:
        panel.teardown()


def await_secure(panel):
    wait_for(lambda: panel.is_sc_active(ADDRESS), "the secure channel was up")
