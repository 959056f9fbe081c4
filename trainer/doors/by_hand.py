"""Opening a door by hand, and looking through its camera."""

import time
from dataclasses import dataclass

from doorsight.edge.bus.protocol import Outcomes, Reply
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Outcome
from doorsight.edge.media.images import JPEG_START
from doorsight.edge.remote.requests import AskTicket, Look, Open, Opened, Picture, Ticket
from doorsight.edge.text import printable
from doorsight.trainer.doors.link import Link, Unreachable

RELAY_PATIENCE = 15.0  # seconds; a lock's command may be slow
ASK_EVERY = 0.03


@dataclass(frozen=True)
class Opening:
    opened: bool | None  # None if no relay reports to the door, as where Home Assistant works the lock
    text: str

    def __str__(self) -> str:
        return self.text


def open_by_hand(link: Link) -> Opening:
    door = link.door
    try:
        ticket = link.ask(AskTicket(), Ticket).ticket
    except DoorsightError as error:
        raise DoorsightError(printable(f"{door} was not opened. {error}")) from error
    try:
        event = link.ask(Open(ticket), Opened)
        outcomes = _await_outcomes(link, event)
    except Unreachable as error:
        raise DoorsightError(f"{door} went silent, so it may or may not have opened: try again.") from error
    except DoorsightError as error:
        raise DoorsightError(printable(f"{door} was not opened. {error}")) from error
    if any(outcome.opened for outcome in outcomes):
        return Opening(True, printable(f"Opened {door}."))
    if outcomes:
        raise DoorsightError(printable(f"{door} was not opened, as its relay refused: {outcomes[0].reason}."))
    if event.relays:
        raise DoorsightError(f"The relay of {door} has not said that it opened: check that it runs.")
    return Opening(None, f"Asked {door} to open. No relay reports to it, so whether a lock opened is not known.")


def _await_outcomes(link: Link, event: Opened) -> list[Outcome]:
    """Until one relay has opened, or all have refused."""
    deadline, outcomes = time.monotonic() + RELAY_PATIENCE, list[Outcome]()
    while len(outcomes) < len(event.relays) and time.monotonic() < deadline:
        time.sleep(ASK_EVERY)
        outcomes = link.ask(Outcomes(seq=event.seq), Reply).outcomes
        if any(outcome.opened for outcome in outcomes):
            break
    return outcomes


class LiveView:
    """For one thread at a time. While no picture is asked for, it costs the door nothing."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def picture(self) -> Picture:
        """The next frame, with the region and each face drawn. A door gives at most five a second."""
        picture = self._link.ask(Look(), Picture)
        if not picture.jpeg.startswith(JPEG_START):
            raise DoorsightError("What the door sent is no picture: update doorsight on both.")
        return picture

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> "LiveView":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
