"""`doorsight osdp`: present a member's card to the panel when a relay would open, and say what was done."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from doorsight.edge.bus.judge import EventJudge
from doorsight.edge.bus.keys import Keys, door_of_reader, load_keys
from doorsight.edge.bus.reports import Reporter
from doorsight.edge.bus.subscriber import Subscriber, serving
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event, timestamp
from doorsight.edge.panel.cards import CardCipher, EncryptedCard, ReadCard
from doorsight.edge.panel.settings import OsdpSettings
from doorsight.edge.panel.wiegand import CardError, card_bits
from doorsight.edge.system.systemd import Notifier
from doorsight.edge.text import printable

if TYPE_CHECKING:
    from doorsight.edge.panel.reader import CardReader

log = logging.getLogger(__name__)

PAIRING_SECONDS = 120
PRESENTED = "their card was presented to the panel"


class Presenter:
    """To its door it reports as a relay does, so the site sees each outcome, and a panel that is away."""

    def __init__(self, settings: OsdpSettings, keys: Keys, subscriber: Subscriber, reader: "CardReader") -> None:
        self._settings = settings
        self._reader = reader
        self._cipher = CardCipher(keys)
        self._judge = EventJudge(subscriber, settings.max_age_seconds)
        self._connection = subscriber.connections[0]
        self.reporter = Reporter(self._connection)

    def handle(self, event: Event) -> str:
        """Returns the line for the log. It names no one, as the journal has the name for each `seq`."""
        try:
            refusal = self._present(event)
        except DoorsightError as error:
            refusal = str(error).rstrip(".")
        self.reporter.note_outcome(event, opened=not refusal, reason=refusal or PRESENTED)
        result = f"No card for seq {event.seq}: {refusal}" if refusal else f"Presented a card for seq {event.seq}"
        return printable(f"{timestamp()} {result}.")

    def _present(self, event: Event) -> str | None:
        """Returns why no card went out, or None if one did."""
        verdict = self._judge.open_now(event, self._objection)
        if verdict.refusal:
            return verdict.refusal
        bits = card_bits(self._card_of(event), self._settings.format, self._settings.facility_code)
        if not self._reader.present(bits, verdict.expires_at):
            return "the panel did not take the card in time"
        return None

    def _objection(self, event: Event) -> str | None:
        if event.type == "opened":
            return "a card reader can't open by hand; use the panel for that"
        problem = self._reader.problem
        return problem and problem.rstrip(".")

    def _card_of(self, event: Event) -> str:
        person_id = event.person_id or ""
        card = self._connection.ask(ReadCard(person_id), EncryptedCard, self._settings.max_age_seconds)
        if card.data is None:
            raise CardError("the door has no card number for them: give one with `doorsight card`, or sync")
        return self._cipher.decrypt(card.data, person_id)


def run_reader(settings: OsdpSettings, report: Callable[[str], None]) -> None:
    """Serve until a signal asks to stop."""
    reader_type = _reader_type()
    keys = load_keys(settings.keys, "client") if settings.keys else None
    door = door_of_reader(keys.name) if keys else None
    if not keys or not door:
        raise DoorsightError(
            "A card reader needs its own key: run `doorsight keys --client osdp@DOOR`, and pass that file as --keys."
        )
    if not settings.secure:
        log.warning("The secure channel is off: anyone on the cable can read card numbers, and send their own.")
    with ExitStack() as stack:
        reader = stack.enter_context(closing(reader_type(settings)))
        subscriber = stack.enter_context(Subscriber(f"{door}={settings.endpoint}", keys=settings.keys))
        messages = stack.enter_context(serving(subscriber))
        presenter = Presenter(settings, keys, subscriber, reader)
        stack.callback(presenter.reporter.sign_off)
        systemd = Notifier()
        last_status = ""
        for message in messages:
            reader.check_port()
            if isinstance(message, Event) and message.type != "watched":
                report(presenter.handle(message))
            presenter.reporter.advance(reader.problem)
            status = reader.problem or ("Ready for cards." if presenter.reporter.is_answered else "No door answers.")
            if status != last_status:
                log.info("%s", status)
                systemd.status(status)
            last_status = status


def pair(settings: OsdpSettings) -> None:
    """Wait for the panel to set a key. Only here is the install key accepted, and no card is sent meanwhile."""
    deadline = time.monotonic() + PAIRING_SECONDS
    with closing(_reader_type()(settings, pairing=True)) as reader:
        log.info("Waiting for the panel: have it set this reader's key within %d s.", PAIRING_SECONDS)
        while not reader.has_new_key.wait(0.1):
            reader.check_port()
            if time.monotonic() > deadline:
                raise DoorsightError(f"The panel set no key, so nothing has changed. {reader.problem or ''}".rstrip())


def _reader_type() -> type["CardReader"]:
    try:
        import serial  # noqa: F401  # libosdp imports it only when it opens a port.

        from doorsight.edge.panel.reader import CardReader
    except ModuleNotFoundError as error:
        raise DoorsightError(
            f"The card reader needs Python 3.11 or later, and libosdp ({error.name} is missing): "
            'run pip install ".[osdp]" in the doorsight folder.'
        ) from error
    return CardReader
