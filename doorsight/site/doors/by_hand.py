"""Opening a door by hand, and looking through its camera."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from doorsight.edge.bus.client import Unreachable
from doorsight.edge.bus.protocol import Outcomes, Reply
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import JPEG_START
from doorsight.edge.remote.requests import (
    AskTicket,
    Describe,
    Done,
    DoorState,
    EndHold,
    Look,
    Open,
    Opened,
    Picture,
    Ticket,
)
from doorsight.edge.text import printable
from doorsight.site.doors.link import Link

RELAY_PATIENCE = 15.0  # seconds; a lock's command may be slow
TAKER_PATIENCE = 3.0  # where no relay reports; by then the event is too old to act on
ASK_EVERY = 0.03


@dataclass(frozen=True)
class Opening:
    opened: bool | None  # None if the door has no relay and a subscriber, such as the MQTT bridge, took the request
    text: str

    def __str__(self) -> str:
        return self.text


def open_by_hand(link: Link, hold_seconds: float | None = None) -> Opening:
    door = link.door
    try:
        ticket = link.ask(AskTicket(), Ticket).ticket
    except DoorsightError as error:
        raise DoorsightError(printable(f"{door} was not opened. {error}")) from error
    try:
        event = link.ask(Open(ticket, hold_seconds), Opened)
        reply = _await_outcomes(link, event)
    except Unreachable as error:
        raise DoorsightError(f"{door} went silent, so it may or may not have opened: try again.") from error
    except DoorsightError as error:
        raise DoorsightError(printable(f"{door} was not opened. {error}")) from error
    outcomes = reply.outcomes
    if any(outcome.opened for outcome in outcomes) and hold_seconds:
        if not _await_hold(link, is_held=True):
            raise DoorsightError(f"{door} opened, but its relay does not say that it holds it open: update the relay.")
        until = datetime.now().astimezone() + timedelta(seconds=hold_seconds)
        return Opening(True, printable(f"{door} is held open until {until:%H:%M}."))
    if any(outcome.opened for outcome in outcomes):
        return Opening(True, printable(f"Opened {door}."))
    if outcomes:
        raise DoorsightError(printable(f"{door} was not opened, as its relay refused: {outcomes[0].reason}."))
    if event.relays or event.lock != "none":
        raise DoorsightError(f"The relay of {door} has not said that it opened: check that it runs.")
    if not reply.takers:
        raise DoorsightError(f"{door} was not opened, as no relay or bridge took the request: check that one runs.")
    text = f"{door} passed the request on to {reply.takers[0]}. It has no relay that could say whether a lock opened."
    return Opening(None, printable(text))


def end_hold(link: Link) -> Opening:
    try:
        link.ask(EndHold(), Done)
        has_ended = _await_hold(link, is_held=False)
        is_lock_sound = link.ask(Describe(), DoorState).status.lock != "failed"
    except DoorsightError as error:
        raise DoorsightError(printable(f"{link.door} may still be held open. {error}")) from error
    if not (has_ended and is_lock_sound):
        raise DoorsightError(f"The relay of {link.door} has not said that it locked: check the door.")
    return Opening(False, printable(f"{link.door} is not held open any more."))


def _await_hold(link: Link, *, is_held: bool) -> bool:
    """Whether the door comes to say that a relay holds it open, or that none does."""
    deadline = time.monotonic() + RELAY_PATIENCE
    while bool(link.ask(Describe(), DoorState).status.held_seconds) != is_held:
        if time.monotonic() > deadline:
            return False
        time.sleep(ASK_EVERY)
    return True


def _await_outcomes(link: Link, event: Opened) -> Reply:
    """Until one relay has opened, or all have refused. At a door with none, until a subscriber has taken the event."""
    deadline = time.monotonic() + (RELAY_PATIENCE if event.relays else TAKER_PATIENCE)
    while True:
        time.sleep(ASK_EVERY)
        reply = link.ask(Outcomes(seq=event.seq), Reply)
        has_opened = any(outcome.opened for outcome in reply.outcomes)
        have_all_answered = len(reply.outcomes) >= max(len(event.relays), 1)
        is_passed_on = reply.takers and event.lock == "none"
        if has_opened or have_all_answered or is_passed_on or time.monotonic() > deadline:
            return reply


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
