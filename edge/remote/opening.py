"""Opening by hand. The door announces `opened`, and a relay checks and acts on that as on any other event."""

import secrets
import time
from collections import deque
from concurrent.futures import Future

from doorsight.edge.errors import DoorsightError
from doorsight.edge.loop import FrameLoop
from doorsight.edge.remote.requests import Done, Open, Opened, Ticket

TICKET_SECONDS = 2.0
MAX_TICKETS = 16
EXPIRED = "The request was used before or took too long, so nothing was opened: try again."


class Opener:
    """Requests come on the server's thread, and `attend` runs in the frame loop, which alone may publish."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop = loop
        self._tickets: deque[tuple[str, float]] = deque(maxlen=MAX_TICKETS)
        self._waiting: deque[tuple[Open, float, Future[Opened]]] = deque()

    def issue(self) -> Ticket:
        ticket = secrets.token_hex(16)
        self._tickets.append((ticket, time.monotonic()))
        return Ticket(ticket)

    def open(self, request: Open) -> Future[Opened]:
        issued_at = dict(self._tickets).get(request.ticket)
        if issued_at is None:
            raise DoorsightError(EXPIRED)
        self._tickets.remove((request.ticket, issued_at))
        answer: Future[Opened] = Future()
        self._waiting.append((request, issued_at, answer))
        return answer

    def attend(self) -> None:
        while self._waiting:
            request, issued_at, answer = self._waiting.popleft()
            try:
                if time.monotonic() > issued_at + TICKET_SECONDS:
                    raise DoorsightError(EXPIRED)
                if request.hold_seconds:
                    self._check_can_hold()
                # The event is dated from the ticket, so its age includes the time that the request took.
                event = self._loop.announce("opened", issued_at, request.hold_seconds)
            except DoorsightError as error:
                answer.set_exception(error)
            else:
                relays = self._loop.publisher.relays
                answer.set_result(Opened(event.seq, list(relays.ages()), relays.lock()))

    def end_hold(self) -> Done:
        self._loop.publisher.hold = None
        return Done()

    def _check_can_hold(self) -> None:
        if self._loop.is_locked_down:
            raise DoorsightError("It is in lockdown: end that first, or open it without holding it.")
        if not self._loop.publisher.relays.ages():
            raise DoorsightError("Only a relay can hold a door open, and none has reported to it.")
