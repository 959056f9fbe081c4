"""A card reader on an OSDP bus, by libosdp. The panel polls it, and a card goes out as the answer to a poll.

libosdp would keep a card until the next poll, however late that comes. It also sends its last answer again whenever the
panel repeats a poll. `CardReader` stops both once the card has expired.
"""

import logging
import math
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path

import osdp
from osdp import Capability, LibFlag, commands, events

from doorsight.edge.errors import DoorsightError
from doorsight.edge.panel.key_file import is_guessable, read_panel_key, write_panel_key
from doorsight.edge.panel.settings import OsdpSettings
from doorsight.edge.panel.wiegand import packed

log = logging.getLogger(__name__)

REFRESH_SECONDS = 0.01
# Each has a level of compliance and a count. Panels set a reader's light and buzzer, and expect that to be accepted.
CAPABILITIES = [(Capability.CardDataFormat, 1, 0), (Capability.LEDControl, 1, 1), (Capability.AudibleControl, 1, 1)]


class Line(osdp.SerialChannel):
    """The serial port. It does not repeat the packet of a card that has expired."""

    def __init__(self, port: str, baud_rate: int) -> None:
        try:
            super().__init__(port, baud_rate)
            self.port.exclusive = True
        except (OSError, ValueError) as error:
            raise DoorsightError(
                f"Can't use {port} ({error}): check the adapter, that this user is in the dialout group, "
                "and that no other `doorsight osdp` runs."
            ) from error
        self.failure: OSError | None = None
        self._last_packet = b""
        self._last_packet_expires_at = math.inf

    def expire_last_packet_at(self, moment: float) -> None:
        """`moment` is by `time.monotonic()`."""
        self._last_packet_expires_at = moment

    def read(self, max_bytes: int) -> bytes:
        try:
            return super().read(max_bytes)
        except OSError as error:
            self.failure = error
            return b""

    def write(self, buf: bytes) -> int:
        if buf != self._last_packet:
            self._last_packet = bytes(buf)
            self._last_packet_expires_at = math.inf
        elif time.monotonic() > self._last_packet_expires_at:
            return len(buf)  # The panel takes the silence for a lost link, and connects anew.
        return super().write(buf)


class CardReader:
    """With `pairing`, it takes a key from the panel over the standard's install key, and must be given no card."""

    def __init__(self, settings: OsdpSettings, *, pairing: bool = False) -> None:
        if not settings.port:
            raise DoorsightError("Name the RS-485 adapter: set port under [osdp], or pass --port.")
        self.has_new_key = threading.Event()
        self._key_file: Path | None = None
        key = None
        flags = []
        if settings.secure or pairing:
            self._key_file = settings.panel_key
            if not self._key_file:
                raise DoorsightError("The secure channel needs a key: name its file as panel_key under [osdp].")
            key = None if pairing else read_panel_key(self._key_file)
            flags = [LibFlag.InstallMode if pairing else LibFlag.EnforceSecure]

        self._line = Line(settings.port, settings.baud_rate)
        self._delivery: Future[bool] = Future()
        self._card_expires_at = 0.0
        osdp.set_log_handler(lambda _address, _level, message, _file, _line: log.debug("libosdp: %s", message))
        self._device = osdp.PeripheralDevice(
            osdp.PDInfo(settings.address, self._line, key, flags=flags, baud_rate=settings.baud_rate),
            osdp.PDCapabilities(list(CAPABILITIES)),
            command_handler=self._obey,
            event_completion_handler=self._note_completion,
        )
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="osdp", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why the panel would get no card now."""
        if not self._device.is_online():
            return "The panel does not poll this reader: check the cable, the address and the baud rate."
        if self._key_file and not self._device.is_sc_active():
            return "The panel has no secure channel to this reader: check that both have the same key."
        return None

    def check_port(self) -> None:
        """An adapter that was unplugged has to be opened anew, which a restart does."""
        if self._line.failure or not self._thread.is_alive():
            raise DoorsightError(f"The RS-485 adapter has failed ({self._line.failure}): check it, and start again.")

    def present(self, bits: str, expires_at: float) -> bool:
        """Returns whether the card went out before `time.monotonic()` passed `expires_at`. If not, it never will."""
        card = events.CardRead(format=osdp.CardFormat.Wiegand, data=packed(bits), bits=len(bits))
        with self._device.lock:
            self._delivery = Future()
            self._card_expires_at = expires_at
            if not self._device.submit_event(card):
                return False
        wait([self._delivery], expires_at - time.monotonic())
        self._device.flush_events()
        return self._delivery.result(0)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._line.close()

    def _serve(self) -> None:
        """In place of libosdp's own thread, which could answer a poll with an expired card after a stall."""
        while not self._closing.wait(REFRESH_SECONDS):
            with self._device.lock:
                if time.monotonic() > self._card_expires_at:
                    self._device.flush_events()
                self._device.ctx.refresh()
            while not self._device.command_queue.empty():  # libosdp would keep every command for good.
                self._device.command_queue.get()

    def _note_completion(self, _card: osdp.Event, status: osdp.CompletionStatus) -> None:
        """libosdp calls this once for each card, right after it has written the card's packet or dropped the card."""
        is_sent = status is osdp.CompletionStatus.Ok
        if is_sent:
            self._line.expire_last_packet_at(self._card_expires_at)
        self._delivery.set_result(is_sent)

    def _obey(self, command: osdp.Command) -> osdp.Command | None:
        match command:
            case commands.LED() | commands.Buzzer():
                return None
            case commands.Status(type=osdp.StatusReportType.Local):
                return commands.Status(type=command.type, report=bytes(2))  # no tampering, and no loss of power
            case commands.Keyset() if self._keep_key(command.data):
                return None
        raise osdp.NakError(osdp.NakCode.Record)

    def _keep_key(self, key: bytes) -> bool:
        """A key is refused unless the reader could start with it again."""
        if not self._key_file:
            return False
        if is_guessable(key):
            log.error("Refused the panel's new key, as anyone can guess it: give the panel a random one.")
            return False
        try:
            write_panel_key(self._key_file, key)
        except OSError as error:
            log.error("Refused the panel's new key, as %s can't be written (%s).", self._key_file, error.strerror)
            return False
        self.has_new_key.set()
        return True
